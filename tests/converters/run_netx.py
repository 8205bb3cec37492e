"""python -m tests.converters.run_netx FILE.net INPUT.npy OUTPUT.npy: run a chain with lava-dl's own loader."""

import sys
from unittest import mock

import h5py
import numpy as np

from s3t_deploy.runtime.engines.lava import compat


def main(path, inputs, outputs):
    # The loader imports SLAYER for one helper of another neuron type, and SLAYER needs an old torch.
    for name in ("slayer", "slayer.neuron", "slayer.neuron.rf"):
        sys.modules[f"lava.lib.dl.{name}"] = mock.Mock()
    from lava.lib.dl.netx.hdf5 import Network
    from lava.magma.core.run_conditions import RunSteps
    from lava.proc.io import sink, source

    with h5py.File(path) as file:
        arguments = {name: int(value) for name, value in file.attrs.items() if name != "input"}
    network, frames = Network(path, **arguments), np.load(inputs)  # (steps, joints, channels)
    steps = len(frames) + len(network)
    feed = source.RingBuffer(data=np.moveaxis(frames, 0, -1)[:, None].astype(np.int32))
    recorder = sink.RingBuffer(shape=network.out.shape, buffer=steps)
    feed.s_out.connect(network.inp)
    network.out.connect(recorder.a_in)
    network.run(RunSteps(steps), compat.Loihi2SimCfg(select_tag="fixed_pt"))
    np.save(outputs, np.moveaxis(recorder.data.get()[:, 0], -1, 0)[len(network) :])
    network.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
