"""The values that a new S3T-Former starts from."""

import numpy as np
import torch
from torch import Tensor, nn

from s3t_deploy.models.s3t_former import S3TFormer
from s3t_deploy.training.plan import Plan

_AUTHORS_ALPHA, _AUTHORS_DECAY_LOGIT, _AUTHORS_SPREAD = 0.8, -2.0, 0.02


@torch.no_grad()
def initialise(model: S3TFormer, plan: Plan) -> None:
    """PyTorch's defaults or the authors' values, and over either whatever the config states."""
    authors, settings = plan.initial_values == "authors", model.settings
    if authors:
        _as_the_authors(model)
    alpha = settings.atg_alpha_init or (_AUTHORS_ALPHA if authors else 0.5)
    decay_logit = _AUTHORS_DECAY_LOGIT * authors if settings.s3_decay_init is None else settings.s3_decay_init
    spread = plan.topology_spread or _AUTHORS_SPREAD * authors
    for name, parameter in model.named_parameters():
        if name.endswith(("proj_out.1.bias", "fc2.1.bias")):
            parameter.fill_(plan.residual_bias)
        elif name.endswith("atg_logit"):
            parameter.fill_(alpha).logit_()
        elif name.endswith("decay_logit"):
            parameter.fill_(decay_logit)
        elif name.endswith("learned_topology") and spread:
            nn.init.normal_(parameter, std=spread)
    if plan.memory_frames:
        for name, parameter in model.named_parameters():
            if name.endswith("decay_logit"):
                spread_memories(parameter.view(-1), plan.memory_frames)
    if plan.embedding_gain:
        _spread_embedding(model, plan.embedding_gain)


def spread_memories(logits: Tensor, longest: float) -> None:
    """Give S3 memories time constants from one step to `longest`, in a random order."""
    steps = torch.tensor(np.geomspace(1, longest, len(logits)))
    logits.copy_(torch.exp(-1 / steps[torch.randperm(len(logits))]).logit())


def _spread_embedding(model: S3TFormer, gain: float) -> None:
    """Otherwise every input neuron fires from the same distance, and small movements reach none of them."""
    for norm in model.input_embed.modules():
        if isinstance(norm, nn.BatchNorm2d):
            norm.weight.copy_(gain ** torch.rand(len(norm.weight)))
            norm.bias.normal_()


def _as_the_authors(model: S3TFormer) -> None:
    for module in model.modules():
        if isinstance(module, nn.Conv1d):
            nn.init.kaiming_normal_(module.weight, mode="fan_out", nonlinearity="relu")
        elif isinstance(module, nn.Linear):
            nn.init.trunc_normal_(module.weight, std=_AUTHORS_SPREAD)
        if isinstance(module, nn.Conv1d | nn.Linear) and module.bias is not None:
            nn.init.zeros_(module.bias)
