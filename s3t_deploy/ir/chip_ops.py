"""What runs on the chip: populations of neurons and the synapse groups into them.

A signal is an array (frames, rows, joints, channels) with a row for each person of each clip.
State is zero at the start of a clip.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from s3t_deploy.ir.arithmetic import Array


@dataclass(frozen=True, eq=False)
class Synapses:
    """Weights applied to x[t], the sum of `sources` at frame t - lag (zero before the clip)."""

    sources: tuple[str, ...]
    weight: Array
    lag: int = 0  # frames
    bits: int = 8  # stored for each weight, once quantised
    delay: int = 0  # steps beyond the one that every synapse takes; set by the schedule alone


class Kernel(Synapses):
    """y[v, o] = sum over c of weight[o, c] * x[v, c]: a 1x1 convolution, shared by all joints."""


class Routing(Synapses):
    """y[i, c] = sum over j of weight[h, i, j] * x[j, c], where h is the head that owns channel c."""


class OneToOne(Synapses):
    """y = weight * x, with a single weight."""


@dataclass(frozen=True, eq=False)
class Lif:
    """h[t] = leak * v[t-1] + x[t] + bias; fires where h >= threshold; v[t] is 0 there, else h."""

    leak: float
    threshold: float
    bias: Array  # (channels,)


@dataclass(frozen=True, eq=False)
class FixedLif:
    """h[t] = trunc(v[t-1] * keep / 4096) + 64 * x[t] + bias, saturated to 24 bits.

    Fires where h > 64 * threshold; v[t] is 0 there, else h.
    """

    keep: int
    threshold: int
    bias: Array  # (channels,), in voltage units


@dataclass(frozen=True)
class Threshold:
    """Fires where x[t] > level. It has no memory."""

    level: int


@dataclass(frozen=True)
class Rectifier:
    """Sends max(x[t], 0) as a graded spike. It has no memory, and x never exceeds `ceiling`."""

    ceiling: int


@dataclass(frozen=True, eq=False)
class GatedMemory:
    """The S3-Engine as a programmable neuron. Its one accumulator holds two spikes: x = 2 * q + b.

    m[t] = floor(m[t-1] * keep / 4096) + gain * b[t]; sends q[t] * min(m[t] / 1024 rounded half up, ceiling).
    """

    keep: Array  # (channels,)
    gain: Array  # (channels,)
    ceiling: int


Neuron = Lif | FixedLif | Threshold | Rectifier | GatedMemory


def for_channels(neuron: Neuron, channels: slice) -> Neuron:
    """The neuron with its per-channel constants cut to some channels."""
    arrays: dict[str, Any] = {
        name: value[channels] for name, value in vars(neuron).items() if isinstance(value, np.ndarray)
    }
    return replace(neuron, **arrays)


def relay(peak: int) -> Threshold | Rectifier:
    """The cheapest neuron that passes on every whole number from 0 to `peak` and drops negative ones."""
    return Threshold(0) if peak == 1 else Rectifier(peak)


@dataclass(frozen=True, eq=False)
class Population:
    """joints x channels neurons of one kind, whose input is the sum of the synapse groups."""

    name: str
    channels: int
    neuron: Neuron
    synapses: tuple[Synapses, ...]

    @property
    def sources(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(source for group in self.synapses for source in group.sources))

    @property
    def peak(self) -> int:
        """The largest value that one of its spikes carries."""
        return self.neuron.ceiling if isinstance(self.neuron, Rectifier | GatedMemory) else 1
