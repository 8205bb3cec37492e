"""Which populations and synapse groups share a Lava process, since each is a process of the system."""

from collections import defaultdict
from dataclasses import dataclass

from s3t_deploy.ir.chip_ops import FixedLif, Population, Rectifier, Synapses
from s3t_deploy.mapping.schedule import Schedule


@dataclass(frozen=True, eq=False)
class Bank:
    """Populations of one depth with the same neuron constants, side by side along the channel axis."""

    populations: tuple[Population, ...]

    @property
    def name(self) -> str:
        return "+".join(population.name for population in self.populations)

    @property
    def channels(self) -> int:
        return sum(population.channels for population in self.populations)

    def slices(self) -> dict[str, slice]:
        first = 0
        return {p.name: slice(first, first := first + p.channels) for p in self.populations}


@dataclass(frozen=True, eq=False)
class Link:
    """A synapse group, with its ends given as channels of a bank or a tap."""

    group: Synapses
    sources: tuple[tuple[str, slice], ...]
    target: tuple[str, slice]


@dataclass(frozen=True, eq=False)
class Layout:
    grid: tuple[int, int]  # persons, joints
    window: int
    banks: tuple[Bank, ...]
    depth: dict[str, int]  # of each bank
    channels: dict[str, int]  # of each bank and tap
    links: dict[int, list[Link]]  # by the depth that they lead into


def lay_out(schedule: Schedule) -> Layout:
    members = defaultdict(list)
    for population in schedule.populations:
        members[schedule.depth[population.name], _constants(population)].append(population)
    banks = tuple(Bank(tuple(populations)) for populations in members.values())
    place = {name: (name, slice(0, schedule.channels(name))) for name in schedule.taps}
    place |= {name: (bank.name, channels) for bank in banks for name, channels in bank.slices().items()}
    links = defaultdict(list)
    for population in schedule.populations:
        for group in population.synapses:
            link = Link(group, tuple(place[source] for source in group.sources), place[population.name])
            links[schedule.depth[population.name]].append(link)
    graph = schedule.graph
    return Layout(
        grid=(graph.persons, graph.joints),
        window=graph.window,
        banks=banks,
        depth={bank.name: schedule.depth[bank.populations[0].name] for bank in banks},
        channels={name: schedule.channels(name) for name in schedule.taps} | {b.name: b.channels for b in banks},
        links=dict(links),
    )


def _constants(population: Population) -> object:
    neuron = population.neuron
    if isinstance(neuron, FixedLif):
        return neuron.keep, neuron.threshold
    return Rectifier if isinstance(neuron, Rectifier) else neuron  # a gated memory equals only itself
