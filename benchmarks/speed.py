"""`make bench`. Name parts to run only those: python -m benchmarks.speed throughput start_up."""

import copy
import multiprocessing
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch

from benchmarks import ceiling, peers
from benchmarks.common import COMMAND, bundle, checkpoint, first_clip, run_parts, val_clips
from benchmarks.lava_speed import lava_growth, lava_projection, lava_step
from benchmarks.scale import largest_model, live_stream, many_clips
from benchmarks.timing import race
from s3t_deploy.frontends.base import ModelSource
from s3t_deploy.models.checkpoint import load_checkpoint
from s3t_deploy.runtime.engines.native.library import library
from s3t_deploy.workflows.scoring import Running, Scorer

CLIPS = 32
_FLOAT_RUN = """
import pathlib, sys, torch
from s3t_deploy.models.checkpoint import load_checkpoint
with torch.no_grad():
    load_checkpoint(pathlib.Path(sys.argv[1])).model.float()(torch.randn(1, 3, 16, 20, 1))
"""


def _in_batches(run: peers.Runner, clips: np.ndarray, size: int) -> np.ndarray:
    return np.concatenate([run(clips[first : first + size]) for first in range(0, len(clips), size)])


def throughput() -> None:
    print("Timing the rivals. In the first run, torch.compile can take over half an hour.", flush=True)
    torch.set_num_threads(1)
    clips, model = val_clips("ucla-full", CLIPS), load_checkpoint(checkpoint("ucla-full")).model.float()
    compiled, by_frame = peers.compiled(copy.deepcopy(model)), peers.onnx_by_frame(model, 16)
    native = _on_one_thread(bundle("ucla-full"))
    runners = {("SpikingJelly", size): peers.spikingjelly(model) for size in (1, 2, 4, 8, 16)}
    runners |= {("torch.compile", size): compiled for size in (1, 4)}
    runners |= {("ONNX Runtime", size): by_frame for size in (1, 4, 8, 32)}
    runners["native", 1] = native.logits
    rivals = {key: partial(_in_batches, run, clips, key[1]) for key, run in runners.items()}
    expected = rivals["SpikingJelly", 1]().argmax(1)
    assert all((run().argmax(1) == expected).mean() > 0.85 for run in rivals.values())
    graph = native.engine.graph
    dense = ceiling.int8_products([kernel.weight for kernel in ceiling.kernels_of(graph)], 16 * 20)
    workspace = native.engine.local.workspace
    chip_steps = [step for step in workspace.steps if step.func != workspace._run_host]
    rivals["dense", 0] = lambda: [dense() for _ in clips]
    rivals["kernels", 0] = lambda: [step() for _ in clips for step in chip_steps]
    ms = {key: 1e3 * seconds / CLIPS for key, seconds in race(rivals).items()}

    best = {name: min((ms[key], key[1]) for key in runners if key[0] == name) for name, _ in runners}
    print(f"ucla-full, {CLIPS} val clips, one thread of {library().cpu}")
    for name, (each, size) in best.items():
        print(f"  {name:15}{each:7.1f} ms a clip in batches of {size:<3}{best['SpikingJelly'][0] / each:5.1f} times")
    alone, ours = ms["SpikingJelly", 1], ms["native", 1]
    print(f"One clip alone: SpikingJelly {alone:.1f} ms, native {ours:.1f} ms, {alone / ours:.1f} times")
    print(f"Native's chip stages, with every neuron: {ms['kernels', 0]:.2f} ms")
    print(f"Their projections alone as dense int8 products in ONNX Runtime: {ms['dense', 0]:.2f} ms")
    limit, parts = ceiling.describe_limit(graph, native.task.run(native.engine, clips, record=True))
    print(f"Limit for those stages, the updates plus the cheaper of the other two: {limit * 1e3:.2f} ms\n{parts}")


@cache
def _on_one_thread(path: Path) -> Running:
    return Scorer(ModelSource(path)).start(ExitStack(), threads=1)


def _logits_apart(path: Path, clips: np.ndarray) -> np.ndarray:
    return _on_one_thread(path).logits(clips)


def two_threads() -> None:
    clips, path = val_clips("ucla-full", 64), bundle("ucla-full")
    with ExitStack() as stack:
        rivals = {count: partial(Scorer(ModelSource(path)).start(stack, count).logits, clips) for count in (1, 2)}
        pool = stack.enter_context(ProcessPoolExecutor(2, multiprocessing.get_context("spawn")))
        rivals["processes"] = lambda: list(pool.map(_logits_apart, [path] * 8, np.split(clips, 8)))
        one, two, apart = race(rivals, rounds=41).values()
    print(f"Two threads against one: {one / two:.2f} times; two processes, which share nothing: {one / apart:.2f}")


def start_up() -> None:
    commands = {
        "simulate": [*COMMAND, "simulate", bundle("ucla-small"), "--stream", first_clip(), "--backend", "native"],
        "float": [sys.executable, "-c", _FLOAT_RUN, checkpoint("ucla-small")],
    }
    runs = {name: partial(subprocess.run, each, check=True, capture_output=True) for name, each in commands.items()}
    ours, theirs = race(runs).values()
    print(
        f"Whole process, ucla-small: simulate {ours:.2f} s, the float model {theirs:.2f} s; ratio {ours / theirs:.2f}"
    )


if __name__ == "__main__":
    speed = throughput, two_threads, start_up, lava_step, lava_projection
    run_parts(*speed, many_clips, largest_model, live_stream, lava_growth)
