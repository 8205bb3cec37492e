"""An audit of a mapping that shares no code with the tiler.

It reads the tables that cores are loaded with, and counts neurons, weights and axons in them one by one.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from s3t_deploy.hw_profiles.schema import Profile
from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.chip_ops import Kernel, Routing, Synapses
from s3t_deploy.mapping.schedule import Schedule
from s3t_deploy.mapping.slices import HOST
from s3t_deploy.mapping.tables import CoreTable, SliceTable, SynapseTable


class Audit:
    def __init__(self, tables: dict[int, CoreTable], schedule: Schedule, profile: Profile, positions: int) -> None:
        self.tables, self.schedule, self.profile, self.positions = tables, schedule, profile, positions
        self.sharing = profile.capabilities.shared_kernels.value
        self.slices = [(table.number, part) for table in tables.values() for part in table.slices]
        # For each signal, every (core, neurons heard, whether axons are by position).
        self.listeners: dict[str, list[tuple[int, tuple[slice, slice], bool]]] = defaultdict(list)
        for core, part in self.slices:
            for table in part.synapses:
                for source in table.sources:
                    self.listeners[source].append((core, table.heard.where, self._shared(table) and self.native))
        for name in {s for op in schedule.graph.host_ops for s in op.sources if s in schedule.by_name}:
            self.listeners[name].append((HOST, (slice(None), slice(None)), self.native))

    @property
    def native(self) -> bool:
        return self.sharing == "native"

    def faults(self) -> list[str]:
        """Empty if every neuron and synapse is placed exactly once, within every limit."""
        return [*self._misplaced_neurons(), *self._wrong_synapses(), *self._wrong_routes(), *self._exceeded_limits()]

    def _grid(self, signal: str) -> Array:
        return np.zeros((self.positions, self.schedule.channels(signal)), np.int16)

    def _shared(self, table: SynapseTable) -> bool:
        return self.sharing != "none" and table.kind != "routing" and table.delay == 0

    def _misplaced_neurons(self) -> Iterator[str]:
        placed = {name: self._grid(name) for name in self.schedule.by_name}
        for _, part in self.slices:
            placed[part.population][part.patch.where] += 1
            if placed[part.population][part.patch.where].size != part.patch.size:
                yield f"a slice of {part.population} reaches beyond it"
        for name, times in placed.items():
            if (times != 1).any():
                yield f"{name} has {(times == 0).sum()} neurons placed nowhere and {(times > 1).sum()} placed twice"

    def _wrong_synapses(self) -> Iterator[str]:
        for core, part in self.slices:
            groups = self.schedule.by_name[part.population].synapses
            if len(groups) != len(part.synapses) or not all(
                (group.sources, group.delay) == (table.sources, table.delay) and self._holds(table, group, part)
                for group, table in zip(groups, part.synapses, strict=True)
            ):
                yield f"core {core} does not hold exactly the synapses of its slice of {part.population}"

    def _holds(self, table: SynapseTable, group: Synapses, part: SliceTable) -> bool:
        rows, columns = part.patch.where
        if isinstance(group, Kernel):
            everything = (rows, slice(0, group.weight.shape[1]))
            return table.heard.where == everything and np.array_equal(table.weight.T, group.weight[columns])
        if not isinstance(group, Routing):
            return table.heard == part.patch and table.weight == group.weight
        per_head = self.schedule.channels(part.population) // len(group.weight)
        persons = np.eye(self.positions // self.schedule.graph.joints, dtype=np.int16)
        wanted = np.repeat([np.kron(persons, head)[rows] for head in group.weight], per_head, axis=0)[columns]
        held = np.zeros_like(wanted)
        held[:, :, table.heard.where[0]] = table.weight
        return table.heard.where[1] == columns and np.array_equal(held, wanted)

    def _wrong_routes(self) -> Iterator[str]:
        sent = defaultdict(list)
        owners = {(core, part.population, part.patch) for core, part in self.slices}
        for table in self.tables.values():
            for route in table.routes:
                sent[route.signal, route.receiver].append(route)
                if table.number != HOST and (table.number, route.signal, route.patch) not in owners:
                    yield f"core {table.number} sends for neurons of {route.signal} that it does not hold"
        for signal, listeners in self.listeners.items():
            wanted: dict[int, Array] = {}
            for core, where, _ in listeners:
                wanted.setdefault(core, self._grid(signal))[where] = 1
            for core, copies in wanted.items():
                for route in sent[signal, core]:
                    copies[route.patch.where] -= route.mask
                if copies.any():
                    yield f"core {core} does not get each spike of {signal} that it needs exactly once"

    def _exceeded_limits(self) -> Iterator[str]:
        for number, table in self.tables.items():
            for resource, used in self.count(table).items():
                if (limit := getattr(self.profile.core, resource)) is not None and used > limit.value:
                    yield f"core {number} uses {used:,} {resource} of {limit.value:,}"

    def count(self, core: CoreTable) -> Counter[str]:
        used: Counter[str] = Counter()
        for part in core.slices:
            neurons = self._grid(part.population)[part.patch.where].size
            slots = neurons * max(table.delay for table in part.synapses)
            groups = self.schedule.by_name[part.population].synapses
            words = sum(
                self._words(table, group.bits, part) for table, group in zip(part.synapses, groups, strict=False)
            )
            axons = sum(self._input_axons(table) for table in part.synapses)
            mapped, destinations = self._outputs(part)
            used.update(
                neurons=neurons + (slots if self.profile.core.delay_slot.value == "neuron" else 0),
                groups=1,
                synapse_words=words,
                input_axons=axons,
                output_axons=mapped if self.native else destinations,
                entries=neurons + slots + words + axons + mapped + destinations,
            )
        return used

    def _words(self, table: SynapseTable, bits: int, part: SliceTable) -> int:
        rows = table.heard.channels if self._shared(table) else table.heard.size
        if table.kind == "one-to-one":
            return rows
        joints = self.schedule.graph.joints
        if table.kind == "kernel":
            copies, targets = rows // len(table.weight), part.patch.channels
            dense, nonzero = copies * table.weight.size, copies * np.count_nonzero(table.weight)
        else:
            targets, dense, nonzero = (
                min(part.patch.positions, joints),
                part.patch.size * joints,
                np.count_nonzero(table.weight),
            )
        indexed = int(nonzero) * (bits + math.ceil(math.log2(targets)))
        return max(rows, math.ceil(min(dense * bits, indexed) / 64))

    def _input_axons(self, table: SynapseTable) -> int:
        each = table.heard.positions if self._shared(table) else table.heard.size
        if self._shared(table) and self.native:
            each = getattr(self.profile.core.kernel_input_axons, "value", 1)
        return each * len(table.sources)

    def _outputs(self, part: SliceTable) -> tuple[int, int]:
        words = {True: 0, False: 0}
        for _, where, by_position in self.listeners[part.population]:
            heard = self._grid(part.population)
            heard[where] = 1
            ours = heard[part.patch.where]
            words[by_position] += int(np.count_nonzero(ours.any(axis=1) if by_position else ours))
        least = getattr(self.profile.core.axon_words_a_position, "value", 1) * part.patch.positions
        mapped = (part.patch.positions if words[True] else 0) + (part.patch.size if words[False] else 0)
        return mapped, (max(words[True], least) if words[True] else 0) + words[False]
