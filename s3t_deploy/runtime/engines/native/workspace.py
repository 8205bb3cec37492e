"""The memory that one thread runs a graph in, with every kernel call made ready beforehand."""

import ctypes
from collections.abc import Callable, Mapping
from functools import partial
from itertools import groupby, product
from typing import Any

import numpy as np

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.graph import Graph, Node, is_cycle
from s3t_deploy.ir.population import Population
from s3t_deploy.ir.signals import DTYPES, Signals
from s3t_deploy.ir.synapses import Synapses
from s3t_deploy.runtime.engines.host import OnnxPart
from s3t_deploy.runtime.engines.native.forms import LINE, Calls, Changes, Form
from s3t_deploy.runtime.engines.native.library import library
from s3t_deploy.runtime.engines.native.packing import Arguments, Packed, aligned_zeros, padded
from s3t_deploy.runtime.engines.reference import ReferencePart

Call = tuple[int, int]  # the addresses of a kernel and of its arguments
HostPart = OnnxPart | ReferencePart
_KERNEL = ctypes.CFUNCTYPE(None, ctypes.c_int64)  # ctypes lets other threads run during a call
# For each byte, the places of its set bits.
_PLACES = np.array([sorted(range(8), key=lambda bit: not byte >> bit & 1) for byte in range(256)], np.uint16)


class Workspace:
    """Takes `frames` frames of one sample a call, and keeps its state unless a reset follows each call."""

    def __init__(self, graph: Graph, packed: Mapping[str, Any], host: Mapping[str, HostPart], frames: int) -> None:
        self.graph, self.frames = graph, frames
        self.packed: Mapping[str, Packed] = packed
        groups = [group for population in graph.populations for group in population.synapses]
        self.past = 1 + max((group.lag for group in groups), default=0)  # frames of room before each signal
        made = {name: self._buffer(name) for name, each in graph.signals.items() if each.values != "real"}
        self.buffers, self.signals = ({name: both[part] for name, both in made.items()} for part in (0, 1))
        self.carries = frames != graph.reset
        self.lagged = [self.buffers[name] for name in {s for g in groups if g.lag for s in g.sources}]
        self.states: dict[str, tuple[Array, Array]] = {}  # each with its value at rest
        self.host_states: dict[str, Any] = {}
        self.alive: list[object] = []  # whatever a kernel holds the address of
        self.bounds: dict[tuple[object, ...], Array] = {}
        self.steps: list[Callable[[], None]] = []
        for on_chip, parts in groupby(graph.parts, lambda part: graph.on_chip(part[0].name)):
            if on_chip:
                self._add_stage(list(parts))
            else:
                self.steps += [partial(self._run_host, host[part[0].name]) for part in parts]

    def advance(self, inputs: Signals, state: object) -> tuple[Signals, object]:
        """Every signal, until the next call. Fewer frames than `frames` may come only before a reset."""
        if state is None:
            self.host_states.clear()
            for values, rest in self.states.values():
                values[...] = rest
        for buffer in self.lagged if self.carries else ():
            buffer[: self.past] = 0 if state is None else buffer[-self.past :]
        self._store(inputs)
        for step in self.steps:
            step()
        return self.signals, self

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

    def _buffer(self, name: str) -> tuple[Array, Array]:
        """(a signal's memory, the signal in it)."""
        shape, dtype = self.graph.shape(name), DTYPES[self.graph.signals[name].values]
        buffer = aligned_zeros(
            (self.past + self.frames, self.graph.copies, shape.positions, padded(shape.channels)), dtype
        )
        return buffer, buffer[self.past :, :, :, : shape.channels]

    def _add_stage(self, parts: list[tuple[Node, ...]]) -> None:
        calls: list[Call] = []
        for part in parts:
            spans = [range(t, t + 1) for t in range(self.frames)] if is_cycle(part) else [range(self.frames)]
            for span, population in product(spans, part):
                assert isinstance(population, Population)
                self._add_population(population, span, calls)
        table = np.array(calls, np.int64)
        kernel, address = self._bind(Calls(), {"first": table, "end": table.ctypes.data + table.nbytes})
        self.steps.append(partial(_KERNEL(kernel), address))

    def _add_population(self, population: Population, span: range, calls: list[Call]) -> None:
        name, packed = population.name, self.packed[population.name]
        spikes = self.buffers[name][self.past + span.start :]
        if name not in self.states and (self.carries or len(span) < self.frames or population.neuron.rest((1,)).any()):
            rest = aligned_zeros((population.neuron.state_words, *spikes.shape[1:]), np.int32)
            rest[..., : population.shape.channels] = population.neuron.rest(self.signals[name].shape[1:])
            self.states[name] = aligned_zeros(rest.shape, np.int32), rest
        state = self.states[name][0] if name in self.states else 0
        arguments = self._sizes(name, span) | packed.constants | {"spikes": spikes, "state": state}
        for index, (group, form) in enumerate(zip(population.synapses, packed.form.groups, strict=True)):
            if form.kind == "kernel":
                arguments[f"bounds {index}"] = self._changes(group, span, calls)
            else:
                arguments |= self._sources(group, span, f"source {index}")
        calls.append(self._bind(packed.form, arguments))

    def _sizes(self, signal: str, span: range) -> Arguments:
        _, copies, positions, channels = self.buffers[signal].shape
        return {"frames": len(span), "positions": copies * positions, "channels": channels}

    def _sources(self, group: Synapses, span: range, label: str) -> Arguments:
        first = self.past + span.start - group.lag
        return {f"{label} {index}": self.buffers[name][first:] for index, name in enumerate(group.sources)}

    def _changes(self, group: Synapses, span: range, calls: list[Call]) -> Array:
        """The bounds of the lists of a group's changed inputs. Groups with the same inputs share them."""
        if (key := (group.sources, group.lag, span)) not in self.bounds:
            _, copies, positions, channels = self.buffers[group.sources[0]].shape
            rows, peak = len(span) * copies * positions, sum(self.graph.peak(source) for source in group.sources)
            lists = np.empty(rows * channels * peak + LINE, np.uint16)  # mostly never touched
            self.bounds[key] = bounds = np.full(2 * rows + 1, lists.ctypes.data, np.int64)
            arguments = self._sizes(group.sources[0], span) | self._sources(group, span, "source")
            arguments |= {"peak": peak, "lists": lists, "bounds": bounds, "places": _PLACES}
            calls.append(self._bind(Changes(len(group.sources), library().can_compress), arguments))
        return self.bounds[key]

    def _bind(self, form: Form, arguments: Arguments) -> Call:
        table = np.array([v.ctypes.data if isinstance(v, np.ndarray) else v for v in arguments.values()], np.int64)
        self.alive += [arguments, table]
        return library().address(form, tuple(arguments)), table.ctypes.data
