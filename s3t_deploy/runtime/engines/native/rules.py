"""Each kind of neuron in vector code. A kind's constants are the kernel's arguments, under their own names."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from s3t_deploy.ir.arithmetic import DECAY_SHIFT, DECAY_UNIT, MEMORY_SHIFT, MEMORY_UNIT, VOLTAGE_LIMIT, VOLTAGE_SHIFT
from s3t_deploy.ir.neurons import Change, FixedCuba, FixedLif, GatedMemory, Rectifier, Threshold
from s3t_deploy.ir.neurons.cuba import CURRENT_LIMIT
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


def _lif_variant(neuron: FixedLif) -> Hashable:
    """Halving is quicker, and keeps the voltage within twice its input, which from 16 bits cannot saturate."""
    return "halving" if 2 * neuron.keep == DECAY_UNIT and abs(neuron.bias).max() < VOLTAGE_LIMIT // 4 else None


def _fixed_lif(n: Lanes, current: "Value") -> "Value":
    (voltage,), f = n.state, n.f
    kept = voltage.value.over(2) if n.variant == "halving" else decayed_towards_zero(voltage.value, f["keep"])
    charged = kept + (current.to(32) << VOLTAGE_SHIFT) + n.array("bias")
    silent = charged < (f["threshold"] << VOLTAGE_SHIFT) + 1
    is_bounded = n.variant == "halving" and current.bits == 16
    voltage.value = (charged if is_bounded else charged.at_least(-VOLTAGE_LIMIT)).where(silent, 0)
    return f.zeros(8, HALF).where(silent, 1)


def _gated_memory(n: Lanes, current: "Value") -> "Value":
    (memory,) = n.state
    memory.value = decayed(memory.value, n.array("keep")) + n.array("gain").where((current & 1) > 0, 0)
    return ((memory.value + MEMORY_UNIT // 2) >> MEMORY_SHIFT).at_most(n.f["ceiling"]).where(current > 1, 0)


def _change(n: Lanes, current: "Value") -> "Value":
    (kept,) = n.state
    before, kept.value = kept.value, current.to(32) + 1
    return (kept.value - before).at_least(before - kept.value).where(before > 0, 0)


def _cuba_variant(neuron: FixedCuba) -> Hashable:
    """Constants that are arrays, and those of the numbers that let a step be left out."""
    plain = {"keep_current": (0,), "keep": (0, DECAY_UNIT), "drive": (0,), "bias": (0,)}
    known = [(name, getattr(neuron, name)) for name in plain if name not in neuron.arrays]
    firing = neuron.reset, neuron.on_ties, neuron.ceiling > 1
    return tuple(neuron.arrays), tuple(each for each in known if each[1] in plain[each[0]]), *firing


def _fixed_cuba(n: Lanes, current: "Value") -> "Value":
    (charge, voltage), (arrays, known, reset, on_ties, several) = n.state, n.variant

    def constant(name: str) -> "Value":
        return n.array(name) if name in arrays else voltage.value.like(dict(known).get(name, n.f[name]))

    def kept(value: "Value", name: str) -> "Value":
        return value if (name, DECAY_UNIT) in known else decayed_towards_zero(value, constant(name))

    def within(value: "Value", limit: int) -> "Value":
        return value.at_least(-limit).at_most(limit)

    arriving = (within(current.to(32), CURRENT_LIMIT) << VOLTAGE_SHIFT) + constant("drive")
    if ("keep_current", 0) not in known:
        arriving = charge.value = within(kept(charge.value, "keep_current") + arriving, VOLTAGE_LIMIT)
    elif ("drive", 0) not in known:
        arriving = within(arriving, VOLTAGE_LIMIT)
    threshold = constant("threshold")
    was_over = voltage.value > threshold - int(on_ties)
    v = within(kept(voltage.value, "keep") + arriving + constant("bias"), VOLTAGE_LIMIT)
    if reset == "zero-late":
        v = v.like(0).where(was_over, v)
    elif reset in ("subtract-late", "subtract-both"):
        v = (v - threshold).where(was_over, v)
    over = v > threshold - int(on_ties)
    spikes = threshold.at_least(1).times_in(v).at_most(n.f["ceiling"]).where(over, 0) if several else over.to(32)
    if reset == "zero":
        v = constant("v_reset").where(over, v)
    elif reset in ("subtract", "subtract-both"):
        v = v - (spikes - was_over if reset == "subtract-both" else spikes) * threshold
    voltage.value = v.at_least(constant("floor")).at_most(VOLTAGE_LIMIT)
    return spikes


RULES: dict[type, Code] = {
    FixedLif: Code(_fixed_lif, _lif_variant),
    Threshold: Code(lambda n, current: current > n.f["level"]),
    Rectifier: Code(lambda n, current: current.at_least(0)),
    Change: Code(_change),
    GatedMemory: Code(_gated_memory),
    FixedCuba: Code(_fixed_cuba, _cuba_variant),
}
