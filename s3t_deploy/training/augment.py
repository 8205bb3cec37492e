"""Random changes to a clip that keep its class."""

import numpy as np
from scipy.spatial.transform import Rotation

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.skeletons.anatomy import FACE
from s3t_deploy.skeletons.recipe import origin, present
from s3t_deploy.skeletons.skeleton import Skeleton
from s3t_deploy.training.plan import Plan

_CAMERA_METRES = 2, 8
_ASPECTS = 0.55, 1.15  # shares of an image squeeze x by its height over its width


def augment(clip: Array, body: Skeleton, plan: Plan, random: np.random.Generator) -> Array:
    in_time = plan.trim, plan.pause, plan.time_warp
    if not any((*in_time, plan.scale, plan.mirror, plan.jitter, plan.joint_shift, *plan.rotation_degrees)):
        return seen_by(body, clip)
    clip = trimmed(clip, plan.trim, plan.pause, random)
    if plan.time_warp:
        clip = warped(clip, plan.time_warp, random)
    return seen_by(body, turned(clip, body, plan, random), random)


def trimmed(clip: Array, most: float, pause: float, random: np.random.Generator) -> Array:
    """Each end loses up to the share `most` of the frames, or its pose is held for up to the share `pause` longer."""
    first, last = (random.uniform(-pause, most, 2) * len(clip)).astype(int)
    kept = clip[np.arange(first, len(clip) - last).clip(0, len(clip) - 1)]
    return kept if present(kept).any() else clip


def warped(clip: Array, most: float, random: np.random.Generator) -> Array:
    """As many frames, with each third at a speed of its own."""
    knots = np.cumsum([0, *np.exp(random.uniform(-most, most, 3))])
    return at_times(clip, np.interp(np.linspace(0, 3, len(clip)), range(4), knots / knots[-1]) * (len(clip) - 1))


def at_times(clip: Array, times: Array) -> Array:
    """Between frames, for a person who is in both."""
    before = times.astype(int)
    after = np.minimum(before + 1, len(clip) - 1)
    share = ((times - before)[:, None] * (present(clip[before]) & present(clip[after])))[..., None, None]
    return (clip[before] * (1 - share) + clip[after] * share).astype(np.float32)


def turned(clip: Array, body: Skeleton, plan: Plan, random: np.random.Generator) -> Array:
    """Stretched, mirrored and turned about its first root."""
    stretch = 1 + random.uniform(-plan.scale, plan.scale, 3)
    if plan.mirror and random.random() < 0.5:
        clip, stretch = clip[:, :, body.mirrored], stretch * [-1, 1, 1]
    angles, flat = random.uniform(-1, 1, 3) * plan.rotation_degrees, clip.shape[-1] == 2
    turn = Rotation.from_euler("xyz", angles * [not flat, not flat, 1], degrees=True).as_matrix()
    pivot, axes = origin(clip, body.root), slice(clip.shape[-1])
    moved = ((clip - pivot) * stretch[axes]) @ turn[axes, axes].T + pivot + random.normal(0, plan.jitter, clip.shape)
    if plan.joint_shift:
        shifts = random.normal(0, plan.joint_shift / 3, clip.shape[1:])
        shifts[:, body.among(*FACE)] += random.normal(0, plan.joint_shift, clip.shape[-1])
        moved += shifts * random.uniform(0, 1.5)
    return np.where(present(clip)[..., None, None], moved, 0).astype(np.float32)


def reshaped(poses: Array, body: Skeleton, plan: Plan, random: np.random.Generator) -> Array:
    """Steps of a stream as another person and another tracker might give them: build, range of motion and noise."""
    axes, is_there = poses.shape[-1], present(poses)[..., None, None]
    stretch: Array = 1 + random.uniform(-plan.scale, plan.scale, (axes,))
    if plan.mirror and random.random() < 0.5:
        poses = poses[:, :, body.mirrored]
        stretch[0] = -stretch[0]
    if plan.amplitude and is_there.all():
        posture = poses - poses[:, :, body.root[:1]]
        poses = poses + (posture - posture.mean(axis=0)) * np.float32(random.uniform(-plan.amplitude, plan.amplitude))
    shifts = random.normal(0, plan.joint_shift / 3, poses.shape[1:]).astype(np.float32)
    noise = random.standard_normal(poses.shape, np.float32) * np.float32(random.uniform(0, plan.jitter))
    return np.where(is_there, (poses + shifts) * stretch.astype(np.float32) + noise, np.float32(0))


def seen_by(body: Skeleton, clip: Array, random: np.random.Generator | None = None) -> Array:
    """For a 2-D model, the picture that a camera takes: with `random`, from any distance and at any aspect."""
    if body.dimensions == 3:
        return clip
    picture = clip[..., :2]
    if random is None:
        return picture
    if clip.shape[-1] == 3:
        distance, pivot = np.exp(random.uniform(*np.log(_CAMERA_METRES))), origin(clip, body.root)
        aside = random.uniform(-0.3, 0.3, 2) * distance
        picture = (picture - pivot[:2] + aside) * distance / np.maximum(clip[..., 2:] - pivot[2] + distance, 1)
    aspect = random.uniform(*_ASPECTS) if random.random() < 0.5 else 1
    return np.where(present(clip)[..., None, None], picture * [aspect, 1], 0).astype(np.float32)
