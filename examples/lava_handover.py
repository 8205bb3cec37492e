"""Connect and run a bundle's Lava processes yourself: python examples/lava_handover.py BUNDLE CLIP.

Lava's ring buffers stand in for the host, and play back the currents that native computed for the clip.
"""

import sys

import numpy as np

import s3t_deploy


def main(bundle: str, clip: str) -> None:
    network = s3t_deploy.lava_network(bundle)  # before Lava is imported: this also fits it to today's Python
    from lava.magma.core.run_conditions import RunSteps
    from lava.proc.io import sink, source

    expected = s3t_deploy.simulate(bundle, stream=clip, backend="native")
    steps = network.window + max(outlet.first_step for outlet in network.outlets.values())
    for inlet in network.inlets:
        frames = expected.host_signals[inlet.signal].reshape(network.window, -1)
        timed = np.pad(frames, [(inlet.first_step, steps), (0, 0)])[:steps].astype(np.int32)
        for port in inlet.ports:
            source.RingBuffer(data=timed.T.reshape(*port.shape, steps)).s_out.connect(port)
    recorders = {
        name: sink.RingBuffer(shape=network.outlets[name].port.shape, buffer=steps) for name in expected.spikes
    }
    for name, recorder in recorders.items():
        network.outlets[name].port.connect(recorder.a_in)

    running = []
    try:
        for process in network.processes:  # stages that only the host joins run apart
            if process.runtime is None:
                running.append(process)
                process.run(RunSteps(steps), network.run_config)
        for name, recorder in recorders.items():
            outlet = network.outlets[name]
            sent = recorder.data.get().T[outlet.first_step :][: network.window]
            spikes = sent.reshape(network.window, network.persons, network.joints, -1)[..., outlet.channels]
            differing = np.count_nonzero(spikes.swapaxes(2, 3) != expected.spike_trains[name])
            print(f"{name}: {int(spikes.sum())} spikes, {differing} differ from native")
    finally:
        for process in running:
            process.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
