"""Mapped cores as Lava processes, built inside the worker."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.mapping.slices import HOST
from s3t_deploy.mapping.tables import CoreTable
from s3t_deploy.runtime.engines.cores.core import CoreMachine
from s3t_deploy.runtime.engines.cores.messages import joined
from s3t_deploy.runtime.engines.lava.core_carrier import packed, port_sizes, unpacked
from s3t_deploy.runtime.engines.lava.processes import Network, Stepped


class _PortedCore:
    def __init__(self, table: CoreTable, signals: dict[str, int], outlets: dict[int, int]) -> None:
        self.core, self.outlets = CoreMachine(table, signals), outlets
        self.own = joined([])

    def outputs(self) -> list[Array]:
        sent = self.core.fire()
        self.own = sent.get(self.core.table.number, joined([]))
        return [packed(sent[receiver], size) for receiver, size in self.outlets.items()]

    def take(self, inputs: Sequence[Array]) -> None:
        self.core.integrate(joined([self.own, *map(unpacked, inputs)]))


def core_network(tables: dict[int, CoreTable], signals: dict[str, int]) -> Network:
    sizes, network = port_sizes(tables), Network(output_type=np.int32)
    inlets: dict[tuple[int, int], Any] = {}
    outlets: dict[tuple[int, int], Any] = {}
    for core in sorted(tables.keys() - {HOST}):
        senders = {sender: size for (sender, receiver), size in sizes.items() if receiver == core}
        receivers = {receiver: size for (sender, receiver), size in sizes.items() if sender == core}
        machine = partial(_PortedCore, tables[core], signals, receivers)
        process = Stepped(f"core {core}", machine, list(senders.values()), list(receivers.values()))
        network.processes.append(process)
        inlets |= {(sender, core): process.inlet(index) for index, sender in enumerate(senders)}
        outlets |= {(core, receiver): process.outlet(index) for index, receiver in enumerate(receivers)}
    for ends in sizes:
        if ends not in outlets:
            network.inputs[str(ends[1])] = [inlets[ends]]
        elif ends not in inlets:
            network.outputs[str(ends)] = outlets[ends]
        else:
            outlets[ends].connect(inlets[ends])
    return network
