"""Any kind of neuron as a Lava process that runs the kind's own `step`. On Loihi 2 it would need microcode."""

from typing import Any

import numpy as np

from s3t_deploy.ir.neurons import Neuron
from s3t_deploy.mapping.clock import Clock
from s3t_deploy.runtime.engines.clocked import ClockedNeurons
from s3t_deploy.runtime.engines.lava import compat as lava


class Programmed(lava.AbstractProcess):
    """Each constant of the kind that is an array is also a variable of that name."""

    def __init__(self, name: str, neuron: Neuron, size: int, clock: Clock) -> None:
        super().__init__(name=name, neuron=neuron, size=size, clock=clock)
        self.a_in, self.s_out = lava.InPort(shape=(size,)), lava.OutPort(shape=(size,))
        for constant, values in neuron.arrays.items():
            setattr(self, constant, lava.Var(shape=values.shape, init=values))

    def make_model(self) -> type:
        constants = {name: lava.LavaPyType(np.ndarray, np.int64) for name in self.proc_params["neuron"].arrays}
        model = lava.requires(lava.CPU)(type("ProgrammedModel", (_Model,), constants))
        return lava.implements(proc=Programmed, protocol=lava.LoihiProtocol)(model)


class _Model(lava.PyLoihiProcessModel):
    a_in: Any = lava.LavaPyType(lava.PyInPort.VEC_DENSE, np.int32, precision=24)
    s_out: Any = lava.LavaPyType(lava.PyOutPort.VEC_DENSE, np.int32, precision=24)

    def __init__(self, proc_params: Any) -> None:
        super().__init__(proc_params)
        self.neurons = ClockedNeurons(proc_params["neuron"], (proc_params["size"],), proc_params["clock"])

    def run_spk(self) -> None:
        self.s_out.send(self.neurons.step(self.a_in.recv()).astype(np.int32))
