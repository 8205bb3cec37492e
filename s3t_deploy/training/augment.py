"""Random changes to a clip that keep its class."""

import numpy as np
from scipy.spatial.transform import Rotation

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.skeletons.joints import MIRRORED
from s3t_deploy.skeletons.recipe import origin, present
from s3t_deploy.training.plan import Plan


def augment(clip: Array, plan: Plan, random: np.random.Generator) -> Array:
    if not (plan.trim or plan.scale or plan.mirror or plan.jitter or any(plan.rotation_degrees)):
        return clip
    first, last = (random.uniform(0, plan.trim, 2) * len(clip)).astype(int)
    if present(trimmed := clip[first : len(clip) - last]).any():
        clip = trimmed
    stretch = 1 + random.uniform(-plan.scale, plan.scale, 3)
    if plan.mirror and random.random() < 0.5:
        clip, stretch = clip[:, :, MIRRORED[clip.shape[2]]], stretch * [-1, 1, 1]
    turn = Rotation.from_euler("xyz", random.uniform(-1, 1, 3) * plan.rotation_degrees, degrees=True).as_matrix()
    pivot = origin(clip)
    moved = ((clip - pivot) * stretch) @ turn.T + pivot + random.normal(0, plan.jitter, clip.shape)
    return np.where(present(clip)[..., None, None], moved, 0).astype(np.float32)
