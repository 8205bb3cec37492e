"""What a body's own shape says of how it was written down. Bodies are (bodies, joints, axes), with NaN where lost."""

from collections.abc import Sequence

import numpy as np

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.skeletons.skeleton import Skeleton

NO_BONES = 0.62  # a slack above this is no body: real ones have 0.2 to 0.5, and shuffled joints about 1
_FEWEST_JOINTS = 12  # with fewer, most pairs of joints are bones
_CLEARLY_TIGHTER, _AS_LONG = 0.9, 1.01
_UPRIGHT = 0.75  # the cosine of a body's axis with the vertical
_HIGHEST_SCORE = 1.25  # OpenPose's can pass 1
_SAMPLED = 16


def sampled(bodies: Array) -> Array:
    return bodies[:: -(-len(bodies) // _SAMPLED) or 1].astype(np.float64)


def slack(bodies: Array, *skeletons: Skeleton) -> float:
    """The mean length of a bone over the mean distance of any two joints, for the skeleton that has the least."""
    distances = _distances(bodies)
    return min(_bone_lengths(distances, each)[0] for each in skeletons)


def _distances(bodies: Array) -> Array:
    """(joints, joints, bodies), over their mean. NaN where a joint is lost, and throughout if no two are apart."""
    by_axis = np.ascontiguousarray(bodies.T)
    distances = np.linalg.norm(by_axis[:, :, None] - by_axis[:, None], axis=0)
    apart = distances[distances > 0]
    return distances / (apart.mean() if apart.size else np.nan)


def _bone_lengths(distances: Array, skeleton: Skeleton) -> tuple[float, float]:
    """(of the mean bone, of the longest)."""
    if skeleton.count < _FEWEST_JOINTS or not skeleton.links:
        return 0, 0
    bones = distances[tuple(np.transpose(skeleton.links))]
    known = bones[np.isfinite(bones)]
    return (float(known.mean()), float(np.fmax.reduce(_middle(bones)))) if known.size else (0, 0)


def tightest(bodies: Array, candidates: Sequence[Skeleton]) -> tuple[Skeleton, bool]:
    """(the first candidate unless another's bones clearly fit better, whether its bones are bones).

    The mean bone alone misleads: a wrong reading that strings the points of a face together has many short ones.
    """
    distances = _distances(bodies)
    mean, longest = np.transpose([_bone_lengths(distances, each) for each in candidates])
    clearly = (mean < _CLEARLY_TIGHTER * mean[0]) | (longest < _CLEARLY_TIGHTER * longest[0])
    better = clearly & (mean <= NO_BONES) & ((longest <= _AS_LONG * longest[0]) | (mean[0] > NO_BONES))
    best = int(np.where(better, mean * longest, np.inf).argmin())
    return candidates[best], bool(mean[best] <= NO_BONES)


def is_score(bodies: Array, skeleton: Skeleton) -> bool:
    """Whether the third value is a confidence, or padding. Depth differs less along a bone than across the body."""
    third = bodies[..., 2]
    known = third[np.isfinite(third)]
    if (
        not known.size
        or not np.nanstd(bodies[..., 1])
        or known.min() < 0
        or (known.max() > _HIGHEST_SCORE and known.max() > known.min())
    ):
        return False
    return not 0 < slack(third[..., None], skeleton) < NO_BONES


def is_in_shares(bodies: Array) -> bool:
    """Of an image's width and height."""
    flat = bodies[..., :2][np.isfinite(bodies[..., :2])]
    return bool(flat.size) and float(np.mean((flat >= 0) & (flat <= 1))) > 0.9


def turn_upright(bodies: Array, skeleton: Skeleton) -> tuple[str, str] | None:
    """(what is wrong, the axes that mend it), for bodies in metres. One who ever stands upright only lies down."""
    top, bottom = skeleton.among("shoulder", "shouldercenter"), skeleton.among("hip", "knee", "ankle")
    if not top or not bottom:
        return None
    axis = _middle(bodies[:, top]) - _middle(bodies[:, bottom])
    length = np.linalg.norm(axis, axis=1, keepdims=True)
    axis = (axis / np.where(length > 0, length, np.nan))[length[:, 0] > 0]
    if not len(axis) or np.mean(axis[:, 1] > _UPRIGHT) > 0.02:
        return None
    mean, flat = axis.mean(axis=0), axis.shape[1] == 2
    if mean[1] < -0.5 and np.abs(mean).argmax() == 1:
        return "is upside down", "-x,-y" if flat else "-x,-y,z"
    if flat or np.abs(mean).argmax() != 2 or _is_before_a_camera(bodies):
        return None
    return "lies along z throughout", "x,z,-y" if mean[2] > 0 else "x,-z,y"


def _is_before_a_camera(bodies: Array) -> bool:
    """With z up the feet are near z = 0 or below, and the distance from the camera is in y."""
    nearest = np.median(np.fmin.reduce(bodies[..., 2], axis=1))
    return bool(nearest > max(0.5, abs(np.nanmedian(bodies[..., 1]))))


def _middle(points: Array) -> Array:
    known = np.isfinite(points)
    count = known.sum(axis=1)
    return np.where(known, points, 0).sum(axis=1) / np.where(count, count, np.nan)
