"""The kinds of synapse group, a file each."""

from s3t_deploy.ir.synapses.base import Synapses
from s3t_deploy.ir.synapses.conv import Conv
from s3t_deploy.ir.synapses.dense import Dense
from s3t_deploy.ir.synapses.kernel import Kernel
from s3t_deploy.ir.synapses.one_to_one import OneToOne
from s3t_deploy.ir.synapses.routing import Routing

__all__ = ["KINDS", "Conv", "Dense", "Kernel", "OneToOne", "Routing", "Synapses"]

KINDS: list[type[Synapses]] = [Kernel, Routing, OneToOne, Conv, Dense]
