"""From a NIR graph to populations: each chain of linear nodes is folded into the synapses of the neurons it reaches."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from s3t_deploy.errors import DeployError
from s3t_deploy.frontends.nir_graphs.linear import Axes, Linear, pointwise, require_size
from s3t_deploy.frontends.nir_graphs.network import Network
from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.graph import MAX_LAG, Graph
from s3t_deploy.ir.neurons.cuba import Cuba, compact
from s3t_deploy.ir.population import Population
from s3t_deploy.ir.signals import Input, Shape, Signal
from s3t_deploy.ir.synapses import Dense, Synapses

ALWAYS = "(always)"
_MOST_TERMS = 256  # into one node


class _Term(NamedTuple):
    source: str
    lag: int
    linear: Linear


class _Sum(NamedTuple):
    """What a node sends or receives, in terms of inputs and neurons."""

    terms: list[_Term]
    constant: Array
    folded: frozenset[str]


@dataclass(frozen=True, eq=False)
class Lowered:
    graph: Graph
    outputs: dict[str, str]  # the signal for each Output node
    folded: dict[str, list[str]]  # for each linear node, the populations whose synapses hold it


def lower(network: Network, input_max: int | None) -> Lowered:
    """Inputs are whole numbers up to `input_max`, or with None any real numbers."""
    folding, nodes = _Folding(network), network.graph.nodes
    sums = {name: folding.into(name) for name in network.neurons}
    neurons, outputs = dict(network.neurons), dict[str, str]()
    read = {source for source, _ in network.graph.edges}
    folded: dict[str, list[str]] = {name: [] for name in network.linears}
    for name in (name for name in network.linears if nodes[name].kind == "Output" or name not in read):
        total = folding.out_of(name)
        (source, lag, linear), *others = total.terms
        is_plain = not (others or lag or total.constant.any()) and linear.conv is None and linear.weights is None
        outputs[name] = source if is_plain and source in neurons and source not in outputs.values() else name
        for part in total.folded:
            folded[part].append(outputs[name])
        if outputs[name] == name:
            sums[name], neurons[name] = total, _passing_on(network.axes[name])
    shapes = _shapes(network, sums)
    inputs = [
        Input(n, Signal(shapes[n], "spikes" if input_max else "real", input_max or 1)) for n in network.of_kind("Input")
    ]
    populations = {name: _population(name, sums[name], neurons[name], shapes, name in network.neurons) for name in sums}
    for name in network.neurons:
        for part in sums[name].folded:
            folded[part].append(name)
    ordered = _in_running_order(populations, network.order, {i.name for i in inputs if not input_max})
    inputs += [Input(ALWAYS, Signal(Shape(1)), "always")] * any(ALWAYS in each.sources for each in ordered)
    # A stock neuron has no bias on its current, and makes up for that with a pulse.
    for space in sorted(
        {p.shape.space for p in ordered if isinstance(p.neuron, Cuba) and np.any(p.neuron.keep_current)}
    ):
        inputs.append(Input(f"(start{''.join(f' {size}' for size in space)})", Signal(Shape(1, space)), "start"))
    wanted = {name: outputs[name] for name in network.of_kind("Output")}
    return Lowered(Graph(tuple(inputs), tuple(ordered), tuple(wanted.values())), wanted, folded)


def _passing_on(axes: Axes) -> Cuba:
    zero = np.zeros(axes)
    return Cuba(zero, zero, zero, zero, zero, zero, zero, zero - np.inf, "none", False, 1, zero + 1)


class _Folding:
    def __init__(self, network: Network) -> None:
        self.network, self.sums = network, dict[str, _Sum]()
        waiting = [name for name in network.order if name in network.linears]
        while waiting:  # a linear node on an edge that closes a cycle comes later in the order than its reader
            for name in waiting:
                if all(source in self.sums or source not in network.linears for source in network.feeds[name]):
                    self.sums[name] = self._through(name)
            if waiting == (waiting := [name for name in waiting if name not in self.sums]):
                raise network.graph.nodes[waiting[0]].fault(
                    "lies on or after a cycle with no neuron", "Put an LI on it"
                )

    def out_of(self, name: str) -> _Sum:
        axes = self.network.axes[name]
        return self.sums.get(name) or _Sum([_Term(name, 0, Linear(axes, axes))], np.zeros(math.prod(axes)), frozenset())

    def into(self, name: str) -> _Sum:
        parts = [(self.out_of(source), (source, name) in self.network.closing) for source in self.network.feeds[name]]
        terms = [term._replace(lag=term.lag + closes) for part, closes in parts for term in part.terms]
        size = math.prod(
            self.network.linears[name][0].source if name in self.network.linears else self.network.axes[name]
        )
        constant = sum((part.constant for part, _ in parts), np.zeros(size))
        return _Sum(self._merged(terms, name), constant, frozenset().union(*(part.folded for part, _ in parts)))

    def _through(self, name: str) -> _Sum:
        (linear, bias), heard = self.network.linears[name], self.into(name)
        terms = [term._replace(linear=term.linear.then(linear)) for term in heard.terms]
        constant = linear.apply(heard.constant[None])[0] + bias
        if name in self.network.delays:
            steps = self.network.delays[name]
            if constant[steps > 0].any():  # a bias arrives late too
                terms.append(
                    _Term(
                        ALWAYS,
                        0,
                        Linear((1,), linear.target, weights=sparse.csr_array((constant * (steps > 0))[:, None])),
                    )
                )
            masks = [
                (lag, pointwise((steps == lag).reshape(linear.target) * 1.0, linear.target))
                for lag in np.unique(steps).tolist()
            ]
            terms = [_Term(t.source, t.lag + lag, t.linear.then(mask)) for t in terms for lag, mask in masks]
            constant = constant * (steps == 0)
        return _Sum(self._merged(terms, name), constant, heard.folded | {name})

    def _merged(self, terms: list[_Term], name: str) -> list[_Term]:
        merged: dict[object, _Term] = {}
        for term in terms:
            conv = term.linear.conv
            key = term.source, term.lag, conv and (conv.weight.shape, conv.space, conv.stride, conv.padding)
            if other := merged.get(key):
                both = other.linear.conv and conv and replace(conv, weight=conv.weight + other.linear.conv.weight)
                weights = None if both else term.linear.matrix + other.linear.matrix
                term = term._replace(linear=replace(term.linear, conv=both, weights=weights))
            merged[key] = term
        if len(merged) > _MOST_TERMS or any(term.lag > MAX_LAG for term in terms):
            problem = f"is reached by over {_MOST_TERMS} sources and delays, or over {MAX_LAG} steps late"
            raise self.network.graph.nodes[name].fault(problem, "Use fewer delays")
        return list(merged.values())


def _as_conv(term: _Term, source: Shape, target: Axes) -> Synapses | None:
    linear = term.linear
    if linear.conv is None and linear.weights is None and source.axes == target:
        linear = pointwise(np.ones(()), target)
    fits = linear.conv and linear.conv.fits(Signal(source), Shape.of(target), 1)
    return replace(linear.conv, sources=(term.source,), lag=term.lag) if linear.conv and fits else None


def _shapes(network: Network, sums: dict[str, _Sum]) -> dict[str, Shape]:
    """A population keeps its space if only convolutions reach it, and is flat otherwise."""
    shapes = {name: Shape.of(axes if len(axes) < 4 else (math.prod(axes),)) for name, axes in network.axes.items()}
    shapes[ALWAYS] = Shape(1)
    while flat := [
        name
        for name, total in sums.items()
        if shapes[name].space
        and not (total.terms and all(_as_conv(t, shapes[t.source], shapes[name].axes) for t in total.terms))
    ]:
        shapes |= {name: Shape(shapes[name].size) for name in flat}
    return shapes


def _population(name: str, total: _Sum, neuron: Cuba, shapes: dict[str, Shape], is_layer: bool) -> Population:
    shape, synapses = shapes[name], []
    for term in total.terms:
        if not shape.space:
            require_size(shape.size * shapes[term.source].size)
        conv = _as_conv(term, shapes[term.source], shape.axes) if shape.space else None
        synapses.append(
            conv or Dense((term.source,), term.linear.matrix.toarray(), term.lag, space=shapes[term.source].space)
        )
    driven = replace(neuron, drive=total.constant)
    laid_out = driven.with_arrays(lambda _, values: compact(shape.to_grid(values.reshape(shape.axes))))
    return Population(name, shape, laid_out, tuple(synapses), is_layer)


def _in_running_order(populations: dict[str, Population], order: list[str], real: set[str]) -> list[Population]:
    """Each cycle together and after its sources, with whatever sends or multiplies real numbers on the host."""
    names = [name for name in order if name in populations]
    place = {name: index for index, name in enumerate(names)}
    links = sparse.lil_array((len(names), len(names)))
    for name in names:
        links[place[name], [place[source] for source in populations[name].sources if source in place]] = 1
    labels = connected_components(links, connection="strong")[1]
    real = real | {name for name in names if populations[name].signal.values == "real"}
    parts = {label: [populations[name] for name in names if labels[place[name]] == label] for label in labels}
    ordered: dict[str, Population] = {}
    while parts:
        for label, part in list(parts.items()):
            inside = {each.name for each in part}
            outside = {source for each in part for source in each.sources} - inside
            if not (outside & place.keys()) - ordered.keys():
                ordered |= {each.name: each for each in _placed(parts.pop(label), real, bool(outside))}
    return list(ordered.values())


def _placed(part: list[Population], real: set[str], is_fed: bool) -> list[Population]:
    def reason(each: Population) -> str:
        heard = [source for source in each.sources if source in real]
        return (
            "it sends real numbers"
            if each.name in real
            else f"it multiplies the real numbers of {heard[0]}"
            if heard
            else ""
        )

    if not is_fed:  # an engine takes its pace from a part's inputs
        first = part[0]
        if first.shape.space:
            raise DeployError(f"No input reaches '{first.name}'. Connect one, or remove it.")
        part = [
            replace(first, synapses=(*first.synapses, Dense((ALWAYS,), np.zeros((first.shape.size, 1))))),
            *part[1:],
        ]
    cause = next((each.name for each in part if reason(each)), None)
    return [replace(each, host=reason(each) or f"it shares a cycle with {cause}") if cause else each for each in part]
