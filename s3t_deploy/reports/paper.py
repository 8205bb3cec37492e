"""The paper's own energy formula (eq. 12 and 13), which counts arithmetic and nothing else."""

from collections.abc import Callable
from dataclasses import dataclass

from s3t_deploy.ir.graph import Graph

MAC_PJ = 4.6
AC_PJ = 0.9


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


def paper_energy(graph: Graph, frames: int, rate: Callable[[str], float]) -> PaperEnergy:
    """`graph` has its S3-Engines on the host, since the formula counts them as MACs wherever they run.

    `rate` gives a signal's spikes a neuron and frame.
    """
    dense, sops, by_input = 0, 0.0, 0.0
    for layer in graph.populations:
        if layer.is_layer and (learnt := [group for group in layer.synapses if group.is_learnt]):
            updates = frames * graph.copies * layer.shape.size
            operations = updates * max(group.fan_in() for group in learnt)  # Q's and K's two groups are one product
            dense += operations
            sops += operations * rate(layer.name)
            by_input += sum(updates * group.fan_in() * rate(source) for group in learnt for source in group.sources)
    macs = frames * graph.host_macs()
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
        energy / (dense_mj or 1),
        energy_by_input / (dense_mj or 1),
    )
