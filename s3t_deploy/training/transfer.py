"""Starting from a model with other classes or another skeleton: what fits is kept, and the rest stays new."""

import numpy as np
import torch
from torch import Tensor

from s3t_deploy.models.s3t_former import S3TFormer
from s3t_deploy.skeletons.joint_map import joint_map

_BY_CLASS = ("head_fc.weight", "head_fc.bias")


@torch.no_grad()
def transfer(old: S3TFormer, old_names: list[str], new: S3TFormer, new_names: list[str]) -> None:
    """Classes go by name, and each new joint takes the values of the old one that it most depends on."""
    before, after = old.settings, new.settings
    weights = joint_map(before.body, after.body).weights
    joints = np.flatnonzero(weights.any(axis=1))
    nearest = weights.argmax(axis=1)[joints]
    axes, source = min(before.in_channels, after.in_channels), old.state_dict()
    for key, value in new.state_dict().items():
        theirs: Tensor = source[key].to(value.dtype)
        if key in _BY_CLASS:
            for row, name in enumerate(new_names):
                if old_names == new_names or name in old_names:
                    value[row] = theirs[row if old_names == new_names else old_names.index(name)]
        elif key.startswith("data_bn") and value.ndim:
            ours = value.view(after.num_person, after.num_nodes, -1)
            ours[:, joints, :axes] = theirs.view(before.num_person, before.num_nodes, -1)[: len(ours), nearest, :axes]
        elif key.endswith("learned_topology"):
            value[:, joints[:, None], joints] = theirs[:, nearest[:, None], nearest]
        elif key.startswith("input_embed") and key.endswith("0.weight"):
            value[:, :axes] = theirs[:, :axes]
        elif not key.endswith("base_topology") or before.body == after.body:
            value.copy_(theirs)
