"""The plain NumPy statement of every op, for float and integer graphs. Other engines are tested against it.

Sums are taken in float64, which is exact for every integer graph.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from s3t_deploy.ir.arithmetic import MEMORY_SHIFT, MEMORY_UNIT, Array, charge, decay, fires
from s3t_deploy.ir.chip_ops import FixedLif, GatedMemory, Kernel, Lif, Neuron, Population, Routing, Synapses, Threshold
from s3t_deploy.ir.graph import Graph, Node
from s3t_deploy.ir.host_ops import INPUT_LIMIT, Embedding, Head, HostLif, S3Engine
from s3t_deploy.runtime.engines.base import Engine, Run, input_signals

Signals = Mapping[str, Array]


class ReferenceEngine(Engine):
    def run(self, clips: Array, record: bool = False) -> Run:
        signals = input_signals(clips.swapaxes(0, 1))
        for node in self.graph.nodes:
            signals[node.name] = evaluate_node(node, signals, self.graph)
        return Run.of(signals, self.graph, record)


def evaluate_node(node: Node, signals: Signals, graph: Graph) -> Array:
    """A node's output over whole clips, given its sources."""
    return HANDLERS[type(node)](node, signals, graph)


def transmit(group: Synapses, x: Array) -> Array:
    """The group's weights applied to x (..., joints, channels), in the float type of x."""
    weight = np.asarray(group.weight, x.dtype)
    if isinstance(group, Kernel):
        return (x.reshape(-1, x.shape[-1]) @ weight.T).reshape(*x.shape[:-1], -1)
    if isinstance(group, Routing):
        by_head = x.reshape(*x.shape[:-1], len(weight), -1).swapaxes(-3, -2)
        return (weight @ by_head).swapaxes(-3, -2).reshape(x.shape)
    return x * weight


def step_neurons(neuron: Neuron, voltage: Array, current: Array) -> tuple[Array, Array]:
    """One frame of any neuron: (spikes, next voltage)."""
    if isinstance(neuron, Lif):
        voltage = neuron.leak * voltage + (current + neuron.bias)
        spikes = voltage >= neuron.threshold
    elif isinstance(neuron, FixedLif):
        voltage = charge(voltage, neuron.keep, current, neuron.bias)
        spikes = fires(voltage, neuron.threshold)
    elif isinstance(neuron, GatedMemory):
        query, buffer = np.divmod(current.astype(np.int64), 2)
        memory = decay(voltage, neuron.keep) + neuron.gain * buffer
        level = np.minimum((memory + MEMORY_UNIT // 2) >> MEMORY_SHIFT, neuron.ceiling)
        return (query * level).astype(np.uint8), memory
    else:
        sent = current > neuron.level if isinstance(neuron, Threshold) else np.maximum(current, 0)
        return sent.astype(np.uint8), voltage
    return spikes.astype(np.uint8), np.where(spikes, 0, voltage)


def _spike(neuron: Neuron, current: Array) -> Array:
    voltage = np.zeros(current.shape[1:], np.int64)
    spikes = np.empty(current.shape, np.uint8)
    for frame in range(len(current)):
        spikes[frame], voltage = step_neurons(neuron, voltage, current[frame])
    return spikes


def _total(sources: tuple[str, ...], signals: Signals) -> Array:
    return np.add.reduce([signals[source] for source in sources], dtype=np.float64)


def input_current(node: Population, signals: Signals) -> Array:
    currents = []
    for group in node.synapses:
        x = _total(group.sources, signals)
        lagged = np.pad(x, [(group.lag, 0), (0, 0), (0, 0), (0, 0)])[: len(x)] if group.lag else x
        currents.append(transmit(group, lagged))
    return sum(currents[1:], currents[0])


def _population(node: Population, signals: Signals, graph: Graph) -> Array:
    return _spike(node.neuron, input_current(node, signals))


def _current(y: Array, limit: int | None) -> Array:
    return y if limit is None else np.clip(np.rint(y), -limit, limit).astype(np.int16)


def _embedding(node: Embedding, signals: Signals, graph: Graph) -> Array:
    x = signals[node.sources[0]]
    n = (x.reshape(len(x), -1, *node.gain.shape).astype(np.float64) * node.gain + node.offset).reshape(x.shape)
    if node.limit is not None:
        n = np.clip(np.rint(n), -INPUT_LIMIT, INPUT_LIMIT)
    streams = [n, n - n[:, :, node.parents], np.diff(n, axis=0, prepend=n[:1])]
    return _current(np.concatenate(streams, axis=-1) @ node.weight + node.bias, node.limit)


def _s3_engine(node: S3Engine, signals: Signals, graph: Graph) -> Array:
    query, buffer = (signals[source] for source in node.sources)
    memory, gated = np.zeros(buffer.shape[1:]), np.empty(buffer.shape)
    for frame in range(len(buffer)):
        memory = node.decay * memory + node.gain * buffer[frame]
        if node.limit is not None:
            memory = np.floor(memory + 0.5)
        gated[frame] = query[frame] * memory
    return _current(gated @ node.weight + node.bias, node.limit)


def _host_lif(node: HostLif, signals: Signals, graph: Graph) -> Array:
    return _spike(node.neuron, signals[node.sources[0]])


def _head(node: Head, signals: Signals, graph: Graph) -> Array:
    x = _total(node.sources, signals)
    pooled = x.reshape(len(x), -1, graph.persons * graph.joints, x.shape[-1]).sum(axis=2)
    current = pooled @ node.weight + node.bias
    return np.cumsum(current if node.readout is None else _spike(node.readout, current), axis=0, dtype=np.float64)


HANDLERS: dict[type, Callable[[Any, Signals, Graph], Array]] = {
    Population: _population,
    Embedding: _embedding,
    S3Engine: _s3_engine,
    HostLif: _host_lif,
    Head: _head,
}
