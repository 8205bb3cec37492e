"""Each neuron to its counterpart."""

import nir
import numpy as np

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.nir_names import folded
from s3t_deploy.ir.signals import Patch, Shape, Signal
from s3t_deploy.ir.synapses.base import Synapses
from s3t_deploy.ir.synapses.wiring import Wiring


class OneToOne(Synapses):
    """y = weight * x, with a single weight. A core holds it as a diagonal 1x1 kernel."""

    label = "weight"
    reason = "it sums spikes"
    is_learnt = rows_are_channels = False
    is_kernel = can_wait = True

    def fits(self, source: Signal, target: Shape, copies: int) -> bool:
        return source.shape == target and not self.weight.ndim

    def apply(self, x: Array) -> Array:
        return x * np.asarray(self.weight, x.dtype)

    def wiring(self, target: Shape) -> Wiring:
        return Wiring.within_positions(target.positions, np.full(target.channels, self.weight))

    def heard(self, patch: Patch) -> Patch:
        return patch

    def words(self, patch: Patch, target: Shape, shared: bool) -> int:
        return patch.channels if shared else patch.size

    def fan_in(self) -> int:
        return 1

    def row_sums(self, weight: Array, target: Shape) -> Array:
        return np.full((1, target.channels), weight)

    def to_nir(self, source: Shape) -> nir.NIRNode:
        return nir.Scale(np.full(source.axes, self._nir_weight))

    @classmethod
    def from_nir(cls, node: nir.NIRNode, sources: tuple[str, ...], what: str) -> "OneToOne | None":
        return cls(sources, folded(node.scale, None, what)) if isinstance(node, nir.Scale) else None
