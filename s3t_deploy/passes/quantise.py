"""From a float graph to integers within a target's ranges.

A population has one threshold, so it has one scale: the integer input units in 1.0 of the model.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from s3t_deploy.errors import DeployError, warn
from s3t_deploy.hw_profiles.schema import Profile
from s3t_deploy.ir.arithmetic import DECAY_UNIT, VOLTAGE_UNIT, Array, signed_limit, split_bias
from s3t_deploy.ir.chip_ops import FixedLif, Lif, OneToOne, Population, Synapses
from s3t_deploy.ir.graph import Graph, Node
from s3t_deploy.ir.host_ops import Head, HostLif
from s3t_deploy.ir.ranges import bias_limit, check_ranges, input_range, weight_grid
from s3t_deploy.passes.outliers import tame
from s3t_deploy.passes.quantise_host import quantise_current, quantise_head

_CURRENT_HEADROOM = 64  # a host current saturates at this many thresholds
_COARSE_RMS = 2.5  # in units of the target's weight word; rounding then costs over a tenth of a weight


@dataclass(frozen=True, eq=False)
class Quantised:
    graph: Graph
    scales: dict[str, float]  # for each LIF layer


def quantise(graph: Graph, profile: Profile, weight_bits: int | None = None) -> Quantised:
    """Quantise a partitioned graph, refusing it if any number would leave its range."""
    most = profile.arithmetic.weight_bits.value
    bits = most if weight_bits is None else weight_bits
    if not 2 <= bits <= most:
        raise DeployError(f"Target {profile.name} takes weights of 2 to {most} bits, not {bits}. Change --weight-bits.")
    nodes: dict[str, Node] = dict(graph.by_name)
    scales: dict[str, float] = {}
    for node in graph.nodes:
        if isinstance(node, Head):
            nodes[node.name] = quantise_head(node, graph)
        elif node.name in graph.layers and graph.is_current(source := node.sources[0]):
            nodes[node.name], scales[node.name] = _driven_by_host(node, profile)
            limit = signed_limit(profile.arithmetic.accumulator_bits.value)
            nodes[source] = quantise_current(graph.by_name[source], scales[node.name], limit)
        elif isinstance(node, Population) and isinstance(node.neuron, Lif):
            nodes[node.name], scales[node.name] = _driven_by_spikes(node, graph, profile, bits)
        elif isinstance(node, Population):
            nodes[node.name] = _with_whole_weights(node, profile)
    quantised = graph.with_nodes(nodes.values())
    check_ranges(quantised, profile, "Choose a target with wider ranges, or a smaller model.")
    return Quantised(quantised, scales)


def _with_whole_weights(population: Population, profile: Profile) -> Population:
    bits = profile.arithmetic.weight_bits.value
    groups = (replace(group, weight=group.weight.astype(np.int16), bits=bits) for group in population.synapses)
    return replace(population, synapses=tuple(groups))


def _driven_by_host(node: Node, profile: Profile) -> tuple[Node, float]:
    assert isinstance(node, Population | HostLif) and isinstance(node.neuron, Lif)
    limits = profile.arithmetic
    threshold = min((1 << limits.accumulator_bits.value - 1) // _CURRENT_HEADROOM, _threshold_limit(profile))
    fixed = replace(node, neuron=_fixed_lif(node.neuron, threshold, threshold / node.neuron.threshold, profile))
    if isinstance(fixed, Population):
        fixed = _with_whole_weights(fixed, profile)
    return fixed, threshold / node.neuron.threshold


def _driven_by_spikes(population: Population, graph: Graph, profile: Profile, bits: int) -> tuple[Population, float]:
    full = profile.arithmetic.weight_bits.value
    groups = (replace(s, bits=full if isinstance(s, OneToOne) else bits) for s in population.synapses)
    population = tame(replace(population, synapses=tuple(groups)), graph)
    assert isinstance(population.neuron, Lif)
    bounds = _scale_bounds(population, graph, profile)
    cause = min(bounds, key=bounds.__getitem__)
    largest = bounds[cause]
    while True:  # rounding can push a worst-case sum past the accumulator's end
        threshold, scale = _choose_threshold(population, largest)
        groups = (replace(s, weight=round_weights(s, scale, profile)) for s in population.synapses)
        fixed = replace(
            population,
            synapses=tuple(groups),
            neuron=_fixed_lif(population.neuron, threshold, scale, profile),
        )
        if _worst_sum(fixed, graph) <= signed_limit(profile.arithmetic.accumulator_bits.value):
            _warn_if_coarse(population, scale, threshold, cause, profile)
            return fixed, scale
        largest, cause = scale * 0.98, "the accumulator"


def _threshold_limit(profile: Profile) -> int:
    # Half the range, so that a saturated voltage still lies above the threshold.
    return 1 << profile.arithmetic.threshold_bits.value - 1


def _worst_sum(population: Population, graph: Graph) -> float:
    low, high = input_range(population, graph)
    return float(max(-low.min(), high.max()))


def _scale_bounds(population: Population, graph: Graph, profile: Profile) -> dict[str, float]:
    """The largest scale that each range allows."""
    lif = population.neuron
    assert isinstance(lif, Lif)

    def ratio(limit: float, need: float) -> float:
        return float(limit / need) if need else math.inf

    accumulator = signed_limit(profile.arithmetic.accumulator_bits.value)
    return {
        "its largest weight": min(
            ratio(weight_grid(group, profile)[1], np.abs(group.weight).max()) for group in population.synapses
        ),
        "the accumulator": ratio(accumulator, _worst_sum(population, graph)),
        "its largest bias": ratio(bias_limit(profile) - 2, VOLTAGE_UNIT * np.abs(lif.bias).max()),
        "its threshold": ratio(_threshold_limit(profile), lif.threshold),
    }


def _choose_threshold(population: Population, largest: float) -> tuple[int, float]:
    """(threshold, scale), with the scale cut so that the threshold is a whole number: ties stay ties."""
    assert isinstance(population.neuron, Lif)
    unit = population.neuron.threshold
    highest = math.floor(largest * unit)
    if highest < 1:
        return 0, largest
    if not all(isinstance(group, OneToOne) for group in population.synapses):
        return highest, highest / unit
    # The threshold here counts spikes, so the weight of one spike should be a whole number too.
    thresholds = np.arange(highest, highest // 2, -1)
    weights = thresholds / unit * float(population.synapses[0].weight)
    best = int(thresholds[np.argmin(np.round(np.abs(weights - np.rint(weights)) / weights, 9))])
    return best, best / unit


def round_weights(group: Synapses, scale: float, profile: Profile) -> Array:
    """Round so that each neuron's weights keep their sum.

    Spikes are never negative, so errors that share a sign would add up to a bias. It also keeps the tie
    that a softmax row makes when every joint fires.
    """
    step, top = weight_grid(group, profile)
    exact = np.clip(np.atleast_1d(group.weight) * scale, -top, top) / step
    floor = np.floor(exact)
    raised = np.rint((exact - floor).sum(axis=-1, keepdims=True))
    rank = np.argsort(np.argsort(floor - exact, axis=-1, kind="stable"), axis=-1, kind="stable")
    return ((floor + (rank < raised)) * step).astype(np.int16).reshape(group.weight.shape)


def _fixed_lif(lif: Lif, threshold: int, scale: float, profile: Profile) -> FixedLif:
    # The model fires on a tie and Lava does not; the smallest step of bias tips a tie over. A threshold
    # that rounded to zero gets none, or silence itself would fire.
    bias = np.rint(lif.bias * scale * VOLTAGE_UNIT) + (threshold > 0)
    mantissa, exponent = split_bias(bias, profile.arithmetic.bias_mantissa_bits.value)
    keep = min(max(round(lif.leak * DECAY_UNIT), 1), DECAY_UNIT - 1)
    return FixedLif(keep, threshold, (mantissa << exponent).astype(np.int32))


def _warn_if_coarse(population: Population, scale: float, threshold: int, cause: str, profile: Profile) -> None:
    rows = np.concatenate([np.atleast_2d(group.weight) for group in population.synapses], axis=-1)
    rms = np.sqrt(np.mean(np.square(rows * scale), axis=-1))
    coarse_rms = _COARSE_RMS * 2.0 ** (profile.arithmetic.weight_bits.value - 8)
    if rms.any() and (typical := np.median(rms[rms > 0])) < coarse_rms:
        loss = f"a typical weight is {typical:.2g} integer steps"
    elif threshold < 1:
        loss = "its threshold rounds to 0"
    else:
        return
    warn(
        f"{population.name} loses much of its precision: {cause} limits its scale, so {loss}. "
        "Check the layer's batch norm and v_threshold, and compare accuracy with `s3t-deploy evaluate`."
    )
