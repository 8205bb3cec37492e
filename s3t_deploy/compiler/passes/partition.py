"""Deciding what runs on the chip and what on the host, and cutting the chip's share into stages."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from s3t_deploy.compiler.passes.move_engine import engines_on_chip
from s3t_deploy.errors import DeployError
from s3t_deploy.hw_profiles.schema import Profile
from s3t_deploy.ir.chip_ops import GatedMemory, Kernel, Lif, Population, Rectifier, Routing, Threshold
from s3t_deploy.ir.graph import START, Graph, Node
from s3t_deploy.ir.host_ops import HostLif, HostOp, kind_of

Stage = HostOp | tuple[Population, ...]
PARTITIONS = ("paper", "on-chip")

_HOST_REASONS = {
    "embedding": "batch norm and M-ASE multiply real-valued coordinates",
    "s3-engine": "the S3 memory is real-valued, so it and its projection need MACs",
    "lif": "the target has no graded spikes to receive a current",
    "head": "pooling, the classifier and the readout are real-valued",
}


@dataclass(frozen=True)
class Assignment:
    op: str
    place: str  # "chip" or "host"
    reason: str


def partition(graph: Graph, profile: Profile, scheme: str = "paper") -> Graph:
    """Rewrite what the target cannot run. A target with graded spikes takes the lowered graph as it is."""
    if scheme not in PARTITIONS:
        raise DeployError(f"Unknown partition '{scheme}'. Choose {' or '.join(PARTITIONS)}.")
    if scheme == "on-chip":
        if lacking := lacking_for_on_chip(profile):
            raise DeployError(
                f"--partition on-chip needs {lacking}, which target {profile.name} does not have. "
                "Use --partition paper, or a target such as loihi2."
            )
        return engines_on_chip(graph)
    if profile.capabilities.graded_spikes.value:
        return graph
    return _spell_in_binary(graph.with_nodes(_beside_its_current(node, graph) for node in graph.nodes))


def lacking_for_on_chip(profile: Profile) -> str:
    needs = (
        name for name in ("graded_spikes", "programmable_neurons") if not getattr(profile.capabilities, name).value
    )
    return " and ".join(needs).replace("_", " ")


def _beside_its_current(node: Node, graph: Graph) -> Node:
    if isinstance(node, Population) and isinstance(node.neuron, Lif) and graph.is_current(node.sources[0]):
        return HostLif(node.name, node.sources, node.channels, node.neuron)
    return node


def _spell_in_binary(graph: Graph) -> Graph:
    """Replace each graded population by one Threshold a level, whose sum it is."""
    levels: dict[str, tuple[str, ...]] = {}

    def spelled(sources: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(level for source in sources for level in levels.get(source, (source,)))

    def rewritten(node: Node) -> Iterator[Node]:
        if not isinstance(node, Population):
            yield replace(node, sources=spelled(node.sources))
            return
        node = replace(node, synapses=tuple(replace(s, sources=spelled(s.sources)) for s in node.synapses))
        if not isinstance(node.neuron, Rectifier):
            yield node
            return
        levels[node.name] = tuple(f"{node.name}_over_{level}" for level in range(node.neuron.ceiling))
        for level, name in enumerate(levels[node.name]):
            yield replace(node, name=name, neuron=Threshold(level))

    return graph.with_nodes(new for node in graph.nodes for new in rewritten(node))


def assignments(graph: Graph) -> list[Assignment]:
    """Where each op of a partitioned graph runs, and why."""
    return [
        Assignment(node.name, "chip", _chip_reason(node, graph))
        if isinstance(node, Population)
        else Assignment(node.name, "host", _HOST_REASONS[kind_of(node)])
        for node in graph.nodes
    ]


def _chip_reason(population: Population, graph: Graph) -> str:
    kinds = {type(group) for group in population.synapses}
    if isinstance(population.neuron, GatedMemory):
        return "a programmable neuron holds the S3 memory, gates it by Q and sends it graded"
    if START in population.sources:
        return "temporal gradient: a frame's spikes against the last's"
    if population.name not in graph.layers:
        return "a threshold on a sum of spikes" if population.peak == 1 else "a sum of spikes, sent graded"
    if graph.is_current(population.sources[0]):
        return "LIF; its current arrives as graded spikes"
    if Routing in kinds:
        return "LIF; LSTR is fixed synapses between joints"
    return "LIF; its projection only adds weights" if Kernel in kinds else "LIF on a sum of spikes"


def stages(graph: Graph) -> list[Stage]:
    """Host ops, and the runs of populations between them, in an order in which they can run."""
    crossings: dict[str, int] = {}  # from the chip to the host, on the way to each node
    for node in graph.nodes:
        crosses = isinstance(node, HostOp)
        crossings[node.name] = max(crossings.get(s, 0) + (crosses and graph.on_chip(s)) for s in node.sources)
    ordered: list[Stage] = []
    for level in range(max(crossings.values()) + 1):
        ordered += [op for op in graph.host_ops if crossings[op.name] == level]
        if populations := tuple(p for p in graph.populations if crossings[p.name] == level):
            ordered.append(populations)
    return ordered
