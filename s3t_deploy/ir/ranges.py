"""Worst-case ranges of a population's numbers, checked against a target. Lava checks none of them."""

from collections.abc import Iterator

import numpy as np

from s3t_deploy.errors import DeployError, listing
from s3t_deploy.hw_profiles.schema import Profile
from s3t_deploy.ir.arithmetic import DECAY_UNIT, VOLTAGE_LIMIT, Array, signed_limit, split_bias
from s3t_deploy.ir.chip_ops import FixedLif, GatedMemory, Kernel, Population, Rectifier, Routing, Synapses
from s3t_deploy.ir.graph import Graph

MAX_GRADED_PEAK = 255  # engines carry a population's spikes in a byte


def row_sums(group: Synapses, weight: Array, channels: int) -> Array:
    """`weight`, shaped like the group's own, summed into each neuron: broadcasts to (joints, channels)."""
    if isinstance(group, Kernel):
        return weight.sum(axis=1)[None, :]
    if isinstance(group, Routing):
        return np.repeat(weight.sum(axis=2).T, channels // len(weight), axis=1)
    return np.full((1, channels), weight)


def input_range(population: Population, graph: Graph) -> tuple[Array, Array]:
    """The lowest and the highest input that each channel can get in a frame, whatever fires."""
    low = np.zeros((graph.joints, population.channels))
    high = low.copy()
    for group in population.synapses:
        most = sum(graph.peak(source) for source in group.sources)
        least = -sum(graph.peak(source) for source in group.sources if graph.is_current(source))
        excitation = row_sums(group, np.maximum(group.weight, 0.0), population.channels)
        inhibition = row_sums(group, np.minimum(group.weight, 0.0), population.channels)
        low += excitation * least + inhibition * most
        high += excitation * most + inhibition * least
    return low.min(axis=0), high.max(axis=0)


def weight_range(group: Synapses) -> tuple[int, int]:
    """The lowest and highest stored weight. Routing has no negative ones, so it spends no bit on a sign."""
    top = signed_limit(group.bits + isinstance(group, Routing))
    return 0 if isinstance(group, Routing) else -top - 1, top


def weight_step(group: Synapses, profile: Profile) -> int:
    """What a stored 1 is worth: a power of two for the whole group, which the chip keeps as its exponent."""
    bits_in_use = (
        int(np.bitwise_or.reduce(group.weight, axis=None)) | 1 << profile.arithmetic.weight_bits.value - group.bits
    )
    return bits_in_use & -bits_in_use


def bias_limit(profile: Profile) -> int:
    limits = profile.arithmetic
    return signed_limit(limits.bias_mantissa_bits.value) << limits.bias_exponent_max.value


def check_ranges(graph: Graph, profile: Profile, remedy: str) -> None:
    """Refuse an integer graph in which any number leaves the target's range, or any sum could."""
    problems = [
        f"{population.name} {problem}"
        for population in graph.populations
        for problem in _problems(population, graph, profile)
    ]
    if problems:
        raise DeployError(f"On target {profile.name}, {listing(problems, 3, '; ')}. {remedy}")


def _problems(population: Population, graph: Graph, profile: Profile) -> Iterator[str]:
    for group in population.synapses:
        yield from _weight_problems(group, profile)
        if isinstance(group, Kernel) and sum(map(graph.peak, group.sources)) > MAX_GRADED_PEAK:
            yield f"has a kernel whose input can pass {MAX_GRADED_PEAK}"
    low, high = input_range(population, graph)
    worst, limit = max(-low.min(), high.max()), signed_limit(profile.arithmetic.accumulator_bits.value)
    if worst > limit:
        yield f"can sum to {worst:,.0f} in an accumulator that holds {limit:,}"
    neuron = population.neuron
    if isinstance(neuron, FixedLif):
        yield from _lif_problems(neuron, profile)
    if isinstance(neuron, Rectifier) and high.max() > min(neuron.ceiling, MAX_GRADED_PEAK):
        yield f"can send {high.max():,.0f} in a spike that holds {min(neuron.ceiling, MAX_GRADED_PEAK)}"
    if isinstance(neuron, GatedMemory) and (low.min() < 0 or high.max() > 3 or not _memory_fits(neuron)):
        yield "has an input that is not two spikes, or a memory that can leave 24 bits"


def _memory_fits(neuron: GatedMemory) -> bool:
    gain_limit = VOLTAGE_LIMIT * (1 - neuron.keep / DECAY_UNIT)
    return bool(((neuron.keep >= 0) & (neuron.gain >= 0) & (neuron.gain < gain_limit)).all())


def _weight_problems(group: Synapses, profile: Profile) -> Iterator[str]:
    if not 2 <= group.bits <= profile.arithmetic.weight_bits.value:
        yield f"has {group.bits}-bit weights"
        return
    step = weight_step(group, profile)
    bottom, top = (step * end for end in weight_range(group))
    if group.weight.min() < bottom or group.weight.max() > top:
        yield (
            f"has weights from {group.weight.min()} to {group.weight.max()}, "
            f"outside {bottom} to {top} for {group.bits} bits in steps of {step}"
        )


def _lif_problems(neuron: FixedLif, profile: Profile) -> Iterator[str]:
    limits = profile.arithmetic
    if not 0 <= neuron.threshold < 1 << limits.threshold_bits.value:
        yield f"has a threshold of {neuron.threshold:,}, outside {limits.threshold_bits.value} bits"
    if not 0 < neuron.keep < DECAY_UNIT:
        yield f"keeps {neuron.keep}/{DECAY_UNIT} of its voltage, which no decay constant gives"
    mantissa, exponent = split_bias(neuron.bias, limits.bias_mantissa_bits.value)
    if np.abs(neuron.bias).max() > bias_limit(profile) or (mantissa << exponent != neuron.bias).any():
        yield f"has a bias that no {limits.bias_mantissa_bits.value}-bit mantissa and its exponent give"
