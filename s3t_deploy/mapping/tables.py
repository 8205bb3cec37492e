"""What each core is loaded with: its neurons' constants, its share of the weights, and where spikes go."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.chip_ops import Kernel, Neuron, Population, Routing, Synapses, for_channels
from s3t_deploy.mapping.routes import Route
from s3t_deploy.mapping.slices import HOST, Patch, listened_to
from s3t_deploy.mapping.tiling import Tiling


@dataclass(frozen=True, eq=False)
class SynapseTable:
    sources: tuple[str, ...]
    heard: Patch
    # kernel: (heard channels, channels); routing: (channels, positions, heard positions); one-to-one: ()
    kind: Literal["kernel", "routing", "one-to-one"]
    weight: Array
    delay: int

    def fan_out(self) -> Array:
        """The non-zero weights of each neuron heard; broadcasts to (heard positions, heard channels)."""
        if self.kind == "one-to-one":
            return np.asarray(self.weight != 0)
        return np.asarray(np.count_nonzero(self.weight, axis=1)).T


@dataclass(frozen=True, eq=False)
class SliceTable:
    population: str
    patch: Patch
    neuron: Neuron
    reset: tuple[int, int]  # state is cleared at the steps where step % interval == offset: (interval, offset)
    synapses: tuple[SynapseTable, ...]


@dataclass(frozen=True, eq=False)
class CoreTable:
    """The host has one too, with no slices."""

    number: int
    slices: list[SliceTable] = field(default_factory=list)
    routes: list[Route] = field(default_factory=list)  # outgoing


def build_tables(tiling: Tiling, routes: list[Route]) -> dict[int, CoreTable]:
    outgoing = defaultdict(list)
    for route in routes:
        outgoing[route.sender].append(route)
    tables = {HOST: CoreTable(HOST, routes=outgoing[HOST])}
    for number, core in enumerate(tiling.cores):
        slices = [_slice(tiling.schedule.by_name[part.population], part.patch, tiling) for part in core.slices]
        tables[number] = CoreTable(number, slices, outgoing[number])
    return tables


def _slice(population: Population, patch: Patch, tiling: Tiling) -> SliceTable:
    neuron, graph = for_channels(population.neuron, patch.where[1]), tiling.schedule.graph
    synapses = tuple(_synapses(group, patch, population.channels, graph.joints) for group in population.synapses)
    reset = graph.window, tiling.schedule.depth[population.name] % graph.window
    return SliceTable(population.name, patch, neuron, reset, synapses)


def _synapses(group: Synapses, patch: Patch, channels: int, joints: int) -> SynapseTable:
    heard = listened_to(group, patch, joints)
    if isinstance(group, Kernel):
        return SynapseTable(group.sources, heard, "kernel", group.weight[patch.where[1]].T, group.delay)
    if not isinstance(group, Routing):
        return SynapseTable(group.sources, heard, "one-to-one", group.weight, group.delay)
    heads = np.arange(patch.first_channel, patch.end_channel) // (channels // len(group.weight))
    to, of = np.ix_(range(patch.first_position, patch.end_position), range(heard.first_position, heard.end_position))
    weight = group.weight[heads][:, to % joints, of % joints] * (to // joints == of // joints)
    return SynapseTable(group.sources, heard, "routing", weight, group.delay)
