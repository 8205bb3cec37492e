"""Writing a chip stage as a graph of stock NIR nodes, one for each synapse group and one for each neuron.

Signals are (channels, joints). Values are in input units, and a step lasts DT seconds.
"""

import io
import json
from dataclasses import replace
from pathlib import Path

import nir
import numpy as np

from s3t_deploy.ir.arithmetic import DECAY_UNIT, MEMORY_UNIT, VOLTAGE_UNIT, Array
from s3t_deploy.ir.chip_ops import FixedLif, GatedMemory, Kernel, Lif, Neuron, Population, Routing, Synapses, Threshold
from s3t_deploy.ir.graph import Graph
from s3t_deploy.ir.nir_names import (
    DT,
    METADATA_KEY,
    delay_name,
    input_name,
    output_name,
    synapse_name,
)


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
            nodes[name] = _synapses(*_for_other_platforms(population, index), shape)
            edges.append((name, population.name))
            if group.lag:
                entry = delay_name(name)
                nodes[entry] = nir.Delay(np.full(shape, group.lag * DT))
                edges.append((entry, name))
            edges += [(input_name(source) if source in inputs else source, entry) for source in group.sources]
    return nir.NIRGraph(nodes, edges)


def write_nir(path: Path, graph: nir.NIRGraph) -> None:
    nir.write(content := io.BytesIO(), graph)  # on a full disk, HDF5 itself crashes the process
    path.write_bytes(content.getvalue())


def ports(stage: tuple[Population, ...], graph: Graph) -> tuple[list[str], list[str]]:
    """The signals that enter and leave a stage."""
    inside = dict.fromkeys(population.name for population in stage)
    entering = dict.fromkeys(s for population in stage for s in population.sources if s not in inside)
    read_outside = {source for node in graph.nodes if node.name not in inside for source in node.sources}
    return list(entering), [name for name in inside if name in read_outside]


def _metadata(**facts: object) -> dict[str, str]:
    return {METADATA_KEY: json.dumps(facts)}


def _steps(lif: Lif) -> float:
    return 1 / max(1 - lif.leak, 1e-9)


def _for_other_platforms(population: Population, index: int) -> tuple[Synapses, Array]:
    """(a group, its bias). Importers agree only on LIFs with r = 1 and v_leak = 0, so a float layer's
    weights carry r, and its first kernel the bias.
    """
    group, lif = population.synapses[index], population.neuron
    if not isinstance(lif, Lif):
        return group, np.zeros(population.channels)
    return replace(group, weight=group.weight * _steps(lif)), lif.bias * _steps(lif) * (index == 0)


def _synapses(group: Synapses, bias: Array, shape: tuple[int, int]) -> nir.NIRNode:
    weight = group.weight if group.weight.dtype.kind == "f" else group.weight.astype(np.float32)
    metadata = _metadata(bits=group.bits)
    if isinstance(group, Kernel):
        return nir.Conv1d(shape[1], weight[:, :, None], 1, 0, 1, 1, bias.astype(weight.dtype), metadata=metadata)
    if isinstance(group, Routing):
        per_channel = np.repeat(weight, shape[0] // len(weight), axis=0)
        return nir.Linear(per_channel, metadata=_metadata(bits=group.bits, heads=len(weight)))
    return nir.Scale(np.full(shape, weight), metadata=metadata)


def _neurons(neuron: Neuron, shape: tuple[int, int]) -> nir.NIRNode:
    if isinstance(neuron, FixedLif):
        return _lif(neuron.keep / DECAY_UNIT, neuron.threshold, neuron.bias / VOLTAGE_UNIT, shape)
    if isinstance(neuron, Lif):
        # The model fires on a tie and NIR does not, so the threshold lies a hair lower.
        tau, threshold = _steps(neuron) * DT, neuron.threshold * (1 - 1e-12)
        return nir.LIF(*(np.full(shape, value) for value in (tau, 1.0, 0.0, threshold, 0.0)))
    if isinstance(neuron, Threshold):
        return nir.Threshold(np.full(shape, neuron.level, np.float32))
    if isinstance(neuron, GatedMemory):
        return spell_gated_memory(neuron, shape)
    # NIR has no rectifier, but that of a bounded whole number is the sum of its thresholds.
    levels = {f"over_{level}": _neurons(Threshold(level), shape) for level in range(neuron.ceiling)}
    nodes = {"input": nir.Input(np.array(shape)), **levels, "output": nir.Output(np.array(shape))}
    edges = [edge for name in levels for edge in (("input", name), (name, "output"))]
    return nir.NIRGraph(nodes, edges, metadata=_metadata(neuron="rectifier"))


def spell_gated_memory(neuron: GatedMemory, shape: tuple[int, int]) -> nir.NIRGraph:
    """NIR has no product, but q * m is the number of raised thresholds that m + lift * q passes."""
    steps = np.repeat(1 / (1 - neuron.keep[:, None] / DECAY_UNIT), shape[1], axis=1)
    lift = 2.0 * (neuron.ceiling + 1)
    levels = {
        f"over_{k}": nir.Threshold(np.full(shape, lift + k + 0.5 - 0.5 / MEMORY_UNIT)) for k in range(neuron.ceiling)
    }
    nodes = {
        "input": nir.Input(np.array(shape)),
        "query": nir.Threshold(np.ones(shape)),
        "without_query": nir.Scale(np.full(shape, -2.0)),
        "memory": nir.LI(tau=steps * DT, r=steps * neuron.gain[:, None] / MEMORY_UNIT, v_leak=np.zeros(shape)),
        "lift": nir.Scale(np.full(shape, lift)),
        **levels,
        "output": nir.Output(np.array(shape)),
    }
    edges = [("input", "query"), ("query", "without_query"), ("query", "lift"), ("input", "memory")]
    edges += [("without_query", "memory")]
    edges += [edge for name in levels for edge in (("memory", name), ("lift", name), (name, "output"))]
    return nir.NIRGraph(nodes, edges, metadata=_metadata(neuron="gated memory"))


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
