"""Any synapse group's connections as one kind of table, which cores are loaded with."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.signals import Patch


@dataclass(frozen=True, eq=False)
class Wiring:
    """For each link, y[to] += x[of] @ blocks[block]. Links are ordered by `to`, and no position uses a block twice.

    `blocks` is (blocks, inputs, outputs) or, where each channel reaches only itself, (blocks, channels).
    """

    to: Array
    of: Array
    block: Array
    blocks: Array

    @classmethod
    def within_positions(cls, positions: int, weights: Array) -> "Wiring":
        return cls(np.arange(positions), np.arange(positions), np.zeros(positions, int), weights[None])

    @property
    def is_diagonal(self) -> bool:
        return self.blocks.ndim == 2

    def repeated(self, copies: int, sources: int, targets: int) -> "Wiring":
        """For copies that share the weights, each with so many source and target positions."""
        copy = np.arange(copies)[:, None]
        ends = (self.to + copy * targets).ravel(), (self.of + copy * sources).ravel()
        return Wiring(*ends, np.tile(self.block, copies), self.blocks)

    def cut(self, patch: Patch, heard: Patch) -> "Wiring":
        """What reaches `patch`, with positions counted from its first and from the first of `heard`."""
        ours = slice(*np.searchsorted(self.to, patch[:2]))
        used, block = np.unique(self.block[ours], return_inverse=True)
        ends = self.to[ours] - patch.first_position, self.of[ours] - heard.first_position
        return Wiring(*ends, block, self.blocks[..., patch.where[1]][used])

    def apply(self, x: Array, positions: int) -> Array:
        """(positions, outputs) for x (source positions, inputs)."""
        y = np.zeros((positions, self.blocks.shape[-1]))
        if self.is_diagonal:
            targets, firsts = self._targets
            y[targets] = np.add.reduceat(x[self.of] * self.blocks[self.block], firsts)
        else:
            for weights, links in zip(self.blocks, self._links_by_block, strict=True):
                y[self.to[links]] += x[self.of[links]] @ weights
        return y

    def fan_out(self, positions: int) -> Array:
        """(source positions, inputs): the non-zero weights that each source neuron meets."""
        reached = self.blocks != 0 if self.is_diagonal else np.count_nonzero(self.blocks, axis=2)
        total = np.zeros((positions, reached.shape[1]), np.int64)
        np.add.at(total, self.of, reached[self.block])
        return total

    def row_sums(self, positions: int) -> Array:
        """(positions, outputs): the weights summed into each neuron."""
        total = np.zeros((positions, self.blocks.shape[-1]))
        np.add.at(total, self.to, (self.blocks if self.is_diagonal else self.blocks.sum(axis=1))[self.block])
        return total

    def entries(self) -> tuple[Array, Array, Array]:
        """(rows, columns, weights) of the matrix between the flattened grids, without its zeros."""
        outputs, inputs = self.blocks.shape[-1], self.blocks.shape[1]
        link, *channels = np.nonzero((self.blocks != 0)[self.block])
        weights = self.blocks[(self.block[link], *channels)]
        return self.to[link] * outputs + channels[-1], self.of[link] * inputs + channels[0], weights

    @cached_property
    def _targets(self) -> tuple[Array, Array]:
        return np.unique(self.to, return_index=True)

    @cached_property
    def _links_by_block(self) -> list[Array]:
        return [np.flatnonzero(self.block == block) for block in range(len(self.blocks))]
