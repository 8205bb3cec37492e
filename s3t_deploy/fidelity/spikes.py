"""Counting, layer by layer, the spikes that differ between two runs, and the values that saturate."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.graph import Graph
from s3t_deploy.ir.host_ops import HostLif
from s3t_deploy.ir.population import Population
from s3t_deploy.runtime.engines.reference import evaluate_node

Signals = Mapping[str, Array]


@dataclass(frozen=True)
class Divergence:
    layer: str
    frame: int  # from 0
    clip: str


class Differences:
    """Between expected and found signals, over any number of clips."""

    def __init__(self, names: list[str]) -> None:
        self.names = names  # in the order in which they run
        self.differing: Counter[str] = Counter()
        self.either: Counter[str] = Counter()
        self.fired: Counter[str] = Counter()
        self.updates: Counter[str] = Counter()
        self.earliest: dict[str, Divergence] = {}

    def add(self, clip: str, expected: Signals, found: Signals) -> None:
        for name in self.names:
            differs = expected[name] != found[name]
            self.differing[name] += int(np.count_nonzero(differs))
            self.either[name] += int(np.count_nonzero(expected[name] | found[name]))
            self.fired[name] += int(np.count_nonzero(found[name]))
            self.updates[name] += differs.size
            if differs.any():
                frame = int(differs.reshape(len(differs), -1).any(axis=1).argmax())
                if name not in self.earliest or frame < self.earliest[name].frame:
                    self.earliest[name] = Divergence(name, frame, clip)

    def share(self, name: str) -> float:
        """Of the places where either run has a spike, those where the two differ. Silence counts for nothing."""
        return self.differing[name] / max(self.either[name], 1)

    def rate(self, name: str) -> float:
        return self.fired[name] / max(self.updates[name], 1)

    @property
    def first(self) -> Divergence | None:
        return next((self.earliest[name] for name in self.names if name in self.earliest), None)


def spiking(graph: Graph) -> list[str]:
    return [node.name for node in graph.nodes if node.signal.values == "spikes"]


def given_same_input(exact: Graph, signals: Signals) -> dict[str, Array]:
    """What each float node would send, had it got the spikes in `signals`. A current counts with its layer."""
    given, expected = dict(signals), {}
    for node in exact.nodes:
        if exact.is_current(node.name):
            given[node.name] = evaluate_node(node, given, exact)
        elif node.signal.values == "spikes":
            expected[node.name] = evaluate_node(node, given, exact)
    return expected


def saturations(stored: Graph, signals: Signals) -> Counter[str]:
    """For each layer, its host currents at their limit and its voltages at theirs."""
    counts: Counter[str] = Counter()
    for node in stored.nodes:
        if isinstance(node, Population | HostLif) and node.is_layer and not node.neuron.is_float:
            source = signals[node.sources[0]]
            if stored.is_current(node.sources[0]):
                counts[node.name] += int(np.count_nonzero(np.abs(source) >= stored.peak(node.sources[0])))
            currents = node.current(signals, len(source)) if isinstance(node, Population) else source
            state = node.neuron.rest(currents.shape[1:])
            for current in currents:
                state = node.neuron.step(state, current)[1]
                counts[node.name] += node.neuron.saturated(state)
    return counts
