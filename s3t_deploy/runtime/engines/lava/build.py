"""Building the Lava process graph of a schedule. Importing this module imports Lava.

Ports are flat, in the order (persons, joints, channels).
"""

import math
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from s3t_deploy.ir.arithmetic import DECAY_UNIT, split_bias
from s3t_deploy.ir.chip_ops import FixedLif, GatedMemory, Kernel, Routing, Threshold
from s3t_deploy.runtime.engines.lava import compat as lava
from s3t_deploy.runtime.engines.lava.layout import Bank, Layout, Link
from s3t_deploy.runtime.engines.lava.processes import Network, Stepped
from s3t_deploy.runtime.engines.lava.s3_neuron import S3Neuron
from s3t_deploy.runtime.engines.lava.synapses import SynapseMachine, ends

_NO_CURRENT_MEMORY = DECAY_UNIT - 1  # Lava adds 1 to du
_BIAS_MANTISSA_BITS = 13
_GRADED_BITS = 24


def to_lava(layout: Layout, stock: bool = False) -> Network:
    """LIFs, gates and relays are always stock processes. With `stock` the synapses are too, at one process a group."""
    network = Network()
    neurons = {bank.name: _neurons(bank, layout) for bank in layout.banks}
    network.processes += neurons.values()
    network.outputs = {name: process.s_out for name, process in neurons.items()}
    for depth, links in layout.links.items():
        if stock:
            for link in links:
                _add_stock_synapses(network, layout, link, neurons[link.target[0]].a_in)
        else:
            _add_shared_synapses(network, layout, depth, neurons)
    return network


def _size(name: str, layout: Layout) -> int:
    return math.prod(layout.grid) * layout.channels[name]


def _reset_offset(bank: Bank, layout: Layout) -> int:
    return (1 + layout.depth[bank.name]) % layout.window  # Lava counts steps from 1


def _neurons(bank: Bank, layout: Layout) -> Any:
    neuron, shape = bank.populations[0].neuron, (_size(bank.name, layout),)
    lif = partial(lava.LIFReset, shape=shape, du=_NO_CURRENT_MEMORY, name=bank.name)
    if isinstance(neuron, FixedLif):
        biases = [p.neuron.bias for p in bank.populations if isinstance(p.neuron, FixedLif)]
        mantissa, exponent = split_bias(np.tile(np.concatenate(biases), math.prod(layout.grid)), _BIAS_MANTISSA_BITS)
        return lif(
            dv=DECAY_UNIT - neuron.keep,
            vth=neuron.threshold,
            bias_mant=mantissa,
            bias_exp=exponent,
            reset_interval=layout.window,
            reset_offset=_reset_offset(bank, layout),
        )
    if isinstance(neuron, Threshold):
        return lif(vth=neuron.level, reset_interval=1)
    if isinstance(neuron, GatedMemory):
        keep, gain = (np.tile(values, math.prod(layout.grid)) for values in (neuron.keep, neuron.gain))
        return S3Neuron(bank.name, keep, gain, neuron.ceiling, layout.window, _reset_offset(bank, layout))
    rectifier = lava.GradedReluVec(shape=shape, vth=0)
    rectifier.name = bank.name
    return rectifier


def _add_shared_synapses(network: Network, layout: Layout, depth: int, neurons: dict[str, Any]) -> None:
    sources, targets = ends(layout.links[depth])
    sizes = ([_size(name, layout) for name in names] for names in (sources, targets))
    process = Stepped(f"synapses into {' and '.join(targets)}", partial(SynapseMachine, layout, depth), *sizes)
    network.processes.append(process)
    for index, name in enumerate(sources):
        network.feed(name, process.inlet(index))
    for index, name in enumerate(targets):
        process.outlet(index).connect(neurons[name].a_in)


def _add_stock_synapses(network: Network, layout: Layout, link: Link, target: Any) -> None:
    name, outputs = link.target
    for source in dict.fromkeys(source for source, _ in link.sources):
        # Zero-padded to whole banks, which is what ports carry.
        pick = sum(np.eye(layout.channels[source], dtype=np.int32)[part] for s, part in link.sources if s == source)
        place = np.eye(layout.channels[name], dtype=np.int32)[:, outputs]
        label = f"synapses from {source} into {name}"
        if isinstance(link.group, Kernel):
            shape = (*layout.grid, layout.channels[source])
            kernel = (place @ link.group.weight @ pick)[:, None, None, :]
            process = lava.Conv(weight=kernel, input_shape=shape, num_message_bits=_GRADED_BITS, name=label)
            network.feed(source, process.s_in, via=shape)
            process.a_out.flatten().connect(target)
        else:
            process = _sparse(link, layout, place, np.asarray(pick), label)
            network.feed(source, process.s_in)
            process.a_out.connect(target)
        network.processes.append(process)


def _sparse(link: Link, layout: Layout, place: np.ndarray, pick: np.ndarray, label: str) -> Any:
    persons, joints = layout.grid
    group = link.group
    heads = group.weight if isinstance(group, Routing) else (group.weight * np.eye(joints, dtype=np.int32))[None]
    parts = zip(heads, np.split(place, len(heads), axis=1), np.split(pick, len(heads)), strict=True)
    one_person = sum(sparse.kron(head, sparse.csr_matrix(out @ into), "csr") for head, out, into in parts)
    weights = sparse.csr_matrix(sparse.block_diag([one_person] * persons), dtype=np.int32)
    weights.eliminate_zeros()
    options: dict[str, Any] = {"num_message_bits": _GRADED_BITS, "name": label}
    if group.weight.min() < 0:  # Lava drops the lowest bit of weights with a sign
        weights, options["weight_exp"] = 2 * weights, -1
    if not group.delay:
        return lava.Sparse(weights=weights, **options)
    return lava.DelaySparse(weights=weights, delays=(weights != 0).astype(int) * group.delay, **options)
