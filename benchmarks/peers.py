"""The float model as a user could run it instead. Each function gives a runner of preprocessed clips."""

from collections.abc import Callable

import numpy as np
import torch

from s3t_deploy.converters.to_float_onnx import to_float_onnx
from s3t_deploy.frontends.s3t_lowering import lower
from s3t_deploy.models.s3t_former import S3TFormer
from s3t_deploy.runtime.engines.host import OnnxModel

Runner = Callable[[np.ndarray], np.ndarray]


def _tensor(clips: np.ndarray) -> torch.Tensor:
    return torch.tensor(clips).permute(0, 4, 1, 3, 2).contiguous()


def spikingjelly(model: torch.nn.Module) -> Runner:
    """Stock multi-step LIFNodes, float32, channels last, without autograd."""
    return torch.no_grad()(lambda clips: model(_tensor(clips))[-1].numpy())


def compiled(model: S3TFormer) -> Runner:
    """Block by block, so that all blocks share one compilation."""
    for block in model.blocks:
        block.compile(dynamic=False)
    return spikingjelly(model)


def onnx_by_frame(model: S3TFormer, window: int) -> Runner:
    """The file of `export --format onnx`. PyTorch's own exporter cannot write SpikingJelly's LIF op."""
    session = OnnxModel("float", to_float_onnx(lower(model, window)).SerializeToString())

    def run(clips: np.ndarray) -> np.ndarray:
        state = [np.zeros([len(clips), *value.shape[1:]], np.float32) for value in session.session.get_inputs()[1:]]
        for frame in clips.swapaxes(0, 1):
            logits, *state = session.run([np.ascontiguousarray(frame), *state])
        return logits

    return run
