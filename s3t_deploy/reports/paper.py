"""The paper's own energy formula (eq. 12 and 13), which counts arithmetic and nothing else."""

from collections.abc import Callable
from dataclasses import dataclass

from s3t_deploy.compiler.passes.move_engine import engines_on_host
from s3t_deploy.ir.chip_ops import OneToOne, Routing, Synapses
from s3t_deploy.ir.graph import LOGITS, SKELETON, Graph

MAC_PJ = 4.6
AC_PJ = 0.9
_S3_MACS = 3  # for each neuron and frame: the decay, the input and the gate


@dataclass(frozen=True)
class PaperEnergy:
    """For one clip."""

    macs: int
    sops: float  # eq. 13 as the paper applies it: each layer's operations times its own firing rate
    sops_by_input: float  # what the layers really do: operations follow the spikes that arrive
    dense_macs: int
    energy_mj: float
    energy_by_input_mj: float
    dense_mj: float
    share_of_dense: float
    share_of_dense_by_input: float


def host_macs(graph: Graph) -> int:
    """Multiply-accumulates a clip in the host's ops, which for the paper's partition is eq. 12."""
    positions, total = graph.persons * graph.joints, 0
    for op in graph.host_ops:
        if op.name == LOGITS:
            total += graph.channels(op.sources[0]) * op.channels
        elif SKELETON in op.sources:
            total += positions * 3 * op.channels
        elif graph.is_current(op.name):
            total += positions * op.channels * (op.channels + _S3_MACS)
    return total * graph.window


def paper_energy(graph: Graph, rate: Callable[[str], float]) -> PaperEnergy:
    """`rate` gives a signal's spikes a neuron and frame."""
    graph = engines_on_host(graph)  # the formula counts them as MACs wherever they run
    dense, sops, by_input = 0, 0.0, 0.0
    for layer in graph.populations:
        if layer.name in graph.layers and not isinstance(layer.synapses[0], OneToOne):
            operations = (
                graph.window * graph.persons * graph.joints * layer.channels * _fan_in(layer.synapses[0], graph)
            )
            dense += operations
            sops += operations * rate(layer.name)
            by_input += operations * sum(rate(source) for group in layer.synapses for source in group.sources)
    macs = host_macs(graph)
    energy, energy_by_input = ((macs * MAC_PJ + count * AC_PJ) / 1e9 for count in (sops, by_input))
    dense_mj = (macs + dense) * MAC_PJ / 1e9
    return PaperEnergy(
        macs,
        sops,
        by_input,
        macs + dense,
        energy,
        energy_by_input,
        dense_mj,
        energy / dense_mj,
        energy_by_input / dense_mj,
    )


def _fan_in(group: Synapses, graph: Graph) -> int:
    return graph.joints if isinstance(group, Routing) else group.weight.shape[1]
