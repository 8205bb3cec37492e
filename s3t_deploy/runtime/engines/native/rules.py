"""Each kind of neuron in vector code. A kind's constants are the kernel's arguments, under their own names."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from s3t_deploy.ir.arithmetic import DECAY_SHIFT, DECAY_UNIT, MEMORY_SHIFT, MEMORY_UNIT, VOLTAGE_LIMIT, VOLTAGE_SHIFT
from s3t_deploy.ir.neurons import FixedLif, GatedMemory, Rectifier, Threshold
from s3t_deploy.runtime.engines.native.forms import HALF

if TYPE_CHECKING:  # so that a run from the cache does not import LLVM's builder
    from s3t_deploy.runtime.engines.native.vectors import Function, Value, Variable


@dataclass(frozen=True)
class Lanes:
    """Half a line of neurons, being written."""

    f: "Function"
    first: "Value"  # their first channel
    state: "list[Variable]"  # 32 bits wide, and zero after a reset
    variant: Any

    def array(self, name: str) -> "Value":
        return self.f.load(self.f[name] + self.first * 4, 32, HALF)


@dataclass(frozen=True)
class Code:
    write: "Callable[[Lanes, Value], Value]"  # from the current to what they send
    variant: Callable[[Any], Hashable] = lambda neuron: None


def decayed(size: "Value", keep: "Value") -> "Value":
    # 23 bits times 12 would overflow, so the two halves of the number decay apart.
    return (size >> DECAY_SHIFT) * keep + (((size & DECAY_UNIT - 1) * keep) >> DECAY_SHIFT)


def decayed_towards_zero(value: "Value", keep: "Value") -> "Value":
    kept = decayed(value.at_least(-value), keep)
    return kept.where(value > 0, -kept)


def _fixed_lif(n: Lanes, current: "Value") -> "Value":
    (voltage,), f = n.state, n.f
    kept = voltage.value.over(2) if n.variant == "halving" else decayed_towards_zero(voltage.value, f["keep"])
    charged = kept + (current.to(32) << VOLTAGE_SHIFT) + n.array("bias")
    silent = charged < (f["threshold"] << VOLTAGE_SHIFT) + 1
    voltage.value = charged.at_least(-VOLTAGE_LIMIT).where(silent, 0)
    return f.zeros(8, HALF).where(silent, 1)


def _gated_memory(n: Lanes, current: "Value") -> "Value":
    (memory,) = n.state
    memory.value = decayed(memory.value, n.array("keep")) + n.array("gain").where((current & 1) > 0, 0)
    return ((memory.value + MEMORY_UNIT // 2) >> MEMORY_SHIFT).at_most(n.f["ceiling"]).where(current > 1, 0)


RULES: dict[type, Code] = {
    FixedLif: Code(_fixed_lif, lambda neuron: "halving" if 2 * neuron.keep == DECAY_UNIT else None),
    Threshold: Code(lambda n, current: current > n.f["level"]),
    Rectifier: Code(lambda n, current: current.at_least(0)),
    GatedMemory: Code(_gated_memory),
}
