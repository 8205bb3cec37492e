"""All synapse groups that lead into one depth, as the machine of a single process."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.runtime.engines.lava.layout import Layout, Link
from s3t_deploy.runtime.engines.reference import transmit


def ends(links: Sequence[Link]) -> tuple[list[str], list[str]]:
    """The banks and taps that links read, and the banks that they drive, in port order."""
    sources = dict.fromkeys(name for link in links for name, _ in link.sources)
    return list(sources), list(dict.fromkeys(link.target[0] for link in links))


class SynapseMachine:
    """Equal to one stock Conv, Sparse or DelaySparse for each group (see test_stock_processes_agree)."""

    def __init__(self, layout: Layout, depth: int) -> None:
        self.layout, self.links = layout, layout.links[depth]
        self.sources, self.targets = ends(self.links)
        # Sums are below 2**15, so float32 holds them exactly and BLAS can do the work.
        self.groups = [replace(link.group, weight=link.group.weight.astype(np.float32)) for link in self.links]
        self.slots = deque(self._silence() for _ in range(1 + max(group.delay for group in self.groups)))

    def _silence(self) -> dict[str, Array]:
        return {name: np.zeros((*self.layout.grid, self.layout.channels[name]), np.float32) for name in self.targets}

    def outputs(self) -> list[Array]:
        self.slots.append(self._silence())
        return [current.astype(np.int32).ravel() for current in self.slots.popleft().values()]

    def take(self, inputs: Sequence[Array]) -> None:
        spikes = {
            name: values.astype(np.float32).reshape(*self.layout.grid, -1)
            for name, values in zip(self.sources, inputs, strict=True)
        }
        for link, group in zip(self.links, self.groups, strict=True):
            x = np.add.reduce([spikes[name][..., channels] for name, channels in link.sources])
            target, channels = link.target
            self.slots[group.delay][target][..., channels] += transmit(group, x)
