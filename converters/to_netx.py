"""Writing the linear chains of an integer graph in lava-dl's NetX HDF5 format, which holds nothing else."""

import io
from pathlib import Path

import h5py
import numpy as np

from s3t_deploy.ir.arithmetic import DECAY_UNIT, VOLTAGE_UNIT
from s3t_deploy.ir.chip_ops import FixedLif, Kernel, Population
from s3t_deploy.ir.graph import Graph

Chain = list[Population]
CANNOT_HOLD = (
    "NetX holds only chains of layers with one input, so these files leave out residual sums, the temporal "
    "gradient, K AND V, LSTR, the S3-Engine and the host's stages"
)


def chains(graph: Graph) -> list[Chain]:
    """Runs of projection-and-LIF layers, in which each but the first reads only the one before."""
    by_end: dict[tuple[str, ...], Chain] = {}
    for layer in graph.populations:
        if isinstance(layer.neuron, FixedLif) and all(isinstance(group, Kernel) for group in layer.synapses):
            by_end[(layer.name,)] = [*by_end.pop(layer.sources, []), layer]
    return list(by_end.values())


def describe_input(chain: Chain) -> str:
    """Synapse groups lie one after another along the input's channels."""
    return ", then ".join(" + ".join(group.sources) for group in chain[0].synapses)


def write_netx(path: Path, chain: Chain, graph: Graph) -> None:
    weights = [np.concatenate([group.weight for group in layer.synapses], axis=1) for layer in chain]
    peak = max(sum(map(graph.peak, group.sources)) for group in chain[0].synapses)
    with h5py.File(content := io.BytesIO(), "w") as file:  # on a full disk, HDF5 itself crashes the process
        # The format has no field for these, so they are attributes that name the loader's arguments.
        file.attrs.update(input_message_bits=0 if peak == 1 else 8, reset_interval=graph.window, reset_offset=1)
        file.attrs["input"] = describe_input(chain)
        _fill(file, 0, {"type": "input", "shape": [weights[0].shape[1], 1, graph.joints]})
        for index, (layer, weight) in enumerate(zip(chain, weights, strict=True), 1):
            assert isinstance(layer.neuron, FixedLif) and not (layer.neuron.bias % VOLTAGE_UNIT).any()
            fields = {
                "type": "conv",
                "name": layer.name,
                "shape": [layer.channels, 1, graph.joints],
                "weight": weight.astype(np.int32)[:, :, None, None],
                "bias": layer.neuron.bias // VOLTAGE_UNIT,
                "stride": [1, 1],
                "padding": [0, 0],
                "dilation": [1, 1],
                "groups": 1,
                "neuron/type": "CUBA",
                "neuron/iDecay": DECAY_UNIT,
                "neuron/vDecay": DECAY_UNIT - layer.neuron.keep,
                "neuron/vThMant": layer.neuron.threshold,
            }
            _fill(file, index, fields)
    path.write_bytes(content.getvalue())


def _fill(file: h5py.File, index: int, fields: dict[str, object]) -> None:
    for name, value in fields.items():
        file[f"layer/{index}/{name}"] = np.array([value.encode()]) if isinstance(value, str) else value
