"""A 1x1 convolution."""

from collections.abc import Iterator
from functools import cached_property

import nir
import numpy as np

from s3t_deploy.hw_profiles.schema import Profile
from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.nir_names import facts_of
from s3t_deploy.ir.signals import MAX_GRADED_PEAK, Patch, Shape, Signal
from s3t_deploy.ir.synapses.base import Synapses
from s3t_deploy.ir.synapses.wiring import Wiring


class Kernel(Synapses):
    """y[v, o] = sum over c of weight[o, c] * x[v, c], along a row of positions that share the weights."""

    label = "kernel"
    reason = "its projection only adds weights"
    is_kernel = True

    def fits(self, source: Signal, target: Shape, copies: int) -> bool:
        in_a_row = source.shape.space == target.space and len(target.space) == 1
        return in_a_row and source.values == "spikes" and self.weight.shape == (target.channels, source.shape.channels)

    def apply(self, x: Array) -> Array:
        return (x.reshape(-1, x.shape[-1]) @ np.asarray(self.weight, x.dtype).T).reshape(*x.shape[:-1], -1)

    def wiring(self, target: Shape) -> Wiring:
        return Wiring.within_positions(target.positions, self.weight.T)

    def heard(self, patch: Patch) -> Patch:
        return Patch(patch.first_position, patch.end_position, 0, self.weight.shape[1])

    def words(self, patch: Patch, target: Shape, shared: bool) -> int:
        copies, before = 1 if shared else patch.positions, self._nonzeros_before
        rows, stored = copies * self.weight.shape[1], copies * (before[patch.end_channel] - before[patch.first_channel])
        return self._packed_words(rows, patch.channels, rows * patch.channels, stored)

    def fan_in(self) -> int:
        return self.weight.shape[1]

    def row_sums(self, weight: Array, target: Shape) -> Array:
        return weight.sum(axis=1)[None, :]

    def samples(self, x: Array) -> Array:
        return x.reshape(-1, x.shape[-1])

    def problems(self, peak: int, profile: Profile) -> Iterator[str]:
        yield from super().problems(peak, profile)
        if peak > MAX_GRADED_PEAK:
            yield f"has a kernel whose input can pass {MAX_GRADED_PEAK}"

    def to_nir(self, source: Shape) -> nir.NIRNode:
        weight = self._nir_weight
        return nir.Conv1d(source.positions, weight[:, :, None], 1, 0, 1, 1, np.zeros(len(weight), weight.dtype))

    @classmethod
    def from_nir(cls, node: nir.NIRNode, sources: tuple[str, ...], what: str) -> "Kernel | None":
        is_ours = isinstance(node, nir.Conv1d) and "kind" not in facts_of(node)
        return (
            cls(sources, node.weight[:, :, 0])
            if is_ours and node.weight.shape[2] == 1 and not node.bias.any()
            else None
        )

    @cached_property
    def _nonzeros_before(self) -> list[int]:
        return [0, *np.count_nonzero(self.weight, axis=1).cumsum().tolist()]
