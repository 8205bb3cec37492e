"""A NIR graph made ready to run: an order, the edges that close cycles, and each node's shape and rule."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from s3t_deploy.errors import DeployError, listing
from s3t_deploy.formats.bundle_v2 import Conventions
from s3t_deploy.frontends.nir_graphs.conventions import NEURONS, dynamics
from s3t_deploy.frontends.nir_graphs.linear import LINEAR_NODES, MAX_NEURONS, Axes, Linear, each_element
from s3t_deploy.frontends.nir_graphs.reading import NirGraph, NirNode
from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.graph import MAX_LAG
from s3t_deploy.ir.neurons.cuba import Cuba

_IMAGE_RANKS = {"Conv1d": 2, "Conv2d": 3, "SumPool2d": 3, "AvgPool2d": 3}


@dataclass(eq=False)
class Network:
    graph: NirGraph
    order: list[str]
    feeds: dict[str, list[str]]
    closing: set[tuple[str, str]]  # edges that carry the step before
    axes: dict[str, Axes] = field(default_factory=dict)  # of what each node sends
    linears: dict[str, tuple[Linear, Array]] = field(default_factory=dict)  # with the flattened bias
    neurons: dict[str, Cuba] = field(default_factory=dict)
    delays: dict[str, Array] = field(default_factory=dict)  # steps, flattened
    notes: list[str] = field(default_factory=list)

    def of_kind(self, kind: str) -> list[str]:
        return [name for name, node in self.graph.nodes.items() if node.kind == kind]


def analyse(graph: NirGraph, rules: Conventions) -> Network:
    feeds, readers = defaultdict(list), defaultdict(list)
    for source, target in graph.edges:
        feeds[target].append(source)
        readers[source].append(target)
    _check_nodes(graph, feeds)
    network = Network(graph, *_ordered(graph, readers, feeds))
    incoming: dict[str, Axes] = {}
    for name in network.order:
        node, known = graph.nodes[name], [network.axes[s] for s in feeds[name] if (s, name) not in network.closing]
        incoming[name] = axes = (
            max(known, key=len) if known else _own_axes(node, [graph.nodes[r] for r in readers[name]])
        )
        network.axes[name] = axes
        if node.kind in NEURONS:
            loops = any((s, name) in network.closing for s in feeds[name])
            network.neurons[name] = _checked(node, dynamics(node, axes, rules, loops))
        elif node.kind != "Input":
            linear, bias = LINEAR_NODES[node.kind](node, axes)
            network.linears[name], network.axes[name] = (
                (linear, np.broadcast_to(bias, linear.target).ravel()),
                linear.target,
            )
        if node.kind == "Delay":
            network.delays[name] = _steps(node, axes, rules.dt or 1, network.notes)
    for source, target in graph.edges:
        if math.prod(network.axes[source]) != math.prod(incoming[target]):
            raise graph.nodes[target].fault(f"takes {incoming[target]}, and '{source}' sends it {network.axes[source]}")
    network.notes += [
        f"the edge from {a} to {b} closes a cycle, and takes one step" for a, b in sorted(network.closing)
    ]
    return network


def _check_nodes(graph: NirGraph, feeds: dict[str, list[str]]) -> None:
    for node in graph.nodes.values():
        if node.kind not in (*NEURONS, *LINEAR_NODES, "Input"):
            raise node.fault("is of a kind that cannot be deployed", f"Use {listing([*NEURONS, *LINEAR_NODES], 30)}")
        if (node.kind == "Input") == bool(feeds[node.name]) and node.kind not in NEURONS:
            raise node.fault(
                "has an incoming edge" if node.kind == "Input" else "has no incoming edge", "Correct the edges"
            )
        if any(
            np.isinf(v).any() for key, v in node.values.items() if not key.startswith("tau") and not isinstance(v, str)
        ):
            raise node.fault("has an infinite value")
    for kind in ("Input", "Output"):
        if kind not in {node.kind for node in graph.nodes.values()}:
            raise DeployError(f"The graph has no {kind} node. Add one, as nir.NIRGraph.from_list does.")


def _ordered(
    graph: NirGraph, readers: dict[str, list[str]], feeds: dict[str, list[str]]
) -> tuple[list[str], dict[str, list[str]], set[tuple[str, str]]]:
    """Depth first from the inputs. An edge back to a node on the way there closes a cycle."""
    finished: dict[str, None] = {}
    closing = set()
    kinds = {name: node.kind for name, node in graph.nodes.items()}
    for root in sorted(kinds, key=lambda name: (kinds[name] != "Input", bool(feeds[name]), kinds[name] not in NEURONS)):
        path = {} if root in finished else {root: iter(readers[root])}
        while path:
            name = next(reversed(path))
            if (reader := next(path[name], None)) is None:
                finished[path.popitem()[0]] = None
            elif reader in path:
                closing.add((name, reader))
            elif reader not in finished:
                path[reader] = iter(readers[reader])
    return list(finished)[::-1], feeds, closing


def _own_axes(node: NirNode, readers: list[NirNode]) -> Axes:
    """Of an Input without its batch axis, or of neurons that nothing has reached yet."""
    sizes = (
        node["shape"].ravel() if node.kind == "Input" else max(map(np.shape, node.values.values()), key=len, default=())
    )
    if not all(size >= 1 and size % 1 == 0 for size in sizes) or math.prod(sizes) > MAX_NEURONS:
        raise node.fault(f"has the shape {np.ravel(sizes).tolist()[:6]}", f"Give one of at most {MAX_NEURONS:,} values")
    axes, rank = (
        tuple(map(int, sizes)) or (1,),
        max((_IMAGE_RANKS.get(reader.kind, 1) for reader in readers), default=1),
    )
    while len(axes) > rank and axes[0] == 1:
        axes = axes[1:]
    return (1,) * (rank - len(axes)) + axes


def _checked(node: NirNode, neuron: Cuba) -> Cuba:
    if not np.isfinite(neuron.gain).all():
        raise node.fault("has an input gain that is not finite")
    return neuron


def _steps(node: NirNode, axes: Axes, dt: float, notes: list[str]) -> Array:
    exact = each_element(node, "delay", axes).ravel() / dt
    if exact.min() < 0 or exact.max() >= MAX_LAG:
        raise node.fault(f"waits {exact.min():g} to {exact.max():g} steps, outside 0 to {MAX_LAG - 1}", "Check --dt")
    if (error := np.abs(exact - np.rint(exact)).max()) > 1e-3:
        notes.append(f"the delays of {node.name} are rounded to whole steps, by up to {error:.2g} of one")
    return np.rint(exact).astype(int)
