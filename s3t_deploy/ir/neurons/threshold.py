"""A gate, or a relay of binary spikes."""

from dataclasses import dataclass

import nir
import numpy as np

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.neurons.base import Neuron
from s3t_deploy.ir.nir_names import folded, full, whole
from s3t_deploy.ir.signals import Shape


@dataclass(frozen=True)
class Threshold(Neuron):
    """Fires where x[t] > level."""

    level: int

    reason = "a threshold on a sum of spikes"
    state_words = 0

    def step(self, state: Array, current: Array) -> tuple[Array, Array]:
        return (current > self.level).astype(np.uint8), state

    def silenced_below(self) -> float:
        return self.level

    def to_nir(self, shape: Shape) -> nir.NIRNode:
        return nir.Threshold(full(self.level, shape, np.float32))

    @classmethod
    def from_nir(cls, node: nir.NIRNode, name: str) -> "Threshold | None":
        what = f"the threshold of {name}"
        return cls(int(whole(folded(node.threshold, None, what), what))) if isinstance(node, nir.Threshold) else None
