"""The conventions that writing and reading NIR share."""

import json
from typing import Any

import nir
import numpy as np
from numpy.typing import ArrayLike

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.signals import Shape

DT = 1e-4  # seconds a step; NIR has no field for it, and its importers assume this value
METADATA_KEY = "s3t_deploy"  # holds one JSON object
INPUT_PREFIX = "in."


def input_name(signal: str) -> str:
    return INPUT_PREFIX + signal


def output_name(signal: str) -> str:
    return f"out.{signal}"


def synapse_name(population: str, index: int) -> str:
    return f"{population}.synapses_{index}"


def delay_name(synapses: str) -> str:
    return f"{synapses}.delay"


def metadata(**facts: object) -> dict[str, str]:
    return {METADATA_KEY: json.dumps(facts)}


def facts_of(node: nir.NIRNode) -> dict[str, Any]:
    return json.loads(node.metadata.get(METADATA_KEY, "{}"))


def nested(
    nodes: dict[str, nir.NIRNode],
    edges: list[tuple[str, str]],
    shape: Shape,
    sends: Shape | None = None,
    **facts: object,
) -> nir.NIRGraph:
    """Several nodes in one's place, between the ports "input" and "output"."""
    inlet, outlet = nir.Input(np.array(shape.axes)), nir.Output(np.array((sends or shape).axes))
    return nir.NIRGraph({"input": inlet, **nodes, "output": outlet}, edges, metadata=metadata(**facts))


def full(values: ArrayLike, shape: Shape, dtype: type = np.float64) -> Array:
    """Values that broadcast to (positions, channels), at the full shape that NIR calls for."""
    return shape.to_axes(np.broadcast_to(np.asarray(values, dtype), shape.grid)).copy()


def folded(values: Array, axis: int | None, what: str) -> Array:
    """One of the copies that `full` made. Copies that differ are a ValueError."""
    low = values.min(axis=axis)
    if not (low == values.max(axis=axis)).all():
        raise ValueError(f"{what} differs between neurons that share it on the chip")
    return np.asarray(low)


def by_channel(values: Array, what: str) -> Array:
    return folded(values.reshape(len(values), -1), 1, what)


def whole(values: Array, what: str, dtype: type = np.int32) -> Array:
    rounded = np.rint(values)
    if not (np.abs(values - rounded) < 1e-6).all() or np.abs(rounded).max() > np.iinfo(dtype).max:
        raise ValueError(f"{what} is not a whole number within range")
    return np.asarray(rounded).astype(dtype)


def same_spelling(found: nir.NIRGraph, wanted: nir.NIRGraph) -> bool:
    """Whether two nested graphs have the same edges, and nodes with the same parameters."""

    def same(ours: nir.NIRNode, theirs: nir.NIRNode) -> bool:
        arrays = {key: value for key, value in vars(ours).items() if isinstance(value, np.ndarray)}
        close = (np.allclose(value, getattr(theirs, key), rtol=1e-9, atol=0) for key, value in arrays.items())
        return type(ours) is type(theirs) and all(close)

    wired = set(map(tuple, found.edges)) == set(wanted.edges)
    return wired and all(same(node, found.nodes[name]) for name, node in wanted.nodes.items())
