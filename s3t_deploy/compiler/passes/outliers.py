"""Keeping one extreme parameter from setting the scale of its whole layer."""

from dataclasses import replace

import numpy as np

from s3t_deploy.errors import listing
from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.graph import Graph
from s3t_deploy.ir.neurons import Lif
from s3t_deploy.ir.population import Population
from s3t_deploy.ir.ranges import input_range

# In units of a typical channel's largest weight. In the trained models at hand no weight passes 2.2.
_OUTLIER = 6.0
_CAP = 3.0


def tame(population: Population, graph: Graph) -> tuple[Population, list[str]]:
    """Simplify the channels that always or never fire, which is exact; then cap outliers, with a note.

    Declines for a population with anything but projections: routing and unit weights have no outliers.
    """
    settled, constant = settle_constant_channels(population, graph)
    capped, outliers = cap_outliers(settled)
    return capped, constant + outliers


def has_rows_by_channel(population: Population) -> bool:
    return all(group.rows_are_channels for group in population.synapses)


def _with_rows_scaled(population: Population, factor: Array, bias: Array, cap: float = np.inf) -> Population:
    assert isinstance(population.neuron, Lif)
    groups = (replace(s, weight=np.clip(s.weight * factor[:, None], -cap, cap)) for s in population.synapses)
    return replace(population, synapses=tuple(groups), neuron=replace(population.neuron, bias=bias))


def settle_constant_channels(population: Population, graph: Graph) -> tuple[Population, list[str]]:
    """The exact half of `tame`."""
    if not has_rows_by_channel(population):
        return population, []
    lif = population.neuron
    assert isinstance(lif, Lif)
    low, high = input_range(population, graph)
    always = low + lif.bias >= lif.threshold
    never = high + lif.bias < lif.threshold * (1 - lif.leak)
    note = (
        f"{population.name} {'always' if always.all() else 'never'} fires, whatever its input, in the "
        "checkpoint itself. Check v_threshold in the config, and the layer's batch norm."
    )
    bias = np.where(always, 2 * lif.threshold, np.where(never, 0, lif.bias))
    return _with_rows_scaled(population, ~(always | never), bias), [note] if always.all() or never.all() else []


def cap_outliers(population: Population) -> tuple[Population, list[str]]:
    """The approximate half of `tame`."""
    if not has_rows_by_channel(population):
        return population, []
    assert isinstance(population.neuron, Lif)
    rows = np.abs(np.concatenate([group.weight for group in population.synapses], axis=1))
    peaks = rows.max(axis=1)
    live = peaks > 0
    if not live.any():
        return population, []
    typical = float(np.quantile(peaks[live], 0.75, method="lower"))
    if peaks.max() <= _OUTLIER * typical:
        return population, []
    # A channel that is large throughout (a batch norm with no variance) shrinks whole, which keeps the sign
    # of its input. A lone large weight is clipped, which keeps the rest of its channel.
    bulk = np.quantile(rows, 0.9, axis=1)
    swollen = (peaks > _CAP * typical) & (bulk > _CAP * np.quantile(bulk[live], 0.75, method="lower"))
    factor = np.where(swollen, _CAP * typical / np.where(live, peaks, 1), 1)
    note = (
        f"{population.name} has weights up to {peaks.max() / typical:,.0f} times the usual peak, in channel "
        f"{listing(np.flatnonzero(peaks > _CAP * typical))}. They were cut down so that the layer keeps its "
        "precision, so those channels are approximate. Compare accuracy with `s3t-deploy verify`."
    )
    return _with_rows_scaled(population, factor, population.neuron.bias * factor, _CAP * typical), [note]
