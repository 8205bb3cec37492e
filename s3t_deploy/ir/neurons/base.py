"""What every kind of neuron states of itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, TypeVar

import nir
import numpy as np

from s3t_deploy.hw_profiles.schema import Profile
from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.signals import Patch, Shape, Signal

Kind = TypeVar("Kind", bound="Neuron")


@dataclass(frozen=True, eq=False)
class Neuron(ABC):
    """Its constants are numbers, or arrays of (channels,) or (positions, channels)."""

    reason: ClassVar[str]  # why it can run on a chip
    is_float: ClassVar[bool] = False  # so that the quantiser has yet to replace it
    needs: ClassVar[tuple[str, ...]] = ()  # the capabilities that a target must have
    state_words: ClassVar[int] = 1  # that each neuron keeps from frame to frame

    @abstractmethod
    def step(self, state: Array, current: Array) -> tuple[Array, Array]:
        """One frame: (what it sends, the next state). State has a first axis of `state_words`."""

    @abstractmethod
    def to_nir(self, shape: Shape) -> nir.NIRNode: ...

    @classmethod
    @abstractmethod
    def from_nir(cls, node: nir.NIRNode, name: str) -> "Neuron | None":
        """None for another kind's node. A value that the chip cannot hold is a ValueError."""

    def rest(self, shape: tuple[int, ...]) -> Array:
        """The state after a reset, of neurons in an array of this shape."""
        return np.zeros((self.state_words, *shape), np.float64 if self.is_float else np.int64)

    def run(self, currents: Array, state: Array | None = None) -> tuple[Array, Array]:
        """`step` over frames, from `state` or from rest."""
        state, sent = self.rest(currents.shape[1:]) if state is None else state, []
        for current in currents:
            spikes, state = self.step(state, current)
            sent.append(spikes)
        return np.stack(sent), state

    def sends(self, shape: Shape) -> Signal:
        return Signal(shape)

    def accumulator_bits(self, profile: Profile) -> int:
        return profile.arithmetic.accumulator_bits.value

    def problems(self, low: Array, high: Array, profile: Profile) -> Iterator[str]:
        """What the target cannot hold, given the lowest and highest input of each channel."""
        yield from ()

    def saturated(self, state: Array) -> int:
        """How many neurons are at the end of their range."""
        return 0

    def silenced_below(self) -> float:
        """An input up to this sends nothing and leaves no trace, whatever the state."""
        return -np.inf

    @property
    def arrays(self) -> dict[str, Array]:
        return {f.name: value for f in fields(self) if isinstance(value := getattr(self, f.name), np.ndarray)}

    @property
    def numbers(self) -> tuple[object, ...]:
        """The constants that are no arrays."""
        return tuple(getattr(self, field.name) for field in fields(self) if field.name not in self.arrays)

    def with_arrays(self: Kind, change: Callable[[str, Array], Array]) -> Kind:
        changed: dict[str, Any] = {name: change(name, values) for name, values in self.arrays.items()}
        return replace(self, **changed)

    def sliced(self: Kind, patch: Patch) -> Kind:
        def cut(_: str, values: Array) -> Array:
            if values.ndim == 1:
                return values[patch.where[1]]
            return values[np.arange(patch.first_position, patch.end_position) % len(values), patch.where[1]]

        return self.with_arrays(cut)
