"""The native engine: one node at a time over all frames, chip ops in compiled loops."""

from dataclasses import dataclass, field

import numpy as np

from s3t_deploy.engines.base import Engine, Run, input_signals
from s3t_deploy.engines.host import HostStage, HostState
from s3t_deploy.engines.native import kernels
from s3t_deploy.engines.native.vectors import LANES
from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.chip_ops import FixedLif, Kernel, Population, Routing, Synapses, Threshold
from s3t_deploy.ir.graph import Graph


@dataclass
class State:
    """What one call leaves for the next frames of the same clips."""

    voltages: dict[str, Array] = field(default_factory=dict)
    recent: dict[Synapses, Array] = field(default_factory=dict)  # the input that a lagging group still owes
    host: dict[str, HostState] = field(default_factory=dict)


class NativeEngine(Engine):
    """Keeps no state between calls, so threads can share it."""

    batch_clips = 1

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self.host = {op.name: HostStage(op, graph.persons) for op in graph.host_ops}
        self.weights = {group: _arrange(group, p.channels) for p in graph.populations for group in p.synapses}

    def run(self, clips: Array, record: bool = False) -> Run:
        return self.advance(clips.swapaxes(0, 1), State(), record)

    def advance(self, frames: Array, state: State, record: bool = False) -> Run:
        """Run the next frames (frames, clips, persons, joints, 3), updating `state`."""
        signals = input_signals(frames, starts_clip=not state.host)
        changes: dict[tuple[object, ...], tuple[Array, Array]] = {}
        for node in self.graph.nodes:
            if isinstance(node, Population):
                signals[node.name] = self._population(node, signals, state, changes)
            else:
                inputs = [signals[source] for source in node.sources]
                advanced = self.host[node.name].advance(inputs, state.host.get(node.name))
                signals[node.name], state.host[node.name] = advanced
        return Run.of(signals, self.graph, record)

    def _population(self, node: Population, signals: dict[str, Array], state: State, changes: dict) -> Array:
        frames, rows, joints, _ = signals[node.sources[0]].shape
        current = np.zeros((frames, rows * joints, node.channels), np.int16)
        for group in node.synapses:
            x = _gather(group, signals, state).reshape(frames, rows * joints, -1)
            if isinstance(group, Kernel):
                if (key := (group.sources, group.lag)) not in changes:
                    changes[key] = kernels.list_changes(x, int(x.max()))
                kernels.project(*changes[key], self.weights[group], current)
            elif isinstance(group, Routing):
                kernels.route(x, self.weights[group], current)
            else:
                kernels.add_scaled(x, int(group.weight), current)
        neuron = node.neuron
        if isinstance(neuron, FixedLif):
            voltage = state.voltages.setdefault(node.name, np.zeros(current.shape[1:], np.int32))
            spikes = kernels.fire(current, voltage, neuron.keep, neuron.threshold, neuron.bias)
        elif isinstance(neuron, Threshold):
            spikes = (current > neuron.level).view(np.uint8)
        else:
            spikes = np.maximum(current, 0).astype(np.uint8)
        return spikes.reshape(frames, rows, joints, node.channels)


def _gather(group: Synapses, signals: dict[str, Array], state: State) -> Array:
    x = signals[group.sources[0]]
    for source in group.sources[1:]:
        x = x + signals[source]
    if not group.lag:
        return x
    owed = state.recent.get(group, np.zeros((group.lag, *x.shape[1:]), x.dtype))
    joined = np.concatenate([owed, x])
    state.recent[group] = joined[len(x) :]
    return joined[: len(x)]


def _arrange(group: Synapses, channels: int) -> Array:
    """A group's weights as its kernel reads them."""
    weight = group.weight.astype(np.int16)
    if isinstance(group, Kernel):
        blocks = np.pad(weight, [(0, -channels % LANES), (0, 0)]).reshape(-1, LANES, weight.shape[1])
        return np.ascontiguousarray(np.concatenate([blocks, -blocks], axis=2).swapaxes(1, 2))
    if isinstance(group, Routing):
        return np.ascontiguousarray(np.repeat(weight, channels // len(weight), axis=0).transpose(1, 2, 0))
    return weight
