"""Dropping entries of LSTR's routing, which the softmax makes dense."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from s3t_deploy.compiler.passes.calibrate import Moments
from s3t_deploy.errors import DeployError
from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.graph import Graph
from s3t_deploy.ir.synapses import Routing

_DAMPING = 1e-3


def prune_routing(graph: Graph, share: float, moments: Mapping[str, Moments] | None = None) -> Graph:
    """Drop `share` of all entries of a float graph. Every joint keeps at least one, and the sum of its weights.

    With `moments`, the entries go whose neighbours can best stand in for them, wherever in the model they are,
    and the rest are fitted anew. Without, each joint keeps its strongest. With nothing to drop, it returns `graph`.
    """
    if not 0 <= share < 1:
        raise DeployError(f"--prune-routing is the share of entries to drop, from 0 to below 1, not {share}.")
    weights = {p.name: p.synapses[0].weight for p in graph.populations if isinstance(p.synapses[0], Routing)}
    if not share or not weights:
        return graph
    dense = np.stack(list(weights.values()))  # (layers, heads, to joint, from joint)
    if moments is None:
        rank = np.argsort(np.argsort(dense, axis=-1, kind="stable"), axis=-1)
        sparse = dense * (rank >= min(round(share * dense.shape[-1]), dense.shape[-1] - 1))
    else:
        sparse = _prune_by_error(dense, np.stack([moments[name].products for name in weights]), share)
    sparse = sparse * dense.sum(axis=-1, keepdims=True) / sparse.sum(axis=-1, keepdims=True)
    pruned = {
        layer.name: replace(layer, synapses=(replace(layer.synapses[0], weight=weight),))
        for layer, weight in zip((p for p in graph.populations if p.name in weights), sparse, strict=True)
    }
    return graph.with_nodes((graph.by_name | pruned).values())


def _prune_by_error(dense: Array, products: Array, share: float) -> Array:
    from scipy.optimize import nnls

    joints = dense.shape[-1]
    size = np.trace(products, axis1=-2, axis2=-1)[..., None, None] / joints + 1e-9
    # A made-up frame in which every joint fires, counted heavily, holds each row near its sum.
    products = products + size * (_DAMPING * np.eye(joints) + 10)
    order, errors = _removals(dense, products)
    cheapest = np.argsort(np.maximum.accumulate(errors, axis=-1), axis=None, kind="stable")[: round(share * dense.size)]
    dropped = np.bincount(cheapest // (joints - 1), minlength=dense.size // joints).reshape(dense.shape[:-1])
    roots, sparse = np.linalg.cholesky(products).swapaxes(-1, -2), np.zeros_like(dense)
    for row in np.ndindex(dropped.shape):
        kept, root = np.setdiff1d(np.arange(joints), order[row][: dropped[row]]), roots[row[:2]]
        sparse[row][kept] = nnls(root[:, kept], root @ dense[row])[0]
    return sparse


def _removals(dense: Array, products: Array) -> tuple[Array, Array]:
    """For each row, the order in which to drop entries, and the squared error that each adds.

    This is Optimal Brain Surgeon (Hassibi and Stork, 1993), on all rows at once.
    """
    joints = dense.shape[-1]
    weight = dense.reshape(-1, joints).copy()
    inverse = np.repeat(np.linalg.inv(products).reshape(-1, joints, joints), joints, axis=0)
    rows, gone = np.arange(len(weight)), np.zeros(weight.shape, bool)
    order, errors = [], []
    for _ in range(joints - 1):
        cost = np.where(gone, np.inf, weight**2 / np.where(gone, 1, np.diagonal(inverse, axis1=1, axis2=2)))
        entry = cost.argmin(axis=1)
        column = inverse[rows, entry]
        share = column / column[rows, entry, None]
        weight -= weight[rows, entry, None] * share
        inverse -= column[:, :, None] * share[:, None, :]
        gone[rows, entry] = True
        order.append(entry)
        errors.append(cost[rows, entry])
    shape = (*dense.shape[:-1], joints - 1)
    return np.stack(order, axis=1).reshape(shape), np.stack(errors, axis=1).reshape(shape)
