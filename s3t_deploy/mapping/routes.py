"""Who sends spikes to whom. A spike goes once to each core that listens, however many slices do there."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.signals import Patch
from s3t_deploy.mapping.slices import HOST
from s3t_deploy.mapping.tiling import Tiling


@dataclass(frozen=True, eq=False)
class Route:
    signal: str
    sender: int  # a core, or HOST
    receiver: int
    patch: Patch  # the sending slice
    mask: Array  # which of its neurons send


def routes(tiling: Tiling) -> list[Route]:
    schedule = tiling.schedule

    def whole(signal: str) -> Patch:
        return schedule.shape(signal).whole(tiling.copies)

    heard: dict[str, dict[int, set[Patch]]] = defaultdict(lambda: defaultdict(set))
    senders: dict[str, list[tuple[int, Patch]]] = defaultdict(
        list, {tap: [(HOST, whole(tap))] for tap in schedule.taps}
    )
    for number, core in enumerate(tiling.cores):
        for part in core.slices:
            senders[part.population].append((number, part.patch))
            for group in schedule.by_name[part.population].synapses:
                for source in group.sources:
                    heard[source][number].add(group.heard(part.patch))
    for source in schedule.read_by_host:
        heard[source][HOST].add(whole(source))
    found = []
    for signal, receivers in heard.items():
        sent = np.array([patch for _, patch in senders[signal]]).T
        wanted = np.zeros(whole(signal)[1::2], bool)
        for receiver, patches in receivers.items():
            touched = np.zeros(sent.shape[1], bool)
            for patch in patches:
                wanted[patch.where] = True
                touched |= (sent[0] < patch[1]) & (sent[1] > patch[0]) & (sent[2] < patch[3]) & (sent[3] > patch[2])
            for sender, patch in map(senders[signal].__getitem__, np.flatnonzero(touched)):
                found.append(Route(signal, sender, receiver, patch, wanted[patch.where].copy()))
            for patch in patches:
                wanted[patch.where] = False
    return found
