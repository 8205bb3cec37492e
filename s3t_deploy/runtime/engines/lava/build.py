"""Building the Lava process graph of a schedule. Importing this module imports Lava.

Ports are flat, in the order (copies, positions, channels).
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from s3t_deploy.ir.graph import by_kind
from s3t_deploy.runtime.engines.lava.layout import Bank, Layout, Link
from s3t_deploy.runtime.engines.lava.processes import Network, Stepped
from s3t_deploy.runtime.engines.lava.programmed import Programmed
from s3t_deploy.runtime.engines.lava.stock_neurons import STOCK_NEURONS, Order
from s3t_deploy.runtime.engines.lava.stock_synapses import STOCK_SYNAPSES
from s3t_deploy.runtime.engines.lava.synapses import SynapseMachine, ends


def to_lava(layout: Layout) -> Network:
    """Neurons are stock processes wherever one will do. In a stock layout the synapses are too."""
    network, neurons = Network(), {}
    for bank in layout.banks:
        processes = _neurons(bank, layout)
        network.processes += processes
        network.outputs[bank.name], neurons[bank.name] = processes[0].s_out, processes[0]
    for links in layout.links.values():
        if not layout.stock:
            _add_machine(network, layout, links, neurons)
        for link in links if layout.stock else ():
            if link.group.deaf:  # no stock synapse drops what was sent before a reset
                _add_machine(network, layout, [link], neurons)
            else:
                _add_stock_synapses(network, layout, link, neurons[link.target[0]].a_in)
    return network


def _neurons(bank: Bank, layout: Layout) -> list[Any]:
    neuron, size = bank.flat_neuron(layout.schedule.graph.copies), math.prod(layout.shapes[bank.name])
    order = Order(bank.name, size, bank.clock, layout.profile.capabilities.periodic_reset.value or not layout.stock)
    has_stock = type(neuron) in STOCK_NEURONS and bank.clock.period == 1  # no stock neuron holds its state
    processes = STOCK_NEURONS[type(neuron)](neuron, order) if has_stock else []
    return processes or [Programmed(bank.name, neuron, size, bank.clock)]


def _add_machine(network: Network, layout: Layout, links: Sequence[Link], neurons: dict[str, Any]) -> None:
    sources, targets = ends(links)
    sizes = ([math.prod(layout.shapes[name]) for name in names] for names in (sources, targets))
    process = Stepped(f"synapses into {' and '.join(targets)}", partial(SynapseMachine, links, layout.shapes), *sizes)
    network.processes.append(process)
    for index, name in enumerate(sources):
        network.feed(name, process.inlet(index))
    for index, name in enumerate(targets):
        process.outlet(index).connect(neurons[name].a_in)


def _add_stock_synapses(network: Network, layout: Layout, link: Link, target: Any) -> None:
    """Lava adds up what reaches one port, so sources share the weights wherever their sum can be sent."""
    plan, group, name = layout.schedule, link.group, link.target[0]
    together = layout.profile.capabilities.graded_spikes.value and not plan.taps.keys() & group.sources
    for sources in [group.sources] if together else [(source,) for source in group.sources]:
        signals = [plan.signal(source) for source in sources]
        peak, is_current = sum(signal.peak for signal in signals), any(signal.low for signal in signals)
        process = by_kind(STOCK_SYNAPSES, group, "Lava")(
            *(group, signals[0].shape, plan.shape(name), plan.graph.copies, layout.profile),
            name=f"synapses from {' + '.join(sources)} into {name}",
            num_weight_bits=group.bits,
            num_message_bits=16 if is_current or peak > 255 else 8 if peak > 1 else 0,
        )
        network.processes.append(process)
        for source in sources:
            network.feed(source, process.s_in)
        (process.a_out if len(process.a_out.shape) == 1 else process.a_out.flatten()).connect(target)
