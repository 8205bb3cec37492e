"""Writing a chip stage as a graph of stock NIR nodes, one for each synapse group and one for each neuron.

Signals are (channels, joints). Values are in input units, and a step lasts DT seconds.
"""

import json

import nir
import numpy as np

from s3t_deploy.converters.nir_names import (
    DT,
    METADATA_KEY,
    delay_name,
    input_name,
    output_name,
    synapse_name,
)
from s3t_deploy.ir.arithmetic import DECAY_UNIT, VOLTAGE_UNIT, Array
from s3t_deploy.ir.chip_ops import FixedLif, Kernel, Lif, Neuron, Population, Routing, Synapses, Threshold
from s3t_deploy.ir.graph import Graph


def to_nir(stage: tuple[Population, ...], graph: Graph) -> nir.NIRGraph:
    inputs, outputs = ports(stage, graph)
    nodes = {input_name(name): nir.Input(np.array([graph.channels(name), graph.joints])) for name in inputs}
    edges = [(name, output_name(name)) for name in outputs]
    nodes |= {output_name(name): nir.Output(np.array([graph.channels(name), graph.joints])) for name in outputs}
    for population in stage:
        nodes[population.name] = _neurons(population.neuron, (population.channels, graph.joints))
        for index, group in enumerate(population.synapses):
            entry = name = synapse_name(population.name, index)
            shape = (graph.channels(group.sources[0]), graph.joints)
            nodes[name] = _synapses(group, shape)
            edges.append((name, population.name))
            if group.lag:
                entry = delay_name(name)
                nodes[entry] = nir.Delay(np.full(shape, group.lag * DT))
                edges.append((entry, name))
            edges += [(input_name(source) if source in inputs else source, entry) for source in group.sources]
    return nir.NIRGraph(nodes, edges)


def ports(stage: tuple[Population, ...], graph: Graph) -> tuple[list[str], list[str]]:
    """The signals that enter and leave a stage."""
    inside = dict.fromkeys(population.name for population in stage)
    entering = dict.fromkeys(s for population in stage for s in population.sources if s not in inside)
    read_outside = {source for node in graph.nodes if node.name not in inside for source in node.sources}
    return list(entering), [name for name in inside if name in read_outside]


def _metadata(**facts: object) -> dict[str, str]:
    return {METADATA_KEY: json.dumps(facts)}


def _synapses(group: Synapses, shape: tuple[int, int]) -> nir.NIRNode:
    weight = group.weight if group.weight.dtype.kind == "f" else group.weight.astype(np.float32)
    metadata = _metadata(bits=group.bits)
    if isinstance(group, Kernel):
        bias = np.zeros(len(weight), weight.dtype)
        return nir.Conv1d(shape[1], weight[:, :, None], 1, 0, 1, 1, bias, metadata=metadata)
    if isinstance(group, Routing):
        per_channel = np.repeat(weight, shape[0] // len(weight), axis=0)
        return nir.Linear(per_channel, metadata=_metadata(bits=group.bits, heads=len(weight)))
    return nir.Scale(np.full(shape, weight), metadata=metadata)


def _neurons(neuron: Neuron, shape: tuple[int, int]) -> nir.NIRNode:
    if isinstance(neuron, FixedLif):
        return _lif(neuron.keep / DECAY_UNIT, neuron.threshold, neuron.bias / VOLTAGE_UNIT, shape)
    if isinstance(neuron, Lif):
        # The model fires on a tie and NIR does not, so the threshold lies a hair lower.
        return _lif(min(neuron.leak, 1 - 1e-12), neuron.threshold * (1 - 1e-12), neuron.bias, shape)
    if isinstance(neuron, Threshold):
        return nir.Threshold(np.full(shape, neuron.level, np.float32))
    # NIR has no rectifier, but that of a bounded whole number is the sum of its thresholds.
    levels = {f"over_{level}": _neurons(Threshold(level), shape) for level in range(neuron.ceiling)}
    nodes = {"input": nir.Input(np.array(shape)), **levels, "output": nir.Output(np.array(shape))}
    edges = [edge for name in levels for edge in (("input", name), (name, "output"))]
    return nir.NIRGraph(nodes, edges, metadata=_metadata(neuron="rectifier"))


def _lif(leak: float, threshold: float, bias: Array, shape: tuple[int, int]) -> nir.LIF:
    """One Euler step of tau * dv/dt = (v_leak - v) + r * I gives v = leak * v + I + bias."""
    steps = 1 / (1 - leak)
    return nir.LIF(
        tau=np.full(shape, steps * DT),
        r=np.full(shape, steps),
        v_leak=np.repeat(bias[:, None] * steps, shape[1], axis=1),
        v_threshold=np.full(shape, float(threshold)),
        v_reset=np.zeros(shape),
    )
