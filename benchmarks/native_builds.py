"""Native against the last release's, SpikingJelly and its own limit, built for this machine and for plain AVX2.

Each engine runs in a process of its own and reports its own CPU time, and they take turns.
"""

import json
import os
import platform
import statistics
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from benchmarks.common import RELEASE, ROOT, SCRATCH, bundle, checkpoint, released_tree, val_clips

_CLIPS, _ROUNDS, _SPIKINGJELLY_EVERY = 32, 41, 10
# What holds each library to AVX2. On a machine that has no more, the two builds differ only in tuning.
_AVX2 = {
    "S3T_DEPLOY_CPU": "x86-64-v3",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}
# Each script defines `run`. For every line that it is sent, it prints the CPU seconds of a run, and the scores.
_SERVE = """
run()
for _ in sys.stdin:
    started = time.process_time()
    scores = run()
    print(json.dumps([time.process_time() - started, scores.tolist()]), flush=True)
"""
_NATIVE = """
import json, sys, tempfile, time, numpy, s3t_deploy
from s3t_deploy.runtime.backends import open_engine
from s3t_deploy.runtime.bundle import load_bundle
assert s3t_deploy.__file__.startswith(sys.argv[3]), s3t_deploy.__file__
with tempfile.TemporaryDirectory() as folder:
    bundle = load_bundle(s3t_deploy.export(sys.argv[1], out=folder + "/bundle").bundle)
engine, clips = open_engine(bundle, "native"), numpy.load(sys.argv[2])
def run():
    return numpy.concatenate([bundle.task.run(engine, clip[None]).prefix_logits[-1] for clip in clips])
"""
_SPIKINGJELLY = """
import json, pathlib, sys, time, numpy, torch
from benchmarks import peers
from s3t_deploy.models.checkpoint import load_checkpoint
torch.set_num_threads(1)
model, clips = peers.spikingjelly(load_checkpoint(pathlib.Path(sys.argv[1])).model.float()), numpy.load(sys.argv[2])
def in_batches(size):
    return numpy.concatenate([model(clips[first : first + size]) for first in range(0, len(clips), size)])
def seconds(size):
    started = time.process_time()
    in_batches(size)
    return time.process_time() - started
best = min((1, 2, 4, 8), key=seconds)
def run():
    return in_batches(best)
"""
_LIMIT = """
import json, sys, numpy
from benchmarks import ceiling
from s3t_deploy.runtime.backends import open_engine
from s3t_deploy.runtime.bundle import load_bundle
bundle = load_bundle(sys.argv[1])
print(json.dumps(ceiling.describe_limit(open_engine(bundle, "native"), bundle.task, numpy.load(sys.argv[2]))))
"""
Server = Callable[[], tuple[float, list[list[float]]]]


def against_the_release() -> None:
    np.save(SCRATCH / "clips.npy", val_clips("ucla-full", _CLIPS))
    print(f"ucla-full, {_CLIPS} val clips, one thread, in CPU time; medians of {_ROUNDS} turns")
    _compare("this machine", {})
    if platform.machine() == "x86_64":
        _compare("x86-64-v3", _AVX2)


def _compare(build: str, settings: dict[str, str]) -> None:
    environment = {name: value for name, value in os.environ.items() if name not in _AVX2} | settings
    then, now, theirs = [], [], []
    with ExitStack() as stack:
        old, new = (_start(_NATIVE, source, environment, stack) for source in (released_tree(), ROOT))
        spikingjelly = _start(_SPIKINGJELLY, ROOT, environment, stack)
        assert old()[1] == new()[1], "the scores changed"
        assert (np.argmax(spikingjelly()[1], axis=1) == np.argmax(new()[1], axis=1)).mean() > 0.85
        for turn in range(_ROUNDS):
            then.append(old()[0])
            now.append(new()[0])
            if turn % _SPIKINGJELLY_EVERY == 0:
                theirs.append(spikingjelly()[0] / now[-1])
    ratios = statistics.quantiles([a / b for a, b in zip(then, now, strict=True)], n=4)
    then_ms, now_ms = (1e3 * statistics.median(seconds) / _CLIPS for seconds in (then, now))
    command = [sys.executable, "-c", _LIMIT, bundle("ucla-full"), SCRATCH / "clips.npy"]
    limit, parts = json.loads(
        subprocess.run(command, cwd=ROOT, env=environment, check=True, capture_output=True).stdout
    )
    print(
        f"Built for {build}: {now_ms:.2f} ms a clip, with the same scores as {RELEASE}'s {then_ms:.2f} ms\n"
        f"  {ratios[1]:.2f} times as fast as that (half of the turns from {ratios[0]:.2f} to {ratios[2]:.2f})\n"
        f"  {statistics.median(theirs):.1f} times as fast as SpikingJelly\n"
        f"  {now_ms / limit / 1e3:.1f} times the limit of {limit * 1e3:.2f} ms at this CPU's measured rates:\n{parts}"
    )


def _start(script: str, source: Path, environment: dict[str, str], stack: ExitStack) -> Server:
    """A process that imports s3t_deploy from `source`."""
    command = [sys.executable, "-c", script + _SERVE, checkpoint("ucla-full"), SCRATCH / "clips.npy", source]
    process = stack.enter_context(
        subprocess.Popen(command, cwd=source, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    )

    def run() -> tuple[float, list[list[float]]]:
        print(file=process.stdin, flush=True)
        return json.loads(process.stdout.readline())

    return run
