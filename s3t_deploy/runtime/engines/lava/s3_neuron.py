"""The on-chip S3-Engine as a Lava process. On Loihi 2 it would need microcode."""

from typing import Any

import numpy as np

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.chip_ops import GatedMemory
from s3t_deploy.runtime.engines.lava import compat as lava
from s3t_deploy.runtime.engines.reference import step_neurons


class S3Neuron(lava.AbstractProcess):
    """`GatedMemory`, cleared periodically as `LIFReset` is."""

    def __init__(self, name: str, keep: Array, gain: Array, ceiling: int, interval: int, offset: int) -> None:
        super().__init__(name=name, ceiling=ceiling, reset_interval=interval, reset_offset=offset)
        self.a_in, self.s_out = lava.InPort(shape=keep.shape), lava.OutPort(shape=keep.shape)
        self.keep, self.gain, self.memory = (lava.Var(shape=keep.shape, init=values) for values in (keep, gain, 0))

    def make_model(self) -> type:
        return _S3NeuronModel


@lava.implements(proc=S3Neuron, protocol=lava.LoihiProtocol)
@lava.requires(lava.CPU)
class _S3NeuronModel(lava.PyLoihiProcessModel):
    a_in: Any = lava.LavaPyType(lava.PyInPort.VEC_DENSE, np.int32, precision=16)
    s_out: Any = lava.LavaPyType(lava.PyOutPort.VEC_DENSE, np.int32, precision=24)
    keep: Any = lava.LavaPyType(np.ndarray, np.int32, precision=12)
    gain: Any = lava.LavaPyType(np.ndarray, np.int32, precision=16)
    memory: Any = lava.LavaPyType(np.ndarray, np.int32, precision=24)

    def run_spk(self) -> None:
        if self.time_step % self.proc_params["reset_interval"] == self.proc_params["reset_offset"]:
            self.memory[:] = 0
        neuron = GatedMemory(self.keep, self.gain, self.proc_params["ceiling"])
        spikes, self.memory[:] = step_neurons(neuron, self.memory, self.a_in.recv())
        self.s_out.send(spikes.astype(np.int32))
