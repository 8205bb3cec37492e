"""The memory that one thread runs a graph in, with every kernel call made ready beforehand."""

import ctypes
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from functools import partial
from itertools import groupby, product
from typing import Any

import numpy as np

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.graph import Graph, Node, is_cycle
from s3t_deploy.ir.signals import Signals
from s3t_deploy.ir.synapses import Synapses
from s3t_deploy.runtime.engines.host import OnnxPart
from s3t_deploy.runtime.engines.native.forms import Calls, Copy, Form
from s3t_deploy.runtime.engines.native.library import library
from s3t_deploy.runtime.engines.native.packing import Arguments
from s3t_deploy.runtime.engines.reference import ReferencePart

Call = tuple[int, int]  # the addresses of a kernel and of its arguments
HostPart = OnnxPart | ReferencePart
_KERNEL = ctypes.CFUNCTYPE(None, ctypes.c_int64)  # ctypes lets other threads run during a call


class Workspace(ABC):
    """Takes `frames` frames of one sample a call, and keeps its state unless a reset follows each call.

    After a call only the `wanted` signals are sure to be there: the others share memory, so that it stays in the cache.
    """

    def __init__(
        self,
        graph: Graph,
        packed: Mapping[str, Any],
        host: Mapping[str, HostPart],
        frames: int,
        wanted: Collection[str],
    ) -> None:
        self.graph, self.frames, self.packed, self.wanted = graph, frames, packed, wanted
        groups = [group for population in graph.populations for group in population.synapses]
        self.past = max((group.lag for group in groups), default=0)  # frames of room before each signal
        self.carries = frames != graph.reset
        carried = {source for group in groups if group.lag and self.carries for source in group.sources}
        self.buffers: Signals = {}  # each signal's memory, with frames as its first axis
        self.signals: Signals = {}  # each signal in its memory
        self._make_buffers({*wanted, *carried})
        self.carried = [self.buffers[name] for name in carried]
        self.states: dict[str, tuple[Array, Array]] = {}  # each with its value at rest, in whole lines
        self.host_states: dict[str, Any] = {}
        self.alive: list[object] = []  # whatever a kernel holds the address of
        self.steps: list[Callable[[], None]] = []
        for is_native, parts in groupby(graph.parts, lambda part: part[0].name in packed):
            if is_native:
                self._add_stage(list(parts))
            else:
                self.steps += [partial(self._run_host, host[part[0].name]) for part in parts]
        copies: list[Arguments] = [
            {"to": values, "from": rest, "bytes": rest.nbytes} for values, rest in self.states.values()
        ]
        self.clear_states = self._as_one_call([self._bind(Copy(), each) for each in copies])
        self.pulses = {each.name: each.pulse for each in graph.inputs if each.pulse}
        self.was_at_rest: bool | None = None

    @abstractmethod
    def _buffer(self, name: str) -> tuple[Array, Array]:
        """(new memory for a signal, the signal in it)."""

    @abstractmethod
    def _node_calls(self, node: Node, span: range) -> list[Call]:
        """What computes these frames of a node."""

    def advance(self, inputs: Signals, state: object) -> tuple[Signals, object]:
        """The signals, until the next call. It makes the pulses itself.

        Fewer frames than `frames` may come only before a reset.
        """
        if state is None:
            self.host_states.clear()
            self.clear_states()
        if self.was_at_rest != (state is None):
            self._set_pulses(after_reset=state is None)
        for buffer in self.carried:
            buffer[: self.past] = 0 if state is None else buffer[-self.past :]
        self._store(inputs)
        for step in self.steps:
            step()
        return self.signals, self

    def _make_buffers(self, kept: Collection[str]) -> None:
        """A kernel's output takes over the memory of a like signal that nothing reads any more."""
        graph = self.graph
        last_read = {source: part for part in graph.parts for node in part for source in node.sources}
        free: dict[object, list[tuple[Array, Array]]] = defaultdict(list)

        def layout(name: str) -> object:
            return graph.shape(name), graph.signals[name].values, graph.on_chip(name)

        def make(name: str) -> None:
            if graph.signals[name].values != "real":
                spare = free[layout(name)] if name in self.packed and name not in kept else []
                self.buffers[name], self.signals[name] = spare.pop() if spare else self._buffer(name)

        for each in graph.inputs:
            make(each.name)
        for part in graph.parts:
            for node in part:
                make(node.name)
            for name in dict.fromkeys(source for node in part for source in node.sources):
                if last_read[name] is part and name in self.buffers and name in self.packed and name not in kept:
                    free[layout(name)].append((self.buffers[name], self.signals[name]))

    def _set_pulses(self, after_reset: bool) -> None:
        for name, pulse in self.pulses.items():
            self.signals[name][...] = pulse == "always"
            self.signals[name][0] |= after_reset
        self.was_at_rest = after_reset

    def _store(self, signals: Signals) -> None:
        for name, values in signals.items():
            if name in self.buffers:
                self.signals[name][: len(values)] = values
            elif len(values) < self.frames:
                self.signals[name] = np.pad(values, [(0, self.frames - len(values)), (0, 0), (0, 0), (0, 0)])
            else:
                self.signals[name] = values

    def _run_host(self, part: HostPart) -> None:
        sent, self.host_states[part.names[0]] = part.advance(self.signals, self.host_states.get(part.names[0]))
        self._store(sent)

    def _add_stage(self, parts: list[tuple[Node, ...]]) -> None:
        calls: list[Call] = []
        for part in parts:
            spans = [range(t, t + 1) for t in range(self.frames)] if is_cycle(part) else [range(self.frames)]
            for span, node in product(spans, part):
                calls += self._node_calls(node, span)
        self.steps.append(self._as_one_call(calls))

    def _as_one_call(self, calls: list[Call]) -> Callable[[], None]:
        table = np.array(calls, np.int64)
        kernel, address = self._bind(Calls(), {"first": table, "end": table.ctypes.data + table.nbytes})
        return partial(_KERNEL(kernel), address)

    def _sources(self, group: Synapses, span: range, label: str) -> Arguments:
        first = self.past + span.start - group.lag
        return {f"{label} {index}": self.buffers[name][first:] for index, name in enumerate(group.sources)}

    def _bind(self, form: Form, arguments: Arguments) -> Call:
        table = np.array([v.ctypes.data if isinstance(v, np.ndarray) else v for v in arguments.values()], np.int64)
        self.alive += [arguments, table]
        return library().address(form, tuple(arguments)), table.ctypes.data
