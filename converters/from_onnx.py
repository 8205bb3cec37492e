"""Reading the parameters of a host op back from its ONNX model, for the reference engine and analyses."""

import numpy as np
import onnx

from s3t_deploy.ir.arithmetic import DECAY_UNIT
from s3t_deploy.ir.graph import Graph
from s3t_deploy.ir.host_ops import (
    EMBEDDING,
    HOST_LIF,
    S3_ENGINE,
    Embedding,
    Head,
    HostLif,
    HostOp,
    HostProgram,
    S3Engine,
)
from s3t_deploy.ir.neurons import FixedLif, Lif


def with_host_ops(graph: Graph) -> Graph:
    """A bundle's graph with every ONNX model opened up."""
    return graph.with_nodes(from_onnx(node) if isinstance(node, HostProgram) else node for node in graph.nodes)


def from_onnx(program: HostProgram) -> HostOp:
    graph = onnx.load_from_string(program.model).graph
    p = {tensor.name: onnx.numpy_helper.to_array(tensor).astype(np.float64) for tensor in graph.initializer}
    wiring = (program.name, program.sources, program.shape)
    if program.kind is EMBEDDING:
        parents = p["parents"].astype(np.int64)
        return Embedding(*wiring, p["gain"], p["offset"], parents, p["weight"], p["bias"], program.limit)
    if program.kind is S3_ENGINE:
        return S3Engine(*wiring, p["decay"][0], p["gain"][0], p["weight"], p["bias"], program.limit)
    if program.kind is HOST_LIF:
        return HostLif(*wiring, FixedLif(int(p["leak"] * DECAY_UNIT), int(p["threshold"]), p["bias"].astype(np.int32)))
    readout = Lif(float(p["leak"]), float(p["threshold"]), np.zeros(len(p["bias"]))) if "leak" in p else None
    return Head(*wiring, p["weight"], p["bias"], readout, any(node.op_type == "CumSum" for node in graph.node))
