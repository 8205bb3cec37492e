"""Writing a SkateFormer as one ONNX model for the host, with PyTorch's own exporter."""

import copy
import logging
import warnings

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from s3t_deploy.models.skateformer import Block
from s3t_deploy.models.skateformer_checkpoint import SkateCheckpoint
from s3t_deploy.skeletons.skate_inputs import model_inputs

NOT_SPIKES = {
    "softmax attention": "it multiplies and normalises real values",
    "layer norm": "it divides by each token's own variance",
    "GELU": "its output is real-valued",
    "linear layers and convolutions": "their inputs are real-valued",
    "partitions over time": "they read future frames",
}


def _example(checkpoint: SkateCheckpoint) -> tuple[torch.Tensor, ...]:
    return tuple(map(torch.tensor, model_inputs(np.zeros((1, *checkpoint.recipe.input_shape), np.float32))))


@torch.no_grad()
def count_macs(checkpoint: SkateCheckpoint) -> int:
    """In its convolutions and matrix products, for a clip."""
    with FlopCounterMode(display=False) as counter:
        checkpoint.model(*(part.double() for part in _example(checkpoint)))
    return counter.get_total_flops() // 2


def _without_batch_norms(checkpoint: SkateCheckpoint) -> torch.nn.Module:
    """Each is folded into the convolution before it, since the exporter of torch 2.6 fails on them."""
    model = copy.deepcopy(checkpoint.model)
    for block in model.modules():
        if isinstance(block, Block) and block.downsample is not None:
            convolution, norm = block.downsample.pop("reduction"), block.downsample.pop("bn")
            assert isinstance(convolution, torch.nn.Conv2d) and isinstance(norm, torch.nn.BatchNorm2d)
            block.downsample["reduction"] = torch.nn.utils.fuse_conv_bn_eval(convolution, norm)
    return model


def skateformer_to_onnx(checkpoint: SkateCheckpoint) -> bytes:
    """It maps `clips` (1, 3, 64, reordered joints, persons) and `index_t` (1, 64) to `logits` (1, classes)."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists the optional packages that it lacks
    with warnings.catch_warnings():
        for category in (DeprecationWarning, FutureWarning):  # of the exporter's own calls
            warnings.simplefilter("ignore", category)
        program = torch.onnx.export(
            _without_batch_norms(checkpoint).float(),
            _example(checkpoint),
            input_names=["clips", "index_t"],
            output_names=["logits"],
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:  # these hold stack traces, with this machine's paths
        node.ClearField("metadata_props")
    return model.SerializeToString()
