"""One core at work."""

from collections import defaultdict, deque

import numpy as np

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.mapping.tables import CoreTable, SynapseTable
from s3t_deploy.runtime.engines.cores.messages import decode, encode, joined
from s3t_deploy.runtime.engines.reference import step_neurons

PROBE = -2  # a receiver that gets every spike, for recording only


class CoreMachine:
    """Holds nothing but its table, the numbers that signals go by, and its neurons' state."""

    def __init__(self, table: CoreTable, signals: dict[str, int]) -> None:
        self.table, self.signals, self.steps = table, signals, 0
        self.voltages: list[Array] = [
            np.zeros((part.patch.positions, part.patch.channels), np.int64) for part in table.slices
        ]
        self.accumulators = [
            deque(np.zeros(voltage.shape) for _ in range(1 + max(group.delay for group in part.synapses)))
            for part, voltage in zip(table.slices, self.voltages, strict=True)
        ]

    def fire(self) -> dict[int, Array]:
        """Update the neurons; return the messages for each receiver."""
        sent, outgoing = {}, defaultdict(list)
        for index, (part, slots) in enumerate(zip(self.table.slices, self.accumulators, strict=True)):
            interval, offset = part.reset
            voltage = self.voltages[index] * (self.steps % interval != offset)
            spikes, self.voltages[index] = step_neurons(part.neuron, voltage, slots.popleft())
            slots.append(np.zeros(voltage.shape))
            sent[part.population, part.patch] = spikes
            outgoing[PROBE].append(encode(self.signals[part.population], part.patch, spikes))
        for route in self.table.routes:
            spikes = sent[route.signal, route.patch]
            outgoing[route.receiver].append(encode(self.signals[route.signal], route.patch, spikes, route.mask))
        self.steps += 1
        return {receiver: joined(batches) for receiver, batches in outgoing.items()}

    def integrate(self, messages: Array) -> None:
        """Add what arrived in this step to the accumulators of later ones."""
        for part, slots in zip(self.table.slices, self.accumulators, strict=True):
            for group in part.synapses:
                heard = decode(messages, [self.signals[source] for source in group.sources], group.heard)
                slots[group.delay] += _weighted(group, heard)


def _weighted(group: SynapseTable, heard: Array) -> Array:
    if group.kind == "kernel":
        return heard @ group.weight
    if group.kind == "routing":
        return np.einsum("cij,jc->ic", group.weight, heard)
    return heard * group.weight
