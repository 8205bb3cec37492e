"""Counting what each core and link does, from the spikes of simulated clips."""

from dataclasses import dataclass

import numpy as np

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.chip_ops import Routing
from s3t_deploy.ir.graph import START, Graph
from s3t_deploy.mapping.mapped import Mapped
from s3t_deploy.mapping.placement import between_cores
from s3t_deploy.mapping.slices import HOST
from s3t_deploy.mapping.tables import SynapseTable
from s3t_deploy.mapping.usage import is_shared
from s3t_deploy.runtime.engines.base import Run


class SpikeCounts:
    """How often each neuron and host signal sent something, over any number of clips."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.clips = graph, 0
        self.counts: dict[str, Array] = {}  # (persons, joints, channels)
        self.first_clip: dict[str, Array] = {}

    def add(self, run: Run) -> None:
        persons = self.graph.persons
        if not self.clips:
            self.first_clip = {name: run.signals[name][:, :persons] for name in self.graph.layers}
        self.clips += run.prefix_logits.shape[1]
        for name, signal in run.signals.items():
            sent = (signal != 0).reshape(-1, persons, *signal.shape[2:]).sum(axis=0, dtype=np.int32)
            self.counts[name] = self.counts.get(name, np.int64(0)) + sent
        self.counts[START] = np.full((persons, self.graph.joints, 1), self.clips)

    def rate(self, name: str) -> float:
        """Spikes a neuron and frame."""
        return float(self.counts[name].mean()) / (self.clips * self.graph.window)


@dataclass(frozen=True, eq=False)
class Activity:
    """Totals over all clips, with clips back to back. Arrays have an entry for each core."""

    clips: int
    steps: int
    spikes: Array
    kernel_synops: Array  # through shared 1x1 kernels
    sparse_synops: Array
    routing_synops: int  # LSTR's part of those, over all cores
    messages_out: Array
    messages_in: Array
    from_host: int
    to_host: int
    traffic: tuple[Array, Array, Array]  # (senders, receivers, messages) between cores
    link_loads: Array  # as Mesh.link_loads gives them


def count_activity(mapped: Mapped, spikes: SpikeCounts) -> Activity:
    tiling = mapped.tiling

    def sent(signal: str) -> Array:
        counts = spikes.counts[signal.partition("@")[0]]  # relays and taps repeat their source
        return counts.reshape(tiling.turns, tiling.positions, -1).sum(axis=0)

    counts = {name: sent(name) for name in (*tiling.schedule.by_name, *tiling.schedule.taps)}
    # The host's figures collect in one more entry, at index HOST.
    fired, kernel, sparse, out, into = np.zeros((5, len(tiling.cores) + 1), np.int64)
    routing = 0
    for number, core in mapped.tables.items():
        for part in core.slices:
            fired[number] += counts[part.population][part.patch.where].sum()
            for group, table in zip(tiling.schedule.by_name[part.population].synapses, part.synapses, strict=True):
                synops = _synops(table, counts)
                (kernel if is_shared(group, tiling.profile) else sparse)[number] += synops
                routing += synops if isinstance(group, Routing) else 0
    messages = [int(counts[route.signal][route.patch.where][route.mask].sum()) for route in mapped.routes]
    np.add.at(out, [route.sender for route in mapped.routes], messages)
    np.add.at(into, [route.receiver for route in mapped.routes], messages)
    senders, receivers, carried = traffic = between_cores(mapped.routes, messages)
    slots = mapped.placement.slots
    return Activity(
        clips=spikes.clips,
        steps=spikes.clips * tiling.turns * tiling.schedule.graph.window,
        spikes=fired[:HOST],
        kernel_synops=kernel[:HOST],
        sparse_synops=sparse[:HOST],
        routing_synops=routing,
        messages_out=out[:HOST],
        messages_in=into[:HOST],
        from_host=int(out[HOST]),
        to_host=int(into[HOST]),
        traffic=traffic,
        link_loads=mapped.placement.mesh.link_loads(slots[senders], slots[receivers], carried),
    )


def _synops(table: SynapseTable, counts: dict[str, Array]) -> int:
    """One for each spike and each non-zero weight that it meets."""
    arrivals = np.add.reduce([counts[source][table.heard.where] for source in table.sources])
    return int((arrivals * table.fan_out()).sum())
