"""A convolution over one or two axes of space."""

import math
from dataclasses import dataclass
from functools import cached_property

import nir
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.nir_names import facts_of, metadata
from s3t_deploy.ir.signals import Patch, Shape, Signal
from s3t_deploy.ir.synapses.base import Synapses
from s3t_deploy.ir.synapses.wiring import Wiring

_SAMPLES = 2000  # patches a run, for calibration


@dataclass(frozen=True, eq=False)
class Conv(Synapses):
    """As PyTorch's, with weights (outputs, inputs, *kernel), over a source of `space`."""

    space: tuple[int, ...] = ()
    stride: tuple[int, ...] = ()
    padding: tuple[int, ...] = ()

    label = "convolution"
    reason = "its convolution only adds weights"
    is_kernel = True

    @property
    def target(self) -> Shape:
        sizes = zip(self.space, self.padding, self.weight.shape[2:], self.stride, strict=True)
        return Shape(
            len(self.weight), tuple((size + 2 * pad - kernel) // step + 1 for size, pad, kernel, step in sizes)
        )

    def fits(self, source: Signal, target: Shape, copies: int) -> bool:
        sound = (
            self.weight.ndim - 2 == len(self.space) == len(self.stride) == len(self.padding) and min(self.stride) > 0
        )
        return (
            sound and copies == 1 and (source.shape, target) == (Shape(self.weight.shape[1], self.space), self.target)
        )

    def apply(self, x: Array) -> Array:
        kernel = np.asarray(self.weight, x.dtype).reshape(len(self.weight), -1).T
        return (self._patches(x).reshape(-1, len(kernel)) @ kernel).reshape(*x.shape[:-2], -1, len(self.weight))

    def wiring(self, target: Shape) -> Wiring:
        blocks = self.weight.reshape(*self.weight.shape[:2], -1).transpose(2, 1, 0)
        return Wiring(*self._links, blocks)

    def heard(self, patch: Patch) -> Patch:
        first, end, _ = self._reach(*patch[:2])
        return Patch(first, end, 0, self.weight.shape[1])

    def words(self, patch: Patch, target: Shape, shared: bool) -> int:
        uses, inputs = self._reach(*patch[:2])[2], self.weight.shape[1]
        copies = uses > 0 if shared else uses
        stored = int(self._nonzeros[patch.where[1]].sum(axis=0) @ copies)
        rows = int(copies.sum()) * inputs if shared else self.heard(patch).size
        width = patch.channels * (1 if shared else min(patch.positions, self._most_targets))
        return self._packed_words(rows, width, int(copies.sum()) * inputs * patch.channels, stored)

    def fan_in(self) -> int:
        return self.weight[0].size

    def row_sums(self, weight: Array, target: Shape) -> Array:
        """Of a neuron that no padding spares."""
        return weight.reshape(len(weight), -1).sum(axis=1)[None]

    def samples(self, x: Array) -> Array:
        some = x.reshape(-1, *x.shape[-2:])
        some = some[:: -(-len(some) * self.target.positions // _SAMPLES)]
        return self._patches(some).reshape(-1, self.fan_in())

    def to_nir(self, source: Shape) -> nir.NIRNode:
        weight, marked = self._nir_weight, metadata(kind="convolution")
        bias = np.zeros(len(weight), weight.dtype)
        if len(self.space) == 1:
            return nir.Conv1d(self.space[0], weight, self.stride[0], self.padding[0], 1, 1, bias, metadata=marked)
        return nir.Conv2d(self.space, weight, self.stride, self.padding, 1, 1, bias, metadata=marked)

    @classmethod
    def from_nir(cls, node: nir.NIRNode, sources: tuple[str, ...], what: str) -> "Conv | None":
        if facts_of(node).get("kind") != "convolution" or node.bias.any() or np.any(node.dilation != np.int64(1)):
            return None
        space, stride, padding = (tuple(np.ravel(v).tolist()) for v in (node.input_shape, node.stride, node.padding))
        return cls(sources, node.weight, space=space, stride=stride, padding=padding)

    def _patches(self, x: Array) -> Array:
        """(frames and rows, *target space, inputs, *kernel)."""
        images = x.reshape(-1, *self.space, x.shape[-1])
        padded = np.pad(images, [(0, 0), *((pad, pad) for pad in self.padding), (0, 0)])
        windows = sliding_window_view(padded, self.weight.shape[2:], tuple(range(1, 1 + len(self.space))))
        return windows[(slice(None), *(slice(None, None, step) for step in self.stride))]

    @cached_property
    def _links(self) -> tuple[Array, Array, Array]:
        """(to, of, place in the kernel), found by convolving the positions' own numbers."""
        numbered = self._patches(np.arange(1, math.prod(self.space) + 1)[:, None]).reshape(self.target.positions, -1)
        to, block = np.nonzero(numbered)
        return to, numbered[to, block] - 1, block

    @cached_property
    def _most_targets(self) -> int:
        return int(np.bincount(self._links[1], minlength=1).max())

    @cached_property
    def _nonzeros(self) -> Array:
        """(outputs, places in the kernel)."""
        return np.asarray(np.count_nonzero(self.weight.reshape(*self.weight.shape[:2], -1), axis=1))

    @cached_property
    def _reaches(self) -> dict[tuple[int, int], tuple[int, int, Array]]:
        return {}

    def _reach(self, first: int, end: int) -> tuple[int, int, Array]:
        """For a run of target positions: the first and the end of those heard, and the uses of each place."""
        if (first, end) not in self._reaches:
            to, of, block = self._links
            ours = slice(*np.searchsorted(to, (first, end)))
            span = (int(of[ours].min()), int(of[ours].max()) + 1) if len(of[ours]) else (0, 1)
            self._reaches[first, end] = *span, np.bincount(block[ours], minlength=self._nonzeros.shape[1])
        return self._reaches[first, end]
