"""A population's constants, laid out as its kernels read them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from s3t_deploy.errors import DeployError
from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.graph import Graph, by_kind
from s3t_deploy.ir.neurons import Neuron
from s3t_deploy.ir.population import Population
from s3t_deploy.ir.ranges import input_range
from s3t_deploy.ir.signals import Shape
from s3t_deploy.ir.synapses import Kernel, OneToOne, Routing, Synapses
from s3t_deploy.runtime.engines.native.forms import HALF, LINE, ROUTED_AT_ONCE, RUN, Neurons, Project, Term, Update
from s3t_deploy.runtime.engines.native.library import library

_USER = "The native engine"
Arguments = dict[str, Array | int]  # an array stands for its address


@dataclass(frozen=True, eq=False)
class Tile:
    inputs: range  # of lines
    form: Project
    constants: Arguments


@dataclass(frozen=True, eq=False)
class PackedGroup:
    term: Term
    constants: Arguments = field(default_factory=dict)  # for the neurons' kernel
    tiles: list[list[Tile]] = field(default_factory=list)  # of a kernel: for each block of outputs
    routing: Array | None = None


@dataclass(frozen=True, eq=False)
class Packed:
    population: Population
    form: Neurons
    constants: Arguments
    groups: list[PackedGroup]
    blocks: list[range]  # of channels; each is summed and updated before the next

    @property
    def weights(self) -> list[Arguments]:
        """The constants of its tiles, in the order of their use."""
        by_block = zip(*(group.tiles for group in self.groups if group.tiles), strict=True)
        return [tile.constants for block in by_block for tiles in block for tile in tiles]


def padded(channels: int) -> int:
    return -(-channels // LINE) * LINE


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """A load that straddles two cache lines takes twice as long."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    room = np.zeros(size + LINE, np.uint8)
    return room[-room.ctypes.data % LINE :][:size].view(dtype).reshape(shape)


def aligned(values: Array, dtype: DTypeLike) -> Array:
    result = aligned_zeros(values.shape, dtype)
    result[...] = values
    return result


def by_channel(values: Array, dtype: DTypeLike) -> Array:
    result = aligned_zeros((*values.shape[:-1], padded(values.shape[-1])), dtype)
    result[..., : values.shape[-1]] = values
    return result


def neuron_constants(neuron: Neuron, low: float, high: float) -> tuple[Update, Arguments]:
    """For inputs from `low` to `high`."""
    if neuron.is_float:
        raise DeployError(f"{_USER} runs integer neurons, and {type(neuron).__name__} is in float. Quantise it first.")
    rule = neuron.traced(low, high)
    arrays = {name: by_channel(values, np.int32) for name, values in neuron.arrays.items() if name in rule.constants}
    numbers: Arguments = {name: int(getattr(neuron, name)) for name in rule.constants if name not in arrays}
    # A kind may call a constant anything, so these names are kept apart from a kernel's other arguments.
    return Update(rule, tuple(arrays)), {f"constant {name}": value for name, value in (numbers | arrays).items()}


def state_at_rest(neuron: Neuron, update: Update, shape: tuple[int, ...]) -> Array:
    """The words of state that the kernel keeps, of neurons in an array of this shape."""
    return neuron.rest(shape)[[neuron.state_names.index(word) for word in update.rule.next_state]]


def goes_by_lines(graph: Graph) -> bool:
    """Whether every population suits the kernels that work on lines of channels with 16-bit sums."""
    return all(
        all(_suits(group, graph) for group in p.synapses)
        and all(values.ndim == 1 for values in p.neuron.arrays.values())
        and np.abs(input_range(p, graph)).max() < 2**15
        for p in graph.populations
    )


def _suits(group: Synapses, graph: Graph) -> bool:
    if type(group) not in GROUPS or isinstance(group, OneToOne):
        return type(group) in GROUPS
    if any(map(graph.is_current, group.sources)):
        return False
    peak, low, high = sum(map(graph.peak, group.sources)), group.weight.min(), group.weight.max()
    if isinstance(group, Routing):
        return bool(peak <= 64 and low >= 0 and high <= 255)  # so that a pair of products fits 16 bits
    return bool(peak <= 255 and low >= -128 and high <= 127)


