"""Putting one layer's weights on a grid: where to clip them, and which way to round each."""

from dataclasses import dataclass

import numpy as np

from s3t_deploy.ir.arithmetic import Array

_CLIPPINGS = np.geomspace(1, 0.04, 40)
_SAMPLED_WEIGHTS = 20_000
_DAMPING = 0.02  # of the mean variance, so that no input counts as perfectly predictable
_BLOCK = 64


@dataclass(frozen=True)
class Grid:
    """The multiples of `step` from `low` to `top`."""

    step: int
    low: int
    top: int

    def nearest(self, values: Array) -> Array:
        return np.clip(np.rint(values / self.step) * self.step, self.low, self.top)

    def finer(self) -> "Grid":
        """As many levels, with a weight exponent one lower."""
        return Grid(self.step // 2, self.low // 2, self.top // 2)


def best_clipping(weight: Array, grid: Grid, variance: Array | None = None) -> float:
    """The weight to put at the grid's top for the least squared error, with inputs counted by their variance."""
    peak, rows = float(np.abs(weight).max()), weight[:: -(-weight.size // _SAMPLED_WEIGHTS)]
    if not peak:
        return 0

    def error(clipping: float) -> float:
        scale = grid.top / (clipping * peak)
        return float(
            (np.square(grid.nearest(rows * scale) / scale - rows) * (1 if variance is None else variance)).sum()
        )

    return min(_CLIPPINGS, key=error) * peak


def round_keeping_sums(exact: Array, grid: Grid) -> Array:
    """Round so that each neuron's weights keep their sum.

    Spikes are never negative, so errors that share a sign would add up to a bias. It also keeps the tie
    that a softmax row makes when every joint fires.
    """
    wanted = np.atleast_1d(exact) / grid.step
    within = np.clip(wanted, grid.low / grid.step, grid.top / grid.step)
    floor = np.floor(within)
    raised = np.rint((wanted - floor).sum(axis=-1, keepdims=True))
    rank = np.argsort(np.argsort(floor - within, axis=-1, kind="stable"), axis=-1, kind="stable")
    return ((floor + ((rank < raised) & (floor < within))) * grid.step).astype(np.int16).reshape(exact.shape)


def round_with_feedback(exact: Array, grid: Grid, covariance: Array) -> Array:
    """Round an input at a time, and let the inputs that fire with it make up for its error.

    This is the method of GPTQ (Frantar, Ashkboos, Hoefler and Alistarh, ICLR 2023).
    """
    order = np.argsort(-np.diag(covariance), kind="stable")
    damped = covariance[np.ix_(order, order)] + (_DAMPING * np.diag(covariance).mean() + 1e-12) * np.eye(len(order))
    factor = np.linalg.cholesky(np.linalg.inv(damped)).T
    columns = exact.T[order]
    for first in range(0, len(order), _BLOCK):
        stop = min(first + _BLOCK, len(order))
        errors = np.empty_like(columns[first:stop])
        for index in range(first, stop):
            wanted = columns[index] - factor[first:index, index] @ errors[: index - first]
            columns[index] = grid.nearest(wanted)
            errors[index - first] = (wanted - columns[index]) / factor[index, index]
        columns[stop:] -= factor[first:stop, stop:].T @ errors
    return columns[np.argsort(order)].T.astype(np.int16)
