"""Putting host weights on grids that make every sum exact in floating point.

An exact sum does not depend on its order, so no batch size, thread count or CPU changes a spike.
"""

from dataclasses import replace

import numpy as np

from s3t_deploy.errors import listing
from s3t_deploy.ir.arithmetic import DECAY_UNIT, Array
from s3t_deploy.ir.graph import Graph, Node
from s3t_deploy.ir.host_ops import INPUT_FRACTION_BITS, INPUT_LIMIT, Embedding, Head, S3Engine

_FLOAT32_BITS = 24
_FLOAT64_BITS = 53
_MEMORY_PEAK = 1023  # with a 12-bit decay, the S3 update stays exact in float32


def quantise_current(op: Node, scale: float, limit: int) -> Embedding | S3Engine:
    """Make a host op send whole numbers, `scale` for each 1.0, saturated to `limit`."""
    assert isinstance(op, Embedding | S3Engine)
    if isinstance(op, Embedding):
        unit = 2.0**INPUT_FRACTION_BITS
        weight, bias = _exact_grid(op.weight * scale / unit, op.bias * scale, 4 * INPUT_LIMIT, _FLOAT64_BITS)
        return replace(op, gain=op.gain * unit, offset=op.offset * unit, weight=weight, bias=bias, limit=limit)
    decay = np.minimum(np.rint(op.decay * DECAY_UNIT), DECAY_UNIT - 1) / DECAY_UNIT
    gain = np.maximum(np.floor(_MEMORY_PEAK * (1 - decay)), 1)
    # Each channel's memory has its own unit, which the projection absorbs.
    weight = op.weight * scale * (op.gain / gain)[:, None]
    weight, bias = _exact_grid(weight, op.bias * scale, memory_peak(decay, gain), _FLOAT32_BITS)
    return replace(op, decay=decay, gain=gain, weight=weight, bias=bias, limit=limit)


def memory_peak(decay: Array, gain: Array) -> Array:
    """The most that an integer S3 memory reaches when its input fires in every frame."""
    return np.floor((gain + 0.5) / (1 - decay))


def quantise_head(head: Head, graph: Graph) -> Head:
    assert graph.reset or not head.summed, "a sum that is never reset has no bound"
    most = sum(graph.peak(source) for source in head.sources) * graph.shape(head.sources[0]).positions * graph.copies
    spare_bits = (graph.reset or 0).bit_length() * head.summed  # for the running sum over frames
    weight, bias = _exact_grid(head.weight, head.bias, most, _FLOAT64_BITS - spare_bits)
    return replace(head, weight=weight, bias=bias)


def _exact_grid(weight: Array, bias: Array, peak: Array | int, bits: int) -> tuple[Array, Array]:
    """Round each output's weights and bias to the finest power of two at which its sums fit `bits` bits.

    `peak` bounds the inputs, which are whole numbers and not negative. A partial sum then lies between
    the sum of the negative terms and that of the positive ones.
    """
    peaks = np.broadcast_to(peak, len(weight)).astype(np.float64)

    def worst(weight: Array, bias: Array) -> Array:
        return np.maximum(peaks @ np.maximum(weight, 0), -peaks @ np.minimum(weight, 0)) + np.abs(bias)

    step = 2.0 ** (np.ceil(np.log2(np.maximum(worst(weight, bias), 2.0**-40))) - bits)
    while True:
        whole_weight, whole_bias = np.rint(weight / step), np.rint(bias / step)
        over = worst(whole_weight, whole_bias) >= 2.0**bits
        if not over.any():
            return whole_weight * step, whole_bias * step
        step = np.where(over, 2 * step, step)


def saturation_notes(op: Node, scale: float, limit: int) -> list[str]:
    assert isinstance(op, Embedding | S3Engine)
    # Inputs are of the order of 1: standard deviations, or a memory between 0 and 1.
    channels = np.flatnonzero(np.maximum(np.abs(op.weight).max(axis=0), np.abs(op.bias)) * scale > 4 * limit)
    note = (
        f"{op.name} has parameters so large that the current of channel {listing(channels)} saturates. "
        "Nothing wraps, but those neurons recover sooner from inhibition. Check its batch norm."
    )
    return [note] if channels.size else []
