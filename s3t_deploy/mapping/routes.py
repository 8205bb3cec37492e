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
        for receiver, patches in receivers.items():
            wanted = np.zeros(whole(signal)[1::2], bool)
            for patch in patches:
                wanted[patch.where] = True
            masks = ((sender, patch, wanted[patch.where]) for sender, patch in senders[signal])
            found += [Route(signal, sender, receiver, patch, mask) for sender, patch, mask in masks if mask.any()]
    return found
