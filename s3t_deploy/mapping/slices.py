"""Slices of populations, and which neurons each one listens to.

A population is a grid of positions by channels. A position is one joint of one person.
"""

from dataclasses import dataclass
from typing import NamedTuple

from s3t_deploy.ir.chip_ops import Kernel, Routing, Synapses

HOST = -1  # in place of a core's number


class Patch(NamedTuple):
    """A rectangle of a grid; the ends are exclusive."""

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
class Slice:
    population: str
    patch: Patch


def listened_to(group: Synapses, patch: Patch, joints: int) -> Patch:
    """The patch of each source that reaches `patch` through a synapse group."""
    if isinstance(group, Kernel):
        return patch._replace(first_channel=0, end_channel=group.weight.shape[1])
    if isinstance(group, Routing):  # every joint of the same persons
        first, end = patch.first_position // joints * joints, -(-patch.end_position // joints) * joints
        return patch._replace(first_position=first, end_position=end)
    return patch
