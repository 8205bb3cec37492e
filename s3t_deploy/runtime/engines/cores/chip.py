"""Mapped cores as the pipeline sees them: the host's end of the messages, over any carrier."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from itertools import pairwise
from typing import Protocol

import numpy as np

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.mapping.loading import loaded_cores
from s3t_deploy.mapping.slices import HOST
from s3t_deploy.mapping.tables import CoreTable
from s3t_deploy.mapping.tiling import Tiling
from s3t_deploy.runtime.engines.cores.core import PROBE, CoreMachine
from s3t_deploy.runtime.engines.cores.messages import encode, joined


class Carrier(Protocol):
    """Steps the cores and moves their messages."""

    def fire(self) -> tuple[Array, Array]:
        """(the messages for the host, every spike)."""

    def deliver(self, from_host: Mapping[int, Array]) -> None: ...

    def close(self) -> None: ...


class LocalCarrier:
    """All cores in this process, one after another."""

    def __init__(self, tables: dict[int, CoreTable], signals: dict[str, int]) -> None:
        self.cores = {number: CoreMachine(table, signals) for number, table in tables.items() if number != HOST}
        self.inboxes: dict[int, list[Array]] = defaultdict(list)

    def fire(self) -> tuple[Array, Array]:
        self.inboxes.clear()
        for core in self.cores.values():
            for receiver, messages in core.fire().items():
                self.inboxes[receiver].append(messages)
        return joined(self.inboxes[HOST]), joined(self.inboxes[PROBE])

    def deliver(self, from_host: Mapping[int, Array]) -> None:
        for number, core in self.cores.items():
            core.integrate(joined(self.inboxes[number] + ([from_host[number]] if number in from_host else [])))

    def close(self) -> None:
        pass


class CoresChip:
    """Copies that take turns on the chip each get the same cores anew here, since turns share no state."""

    def __init__(self, tiling: Tiling, carrier: Callable[[dict[int, CoreTable], dict[str, int]], Carrier]) -> None:
        _, tables = loaded_cores(tiling)
        self.tiling, self.host, schedule = tiling, tables[HOST], tiling.schedule
        self.signals = {name: number for number, name in enumerate([*schedule.by_name, *schedule.taps])}
        self.read_by_host = [self.signals[name] for name in schedule.read_by_host]
        self.widths = np.array([p.shape.channels for p in schedule.populations], int)
        self.starts = np.cumsum([0, *(tiling.copies * p.shape.size for p in schedule.populations)])
        with ExitStack() as stack:
            turns = range(self.tiling.turns)
            self.carriers = [stack.enter_context(closing(carrier(tables, self.signals))) for _ in turns]
            self.stack = stack.pop_all()

    def receive(self) -> dict[str, Array]:
        spikes = np.zeros((self.tiling.turns, self.starts[-1]), np.uint8)
        for turn, carrier in enumerate(self.carriers):
            real, probed = carrier.fire()
            # The host's stages get only what the cores really sent them.
            signal, position, channel, payload = joined([real, probed[~np.isin(probed[:, 0], self.read_by_host)]]).T
            spikes[turn, self.starts[signal] + position * self.widths[signal] + channel] = payload
        return {
            p.name: spikes[:, first:end].reshape(-1, *p.shape.grid)
            for p, (first, end) in zip(self.tiling.schedule.populations, pairwise(self.starts), strict=True)
        }

    def send(self, taps: Mapping[str, Array]) -> None:
        for turn, carrier in enumerate(self.carriers):
            outgoing = defaultdict(list)
            for route in self.host.routes:
                values = taps[route.signal].reshape(self.tiling.turns, route.patch.positions, -1)[turn]
                outgoing[route.receiver].append(encode(self.signals[route.signal], route.patch, values, route.mask))
            carrier.deliver({core: joined(batches) for core, batches in outgoing.items()})

    def close(self) -> None:
        self.stack.close()
