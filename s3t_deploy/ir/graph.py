"""The graph: named signals, each made by one node from signals before it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from s3t_deploy.ir.chip_ops import FixedLif, Lif, Population
from s3t_deploy.ir.host_ops import HostOp, kind_of

SKELETON = "skeleton"  # the preprocessed clip, with 3 channels
START = "start"  # one channel that is 1 in a clip's first frame
LOGITS = "head"  # the running sums of the class currents
READOUT_LAYER = "lif_readout"  # inside the head, in models that count output spikes

Node = Population | HostOp


@dataclass(frozen=True, eq=False)
class Graph:
    nodes: tuple[Node, ...]  # each after its sources
    joints: int
    persons: int
    window: int  # frames between resets

    @cached_property
    def by_name(self) -> dict[str, Node]:
        return {node.name: node for node in self.nodes}

    @property
    def populations(self) -> list[Population]:
        return [node for node in self.nodes if isinstance(node, Population)]

    @property
    def host_ops(self) -> list[HostOp]:
        return [node for node in self.nodes if isinstance(node, HostOp)]

    @cached_property
    def layers(self) -> list[str]:
        """The model's own LIF layers, as against the gates and relays that lowering adds."""
        return [node.name for node in self.nodes if _is_layer(node)]

    def with_nodes(self, nodes: Iterable[Node]) -> "Graph":
        return replace(self, nodes=tuple(nodes))

    def on_chip(self, signal: str) -> bool:
        return isinstance(self.by_name.get(signal), Population)

    def channels(self, signal: str) -> int:
        return {SKELETON: 3, START: 1}.get(signal) or self.by_name[signal].channels

    def is_current(self, signal: str) -> bool:
        """Whether a signal is a signed current from the host, rather than spikes."""
        node = self.by_name.get(signal)
        return isinstance(node, HostOp) and kind_of(node) in ("embedding", "s3-engine")

    def peak(self, signal: str) -> int:
        """The largest magnitude that a signal into the chip can have."""
        node = self.by_name.get(signal)
        if isinstance(node, Population):
            return node.peak
        return getattr(node, "limit", None) or 1


def _is_layer(node: Node) -> bool:
    if isinstance(node, Population):
        return isinstance(node.neuron, Lif | FixedLif)
    return kind_of(node) == "lif"
