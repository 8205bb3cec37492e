"""The two skeletons that S3T-Former is trained on, keyed by their number of joints."""

from collections.abc import Iterable

import numpy as np

from s3t_deploy.ir.arithmetic import Array

Bones = tuple[tuple[int, int], ...]

# (child, parent), counted from 0.
# fmt: off
BONES: dict[int, Bones] = {
    20: ((0, 1), (1, 2), (3, 2), (4, 2), (5, 4), (6, 5), (7, 6), (8, 2), (9, 8), (10, 9), (11, 10),
         (12, 0), (13, 12), (14, 13), (15, 14), (16, 0), (17, 16), (18, 17), (19, 18)),
    25: ((0, 1), (1, 20), (2, 20), (3, 2), (4, 20), (5, 4), (6, 5), (7, 6), (8, 20), (9, 8), (10, 9),
         (11, 10), (12, 0), (13, 12), (14, 13), (15, 14), (16, 0), (17, 16), (18, 17), (19, 18),
         (21, 22), (22, 7), (23, 24), (24, 11)),
}
# What the first revision's NTU feeder takes for bones. It is no skeleton, but models were trained on it.
FIRST_NTU_FEEDER_BONES: Bones = (
    (1, 2), (1, 4), (2, 3), (4, 5), (5, 6), (1, 7), (7, 8), (7, 10), (8, 9), (4, 10), (10, 11), (11, 12),
    (0, 13), (0, 14), (0, 0), (13, 15), (14, 16),
)
# fmt: on
_MIRRORED_LIMBS = [0, 1, 2, 3, 8, 9, 10, 11, 4, 5, 6, 7, 16, 17, 18, 19, 12, 13, 14, 15]
MIRRORED = {20: _MIRRORED_LIMBS, 25: [*_MIRRORED_LIMBS, 20, 23, 24, 21, 22]}  # left for right
SKELETON_NAMES = {20: "NW-UCLA", 25: "NTU RGB+D"}


def parents(bones: Iterable[tuple[int, int]], joints: int) -> Array:
    """Each joint's parent, so that x - x[parents] gives bones, and zero for a joint with none.

    A later pair overrides an earlier one; a pair beyond `joints` is left out.
    """
    parent = np.arange(joints)
    for child, other in bones:
        if max(child, other) < joints:
            parent[child] = other
    return parent


def base_topology(joints: int) -> Array:
    """The mean of the identity and the inward and outward adjacencies, each normalised by column."""
    inward = np.zeros((joints, joints))
    for child, parent in BONES[joints]:
        inward[parent, child] = 1
    normalised = [links / np.maximum(links.sum(axis=0), 1) for links in (inward, inward.T)]
    return (np.eye(joints) + normalised[0] + normalised[1]) / 3
