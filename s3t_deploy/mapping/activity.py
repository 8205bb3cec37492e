"""Counting what each core and link does, from the spikes of simulated clips."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.graph import Graph
from s3t_deploy.ir.signals import Signals
from s3t_deploy.mapping.mapped import Mapped
from s3t_deploy.mapping.placement import between_cores
from s3t_deploy.mapping.slices import HOST
from s3t_deploy.mapping.tables import SynapseTable


class SpikeCounts:
    """How often each neuron and host signal sent something, over any number of clips."""

    def __init__(self, graph: Graph, by_frame: bool = False) -> None:
        """With `by_frame`, each frame counts as a clip, as suits a stream with no end."""
        self.graph, self.by_frame, self.clips, self.frames = graph, by_frame, 0, 0
        self.counts: dict[str, Array] = {}  # (copies, positions, channels)
        self.first_clip: Signals = {}
        self.layers = [name for name in graph.layers if graph.signals[name].values == "spikes"]

    @classmethod
    def uniform(cls, graph: Graph, fired: int) -> "SpikeCounts":
        """Of one frame in which nothing fires, or everything."""
        counts = cls(graph, by_frame=True)
        counts.add({name: np.full((1, graph.copies, *graph.shape(name).grid), fired) for name in graph.signals})
        return counts

    @classmethod
    def guessed(cls, graph: Graph) -> "SpikeCounts":
        """Each neuron fires in one frame of five, about as in trained models, and a current flows in all."""
        counts = cls.uniform(graph, 1)
        counts.clips = counts.frames = 5
        counts.counts |= {name: each * 5 for name, each in counts.counts.items() if graph.is_current(name)}
        return counts

    def add(self, signals: Signals) -> None:
        """The recorded signals of a run."""
        graph = self.graph
        if not self.clips:
            self.first_clip = {name: signals[name][:, : graph.copies] for name in self.layers}
        frames, rows = signals[graph.inputs[0].name].shape[:2]
        self.clips += rows // graph.copies * (frames if self.by_frame else 1)
        self.frames += rows // graph.copies * frames
        for name in (name for name, signal in graph.signals.items() if signal.values != "real"):
            sent = (signals[name] != 0).reshape(-1, graph.copies, *graph.shape(name).grid).sum(axis=0, dtype=np.int32)
            self.counts[name] = self.counts.get(name, np.int64(0)) + sent

    def rate(self, name: str) -> float:
        """Spikes a neuron and frame."""
        return float(self.counts[name].mean()) / self.frames


@dataclass(frozen=True, eq=False)
class Activity:
    """Totals over all clips. Arrays have an entry for each core."""

    by_frame: bool
    clips: int
    frames: int
    steps: int  # that the frames take, without idle ones
    spikes: Array
    kernel_synops: Array  # through shared kernels
    sparse_synops: Array
    synops_by_kind: Counter[str]  # over all cores
    messages_out: Array
    messages_in: Array
    from_host: int
    to_host: int
    traffic: tuple[Array, Array, Array]  # (senders, receivers, messages) between cores
    link_loads: Array  # as Mesh.link_loads gives them


def count_activity(mapped: Mapped, spikes: SpikeCounts) -> Activity:
    tiling = mapped.tiling

    def sent(signal: str) -> Array:
        counts = spikes.counts[tiling.schedule.origin(signal)]
        return counts.reshape(tiling.turns, -1, counts.shape[2]).sum(axis=0)

    counts = {name: sent(name) for name in (*tiling.schedule.by_name, *tiling.schedule.taps)}
    # The host's figures collect in one more entry, at index HOST.
    fired, kernel, sparse, out, into = np.zeros((5, len(tiling.cores) + 1), np.int64)
    by_kind: Counter[str] = Counter()
    for number, core in mapped.tables.items():
        for part in core.slices:
            fired[number] += counts[part.population][part.patch.where].sum()
            for group, table in zip(tiling.schedule.by_name[part.population].synapses, part.synapses, strict=True):
                synops = _synops(table, counts)
                (kernel if group.is_shared(tiling.profile) else sparse)[number] += synops
                by_kind[group.label] += synops
    messages = [int(counts[route.signal][route.patch.where][route.mask].sum()) for route in mapped.routes]
    np.add.at(out, [route.sender for route in mapped.routes], messages)
    np.add.at(into, [route.receiver for route in mapped.routes], messages)
    senders, receivers, carried = traffic = between_cores(mapped.routes, messages)
    slots = mapped.placement.slots
    return Activity(
        by_frame=spikes.by_frame,
        clips=spikes.clips,
        frames=spikes.frames,
        steps=spikes.frames * tiling.turns * tiling.schedule.period,
        spikes=fired[:HOST],
        kernel_synops=kernel[:HOST],
        sparse_synops=sparse[:HOST],
        synops_by_kind=by_kind,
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
    return int((arrivals * table.wiring.fan_out(table.heard.positions)).sum())
