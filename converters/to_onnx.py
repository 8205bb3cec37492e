"""Writing a quantised host op as an ONNX model. The equations stand in `ir/host_ops.py`.

A model takes any number of frames a call. Its parameters are initializers, named as the op's fields are.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from s3t_deploy.converters.onnx_builder import Dimensions, OnnxBuilder
from s3t_deploy.ir.arithmetic import DECAY_UNIT, VOLTAGE_LIMIT, VOLTAGE_UNIT
from s3t_deploy.ir.graph import Graph, by_kind
from s3t_deploy.ir.host_ops import INPUT_LIMIT, Embedding, Head, HostLif, HostOp, HostProgram, S3Engine
from s3t_deploy.ir.neurons import FixedLif, Lif
from s3t_deploy.ir.signals import Shape


def with_host_programs(graph: Graph) -> Graph:
    """An integer graph as a bundle holds it, so that the compiled engines can run it."""
    return graph.with_nodes(to_onnx(node, graph) if isinstance(node, HostOp) else node for node in graph.nodes)


def to_onnx(op: HostOp, graph: Graph) -> HostProgram:
    builder = OnnxBuilder()
    by_kind(HANDLERS, op, "The ONNX writer")(builder, op, graph)
    model = builder.model(op.name).SerializeToString()
    return HostProgram(op.name, op.sources, op.shape, op.kind, model, getattr(op, "limit", None))


def _signal(shape: Shape) -> Dimensions:
    return ["frames", "rows", *shape.grid]


def _spikes(b: OnnxBuilder, op: HostOp, graph: Graph) -> list[str]:
    return [b.input(source, np.uint8, _signal(graph.shape(source))) for source in op.sources]


def _affine(b: OnnxBuilder, x: str, op: Embedding | S3Engine | Head, dtype: DTypeLike) -> str:
    product = b.op("MatMul", x, b.constant(op.weight, dtype, "weight"))
    return b.op("Add", product, b.constant(op.bias, dtype, "bias"))


def _send_current(b: OnnxBuilder, current: str, op: Embedding | S3Engine) -> None:
    """Saturate a float32 current and round it half to even."""
    assert op.limit is not None
    saturated = b.clip(current, op.limit, np.float32)
    whole = b.op("QuantizeLinear", saturated, b.constant(1, np.float32), b.constant(0, np.int16))
    b.output(op.name, whole, np.int16, _signal(op.shape))


def _embedding(b: OnnxBuilder, op: Embedding, graph: Graph) -> None:
    source = graph.shape(op.sources[0])
    x = b.cast(b.input(op.sources[0], np.float32, _signal(source)), np.float64)
    x = b.op("Reshape", x, b.constant([0, -1, *op.gain.shape]))
    x = b.op(
        "Add",
        b.op("Mul", x, b.constant(op.gain, np.float64, "gain")),
        b.constant(op.offset, np.float64, "offset"),
    )
    x = b.op("Reshape", b.clip(b.op("Round", x), INPUT_LIMIT, np.float64), b.constant([0, -1, *source.grid]))
    bones = b.op("Sub", x, b.op("Gather", x, b.constant(op.parents, name="parents"), axis=2))
    previous, keep_previous = b.state("previous", np.float64, [1, "rows", *source.grid])
    begun, keep_begun = b.state("begun", np.bool_, [1])
    before = b.op("Concat", b.op("Where", begun, previous, b.frames(x, 0, 1)), b.frames(x, 0, -1), axis=0)
    keep_previous(b.frames(x, -1))
    keep_begun(b.op("Or", begun, b.constant([True], np.bool_)))
    current = _affine(b, b.op("Concat", x, bones, b.op("Sub", x, before), axis=3), op, np.float64)
    _send_current(b, b.cast(b.op("Round", current), np.float32), op)


def _s3_engine(b: OnnxBuilder, op: S3Engine, graph: Graph) -> None:
    query, buffer = (b.cast(spikes, np.float32) for spikes in _spikes(b, op, graph))
    # Copied for each joint: ONNX Runtime broadcasts over a long last stretch much faster than over a short one.
    decay, gain = (
        b.constant(np.tile(value, (op.shape.positions, 1)), np.float32, name)
        for name, value in (("decay", op.decay), ("gain", op.gain))
    )
    drive = b.op("Add", b.op("Mul", buffer, gain), b.constant(0.5, np.float32))

    def remember(body: OnnxBuilder, memory: str, frame: str) -> tuple[str, str]:
        memory = body.op("Floor", body.op("Add", body.op("Mul", memory, decay), frame))
        return memory, memory

    memory = b.scan("memory", drive, np.float32, _signal(op.shape)[1:], remember)
    _send_current(b, _affine(b, b.op("Mul", query, memory), op, np.float32), op)


def _fire(body: OnnxBuilder, test: str, voltage: str, threshold: str) -> tuple[str, str]:
    spikes = body.op(test, voltage, threshold)
    return body.op("Where", spikes, body.constant(0, np.float64), voltage), body.cast(spikes, np.float64)


def _lif(b: OnnxBuilder, op: HostLif, graph: Graph) -> None:
    assert isinstance(op.neuron, FixedLif)
    shape = _signal(op.shape)
    unit = b.constant(VOLTAGE_UNIT, np.float64)
    current = b.op("Mul", b.cast(b.input(op.sources[0], np.int16, shape), np.float64), unit)
    drive = b.op("Add", current, b.constant(op.neuron.bias, np.float64, "bias"))
    leak = b.constant(op.neuron.keep / DECAY_UNIT, np.float64, "leak")
    threshold = b.op("Mul", b.constant(op.neuron.threshold, np.float64, "threshold"), unit)

    def step(body: OnnxBuilder, voltage: str, frame: str) -> tuple[str, str]:
        kept = body.cast(body.cast(body.op("Mul", voltage, leak), np.int32), np.float64)  # towards zero
        return _fire(body, "Greater", body.clip(body.op("Add", kept, frame), VOLTAGE_LIMIT, np.float64), threshold)

    b.output(op.name, b.cast(b.scan("voltage", drive, np.float64, shape[1:], step), np.uint8), np.uint8, shape)


def _head(b: OnnxBuilder, op: Head, graph: Graph) -> None:
    x = b.op("Sum", *(b.cast(spikes, np.float32) for spikes in _spikes(b, op, graph)))
    x = b.op("Reshape", x, b.constant([0, -1, graph.copies * graph.shape(op.sources[0]).positions, len(op.weight)]))
    current = _affine(b, b.cast(b.op("ReduceSum", x, b.constant([2]), keepdims=0), np.float64), op, np.float64)
    if op.readout is not None:
        current = _readout(b, current, op.readout, ["clips", op.shape.channels])
    if op.summed:
        total, keep_total = b.state("total", np.float64, [1, "clips", op.shape.channels])
        current = b.op("Add", b.op("CumSum", current, b.constant(0)), total)
        keep_total(b.frames(current, -1))
    b.output(op.name, current, np.float64, ["frames", "clips", op.shape.channels])


def _readout(b: OnnxBuilder, current: str, lif: Lif, shape: Dimensions) -> str:
    leak, threshold = (
        b.constant(lif.leak, np.float64, "leak"),
        b.constant(lif.threshold, np.float64, "threshold"),
    )

    def step(body: OnnxBuilder, voltage: str, frame: str) -> tuple[str, str]:
        return _fire(body, "GreaterOrEqual", body.op("Add", body.op("Mul", voltage, leak), frame), threshold)

    return b.scan("voltage", current, np.float64, shape, step)


HANDLERS: dict[type, Callable[[OnnxBuilder, Any, Graph], None]] = {
    Embedding: _embedding,
    S3Engine: _s3_engine,
    HostLif: _lif,
    Head: _head,
}
