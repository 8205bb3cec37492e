"""A NIR graph run node by node in float64, with nothing folded. Bundles are compared with this."""

import math
from collections import deque

import numpy as np

from s3t_deploy.frontends.nir_graphs.network import Network
from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.graph import Graph
from s3t_deploy.ir.signals import Signals
from s3t_deploy.runtime.engines.base import Engine


class NirEngine(Engine):
    """It takes and gives signals in the shapes of the lowered graph."""

    batch = 16

    def __init__(self, graph: Graph, network: Network, outputs: dict[str, str]) -> None:
        """`outputs` has the graph's signal for each Output node."""
        super().__init__(graph)
        self.network, self.nodes = network, {signal: node for node, signal in outputs.items()}
        self.neurons = {
            name: each.with_arrays(lambda _, values: values.ravel()) for name, each in network.neurons.items()
        }

    def run(self, inputs: Signals, record: bool = False) -> Signals:
        net, (frames, rows) = self.network, next(iter(inputs.values())).shape[:2]
        sent = {name: np.zeros((rows, math.prod(axes))) for name, axes in net.axes.items()}
        for name in (name for name in net.order if name in net.linears and name not in net.delays):
            sent[name] = self._linear(name, self._sum(name, sent))  # so that a bias on a cycle acts in the first step
        states = {name: neuron.rest(sent[name].shape) for name, neuron in self.neurons.items()}
        longest = {name: int(steps.max()) for name, steps in net.delays.items()}
        lines = {name: deque([0 * sent[name]] * steps, steps + 1) for name, steps in longest.items()}
        kept: dict[str, list[Array]] = {name: [] for name in (*self.graph.outputs, *self.graph.layers * record)}
        for frame in range(frames):
            for name in net.order:  # an edge that closes a cycle comes from later in the order
                if name in self.neurons:
                    sent[name], states[name] = self.neurons[name].step(states[name], self._sum(name, sent))
                elif name in lines:
                    lines[name].appendleft(self._sum(name, sent))
                    sent[name] = np.take_along_axis(np.stack(lines[name]), net.delays[name][None, None], axis=0)[0]
                elif name in net.linears:
                    sent[name] = self._linear(name, self._sum(name, sent))
                else:
                    sent[name] = inputs[name][frame].swapaxes(1, 2).reshape(rows, -1)
            for name, values in kept.items():
                values.append(sent[name if name in self.neurons else self.nodes[name]])
        shapes = {name: self.graph.shape(name) for name in kept}
        made = {n: shapes[n].to_grid(np.reshape(kept[n], (frames, rows, *shapes[n].axes))) for n in kept}
        return (self.graph.with_pulses(inputs) if record else {}) | made

    def _sum(self, name: str, sent: dict[str, Array]) -> Array:
        parts = [sent[source] for source in self.network.feeds[name]] or [np.zeros(sent[name].shape)]
        return np.add.reduce(parts, dtype=np.float64)

    def _linear(self, name: str, x: Array) -> Array:
        linear, bias = self.network.linears[name]
        return linear.apply(x) + bias
