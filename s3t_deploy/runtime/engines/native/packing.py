"""A population's constants, laid out as its kernel reads them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from s3t_deploy.ir.arithmetic import DECAY_UNIT, Array
from s3t_deploy.ir.chip_ops import FixedLif, GatedMemory, Kernel, Neuron, Population, Routing, Threshold
from s3t_deploy.ir.graph import Graph
from s3t_deploy.runtime.engines.native.forms import HALF, LINE, Group, Neurons

Arguments = dict[str, Array | int]  # an array stands for its address


@dataclass(frozen=True, eq=False)
class Packed:
    form: Neurons
    constants: Arguments


def padded(channels: int) -> int:
    return -(-channels // LINE) * LINE


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """A load that straddles two cache lines takes twice as long."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    room = np.zeros(size + LINE, np.uint8)
    return room[-room.ctypes.data % LINE :][:size].view(dtype).reshape(shape)


def _by_channel(values: Array, dtype: DTypeLike) -> Array:
    result = aligned_zeros((*values.shape[:-1], padded(values.shape[-1])), dtype)
    result[..., : values.shape[-1]] = values
    return result


def pack(population: Population, graph: Graph, most_lines: int) -> Packed:
    total = padded(population.channels) // LINE
    lines = max(count for count in range(1, most_lines + 1) if total % count == 0)
    rule, constants = _neuron(population.neuron)
    groups = []
    for index, group in enumerate(population.synapses):
        bits = tuple(16 if graph.is_current(source) else 8 for source in group.sources)
        if isinstance(group, Kernel):
            groups.append(Group("kernel", ()))
            table = _kernel_table(group.weight, lines)
            constants |= {f"weights {index}": table, f"inputs {index}": table.shape[1]}
        elif isinstance(group, Routing):
            groups.append(Group("routing", bits))
            weight = np.repeat(group.weight, population.channels // len(group.weight), axis=0)
            constants[f"weights {index}"] = _by_channel(weight.transpose(1, 2, 0), np.int16)
        else:
            groups.append(Group("one-to-one", bits))
            constants[f"weight {index}"] = int(group.weight)
    return Packed(Neurons(rule, tuple(groups), lines), constants)


def _kernel_table(weight: Array, lines: int) -> Array:
    """(blocks of outputs, inputs, lines, HALF): each lane holds two outputs' weights, half a line apart."""
    whole = np.pad(weight.astype(np.int16), [(0, -size % LINE) for size in weight.shape])
    low, high = whole.reshape(-1, lines, 2, HALF, whole.shape[1]).transpose(2, 0, 4, 1, 3)
    table = aligned_zeros(low.shape, np.int16)
    table[...] = high * 256 + (low + 128)
    return table


def _neuron(neuron: Neuron) -> tuple[Any, Arguments]:
    if isinstance(neuron, FixedLif):
        rule = "halving lif" if 2 * neuron.keep == DECAY_UNIT else "lif"
        return rule, {"keep": neuron.keep, "threshold": neuron.threshold, "bias": _by_channel(neuron.bias, np.int32)}
    if isinstance(neuron, GatedMemory):
        keep, gain = (_by_channel(values, np.int32) for values in (neuron.keep, neuron.gain))
        return "gated memory", {"keep": keep, "gain": gain, "ceiling": neuron.ceiling}
    return ("threshold", {"level": neuron.level}) if isinstance(neuron, Threshold) else ("rectifier", {})
