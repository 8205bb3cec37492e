"""Runs the test vectors through the Lava graph and the host loop, and compares every signal."""

import argparse
import multiprocessing
import os
import resource
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # thread pools do not survive Lava's fork

import lava_compat as lava  # before Lava itself

# isort: split
import numpy as np
from host import Host
from lava.magma.core.run_conditions import RunSteps
from lava.proc.conv import utils
from lava_graph import Custom, build, connect, simulation, size_of
from network import FOLDER, NETWORK, SIGNALS
from numpy.lib.stride_tricks import sliding_window_view


def run(inputs: dict[str, Any], results: Path, seconds: int) -> None:
    """Writes every signal to `results`, under its key."""
    host, (processes, outlets, taps) = Host(inputs), build()

    def step(step: int, *spikes: Any) -> list[Any]:
        sent = host.step(step, dict(zip(outlets, spikes, strict=True)))
        if step == host.steps - 1:
            np.savez(results, **{each["key"]: host.signal(name) for name, each in SIGNALS.items() if each["key"]})
        return [sent[name].ravel() for name in taps]

    sources = {tap["name"]: tap["source"] for tap in NETWORK["taps"]}
    loop = Custom("host", step, [*map(size_of, outlets)], [size_of(sources[name]) for name in taps])
    for index, port in enumerate(outlets.values()):
        connect(port, getattr(loop, f"in_{index}"))
    for index, ports in enumerate(taps.values()):
        for port in ports:
            connect(getattr(loop, f"out_{index}"), port)
    lava.use_anonymous_memory()
    loop.create_runtime(simulation([*processes, loop]), compile_config={"pypy_channel_size": 4})
    threading.Thread(target=watch, args=(multiprocessing.active_children(), seconds), daemon=True).start()
    loop.run(RunSteps(host.steps))
    loop.stop()


def quick_conv(x: Any, weight: Any, size: Any, stride: Any, padding: Any, dilation: Any, groups: Any) -> Any:
    """The sums of Lava's own `conv`, which goes pair by pair of channels and takes seconds a step."""
    padded = np.pad(x, [(padding[0],) * 2, (padding[1],) * 2, (0, 0)])
    windows = sliding_window_view(padded, weight.shape[1:3], (0, 1))[:: stride[0], :: stride[1]]
    return np.tensordot(windows * 1.0, weight, ((3, 4, 2), (1, 2, 3)))


def watch(children: list[Any], seconds: int) -> None:
    """Lava hangs without a word when one of its processes fails."""
    deadline, failure = time.monotonic() + seconds, None
    while not failure:
        time.sleep(0.5)
        raised = [getattr(child, "exception", None) for child in children]
        late = time.monotonic() > deadline and "Lava did not finish. Raise --timeout if it is only slow."
        failure = next((each[1] for each in raised if each), late)
    print(failure, file=sys.stderr, flush=True)
    for child in children:
        child.kill()
    os._exit(2)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vectors", type=Path, default=FOLDER / "test_vectors.npz")
    parser.add_argument("--save", type=Path)
    parser.add_argument("--timeout", type=int, default=900)
    parser.add_argument("--lava-conv", action="store_true", help="use Lava's own, far slower, convolution")
    arguments = parser.parse_args()
    utils.conv = utils.conv if arguments.lava_conv else quick_conv
    if arguments.save and arguments.save.exists():
        parser.error(f"{arguments.save} exists; choose another name")
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65536) if most_files > 0 else 10240, most_files))
    vectors = np.load(arguments.vectors)
    inputs = {i["name"]: vectors[SIGNALS[i["name"]]["key"]] for i in NETWORK["inputs"] if not i["pulse"]}
    with tempfile.TemporaryDirectory() as folder:
        run(inputs, Path(folder, "results.npz"), arguments.timeout)
        found = dict(np.load(Path(folder, "results.npz")))
    if arguments.save:
        np.savez_compressed(arguments.save, **found)
    wrong = 0
    for name, each in SIGNALS.items():
        if each["key"] in vectors and name not in inputs:
            expected = vectors[each["key"]]
            wrong += (differing := int((~np.isclose(found[each["key"]], expected, 1e-9, 1e-9)).sum()))
            print(f"{name!a:44} {np.count_nonzero(expected):>9,} sent {differing:>9,} differ")
    print(f"{wrong:,} values differ." if wrong else "Every spike is as expected (simulated).")
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
