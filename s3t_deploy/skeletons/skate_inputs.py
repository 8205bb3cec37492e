"""What SkateFormer's preprocessing has of its own: its frames, bones and order of joints.

A preprocessed clip has a fourth channel, which holds each frame's place in the clip, from -1 to 1.
"""

import numpy as np

from s3t_deploy.ir.arithmetic import Array

# Limb by limb, then the torso. NTU's joint 20, between the shoulders, is left out.
JOINT_ORDER = {
    20: [*range(4, 20), 1, 2, 0, 3],
    25: [6, 7, 21, 22, 10, 11, 23, 24, *range(12, 20), 4, 8, 5, 9, 1, 2, 0, 3],
}
SKATE_BONES = {20: (), 25: ((1, 1), (20, 1), (21, 7), (23, 11))}  # these override the skeleton's


def frame_places(length: int, window: int, joints: int, crop: float) -> Array:
    """Which frames to take, perhaps between two. As in the authors' code, NTU's can run past a short clip's end."""
    if joints == 20:
        return np.floor(np.linspace(0, length - 1, window))
    kept, first = min(max(int(crop * length), window), length), int((1 - crop) * length / 2)
    if kept >= window:
        return first + np.arange(window) * kept // window * 1.0
    return first + np.clip((np.arange(window) + 0.5) * kept / window - 0.5, 0, kept - 1)


def model_inputs(clips: Array) -> tuple[Array, Array]:
    """The authors' two inputs for preprocessed clips (clips, frames, persons, joints, 4)."""
    ordered = clips[:, :, :, JOINT_ORDER[clips.shape[3]], :3].transpose(0, 4, 1, 3, 2)
    return np.ascontiguousarray(ordered), np.ascontiguousarray(clips[:, :, 0, 0, 3])
