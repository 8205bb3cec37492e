"""From a float graph to integers within a target's ranges.

A population has one threshold, so it has one scale: the integer input units in 1.0 of the model.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from s3t_deploy.compiler.passes.calibrate import Moments
from s3t_deploy.compiler.passes.outliers import tame
from s3t_deploy.compiler.passes.precision import WeightBits, bits_by_layer
from s3t_deploy.compiler.passes.quantise_host import quantise_current, quantise_head
from s3t_deploy.compiler.passes.rounding import Grid, best_clipping, round_keeping_sums, round_with_feedback
from s3t_deploy.errors import warn
from s3t_deploy.hw_profiles.schema import Profile
from s3t_deploy.ir.arithmetic import DECAY_UNIT, VOLTAGE_UNIT, Array, signed_limit, split_bias
from s3t_deploy.ir.chip_ops import FixedLif, Kernel, Lif, OneToOne, Population
from s3t_deploy.ir.graph import Graph, Node
from s3t_deploy.ir.host_ops import Head, HostLif
from s3t_deploy.ir.ranges import bias_limit, check_ranges, input_range, weight_range

_CURRENT_HEADROOM = 64  # a host current saturates at this many thresholds
_COARSE_RMS = 2.5  # in units of the target's weight word; rounding then costs over a tenth of a weight


@dataclass(frozen=True, eq=False)
class Quantised:
    graph: Graph
    scales: dict[str, float]  # for each LIF layer


def quantise(
    graph: Graph,
    profile: Profile,
    weight_bits: WeightBits = None,
    moments: Mapping[str, Moments] | None = None,
) -> Quantised:
    """Quantise what is still float in a partitioned graph, refusing it if any number would leave its range.

    `moments` calibrate the kernels.
    """
    bits = bits_by_layer(graph, profile, weight_bits)
    nodes: dict[str, Node] = dict(graph.by_name)
    scales: dict[str, float] = {}
    for node in graph.nodes:
        is_float_lif = isinstance(getattr(node, "neuron", None), Lif)
        if isinstance(node, Head):
            nodes[node.name] = quantise_head(node, graph)
        elif is_float_lif and graph.is_current(source := node.sources[0]):
            nodes[node.name], scales[node.name] = _driven_by_host(node, profile)
            limit = signed_limit(profile.arithmetic.accumulator_bits.value)
            nodes[source] = quantise_current(graph.by_name[source], scales[node.name], limit)
        elif isinstance(node, Population) and is_float_lif:
            layer = _Layer(node, graph, profile, bits.get(node.name), (moments or {}).get(node.name))
            nodes[node.name], scales[node.name] = layer.quantised()
        elif isinstance(node, Population) and node.name not in graph.layers:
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
    scale = threshold / node.neuron.threshold
    fixed = replace(node, neuron=_fixed_lif(node.neuron.leak, threshold, node.neuron.bias * scale, profile))
    return _with_whole_weights(fixed, profile) if isinstance(fixed, Population) else fixed, scale


class _Layer:
    """A LIF layer that spikes drive. Its groups are all of one kind, and `weight` holds them side by side."""

    def __init__(
        self, population: Population, graph: Graph, profile: Profile, bits: int | None, moments: Moments | None
    ) -> None:
        self.graph, self.profile, self.full = graph, profile, profile.arithmetic.weight_bits.value
        self.bits = bits or self.full
        groups = tuple(replace(group, bits=self.bits) for group in population.synapses)
        self.population = tame(replace(population, synapses=groups), graph)
        assert isinstance(self.population.neuron, Lif)
        self.lif, self.is_kernel = self.population.neuron, isinstance(groups[0], Kernel)
        self.moments = moments if self.is_kernel else None
        self.weight = np.concatenate([np.atleast_2d(group.weight) for group in self.population.synapses], axis=-1)
        self.accumulator = signed_limit(profile.arithmetic.accumulator_bits.value)

    def quantised(self) -> tuple[Population, float]:
        step = 1 << self.full - self.bits  # fewer bits drop the low end of the target's weight word
        grid = Grid(step, *(step * end for end in weight_range(self.population.synapses[0])))
        bounds = self._scale_bounds(grid)
        while grid.step > 1 and bounds["its largest weight"] > math.sqrt(2) * min(bounds.values()):
            grid = grid.finer()  # or the outer levels would go unused
            bounds["its largest weight"] /= 2
        cause = min(bounds, key=bounds.__getitem__)
        largest = bounds[cause]
        while True:  # rounding can push a worst-case sum past the accumulator's end
            threshold, scale = self._choose_threshold(largest)
            fixed = self._rounded(grid, threshold, scale)
            if (worst := self._worst_sum(fixed)) <= self.accumulator:
                self._warn_if_coarse(scale, threshold, cause)
                return fixed, scale
            largest, cause = scale * min(0.98, self.accumulator / worst), "the accumulator"

    def _worst_sum(self, population: Population) -> float:
        low, high = input_range(population, self.graph)
        return float(max(-low.min(), high.max()))

    def _scale_bounds(self, grid: Grid) -> dict[str, float]:
        """The largest scale that each range allows."""

        def ratio(limit: float, need: float) -> float:
            return float(limit / need) if need else math.inf

        peak = np.abs(self.weight).max()
        if self.is_kernel and (self.moments or self.bits < self.full):
            peak = best_clipping(self.weight, grid, np.diag(self.moments.covariance) if self.moments else None)
        return {
            "its largest weight": ratio(grid.top, peak),
            "the accumulator": ratio(self.accumulator, self._worst_sum(self.population)),
            "its largest bias": ratio(bias_limit(self.profile) - 2, VOLTAGE_UNIT * np.abs(self.lif.bias).max()),
            "its threshold": ratio(_threshold_limit(self.profile), self.lif.threshold),
        }

    def _choose_threshold(self, largest: float) -> tuple[int, float]:
        """(threshold, scale), with the scale cut so that the threshold is a whole number: ties stay ties."""
        unit = self.lif.threshold
        highest = math.floor(largest * unit)
        if highest < 1:
            return 0, largest
        if not isinstance(self.population.synapses[0], OneToOne):
            return highest, highest / unit
        # The threshold here counts spikes, so the weight of one spike should be a whole number too.
        thresholds = np.arange(highest, highest // 2, -1)
        weights = thresholds / unit * self.weight.flat[0]
        best = int(thresholds[np.argmin(np.round(np.abs(weights - np.rint(weights)) / weights, 9))])
        return best, best / unit

    def _rounded(self, grid: Grid, threshold: int, scale: float) -> Population:
        groups, bias = self.population.synapses, self.lif.bias * scale
        if self.moments:
            whole = round_with_feedback(self.weight * scale, grid, self.moments.covariance)
            bias = bias + (self.weight * scale - whole) @ self.moments.mean
            weights = np.split(whole, len(groups), axis=1)
        else:
            weights = [round_keeping_sums(np.asarray(group.weight * scale), grid) for group in groups]
        return replace(
            self.population,
            synapses=tuple(replace(group, weight=weight) for group, weight in zip(groups, weights, strict=True)),
            neuron=_fixed_lif(self.lif.leak, threshold, bias, self.profile, whole_biases=self.is_kernel),
        )

    def _warn_if_coarse(self, scale: float, threshold: int, cause: str) -> None:
        rms = np.sqrt(np.mean(np.square(self.weight * scale), axis=-1))
        coarse_rms = _COARSE_RMS * 2.0 ** (min(self.full, self.bits + 2) - 8)
        if rms.any() and (typical := np.median(rms[rms > 0])) < coarse_rms:
            loss = f"a typical weight is {typical:.2g} integer steps"
        elif threshold < 1:
            loss = "its threshold rounds to 0"
        else:
            return
        warn(
            f"{self.population.name} loses much of its precision: {cause} limits its scale, so {loss}. "
            "Check the layer's batch norm and v_threshold, and compare accuracy with `s3t-deploy verify`."
        )


def _threshold_limit(profile: Profile) -> int:
    # Half the range, so that a saturated voltage still lies above the threshold.
    return 1 << profile.arithmetic.threshold_bits.value - 1


def _fixed_lif(leak: float, threshold: int, bias: Array, profile: Profile, whole_biases: bool = False) -> FixedLif:
    # The model fires on a tie and Lava does not; the smallest step of bias tips a tie over. A threshold
    # that rounded to zero gets none, or silence itself would fire. A projection has no ties to keep, and
    # its bias is whole because NetX can hold no other.
    units = np.rint(bias) * VOLTAGE_UNIT if whole_biases else np.rint(bias * VOLTAGE_UNIT) + (threshold > 0)
    limit = bias_limit(profile)  # a calibrated bias can pass the end that the scale allowed for
    mantissa, exponent = split_bias(np.clip(units, -limit, limit), profile.arithmetic.bias_mantissa_bits.value)
    keep = min(max(round(leak * DECAY_UNIT), 1), DECAY_UNIT - 1)
    return FixedLif(keep, threshold, (mantissa << exponent).astype(np.int32))
