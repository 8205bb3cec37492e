"""Reading an integer chip stage back from NIR. A value that the chip cannot hold is a ValueError."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import nir
import numpy as np

from s3t_deploy.converters.to_nir import spell_gated_memory
from s3t_deploy.ir.arithmetic import DECAY_UNIT, MEMORY_UNIT, VOLTAGE_UNIT, Array
from s3t_deploy.ir.chip_ops import (
    FixedLif,
    GatedMemory,
    Kernel,
    Neuron,
    OneToOne,
    Population,
    Rectifier,
    Routing,
    Synapses,
    Threshold,
)
from s3t_deploy.ir.nir_names import DT, INPUT_PREFIX, METADATA_KEY


def from_nir(stage: nir.NIRGraph, names: Sequence[str]) -> list[Population]:
    """The named populations, each with the synapse groups that lead into it."""
    feeds: dict[str, list[str]] = defaultdict(list)
    for source, target in stage.edges:
        feeds[target].append(source)
    populations = []
    for name in names:
        node = stage.nodes[name]
        channels = int(next(iter(node.output_type.values()))[0])
        synapses = tuple(_synapses(group, stage, feeds) for group in feeds[name])
        populations.append(Population(name, channels, _neurons(name, node), synapses))
    return populations


def _facts(node: nir.NIRNode) -> dict[str, Any]:
    return json.loads(node.metadata[METADATA_KEY])


def _whole(values: Array, what: str, dtype: type = np.int32) -> Array:
    rounded = np.rint(values)
    if not (np.abs(values - rounded) < 1e-6).all() or np.abs(rounded).max() > np.iinfo(dtype).max:
        raise ValueError(f"{what} is not a whole number within range")
    return np.asarray(rounded).astype(dtype)


def _folded(values: Array, axis: int | None, what: str) -> Array:
    """One of the copies that NIR's full shapes call for."""
    low = values.min(axis=axis)
    if not (low == values.max(axis=axis)).all():
        raise ValueError(f"{what} differs between neurons that share it on the chip")
    return np.asarray(low)


def _synapses(name: str, stage: nir.NIRGraph, feeds: dict[str, list[str]]) -> Synapses:
    node, sources, lag = stage.nodes[name], feeds[name], 0
    if isinstance(delay := stage.nodes[sources[0]], nir.Delay):
        lag = int(_whole(_folded(delay.delay, None, f"the delay of {name}") / DT, f"the delay of {name} in steps"))
        sources = feeds[sources[0]]
    what = f"a weight of {name}"
    kind: type[Synapses]
    if isinstance(node, nir.Conv1d) and node.weight.shape[2] == 1 and not node.bias.any():
        kind, weight = Kernel, node.weight[:, :, 0]
    elif isinstance(node, nir.Linear):
        by_head = node.weight.reshape(_facts(node)["heads"], -1, *node.weight.shape[1:])
        kind, weight = Routing, _folded(by_head, 1, what)
    elif isinstance(node, nir.Scale):
        kind, weight = OneToOne, _folded(node.scale, None, what)
    else:
        raise ValueError(f"{name} is no Scale, Linear or 1x1 Conv1d without bias")
    signals = tuple(source.removeprefix(INPUT_PREFIX) for source in sources)
    return kind(signals, _whole(weight, what, np.int16), lag, int(_facts(node)["bits"]))


def _gated_memory(name: str, node: nir.NIRGraph) -> GatedMemory:
    memory = node.nodes["memory"]
    steps = _folded(memory.tau, 1, f"tau of {name}") / DT
    neuron = GatedMemory(
        keep=_whole((1 - 1 / steps) * DECAY_UNIT, f"a decay of {name}"),
        gain=_whole(_folded(memory.r, 1, f"r of {name}") / steps * MEMORY_UNIT, f"a gain of {name}"),
        ceiling=sum(part.startswith("over_") for part in node.nodes),
    )
    wanted = spell_gated_memory(neuron, memory.tau.shape)
    parameters = [(part, key) for part in wanted.nodes for key in ("threshold", "scale", "v_leak")]
    if set(map(tuple, node.edges)) != set(wanted.edges) or not all(
        np.array_equal(getattr(node.nodes[part], key, 0), getattr(wanted.nodes[part], key, 0))
        for part, key in parameters
    ):
        raise ValueError(f"the nodes of {name} do not add up to a gated memory")
    return neuron


def _neurons(name: str, node: nir.NIRNode) -> Neuron:
    what = f"the threshold of {name}"
    if isinstance(node, nir.Threshold):
        return Threshold(int(_whole(_folded(node.threshold, None, what), what)))
    if isinstance(node, nir.NIRGraph) and _facts(node)["neuron"] == "rectifier":
        parts = {_neurons(name, part) for part in node.nodes.values() if isinstance(part, nir.Threshold)}
        if parts != {Threshold(level) for level in range(len(parts))}:
            raise ValueError(f"the thresholds of {name} do not add up to a rectifier")
        return Rectifier(len(parts))
    if isinstance(node, nir.NIRGraph) and _facts(node)["neuron"] == "gated memory":
        return _gated_memory(name, node)
    if not isinstance(node, nir.LIF):
        raise ValueError(f"{name} is a {type(node).__name__}, which the chip does not run")
    steps = _folded(node.tau, None, f"tau of {name}") / DT
    if node.v_reset.any() or not np.allclose(node.r, steps):
        raise ValueError(f"{name} needs v_reset = 0 and r = tau / dt")
    bias = _folded(node.v_leak, 1, f"v_leak of {name}") / steps * VOLTAGE_UNIT
    return FixedLif(
        keep=int(_whole((1 - 1 / steps) * DECAY_UNIT, f"the decay of {name}")),
        threshold=int(_whole(_folded(node.v_threshold, None, what), what)),
        bias=_whole(bias, f"a bias of {name}"),
    )
