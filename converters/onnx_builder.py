"""A small helper for writing ONNX graphs whose state is explicit."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper

from s3t_deploy.converters.onnx_names import NEXT_PREFIX, STATE_PREFIX

OPSET = 21
Dimensions = Sequence[int | str]


def _type(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class OnnxBuilder:
    """Each method adds to the graph and returns the name of the value that it made."""

    def __init__(self, prefix: str = "") -> None:
        self.prefix = prefix
        self.nodes: list[onnx.NodeProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []
        self.outputs: list[onnx.ValueInfoProto] = []
        self.constants: list[onnx.TensorProto] = []

    def input(self, name: str, dtype: DTypeLike, shape: Dimensions) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, _type(dtype), shape))
        return name

    def output(self, name: str, value: str, dtype: DTypeLike, shape: Dimensions) -> None:
        self.nodes.append(helper.make_node("Identity", [value], [name]))
        self.outputs.append(helper.make_tensor_value_info(name, _type(dtype), shape))

    def state(self, name: str, dtype: DTypeLike, shape: Dimensions) -> tuple[str, Callable[[str], None]]:
        """A value that is zero after a reset, and the function that sets it for the next call."""
        return self.input(STATE_PREFIX + name, dtype, shape), lambda value: self.output(
            NEXT_PREFIX + name, value, dtype, shape
        )

    def constant(self, value: ArrayLike, dtype: DTypeLike = np.int64, name: str = "") -> str:
        name = name or f"{self.prefix}constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"{self.prefix}{kind.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name

    def cast(self, value: str, dtype: DTypeLike) -> str:
        return self.op("Cast", value, to=_type(dtype))

    def clip(self, value: str, limit: float, dtype: DTypeLike) -> str:
        return self.op("Clip", value, self.constant(-limit, dtype), self.constant(limit, dtype))

    def frames(self, value: str, first: int, stop: int = 2**31) -> str:
        return self.op("Slice", value, self.constant([first]), self.constant([stop]))

    def scan(
        self,
        name: str,
        sequence: str,
        dtype: DTypeLike,
        shape: Dimensions,
        step: Callable[["OnnxBuilder", str, str], tuple[str, str]],
    ) -> str:
        """Run `step(body, state, frame) -> (next state, output)` over frames, keeping the state `name`."""
        state, keep = self.state(name, dtype, shape)
        body = OnnxBuilder(f"{name}_")
        results = step(body, body.input(f"{name}_before", dtype, shape), body.input(f"{name}_frame", dtype, shape))
        for suffix, value in zip(("after", "sent"), results, strict=True):
            body.output(f"{name}_{suffix}", value, dtype, shape)
        outputs = [f"{name}_last", f"{name}_frames"]
        self.nodes.append(
            helper.make_node("Scan", [state, sequence], outputs, body=body.graph(name), num_scan_inputs=1)
        )
        keep(outputs[0])
        return outputs[1]

    def graph(self, name: str) -> onnx.GraphProto:
        # State comes last, so the signals keep their order at the front.
        inputs = sorted(self.inputs, key=lambda value: value.name.startswith(STATE_PREFIX))
        outputs = sorted(self.outputs, key=lambda value: value.name.startswith(NEXT_PREFIX))
        return helper.make_graph(self.nodes, name, inputs, outputs, self.constants)

    def model(self, name: str) -> onnx.ModelProto:
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(self.graph(name), opset_imports=opsets, ir_version=10, producer_name="s3t-deploy")
