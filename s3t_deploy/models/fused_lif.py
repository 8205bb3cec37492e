"""SpikingJelly's LIF with the ATan surrogate and a detached reset, as one compiled pass each way.

On a CPU, autograd's dozen passes for each frame cost more than the convolutions do.
"""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from s3t_deploy.ir.arithmetic import Array

_PI = np.float32(np.pi)  # the surrogate's slope is 1 / (1 + (pi * x)^2) for alpha = 2
_ZERO, _ONE = np.float32(0), np.float32(1)


@numba.njit(cache=True, nogil=True)
def _forward(current: Array, leak: float, threshold: float, charged: Array, spikes: Array) -> None:
    voltage = np.zeros(current.shape[1], np.float32)
    for frame in range(len(current)):
        source, kept, fired = current[frame], charged[frame], spikes[frame]
        for index in range(len(voltage)):
            kept[index] = value = voltage[index] * leak + source[index]
            fired[index] = _ONE if value >= threshold else _ZERO
            voltage[index] = _ZERO if value >= threshold else value


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _backward(from_spikes: Array, charged: Array, leak: float, threshold: float, result: Array) -> None:
    later = np.zeros(charged.shape[1], np.float32)
    for frame in range(len(charged) - 1, -1, -1):
        source, kept, target = from_spikes[frame], charged[frame], result[frame]
        for index in range(len(later)):
            distance = _PI * (kept[index] - threshold)
            carried = later[index] * (_ZERO if distance >= 0 else leak)
            target[index] = source[index] / (_ONE + distance * distance) + carried
        later = target


def _rows(tensor: Tensor) -> Array:
    return tensor.detach().contiguous().view(len(tensor), -1).numpy()


class _FusedLif(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, current: Tensor, leak: float, threshold: float) -> Tensor:
        charged, spikes = torch.empty(current.shape), torch.empty(current.shape)
        context.constants = np.float32(leak), np.float32(threshold)
        _forward(_rows(current), context.constants[0], context.constants[1], _rows(charged), _rows(spikes))
        context.save_for_backward(charged)
        return spikes

    @staticmethod
    def backward(context: Any, from_spikes: Tensor) -> tuple[Tensor, None, None]:
        result, (leak, threshold) = torch.empty(from_spikes.shape), context.constants
        _backward(_rows(from_spikes), _rows(context.saved_tensors[0]), leak, threshold, _rows(result))
        return result, None, None


def fused_lif(current: Tensor, leak: float, threshold: float) -> Tensor:
    """Spikes for a float32 current (frames, ...) on the CPU."""
    return _FusedLif.apply(current, leak, threshold)
