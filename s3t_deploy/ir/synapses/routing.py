"""LSTR: mixing positions, with a matrix for each head."""

from functools import cached_property

import nir
import numpy as np

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.nir_names import facts_of, folded, metadata
from s3t_deploy.ir.signals import Patch, Shape, Signal
from s3t_deploy.ir.synapses.base import Synapses
from s3t_deploy.ir.synapses.wiring import Wiring


class Routing(Synapses):
    """y[i, c] = sum over j of weight[h, i, j] * x[j, c], where h is the head that owns channel c."""

    label = "routing"
    reason = "LSTR is fixed synapses between joints"
    rows_are_channels = False
    is_signed = False  # a softmax has no negative entry, so no bit is spent on a sign

    def fits(self, source: Signal, target: Shape, copies: int) -> bool:
        square = self.weight.shape[1:] == target.space * 2
        return square and source.shape == target and target.channels % len(self.weight) == 0

    def apply(self, x: Array) -> Array:
        by_head = x.reshape(*x.shape[:-1], len(self.weight), -1).swapaxes(-3, -2)
        return (np.asarray(self.weight, x.dtype) @ by_head).swapaxes(-3, -2).reshape(x.shape)

    def wiring(self, target: Shape) -> Wiring:
        links = np.arange(target.positions**2)
        blocks = np.repeat(self.weight.reshape(len(self.weight), -1).T, target.channels // len(self.weight), axis=1)
        return Wiring(links // target.positions, links % target.positions, links, blocks)

    def heard(self, patch: Patch) -> Patch:
        """Every position of the same copies."""
        size = self.fan_in()
        return Patch(patch.first_position // size * size, -(-patch.end_position // size) * size, *patch[2:])

    def words(self, patch: Patch, target: Shape, shared: bool) -> int:
        size, width = self.fan_in(), target.channels // len(self.weight)
        by_head = self._nonzeros[:, np.arange(patch.first_position, patch.end_position) % size].sum(axis=1)
        stored = int(by_head[np.arange(patch.first_channel, patch.end_channel) // width].sum())
        return self._packed_words(self.heard(patch).size, min(patch.positions, size), patch.size * size, stored)

    def fan_in(self) -> int:
        return self.weight.shape[2]

    def row_sums(self, weight: Array, target: Shape) -> Array:
        return np.repeat(weight.sum(axis=2).T, target.channels // len(weight), axis=1)

    def samples(self, x: Array) -> Array:
        """With a first axis of heads."""
        heads, size, _ = self.weight.shape
        return x.reshape(-1, size, heads, x.shape[-1] // heads).transpose(2, 0, 3, 1).reshape(heads, -1, size)

    def to_nir(self, source: Shape) -> nir.NIRNode:
        heads = len(self.weight)
        return nir.Linear(np.repeat(self._nir_weight, source.channels // heads, axis=0), metadata=metadata(heads=heads))

    @classmethod
    def from_nir(cls, node: nir.NIRNode, sources: tuple[str, ...], what: str) -> "Routing | None":
        if not isinstance(node, nir.Linear) or "heads" not in facts_of(node):
            return None
        return cls(sources, folded(node.weight.reshape(facts_of(node)["heads"], -1, *node.weight.shape[1:]), 1, what))

    @cached_property
    def _nonzeros(self) -> Array:
        return np.asarray(np.count_nonzero(self.weight, axis=2))
