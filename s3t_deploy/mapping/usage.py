"""What a slice takes of a core. docs/mapping.md states these rules and what each rests on."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from s3t_deploy.hw_profiles.schema import Profile
from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.chip_ops import Kernel, OneToOne, Population, Routing, Synapses
from s3t_deploy.ir.ranges import row_sums
from s3t_deploy.mapping.schedule import Schedule
from s3t_deploy.mapping.slices import Patch, listened_to

WORD_BITS = 64
WORD_BYTES = WORD_BITS // 8


class Usage(NamedTuple):
    """An amount of each of a core's resources: used, free or allowed."""

    neurons: float = 0  # with the delay slots that take a neuron's place
    groups: float = 0
    synapse_words: float = 0
    input_axons: float = 0
    output_axons: float = 0
    entries: float = 0

    @classmethod
    def total(cls, usages: Iterable["Usage"]) -> "Usage":
        return cls(*map(sum, zip(*usages, strict=True)))

    @classmethod
    def limits(cls, profile: Profile) -> "Usage":
        facts = (getattr(profile.core, resource) for resource in cls._fields)
        return cls(*(math.inf if fact is None else fact.value for fact in facts))

    def shares(self, limits: "Usage") -> dict[str, float]:
        return {name: used / limit for name, used, limit in zip(self._fields, self, limits, strict=True)}


def is_shared(group: Synapses, profile: Profile) -> bool:
    """Whether positions share one copy of the weights. One-to-one synapses are a diagonal 1x1 kernel."""
    has_kernels = profile.capabilities.shared_kernels.value != "none"
    return has_kernels and not isinstance(group, Routing) and not group.delay


class Accountant:
    """Prices slices. What a slice's output takes depends on its listeners, so `connect` those first."""

    def __init__(self, schedule: Schedule, profile: Profile, positions: int) -> None:
        self.profile, self.joints = profile, schedule.graph.joints
        self.native = profile.capabilities.shared_kernels.value == "native"
        self.kernel_axons = profile.core.kernel_input_axons.value if profile.core.kernel_input_axons else 1
        self.least_words = profile.core.axon_words_a_position.value if profile.core.axon_words_a_position else 1
        self.listeners: dict[str, list[tuple[Patch, bool]]] = defaultdict(list)  # (patch, addressed by position)
        self.nonzeros: dict[Synapses, Array] = {}
        for name in {source for op in schedule.graph.host_ops for source in op.sources} & schedule.by_name.keys():
            self.listeners[name].append((Patch(0, positions, 0, schedule.channels(name)), self.native))

    def by_position(self, group: Synapses) -> bool:
        return self.native and is_shared(group, self.profile)

    def connect(self, population: Population, patch: Patch) -> None:
        for group in population.synapses:
            for source in group.sources:
                self.listeners[source].append((listened_to(group, patch, self.joints), self.by_position(group)))

    def usage(self, population: Population, patch: Patch) -> Usage:
        slots = patch.size * max(group.delay for group in population.synapses)
        words = sum(self.words(group, patch, population.channels) for group in population.synapses)
        axons = sum(self.input_axons(group, patch) for group in population.synapses)
        map_entries, destinations = self.outputs(population.name, patch)
        return Usage(
            neurons=patch.size + slots * (self.profile.core.delay_slot.value == "neuron"),
            groups=1,
            synapse_words=words,
            input_axons=axons,
            output_axons=map_entries if self.native else destinations,
            entries=patch.size + slots + words + axons + map_entries + destinations,
        )

    def words(self, group: Synapses, patch: Patch, channels: int) -> int:
        """Dense rows, or rows of (index, weight) if those are smaller. A row takes at least a word."""
        copies = 1 if is_shared(group, self.profile) else patch.positions
        if isinstance(group, OneToOne):
            return copies * patch.channels
        if isinstance(group, Kernel):
            rows, width = copies * group.weight.shape[1], patch.channels
            dense, stored = rows * width, copies * int(self._nonzeros(group, channels)[0, patch.where[1]].sum())
        else:
            rows, width = listened_to(group, patch, self.joints).size, min(patch.positions, self.joints)
            joints = np.arange(patch.first_position, patch.end_position) % self.joints
            dense, stored = patch.size * self.joints, int(self._nonzeros(group, channels)[joints, patch.where[1]].sum())
        bits = min(dense * group.bits, stored * (group.bits + (width - 1).bit_length()))
        return max(math.ceil(bits / WORD_BITS), rows)

    def _nonzeros(self, group: Synapses, channels: int) -> Array:
        if group not in self.nonzeros:
            self.nonzeros[group] = row_sums(group, group.weight != 0, channels)
        return self.nonzeros[group]

    def input_axons(self, group: Synapses, patch: Patch) -> int:
        if not is_shared(group, self.profile):
            return len(group.sources) * listened_to(group, patch, self.joints).size
        return len(group.sources) * (self.kernel_axons if self.native else patch.positions)

    def outputs(self, name: str, patch: Patch) -> tuple[int, int]:
        """(entries of the axon map, words for destinations)."""
        by_position = by_neuron = 0
        for heard, positional in self.listeners[name]:
            positions = min(heard[1], patch[1]) - max(heard[0], patch[0])
            channels = min(heard[3], patch[3]) - max(heard[2], patch[2])
            if positions > 0 and channels > 0:
                by_position += positions * positional
                by_neuron += positions * channels * (not positional)
        if not by_position:
            return patch.size * bool(by_neuron), by_neuron
        map_entries = patch.positions + patch.size * bool(by_neuron)
        return map_entries, max(by_position, self.least_words * patch.positions) + by_neuron
