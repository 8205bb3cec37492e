"""What each layer's inputs do on real clips: their means, and how they fire together."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.chip_ops import Kernel, Population, Routing
from s3t_deploy.ir.graph import Graph


@dataclass(frozen=True, eq=False)
class Moments:
    """Over a kernel layer's inputs, group after group; for routing, over joints, with a first axis of heads."""

    mean: Array
    products: Array  # the mean of each pair's product

    @property
    def covariance(self) -> Array:
        return self.products - self.mean[..., :, None] * self.mean[..., None, :]


def measure(graph: Graph, runs: Iterable[Mapping[str, Array]]) -> dict[str, Moments]:
    """For each layer with a kernel or routing, from the signals of some runs."""
    layers = [p for p in graph.populations if p.name in graph.layers and isinstance(p.synapses[0], Kernel | Routing)]
    totals: dict[str, tuple[int, Array, Array]] = {}
    for signals in runs:
        for layer in layers:
            x = _samples(layer, signals)
            count, sums, products = totals.get(layer.name, (0, np.zeros(()), np.zeros(())))
            totals[layer.name] = count + x.shape[-2], sums + x.sum(axis=-2), products + x.swapaxes(-1, -2) @ x
    return {name: Moments(sums / count, products / count) for name, (count, sums, products) in totals.items()}


def _samples(layer: Population, signals: Mapping[str, Array]) -> Array:
    inputs = [np.add.reduce([signals[name] for name in group.sources], dtype=np.float32) for group in layer.synapses]
    x, first = np.concatenate(inputs, axis=-1), layer.synapses[0]
    if isinstance(first, Kernel):
        return x.reshape(-1, x.shape[-1])
    heads, joints, _ = first.weight.shape
    return x.reshape(-1, joints, heads, x.shape[-1] // heads).transpose(2, 0, 3, 1).reshape(heads, -1, joints)
