"""The kernel calls of a graph whose populations work on lines of channels, as an S3T-Former's do."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.graph import Node
from s3t_deploy.ir.signals import DTYPES
from s3t_deploy.ir.synapses import Synapses
from s3t_deploy.runtime.engines.native.ahead import pace
from s3t_deploy.runtime.engines.native.forms import (
    HALF,
    LINE,
    PLACE_UNIT,
    ROUTED_AT_ONCE,
    ROWS_AT_ONCE,
    RUN,
    Bases,
    Differences,
    HeadForm,
    Route,
)
from s3t_deploy.runtime.engines.native.host_packing import PackedOp
from s3t_deploy.runtime.engines.native.library import library
from s3t_deploy.runtime.engines.native.packing import (
    Arguments,
    Packed,
    PackedGroup,
    aligned,
    aligned_zeros,
    padded,
    state_at_rest,
)
from s3t_deploy.runtime.engines.native.workspace import Call, Workspace

# For each byte, the places of its set bits.
_BYTE_PLACES = np.array([sorted(range(8), key=lambda bit: not byte >> bit & 1) for byte in range(256)]) * PLACE_UNIT
_PLACES: Arguments = {"places": aligned(_BYTE_PLACES, np.uint16), "places a byte": 8 * PLACE_UNIT}
_FRAMES_BACK, _POSITIONS_BACK = 4, 8  # searching further takes as long as the additions that it saves


def base_offsets(frames: int) -> list[int]:
    """How far back a row's base may lie: it is the same position a little earlier, or another in the same frame."""
    return sorted({*range(1, _FRAMES_BACK + 1), *(frames * back for back in range(1, _POSITIONS_BACK + 1))})


@dataclass
class _Memory:
    """What calls share, so that it stays in the cache."""

    scratch: dict[Hashable, Array] = field(default_factory=dict)
    # By a group's place in its population: whose lists were last made there, and their arguments for each tile.
    listed: dict[int, tuple[Hashable, dict[range, Arguments]]] = field(default_factory=dict)


