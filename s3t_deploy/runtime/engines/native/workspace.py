"""The memory that one thread runs a graph in, with every kernel call made ready beforehand."""

import ctypes
from collections.abc import Callable, Mapping
from functools import partial
from itertools import groupby

import numpy as np

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.chip_ops import Kernel, Population, Synapses
from s3t_deploy.ir.graph import LOGITS, SKELETON, START, Graph
from s3t_deploy.ir.host_ops import HostOp
from s3t_deploy.runtime.engines.host import HostStage, HostState
from s3t_deploy.runtime.engines.native.forms import LINE, Calls, Changes, Form
from s3t_deploy.runtime.engines.native.library import library
from s3t_deploy.runtime.engines.native.packing import Arguments, Packed, aligned_zeros, padded

_KERNEL = ctypes.CFUNCTYPE(None, ctypes.c_int64)  # ctypes lets other threads run during a call
# For each byte, the places of its set bits.
_PLACES = np.array([sorted(range(8), key=lambda bit: not byte >> bit & 1) for byte in range(256)], np.uint16)


class Workspace:
    """Takes `frames` frames of `clips` clips a call. If that is less than a window, it keeps their state."""

    def __init__(
        self, graph: Graph, packed: Mapping[str, Packed], host: Mapping[str, HostStage], frames: int, clips: int
    ) -> None:
        self.graph, self.host, self.frames, self.rows = graph, host, frames, clips * graph.persons
        self.sizes: Arguments = {"frames": frames, "positions": self.rows * graph.joints, "joints": graph.joints}
        groups = [group for population in graph.populations for group in population.synapses]
        self.past = 1 + max((group.lag for group in groups), default=0)  # frames of room before each signal
        self.buffers = {name: self._buffer(name) for name in (START, *graph.by_name) if name != LOGITS}
        self.signals = {name: each[self.past :, :, :, : graph.channels(name)] for name, each in self.buffers.items()}
        self.partial = frames < graph.window
        self.lagged = [self.buffers[name] for name in {s for g in groups if g.lag for s in g.sources}]
        self.states: list[Array] = []
        self.host_states: dict[str, HostState] = {}
        self.alive: list[object] = []  # whatever a kernel holds the address of
        self.bounds: dict[tuple[object, ...], Array] = {}
        self.steps: list[Callable[[], None]] = []
        for on_chip, nodes in groupby(graph.nodes, lambda node: graph.on_chip(node.name)):
            if on_chip:
                self._add_stage([(node, packed[node.name]) for node in nodes if isinstance(node, Population)])
            else:
                self.steps += [partial(self._run_host, node) for node in nodes if isinstance(node, HostOp)]

    def advance(self, frames: Array, starts_clip: bool = True) -> Array:
        """The prefix logits for frames (frames, clips, persons, joints, 3). `signals` holds the rest."""
        self.signals[SKELETON] = np.ascontiguousarray(frames, np.float32).reshape(self.frames, self.rows, -1, 3)
        self.signals[START][0] = starts_clip
        if starts_clip:
            self.host_states.clear()
            for state in self.states:
                state.fill(0)
        for buffer in self.lagged if self.partial else ():
            buffer[: self.past] = 0 if starts_clip else buffer[-self.past :]
        for step in self.steps:
            step()
        return self.signals[LOGITS]

    def _run_host(self, op: HostOp) -> None:
        inputs = [self.signals[source] for source in op.sources]
        output, self.host_states[op.name] = self.host[op.name].advance(inputs, self.host_states.get(op.name))
        if op.name == LOGITS:
            self.signals[LOGITS] = output
        else:
            self.signals[op.name][...] = output

    def _buffer(self, name: str) -> Array:
        shape = (self.past + self.frames, self.rows, self.graph.joints, padded(self.graph.channels(name)))
        return aligned_zeros(shape, np.int16 if self.graph.is_current(name) else np.uint8)

    def _add_stage(self, populations: list[tuple[Population, Packed]]) -> None:
        calls: list[tuple[int, int]] = []
        for population, packed in populations:
            spikes = self.buffers[population.name][self.past :]
            own: Arguments = {"channels": spikes.shape[-1], "spikes": spikes, "state": 0}
            arguments = self.sizes | packed.constants | own
            if self.partial:
                self.states.append(aligned_zeros(spikes.shape[1:], np.int32))
                arguments["state"] = self.states[-1]
            for index, group in enumerate(population.synapses):
                if isinstance(group, Kernel):
                    arguments[f"bounds {index}"] = self._changes(group, calls)
                else:
                    arguments |= self._sources(group, f"source {index}")
            calls.append(self._bind(packed.form, arguments))
        table = np.array(calls, np.int64)
        kernel, address = self._bind(Calls(), {"first": table, "end": table.ctypes.data + table.nbytes})
        self.steps.append(partial(_KERNEL(kernel), address))

    def _sources(self, group: Synapses, label: str) -> Arguments:
        return {f"{label} {i}": self.buffers[name][self.past - group.lag :] for i, name in enumerate(group.sources)}

    def _changes(self, group: Synapses, calls: list[tuple[int, int]]) -> Array:
        """The bounds of the lists of a group's changed inputs. Groups with the same inputs share them."""
        if (key := (group.sources, group.lag)) not in self.bounds:
            rows, channels = self.frames * self.rows * self.graph.joints, group.weight.shape[1]
            peak = sum(self.graph.peak(source) for source in group.sources)
            lists = np.empty(rows * padded(channels) * peak + LINE, np.uint16)  # mostly never touched
            self.bounds[key] = bounds = np.full(2 * rows + 1, lists.ctypes.data, np.int64)
            arguments = self.sizes | self._sources(group, "source") | {"channels": padded(channels), "peak": peak}
            arguments |= {"lists": lists, "bounds": bounds, "places": _PLACES}
            calls.append(self._bind(Changes(len(group.sources), library().can_compress), arguments))
        return self.bounds[key]

    def _bind(self, form: Form, arguments: Arguments) -> tuple[int, int]:
        """The addresses of a kernel and of its arguments."""
        table = np.array([v.ctypes.data if isinstance(v, np.ndarray) else v for v in arguments.values()], np.int64)
        self.alive += [arguments, table]
        return library().address(form, tuple(arguments)), table.ctypes.data
