"""The kinds of neuron that Lava has a stock process for. Importing this module imports Lava."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from s3t_deploy.ir.arithmetic import DECAY_UNIT, VOLTAGE_UNIT, split_bias
from s3t_deploy.ir.neurons import FixedCuba, FixedLif, Rectifier, Threshold
from s3t_deploy.mapping.clock import Clock
from s3t_deploy.runtime.engines.lava import compat as lava

_NO_MEMORY = DECAY_UNIT - 1  # the largest decay; Lava adds 1 to that of the current
_BIAS_MANTISSA_BITS = 13
_NEVER = 2**62  # steps


@dataclass(frozen=True)
class Order:
    """What a process is wanted for."""

    name: str
    size: int
    clock: Clock
    resets_itself: bool  # else the host clears it, as on a target without a periodic reset

    def lif(self, du: int = _NO_MEMORY, **constants: Any) -> list[Any]:
        interval, options = self.clock.reset_steps or _NEVER, {"shape": (self.size,), "du": du, "name": self.name}
        if self.resets_itself:
            offset = (1 + self.clock.depth) % interval  # Lava counts steps from 1
            return [lava.LIFReset(reset_interval=interval, reset_offset=offset, **options, **constants)]
        processes = [lif := lava.LIF(**options, **constants)]
        for variable in [lif.v] if du == _NO_MEMORY else [lif.v, lif.u]:
            processes.append(clearing := lava.Reset(interval=interval, offset=self.clock.depth - 1))
            clearing.name = f"the host's reset of {self.name}"
            clearing.connect_var(variable)
        return processes


def _fixed_lif(neuron: FixedLif, order: Order) -> list[Any]:
    mantissa, exponent = split_bias(neuron.bias, _BIAS_MANTISSA_BITS)
    return order.lif(dv=DECAY_UNIT - neuron.keep, vth=neuron.threshold, bias_mant=mantissa, bias_exp=exponent)


def _threshold(neuron: Threshold, order: Order) -> list[Any]:
    options = {"shape": (order.size,), "du": _NO_MEMORY, "vth": neuron.level, "name": order.name}
    if order.resets_itself:
        return [lava.LIFReset(reset_interval=1, **options)]
    return [lava.LIF(dv=_NO_MEMORY, **options)]  # it keeps 1/4096 of a few spikes, which rounds to nothing


def _rectifier(neuron: Rectifier, order: Order) -> list[Any]:
    process = lava.GradedReluVec(shape=(order.size,), vth=0)
    process.name = order.name
    return [process]


def _fixed_cuba(neuron: FixedCuba, order: Order) -> list[Any]:
    if not neuron.is_stock:
        return []
    mantissa, exponent = split_bias(np.broadcast_to(neuron.bias, order.size), _BIAS_MANTISSA_BITS)
    decays = {"du": _NO_MEMORY - neuron.keep_current, "dv": DECAY_UNIT - neuron.keep}
    return order.lif(**decays, vth=neuron.threshold // VOLTAGE_UNIT, bias_mant=mantissa, bias_exp=exponent)


# Each gives the neurons' process, and then any that serve it; or none, if no stock process will do.
STOCK_NEURONS: dict[type, Callable[[Any, Order], list[Any]]] = {
    FixedLif: _fixed_lif,
    FixedCuba: _fixed_cuba,
    Threshold: _threshold,
    Rectifier: _rectifier,
}
