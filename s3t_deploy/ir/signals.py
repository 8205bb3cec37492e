"""What travels between nodes.

A signal is an array (frames, rows, positions, channels), with a row for each copy of each sample.
"""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from s3t_deploy.ir.arithmetic import Array

Signals = dict[str, Array]
Values = Literal["spikes", "current", "real"]
MAX_GRADED_PEAK = 255  # engines carry spikes in a byte
DTYPES: dict[Values, type] = {"spikes": np.uint8, "current": np.int16, "real": np.float64}


class Patch(NamedTuple):
    """A rectangle of a grid of positions by channels; the ends are exclusive. Copies follow one another."""

    first_position: int
    end_position: int
    first_channel: int
    end_channel: int

    @property
    def positions(self) -> int:
        return self.end_position - self.first_position

    @property
    def channels(self) -> int:
        return self.end_channel - self.first_channel

    @property
    def size(self) -> int:
        return self.positions * self.channels

    @property
    def where(self) -> tuple[slice, slice]:
        return slice(self.first_position, self.end_position), slice(self.first_channel, self.end_channel)


@dataclass(frozen=True)
class Shape:
    channels: int
    space: tuple[int, ...] = ()  # such as (joints,) or (height, width); only a synapse kind reads it

    @property
    def positions(self) -> int:
        return math.prod(self.space)

    @property
    def size(self) -> int:
        return self.positions * self.channels

    @property
    def grid(self) -> tuple[int, int]:
        return self.positions, self.channels

    @property
    def axes(self) -> tuple[int, ...]:
        """As NIR and PyTorch order them."""
        return self.channels, *self.space

    @classmethod
    def of(cls, axes: Array | tuple[int, ...] | list[int]) -> "Shape":
        return cls(int(axes[0]), tuple(map(int, axes[1:])))

    def whole(self, copies: int = 1) -> Patch:
        return Patch(0, copies * self.positions, 0, self.channels)

    def to_axes(self, values: Array) -> Array:
        """From (..., positions, channels) to (..., *axes)."""
        return values.swapaxes(-1, -2).reshape(*values.shape[:-2], *self.axes)

    def to_grid(self, values: Array) -> Array:
        """From (..., *axes) to (..., positions, channels)."""
        leading = values.shape[: values.ndim - len(self.axes)]
        return values.reshape(*leading, self.channels, self.positions).swapaxes(-1, -2)


@dataclass(frozen=True)
class Signal:
    """Spikes are whole numbers from 0 to `peak`, and a current those from -`peak` to `peak`."""

    shape: Shape
    values: Values = "spikes"
    peak: int = 1

    @property
    def low(self) -> int:
        return 0 if self.values == "spikes" else -self.peak


@dataclass(frozen=True)
class Input:
    """An engine makes those with a `pulse` itself: 1 in the first frame after a reset, or in every frame."""

    name: str
    signal: Signal
    pulse: Literal["start", "always"] | None = None
