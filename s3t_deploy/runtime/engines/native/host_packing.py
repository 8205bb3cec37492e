"""The host's ops as native kernels take them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from s3t_deploy.ir.arithmetic import DECAY_SHIFT
from s3t_deploy.ir.graph import Graph
from s3t_deploy.ir.host_ops import READOUT_RULE, Embedding, Head, HostLif, HostOp, S3Engine, Weighted
from s3t_deploy.ir.population import Population
from s3t_deploy.ir.synapses import OneToOne
from s3t_deploy.runtime.engines.native.forms import HALF, LINE, PLACE_UNIT, EmbeddingForm, HeadForm, S3EngineForm
from s3t_deploy.runtime.engines.native.library import library
from s3t_deploy.runtime.engines.native.packing import Arguments, aligned, by_channel, padded


@dataclass(frozen=True, eq=False)
class PackedOp:
    form: EmbeddingForm | S3EngineForm | HeadForm
    constants: Arguments
    room: dict[str, int]  # the bytes of its state and of each scratch array, which each thread has for itself

    @property
    def weights(self) -> list[Arguments]:
        return [self.constants]


def pack_host(op: HostOp, graph: Graph) -> PackedOp | Population | None:
    """None for an op that has no kernel. NumPy then runs it."""
    return _PACKERS[type(op)](op, graph) if type(op) in _PACKERS else None


def _lif(op: HostLif, graph: Graph) -> Population:
    return Population(op.name, op.shape, op.neuron, (OneToOne(op.sources, np.array(1, np.int16)),))


def _affine(op: Weighted, rows: int) -> Arguments:
    """In float64, where these sums are exact."""
    weight = np.pad(op.real_weight, [(0, rows - len(op.weight)), (0, 0)])
    return {"weights": by_channel(weight, np.float64), "bias": by_channel(op.real_bias, np.float64)}


def _embedding(op: Embedding, graph: Graph) -> PackedOp | None:
    if op.sources[0] in graph.by_name:  # the kernel reads float32, as only a graph's input is
        return None
    joints, axes = graph.shape(op.sources[0]).grid
    parents = (op.parents + joints * np.arange(graph.copies)[:, None]).astype(np.int64)
    constants: Arguments = {
        **_affine(op, 3 * axes),
        "limit": op.limit,
        "gain": op.gain.copy(),
        "offset": op.offset.copy(),
        "parents": parents,
        "axes": axes,
    }
    room = {"state": op.gain.nbytes + 8, "now": op.gain.nbytes, "features": 16 * (3 * axes + 1)}
    return PackedOp(EmbeddingForm(), constants, room)


def _engine(op: S3Engine, graph: Graph) -> PackedOp | None:
    channels = padded(op.shape.channels)
    if channels * PLACE_UNIT > 2**16 or np.abs(op.weight).max() >= 2**15:  # lists and weights have 16 bits
        return None
    lines = max(count for count in range(1, library().tuning.s3_lines + 1) if channels // LINE % count == 0)
    weight = by_channel(np.pad(op.weight, [(0, channels - len(op.weight)), (0, 0)]), np.int16)
    # The halves of each line take turns, four outputs at a time, which `Value.unpacked` undoes.
    in_turns = weight.reshape(channels, -1, 2, HALF // 4, 4).swapaxes(2, 3)
    constants: Arguments = {
        "weights": aligned(in_turns, np.int16),
        "bias": by_channel(op.bias, np.int32),
        "scale": by_channel(2.0**-op.shift, np.float32),
        "limit": op.limit,
        "keep": by_channel(op.keep << 16 - DECAY_SHIFT, np.uint16),
        "gain": by_channel(op.gain, np.int16),
    }
    room = {
        "state": 2 * graph.copies * op.shape.positions * channels,
        "list": 2 * channels + LINE,
    }
    return PackedOp(S3EngineForm(lines, library().tuning.compress), constants, room)


def _head(op: Head, graph: Graph) -> PackedOp:
    source, classes = graph.shape(op.sources[0]), padded(op.shape.channels)
    constants = _affine(op, padded(source.channels)) | {"classes": classes, "used": op.shape.channels}
    constants["readout"] = np.array([getattr(op.readout, name, 0) for name in READOUT_RULE.constants], np.float64)
    room = {"state": 16 * classes, "pooled": 8 * padded(source.channels)}
    return PackedOp(HeadForm(len(op.sources), op.readout is not None, op.summed), constants, room)


_PACKERS: dict[type, Callable[[Any, Graph], PackedOp | Population | None]] = {
    Embedding: _embedding,
    S3Engine: _engine,
    HostLif: _lif,
    Head: _head,
}