class LinesWorkspace(Workspace):
    @cached_property
    def _memory(self) -> _Memory:
        return _Memory()

    def _buffer(self, name: str) -> tuple[Array, Array]:
        shape, dtype = self.graph.shape(name), DTYPES[self.graph.signals[name].values]
        memory = aligned_zeros(
            (self.graph.copies, shape.positions, self.past + self.frames, padded(shape.channels)), dtype
        )
        buffer = memory.transpose(2, 0, 1, 3)
        return buffer, buffer[self.past :, :, :, : shape.channels]

    def _node_calls(self, node: Node, span: range) -> list[Call]:
        packed = self.packed[node.name]
        return [self._host_call(node, packed)] if isinstance(packed, PackedOp) else self._population_calls(packed, span)

    def _host_call(self, node: Node, packed: PackedOp) -> Call:
        graph, room = self.graph, {name: aligned_zeros((padded(size),), np.uint8) for name, size in packed.room.items()}
        self.states[node.name] = room["state"], np.zeros_like(room["state"])
        for name in (name for name in (node.name, *node.sources) if name not in self.buffers):  # real numbers
            shape, is_head = graph.shape(name), name == node.name
            size = (1, 1, padded(shape.channels)) if is_head else (graph.copies, *shape.grid)
            self.buffers[name] = aligned_zeros((self.past + self.frames, *size), np.float64 if is_head else np.float32)
            self.signals[name] = self.buffers[name][self.past :, ..., : shape.channels]
        arguments = self._sizes(node.sources[0] if isinstance(packed.form, HeadForm) else node.name, range(self.frames))
        arguments |= {f"source {index}": self.buffers[name][self.past :] for index, name in enumerate(node.sources)}
        rows = self.frames * graph.copies * node.shape.positions
        arguments |= {"sent": self.buffers[node.name][self.past :]} | _PLACES
        return self._bind(packed.form, arguments | packed.constants | pace(packed.constants, rows) | room)

    def _population_calls(self, packed: Packed, span: range) -> list[Call]:
        population, calls = packed.population, list[Call]()
        sizes = self._sizes(population.name, span)
        rows, channels = int(sizes["positions"]) * len(span), int(sizes["channels"])
        arguments = sizes | packed.constants | {"state": self._state(packed, span)}
        arguments["spikes"] = self.buffers[population.name][self.past + span.start :]
        lists = {}
        for index, (group, own) in enumerate(zip(population.synapses, packed.groups, strict=True)):
            if own.tiles:
                lists[index] = self._lists(population.synapses, index, own, span, calls)
            elif own.routing is not None:
                sums = self._sums(index, rows + ROUTED_AT_ONCE * len(span), channels)
                arguments |= {f"sums {index}": sums, f"width {index}": channels}
                calls.append(self._routing_call(group, own.routing, span, sums))
            else:
                arguments |= self._sources(group, span, f"source {index}")
        for place, block in enumerate(packed.blocks):
            for index, listed in lists.items():
                sums = self._sums(index, rows, len(block))
                arguments |= {f"sums {index}": sums.ctypes.data - block.start * 2, f"width {index}": len(block)}
                for tile in packed.groups[index].tiles[place]:
                    own_arguments = tile.constants | pace(tile.constants, rows) | {"sums": sums}
                    calls.append(self._bind(tile.form, listed[tile.inputs] | own_arguments))
            calls.append(self._bind(packed.form, arguments | {"first": block.start, "end": block.stop}))
        return calls

    def _routing_call(self, group: Synapses, weights: Array, span: range, sums: Array) -> Call:
        joints = self.graph.shape(group.sources[0]).positions
        arguments = self._sizes(group.sources[0], span) | self._sources(group, span, "source")
        arguments |= {"weights": weights, "bytes a half line": weights[0].nbytes, "sums": sums}
        arguments["spread"] = self._scratch("spread weights", weights[0, ..., 0, 0].size * LINE)
        arguments["pairs"] = self._scratch("pairs", (joints + 1) * HALF)
        return self._bind(Route(len(group.sources), joints, is_shared=weights.shape[-2] < HALF), arguments)

    def _state(self, packed: Packed, span: range) -> Array | int:
        """0 where the state starts from zero in every call, so that the kernel need not keep it."""
        population = packed.population
        if population.name not in self.states:
            words = state_at_rest(population.neuron, packed.form.update, self.signals[population.name].shape[1:])
            if not (self.carries or len(span) < self.frames or words.any()):
                return 0
            rest = aligned_zeros((len(words), *self.buffers[population.name].shape[1:]), np.int32)
            rest[..., : population.shape.channels] = words
            self.states[population.name] = aligned_zeros(rest.shape, np.int32), rest
        return self.states[population.name][0]

    def _sizes(self, signal: str, span: range) -> Arguments:
        slots, copies, positions, channels = self.buffers[signal].shape
        return {"frames": len(span), "slots": slots, "positions": copies * positions, "channels": channels}

    def _lists(
        self, groups: tuple[Synapses, ...], index: int, packed: PackedGroup, span: range, calls: list[Call]
    ) -> dict[range, Arguments]:
        """The lists of a group's changed inputs, for each tile. Those of an earlier group serve, if they are intact."""
        group, listed = groups[index], self._memory.listed
        keys = [(each.sources, each.lag, span) for each in groups]
        for key, arguments in listed.values():
            if key == keys[index]:
                return arguments
        place = next(place for place in range(len(listed) + 1) if place not in listed or listed[place][0] not in keys)
        listed[place] = keys[index], self._make_lists(group, packed, span, place, calls)
        return listed[place][1]

    def _make_lists(
        self, group: Synapses, packed: PackedGroup, span: range, place: int, calls: list[Call]
    ) -> dict[range, Arguments]:
        sizes = self._sizes(group.sources[0], span)
        rows, lines = int(sizes["positions"]) * len(span), int(sizes["channels"]) // LINE
        peak = sum(map(self.graph.peak, group.sources))
        stride = (rows + 2 * ROWS_AT_ONCE) * 8  # with silence before the rows, and room after them
        bits = self._scratch(("bits", stride), lines * peak * stride).ctypes.data + (ROWS_AT_ONCE - 1) * 8
        bases = self._scratch(("bases", place), (rows + 1 + ROWS_AT_ONCE) * 4)
        shared: Arguments = {"rows": rows, "bases": bases}
        layout: Arguments = {"bits": bits, "stride": stride, "words": lines * peak}
        offsets = np.array([*base_offsets(len(span)), 2**62], np.int64)
        search = sizes | self._sources(group, span, "source") | {"offsets": offsets}
        search["words"] = lines * peak if peak > 2 else lines  # the second level of two is too empty to tell rows apart
        calls.append(self._bind(Bases(len(group.sources), lines, peak), shared | layout | search))
        by_tile: dict[range, Arguments] = {}
        for inputs in (tile.inputs for tile in packed.tiles[0]):
            most = 2 * (rows * (len(inputs) * LINE * peak + RUN) + LINE)  # bytes, of which few are ever touched
            by_tile[inputs] = shared | {side: self._scratch((side, place, inputs), most) for side in ("rises", "falls")}
            by_tile[inputs]["ends"] = self._scratch(("ends", place, inputs), (rows + 1) * 16)
            own = layout | {"bits": bits + inputs.start * stride, "level bytes": lines * stride}
            form = Differences(len(inputs), peak > 1, library().tuning.compress)
            calls.append(self._bind(form, by_tile[inputs] | own | _PLACES))
        return by_tile

    def _sums(self, index: int, rows: int, width: int) -> Array:
        """Room for a group's sums, after a row of zeros. Every population's group of this index uses the same."""
        widest = max(buffer.shape[-1] for buffer in self.buffers.values())
        most_rows = max(buffer[..., 0].size for buffer in self.buffers.values()) + ROUTED_AT_ONCE * self.frames
        assert rows <= most_rows
        return self._scratch(("sums", index), (1 + most_rows) * widest * 2)[(widest - width) * 2 :]

    def _scratch(self, use: Hashable, size: int) -> Array:
        """Zeros at first. Kernels leave a first row of sums or bits as it is."""
        if (use, size) not in self._memory.scratch:
            self._memory.scratch[use, size] = aligned_zeros((size,), np.uint8)
        return self._memory.scratch[use, size]
