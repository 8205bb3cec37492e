"""Bones as pairs of joint numbers."""

from collections.abc import Iterable

import numpy as np

from s3t_deploy.ir.arithmetic import Array

Bones = tuple[tuple[int, int], ...]  # (child, parent), counted from 0

# fmt: off
# What the first revision's NTU feeder takes for bones. It is no skeleton, but models were trained on it.
FIRST_NTU_FEEDER_BONES: Bones = (
    (1, 2), (1, 4), (2, 3), (4, 5), (5, 6), (1, 7), (7, 8), (7, 10), (8, 9), (4, 10), (10, 11), (11, 12),
    (0, 13), (0, 14), (0, 0), (13, 15), (14, 16),
)
# fmt: on


def parents(bones: Iterable[tuple[int, int]], joints: int) -> Array:
    """Each joint's parent, so that x - x[parents] gives bones, and zero for a joint with none.

    A later pair overrides an earlier one; a pair beyond `joints` is left out.
    """
    parent = np.arange(joints)
    for child, other in bones:
        if max(child, other) < joints:
            parent[child] = other
    return parent


def base_topology(bones: Bones, joints: int) -> Array:
    """The mean of the identity and the inward and outward adjacencies, each normalised by column."""
    inward = np.zeros((joints, joints))
    for child, parent in bones:
        inward[parent, child] = 1
    normalised = [links / np.maximum(links.sum(axis=0), 1) for links in (inward, inward.T)]
    return (np.eye(joints) + normalised[0] + normalised[1]) / 3
