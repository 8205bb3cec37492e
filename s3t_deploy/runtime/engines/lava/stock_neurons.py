"""The kinds of neuron that Lava has a stock process for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from s3t_deploy.ir.arithmetic import DECAY_UNIT, VOLTAGE_UNIT, split_bias
from s3t_deploy.ir.neurons import FixedCuba, FixedLif, Rectifier, Threshold
from s3t_deploy.mapping.clock import Clock
from s3t_deploy.runtime.engines.lava.layout import Bank
from s3t_deploy.runtime.engines.lava.stock import Stock

_NO_MEMORY = DECAY_UNIT - 1  # the largest decay; Lava adds 1 to that of the current
_BIAS_MANTISSA_BITS = 13
_NEVER = 2**62  # steps


@dataclass(frozen=True)
class Order:
    """What a process is wanted for."""

    size: int
    clock: Clock
    resets_itself: bool  # else the host clears it, as on a target without a periodic reset

    def lif(self, du: int = _NO_MEMORY, **constants: Any) -> Stock:
        interval, options = self.clock.reset_steps or _NEVER, {"shape": (self.size,), "du": du}
        if self.resets_itself:
            offset = (1 + self.clock.depth) % interval  # Lava counts steps from 1
            return Stock("LIFReset", {"reset_interval": interval, "reset_offset": offset} | options | constants)
        clearing = {"interval": interval, "offset": self.clock.depth - 1}
        return Stock("LIF", options | constants, ["v"] if du == _NO_MEMORY else ["v", "u"], clearing)


def _fixed_lif(neuron: FixedLif, order: Order) -> Stock:
    mantissa, exponent = split_bias(neuron.bias, _BIAS_MANTISSA_BITS)
    return order.lif(dv=DECAY_UNIT - neuron.keep, vth=neuron.threshold, bias_mant=mantissa, bias_exp=exponent)


def _threshold(neuron: Threshold, order: Order) -> Stock:
    options = {"shape": (order.size,), "du": _NO_MEMORY, "vth": neuron.level}
    if order.resets_itself:
        return Stock("LIFReset", options | {"reset_interval": 1})
    return Stock("LIF", options | {"dv": _NO_MEMORY})  # it keeps 1/4096 of a few spikes, which rounds to nothing


def _rectifier(neuron: Rectifier, order: Order) -> Stock:
    return Stock("GradedReluVec", {"shape": (order.size,), "vth": 0})


def _fixed_cuba(neuron: FixedCuba, order: Order) -> Stock | None:
    if not neuron.is_stock:
        return None
    mantissa, exponent = split_bias(np.broadcast_to(neuron.bias, order.size), _BIAS_MANTISSA_BITS)
    decays = {"du": _NO_MEMORY - neuron.keep_current, "dv": DECAY_UNIT - neuron.keep}
    return order.lif(**decays, vth=neuron.threshold // VOLTAGE_UNIT, bias_mant=mantissa, bias_exp=exponent)


STOCK_NEURONS: dict[type, Callable[[Any, Order], Stock | None]] = {
    FixedLif: _fixed_lif,
    FixedCuba: _fixed_cuba,
    Threshold: _threshold,
    Rectifier: _rectifier,
}


def stock_neurons(bank: Bank, copies: int, resets_itself: bool) -> Stock | None:
    """None if no stock process will do. None of them holds its state between frames."""
    neuron, size = bank.flat_neuron(copies), copies * sum(each.shape.size for each in bank.populations)
    has_stock = type(neuron) in STOCK_NEURONS and bank.clock.period == 1
    return STOCK_NEURONS[type(neuron)](neuron, Order(size, bank.clock, resets_itself)) if has_stock else None
