"""Turning the frame-synchronous graph into a pipeline that takes one frame a step.

A synapse takes one step; neurons and the host take none. A signal of depth d carries frame f at step
f + d, counted from 0, and its state is cleared whenever that is the first frame of a clip.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from s3t_deploy.hw_profiles.schema import Profile
from s3t_deploy.ir.chip_ops import OneToOne, Population, Synapses, relay
from s3t_deploy.ir.graph import LOGITS, SKELETON, START, Graph


@dataclass(frozen=True)
class Tap:
    """An input of the chip: a host signal, held back for some steps in the host's memory."""

    source: str
    delay: int


@dataclass(frozen=True, eq=False)
class Schedule:
    graph: Graph
    populations: tuple[Population, ...]  # with relays; they read populations and taps, and no lag is left
    taps: dict[str, Tap]
    depth: dict[str, int]

    @property
    def latency(self) -> int:
        """Steps from a frame going in to its logits coming out."""
        return self.depth[LOGITS]

    @cached_property
    def by_name(self) -> dict[str, Population]:
        return {population.name: population for population in self.populations}

    def channels(self, signal: str) -> int:
        if signal in self.taps:
            return self.graph.channels(self.taps[signal].source)
        return self.by_name[signal].channels

    def peak(self, signal: str) -> int:
        if signal in self.taps:
            return self.graph.peak(self.taps[signal].source)
        return self.by_name[signal].peak


def schedule(graph: Graph, profile: Profile) -> Schedule:
    """Delay every short branch until it meets the long one.

    One-to-one synapses can wait by themselves, up to the target's longest delay. Kernels and routing
    cannot, so they read a relay: a population that repeats their source some steps later.
    """
    depth = _earliest_depths(graph)
    _postpone_onto_relays(graph, depth)
    lines = _DelayLines(graph, depth, profile)
    for source, steps in sorted(_relays_needed(graph.populations, graph, depth)):
        lines.relay(source, steps)
    populations = [
        replace(p, synapses=tuple(new for group in p.synapses for new in lines.connect(group, p)))
        for p in graph.populations
    ]
    ordered = sorted([*populations, *lines.relays.values()], key=lambda population: depth[population.name])
    return Schedule(graph, tuple(ordered), lines.taps, depth)


def _earliest_depths(graph: Graph) -> dict[str, int]:
    depth = {SKELETON: 0, START: 0}
    for node in graph.nodes:
        depth[node.name] = max(depth[source] for source in node.sources) + isinstance(node, Population)
    return depth


def _wait(source: str, group: Synapses, target: Population, depth: dict[str, int]) -> int:
    """The steps by which a source's spikes come too early for a synapse group."""
    return depth[target.name] - 1 - depth[source] + group.lag


def _relays_needed(populations: list[Population], graph: Graph, depth: dict[str, int]) -> set[tuple[str, int]]:
    return {
        (source, steps)
        for population in populations
        for group in population.synapses
        if not isinstance(group, OneToOne)
        for source in group.sources
        if graph.on_chip(source) and (steps := _wait(source, group, population, depth))
    }


def _postpone_onto_relays(graph: Graph, depth: dict[str, int]) -> None:
    """Let an early population (V) read a relay that exists anyway, so that its own spikes need not wait."""
    existing = _relays_needed(graph.populations, graph, depth)
    latest: dict[str, int] = {}
    for population in graph.populations:
        for source in population.sources:
            latest[source] = min(latest.get(source, depth[population.name]), depth[population.name] - 1)
    read_by_host = {source for op in graph.host_ops for source in op.sources}
    for population in graph.populations:
        name, earliest = population.name, depth[population.name]
        if name in read_by_host or any(isinstance(group, OneToOne) for group in population.synapses):
            continue
        depth[name] = latest.get(name, earliest)
        if not _relays_needed([population], graph, depth) <= existing:
            depth[name] = earliest


class _DelayLines:
    def __init__(self, graph: Graph, depth: dict[str, int], profile: Profile) -> None:
        self.graph, self.depth = graph, depth
        self.longest = profile.arithmetic.max_delay_steps.value
        self.bits = profile.arithmetic.weight_bits.value
        self.relays: dict[str, Population] = {}
        self.taps: dict[str, Tap] = {}

    def connect(self, group: Synapses, target: Population) -> list[Synapses]:
        """The group with its sources brought into step: one group for each synaptic delay that takes."""
        by_delay = defaultdict(list)
        for source in group.sources:
            steps = _wait(source, group, target, self.depth)
            if not self.graph.on_chip(source):
                self.taps[f"{source}@{steps}"] = Tap(source, steps)
                by_delay[0].append(f"{source}@{steps}")
            else:
                name, delay = self._nearest(source, steps, self.longest if isinstance(group, OneToOne) else 0)
                by_delay[delay].append(name)
        return [replace(group, sources=tuple(names), lag=0, delay=delay) for delay, names in by_delay.items()]

    def relay(self, source: str, steps: int) -> str:
        name = f"{source}@{steps}"
        feed, delay = self._nearest(source, steps - 1, self.longest)
        synapses = (OneToOne((feed,), np.array(1, np.int16), bits=self.bits, delay=delay),)
        self.relays[name] = Population(name, self.graph.channels(source), relay(self.graph.peak(source)), synapses)
        self.depth[name] = self.depth[source] + steps
        return name

    def _nearest(self, source: str, steps: int, longest: int) -> tuple[str, int]:
        """(population, synaptic delay) that give `source` `steps` late, with a new relay if none is near."""
        for delay in range(min(steps, longest) + 1):
            if delay == steps:
                return source, delay
            if f"{source}@{steps - delay}" in self.relays:
                return f"{source}@{steps - delay}", delay
        return self.relay(source, steps - longest), longest