def pack(population: Population, graph: Graph) -> Packed:
    channels = padded(population.shape.channels)
    width = library().tuning.tile_outputs * LINE
    blocks = _cut(channels, width)
    update, constants = neuron_constants(population.neuron, -(2**15), 2**15 - 1)
    groups = []
    for index, group in enumerate(population.synapses):
        bits = tuple(16 if graph.is_current(source) else 8 for source in group.sources)
        groups.append(by_kind(GROUPS, group, _USER)(group, population.shape, bits, blocks))
        constants |= {f"{name} {index}": value for name, value in groups[-1].constants.items()}
    if not any(group.tiles for group in groups):
        blocks = [range(channels)]
    lines = math.gcd(channels // LINE, library().tuning.tile_outputs)
    form = Neurons(update, tuple(group.term for group in groups), lines)
    return Packed(population, form, constants, groups, blocks)


def _cut(size: int, most: int) -> list[range]:
    return [range(first, min(first + most, size)) for first in range(0, size, most)]


def _kernel(group: Kernel, target: Shape, bits: tuple[int, ...], blocks: list[range]) -> PackedGroup:
    if group.weight.shape[1] == 1:
        return PackedGroup(Term("one input", bits), {"column": by_channel(group.weight[:, 0], np.int16)})
    whole = np.pad(group.weight.astype(np.int16), [(0, -size % LINE) for size in group.weight.shape])
    lines = whole.shape[1] // LINE
    inputs = _cut(lines, library().tuning.tile_inputs)
    tiles = [[_tile(whole[block.start : block.stop], some, lines) for some in inputs] for block in blocks]
    return PackedGroup(Term("sums"), tiles=tiles)


def _tile(weight: Array, inputs: range, all_lines: int) -> Tile:
    """Its table has a row of bytes for each input. Neighbouring bytes are for outputs half a vector apart."""
    weight, vector = weight[:, inputs.start * LINE : inputs.stop * LINE], library().tuning.vector
    weight = np.pad(weight, [(0, 0), (0, 1)])  # an input with no weights, with which lists are padded
    table = weight.reshape(-1, 2, vector // 2, weight.shape[1]).transpose(3, 0, 2, 1)
    together = max(rows for rows in (1, 2, RUN) if rows == 1 or np.abs(weight).max() < 128 // rows)
    form = Project(len(weight) // LINE, vector, together, is_first=inputs.start == 0, is_last=inputs.stop == all_lines)
    return Tile(inputs, form, {"weights": aligned(table + 128 // together, np.uint8)})


def _routing(group: Routing, target: Shape, bits: tuple[int, ...], blocks: list[range]) -> PackedGroup:
    """The weights become (half lines, runs of joints, pairs of source joints, joint in the run, channel, pair)."""
    joints = target.positions
    weight = group.wiring(target).blocks.reshape(joints, joints, -1)
    weight = np.pad(weight, [(0, -joints % ROUTED_AT_ONCE), (0, joints % 2), (0, -target.channels % LINE)])
    parts = weight.reshape(-1, ROUTED_AT_ONCE, weight.shape[1] // 2, 2, weight.shape[2] // HALF, HALF)
    table = parts.transpose(4, 0, 2, 1, 5, 3)
    if (table == table[..., :1, :]).all():  # two channels' worth then make a word that fills a vector
        table = table[..., :2, :]
    return PackedGroup(Term("sums"), routing=aligned(table, np.uint8))


GROUPS: dict[type, Callable[[Any, Shape, tuple[int, ...], list[range]], PackedGroup]] = {
    Kernel: _kernel,
    Routing: _routing,
    OneToOne: lambda group, target, bits, blocks: PackedGroup(Term("one-to-one", bits), {"weight": int(group.weight)}),
}
