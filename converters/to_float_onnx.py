"""Writing a whole float graph as one ONNX model that takes a frame a call.

It maps `skeleton` (clips, persons, joints, 3), already preprocessed, to the running `logits` (clips, classes).
Each `state.X` input is zero at a clip's start, and after that the `next.X` output of the call before.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike

from s3t_deploy.converters.onnx_builder import OnnxBuilder, Shape
from s3t_deploy.ir.chip_ops import Kernel, Lif, Population, Rectifier, Routing, Synapses, Threshold
from s3t_deploy.ir.graph import LOGITS, SKELETON, START, Graph
from s3t_deploy.ir.host_ops import Embedding, Head, S3Engine


def to_float_onnx(graph: Graph, dtype: DTypeLike = np.float32) -> onnx.ModelProto:
    """`graph` is as lowering gave it."""
    writer = _Writer(graph, dtype)
    handlers: dict[type, Callable[[Any], str]] = {
        Population: writer.population,
        Embedding: writer.embedding,
        S3Engine: writer.s3_engine,
        Head: writer.head,
    }
    for node in graph.nodes:
        writer.signals[node.name] = handlers[type(node)](node)
    writer.output("logits", writer.signals[LOGITS], dtype, ["clips", graph.channels(LOGITS)])
    return writer.model("s3t-former")


class _Writer(OnnxBuilder):
    def __init__(self, graph: Graph, dtype: DTypeLike) -> None:
        super().__init__()
        self.network, self.dtype = graph, dtype
        skeleton = self.input(SKELETON, np.float32, self.shape(3))
        self.begun, keep = self.state("begun", dtype, ["clips", 1, 1, 1])
        keep(self.op("Max", self.begun, self.number(1)))
        self.signals = {SKELETON: self.cast(skeleton, dtype), START: self.op("Sub", self.number(1), self.begun)}
        self.delayed: dict[str, str] = {}

    def shape(self, channels: int) -> Shape:
        return ["clips", self.network.persons, self.network.joints, channels]

    def number(self, value: ArrayLike) -> str:
        return self.constant(value, self.dtype)

    def before(self, name: str, value: str, channels: int) -> str:
        if name not in self.delayed:
            self.delayed[name], keep = self.state(f"{name}.previous", self.dtype, self.shape(channels))
            keep(value)
        return self.delayed[name]

    def total(self, values: list[str]) -> str:
        return values[0] if len(values) == 1 else self.op("Add", self.total(values[:-1]), values[-1])

    def affine(self, x: str, op: Embedding | S3Engine | Head) -> str:
        return self.op("Add", self.op("MatMul", x, self.number(op.weight)), self.number(op.bias))

    def transmit(self, group: Synapses, channels: int) -> str:
        sources = [self.before(s, self.signals[s], channels) if group.lag else self.signals[s] for s in group.sources]
        x = self.total(sources)
        if isinstance(group, Kernel):
            return self.op("MatMul", x, self.number(group.weight.T))
        if isinstance(group, Routing):
            by_head = self.op("Reshape", x, self.constant([0, 0, 0, len(group.weight), -1]))
            routed = self.op("MatMul", self.number(group.weight), self.op("Transpose", by_head, perm=[0, 1, 3, 2, 4]))
            return self.op("Reshape", self.op("Transpose", routed, perm=[0, 1, 3, 2, 4]), self.constant([0, 0, 0, -1]))
        return x if group.weight == 1 else self.op("Mul", x, self.number(group.weight))

    def lif(self, name: str, lif: Lif, current: str, shape: Shape) -> str:
        voltage, keep = self.state(f"{name}.voltage", self.dtype, shape)
        current = self.op("Add", current, self.number(lif.bias)) if lif.bias.any() else current
        charged = self.op("Add", self.op("Mul", voltage, self.number(lif.leak)), current)
        silent = self.cast(self.op("Less", charged, self.number(lif.threshold)), self.dtype)
        keep(self.op("Mul", charged, silent))
        return self.op("Sub", self.number(1), silent)

    def population(self, node: Population) -> str:
        current = self.total([self.transmit(group, node.channels) for group in node.synapses])
        if isinstance(node.neuron, Lif):
            return self.lif(node.name, node.neuron, current, self.shape(node.channels))
        if isinstance(node.neuron, Threshold):
            return self.cast(self.op("Greater", current, self.number(node.neuron.level)), self.dtype)
        assert isinstance(node.neuron, Rectifier)
        return self.op("Max", current, self.number(0))

    def embedding(self, op: Embedding) -> str:
        x = self.op("Add", self.op("Mul", self.signals[SKELETON], self.number(op.gain)), self.number(op.offset))
        bones = self.op("Sub", x, self.op("Gather", x, self.constant(op.parents), axis=2))
        motion = self.op("Mul", self.op("Sub", x, self.before(op.name, x, 3)), self.begun)
        return self.affine(self.op("Concat", x, bones, motion, axis=3), op)

    def s3_engine(self, op: S3Engine) -> str:
        query, buffer = (self.signals[source] for source in op.sources)
        kept, keep = self.state(f"{op.name}.memory", self.dtype, self.shape(op.channels))
        parts = [self.op("Mul", kept, self.number(op.decay)), self.op("Mul", buffer, self.number(op.gain))]
        keep(memory := self.total(parts))
        return self.affine(self.op("Mul", query, memory), op)

    def head(self, op: Head) -> str:
        x = self.total([self.signals[source] for source in op.sources])
        current = self.affine(self.op("ReduceSum", x, self.constant([1, 2]), keepdims=0), op)
        if op.readout is not None:
            current = self.lif(op.name, op.readout, current, ["clips", op.channels])
        earlier, keep = self.state("logits", self.dtype, ["clips", op.channels])
        keep(logits := self.op("Add", earlier, current))
        return logits
