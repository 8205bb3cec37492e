"""The host's stages as native kernels take them.

An ONNX file stays the definition. It runs natively only if it is exactly what we write for its parameters, and those
make every sum exact, so that no order of adding can change a bit. Any other runs on ONNX Runtime.
"""

from dataclasses import dataclass

import numpy as np
import onnx

from s3t_deploy.converters.from_onnx import from_onnx
from s3t_deploy.converters.to_onnx import to_onnx
from s3t_deploy.ir.arithmetic import DECAY_UNIT, Array
from s3t_deploy.ir.graph import Graph
from s3t_deploy.ir.host_ops import INPUT_LIMIT, Embedding, Head, HostLif, HostOp, HostProgram, S3Engine, Weighted
from s3t_deploy.ir.population import Population
from s3t_deploy.ir.synapses import OneToOne
from s3t_deploy.runtime.engines.native.forms import LINE, Embed, Pool, Remember
from s3t_deploy.runtime.engines.native.library import library
from s3t_deploy.runtime.engines.native.packing import Arguments, by_channel, padded

_MOST_MEMORY = 4095  # times a 12-bit decay, it stays exact in ONNX's float32


@dataclass(frozen=True, eq=False)
class PackedOp:
    form: Embed | Remember | Pool
    constants: Arguments
    room: dict[str, int]  # the bytes of its state and of each scratch array, which each thread has for itself


def pack_host(program: HostProgram, graph: Graph) -> PackedOp | Population | None:
    op = _opened(program, graph)
    if isinstance(op, HostLif):
        return Population(op.name, op.shape, op.neuron, (OneToOne(op.sources, np.array(1, np.int16)),))
    if isinstance(op, Embedding):
        return _embedding(op, graph)
    return _engine(op, graph) if isinstance(op, S3Engine) else _head(op, graph) if isinstance(op, Head) else None


def _opened(program: HostProgram, graph: Graph) -> HostOp | None:
    try:
        op = from_onnx(program)
        ours, theirs = (onnx.load_from_string(each.model) for each in (to_onnx(op, graph), program))
    except Exception:  # whatever is odd about it, ONNX Runtime runs it or says why not
        return None
    return op if (ours.graph, ours.opset_import) == (theirs.graph, theirs.opset_import) else None


def _sums_exactly(op: Weighted, inputs: int, peak: Array | float, bits: int) -> bool:
    if (op.weight.shape, op.bias.shape) != ((inputs, op.shape.channels), (op.shape.channels,)):
        return False
    peaks = np.broadcast_to(peak, inputs)
    worst = np.maximum(peaks @ np.maximum(op.weight, 0), -peaks @ np.minimum(op.weight, 0)) + np.abs(op.bias)
    step = 2.0 ** (np.ceil(np.log2(np.maximum(worst, 2.0**-60))) - bits)
    return bool(np.isfinite(worst).all()) and not (np.vstack([op.weight, op.bias]) % step).any()


def _affine(op: Weighted, dtype: type, rows: int) -> Arguments:
    weight = np.pad(op.weight, [(0, rows - len(op.weight)), (0, 0)])
    return {
        "weight": by_channel(weight, dtype),
        "bias": by_channel(op.bias, dtype),
        "limit": getattr(op, "limit", 0) or 0,
    }


def _embedding(op: Embedding, graph: Graph) -> PackedOp | None:
    source = graph.signals[op.sources[0]]
    joints, axes = source.shape.grid
    shapes = op.gain.shape, op.offset.shape, op.parents.shape, op.shape.positions, source.values
    if shapes != (*[(graph.copies, joints, axes)] * 2, (joints,), joints, "real") or op.sources[0] in graph.by_name:
        return None
    sound = np.isfinite([op.gain, op.offset]).all() and ((op.parents >= 0) & (op.parents < joints)).all()
    if not (sound and _sums_exactly(op, 3 * axes, 4 * INPUT_LIMIT, 53)):
        return None
    parents = (op.parents + joints * np.arange(graph.copies)[:, None]).astype(np.int64)
    constants = _affine(op, np.float64, 3 * axes) | {
        "gain": op.gain.copy(),
        "offset": op.offset.copy(),
        "parents": parents,
    }
    return PackedOp(Embed(axes), constants, {"state": op.gain.nbytes + 8, "now": op.gain.nbytes})


def _engine(op: S3Engine, graph: Graph) -> PackedOp | None:
    keep, channels = op.decay * DECAY_UNIT, padded(op.shape.channels)
    binary = [(graph.shape(source), graph.signals[source].values, graph.peak(source)) for source in op.sources]
    if binary != [(op.shape, "spikes", 1)] * 2 or {keep.shape, op.gain.shape} != {(op.shape.channels,)}:
        return None
    if not ((keep >= 0) & (keep < DECAY_UNIT) & (op.gain >= 0) & (keep % 1 == 0) & (op.gain % 1 == 0)).all():
        return None
    peak = np.floor((op.gain + 0.5) / (1 - op.decay))
    if peak.max() > _MOST_MEMORY or not _sums_exactly(op, op.shape.channels, peak, 24):
        return None
    lines = max(count for count in range(1, library().most_real_lines + 1) if channels // LINE % count == 0)
    constants = _affine(op, np.float32, channels) | {
        "keep": by_channel(keep, np.int32),
        "gain": by_channel(op.gain, np.int32),
    }
    room = {
        "state": 4 * graph.copies * op.shape.positions * channels,
        "gated": 4 * channels,
        "list": 2 * channels + LINE,
    }
    return PackedOp(Remember(lines, library().can_compress), constants, room)


def _head(op: Head, graph: Graph) -> PackedOp | None:
    source, classes = graph.shape(op.sources[0]), padded(op.shape.channels)
    if {(graph.shape(name), graph.signals[name].values) for name in op.sources} != {
        (source, "spikes")
    } or op.shape.space:
        return None
    most = sum(map(graph.peak, op.sources)) * source.positions * graph.copies
    spare_bits = (graph.reset or 0).bit_length() * op.summed
    if (op.summed and not graph.reset) or not _sums_exactly(op, source.channels, most, 53 - spare_bits):
        return None
    constants = _affine(op, np.float64, padded(source.channels)) | {"classes": classes, "used": op.shape.channels}
    constants["readout"] = np.array([op.readout.leak, op.readout.threshold] if op.readout else [0.0, 0.0])
    room = {"state": 16 * classes, "pooled": 8 * padded(source.channels)}
    return PackedOp(Pool(len(op.sources), op.readout is not None, op.summed), constants, room)
