"""The kinds of neuron, a file each."""

from s3t_deploy.ir.neurons.base import Neuron
from s3t_deploy.ir.neurons.change import Change
from s3t_deploy.ir.neurons.cuba import Cuba, FixedCuba
from s3t_deploy.ir.neurons.fixed_lif import FixedLif
from s3t_deploy.ir.neurons.gated_memory import GatedMemory
from s3t_deploy.ir.neurons.lif import Lif
from s3t_deploy.ir.neurons.rectifier import Rectifier, relay
from s3t_deploy.ir.neurons.threshold import Threshold

__all__ = [
    "KINDS",
    "Change",
    "Cuba",
    "FixedCuba",
    "FixedLif",
    "GatedMemory",
    "Lif",
    "Neuron",
    "Rectifier",
    "Threshold",
    "relay",
]

KINDS: list[type[Neuron]] = [Lif, FixedLif, Threshold, Rectifier, GatedMemory, Cuba, FixedCuba, Change]
