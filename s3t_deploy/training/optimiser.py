"""What turns gradients into steps: AdamW, and on request Muon for the blocks' weight matrices.

Muon evens out a step's singular values. A small spiking model then fits its data in fewer epochs.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import nn

from s3t_deploy.errors import DeployError
from s3t_deploy.models.s3t_former import Block
from s3t_deploy.training.plan import Plan

_ADAMW, _MUON = "optimizer_state_dict", "muon_state_dict"  # the keys under which a run stores their states


class Optimiser:
    """`fused` is AdamW in one pass: faster for a small model, and rounded a little otherwise."""

    def __init__(self, model: nn.Module, plan: Plan, fused: bool) -> None:
        self.kernels = _kernels(model) if plan.muon else []
        self.matrices = [kernel.detach()[..., 0] for kernel in self.kernels]  # the same memory, as Muon takes it
        others = [each for each in model.parameters() if not any(each is kernel for kernel in self.kernels)]
        self.parts: dict[str, torch.optim.Optimizer] = {
            _ADAMW: torch.optim.AdamW(others, betas=plan.betas, weight_decay=plan.weight_decay, fused=fused or None)
        }
        if plan.muon:
            self.parts[_MUON] = torch.optim.Muon(
                self.matrices, momentum=plan.betas[0], weight_decay=plan.weight_decay, adjust_lr_fn="match_rms_adamw"
            )

    def step(self, rate: float) -> None:
        for matrix, kernel in zip(self.matrices, self.kernels, strict=True):
            matrix.grad = None if kernel.grad is None else kernel.grad[..., 0]
        for part in self.parts.values():
            part.param_groups[0]["lr"] = rate
            part.step()

    def saved(self) -> dict[str, Any]:
        return {key: part.state_dict() for key, part in self.parts.items()}

    def restore(self, saved: Mapping[str, Any]) -> None:
        for key, part in self.parts.items():
            part.load_state_dict(saved[key])


def _kernels(model: nn.Module) -> list[nn.Parameter]:
    """Those of the blocks' 1x1 convolutions."""
    if not hasattr(torch.optim, "Muon"):
        raise DeployError("`muon` needs PyTorch 2.9 or later. Upgrade it, or remove that key from train_args.")
    blocks = [module for module in model.modules() if isinstance(module, Block)]
    if not blocks:
        raise DeployError("`muon` is for S3T-Former. Remove that key from train_args.")
    convolutions = [module for block in blocks for module in block.modules() if isinstance(module, nn.Conv1d)]
    return [weight for each in convolutions for weight in each.parameters() if weight.ndim == 3]
