"""Lava: a step against bare message passing, one projection three ways, and growth over many clips."""

import os
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from benchmarks.common import bundle, val_clips
from benchmarks.timing import race
from s3t_deploy.ir.synapses import Kernel
from s3t_deploy.mapping.clock import Clock
from s3t_deploy.mapping.schedule import schedule
from s3t_deploy.runtime.backends import open_engine
from s3t_deploy.runtime.bundle import load_bundle
from s3t_deploy.runtime.engines.lava.chip import LavaChip
from s3t_deploy.runtime.engines.lava.layout import Link
from s3t_deploy.runtime.engines.lava.supervisor import Supervisor
from s3t_deploy.runtime.engines.pipeline import Pipeline

_STALL_SECONDS = 120
os.environ["PYTHONPATH"] = str(Path(__file__).parents[1])  # so that Lava's worker finds `lava_graphs`


def _steps(chip: Supervisor, inputs: dict[str, np.ndarray], count: int) -> None:
    for _ in range(count):
        chip.receive()
        chip.send(inputs)


def lava_step() -> None:
    loaded = load_bundle(bundle("ucla-full"))
    frames = [loaded.task.inputs(frame) for frame in val_clips("ucla-full", 2).reshape(32, 1, 1, 1, 20, 3)]
    plan = schedule(loaded.graph, loaded.profile)
    pipeline = Pipeline(plan, partial(LavaChip, profile=loaded.profile))
    with closing(pipeline.chip) as chip:
        layout = chip.layout
        processes = len(layout.banks) + len(layout.links)
        taps = {name: np.zeros(layout.shapes[name], np.int16) for name in plan.taps}
        with closing(Supervisor("benchmarks.lava_graphs:only_messages", (layout,), processes, _STALL_SECONDS)) as bare:
            rivals = {
                "real": lambda: list(map(pipeline.step, frames)),
                "bare": partial(_steps, bare, taps, len(frames)),
            }
            real, empty = (seconds / len(frames) * 1e3 for seconds in race(rivals).values())
    print(f"A Lava step of ucla-full ({processes} processes, host stages included): {real:.1f} ms")
    print(f"  the same graph, only passing messages: {empty:.1f} ms; ratio {real / empty:.2f}")


def lava_projection() -> None:
    weight = load_bundle(bundle("ucla-full")).graph.by_name["blocks.0.mlp.lif1"].synapses[0].weight
    link = Link(Kernel(("x",), weight), (("x", slice(None)),), ("y", slice(None)), Clock(0))
    shapes = {"x": (1, 20, weight.shape[1]), "y": (1, 20, len(weight))}
    spikes = (np.random.default_rng(0).random((20, weight.shape[1])) < 0.3).astype(np.int32)
    print(f"One projection on Lava ({weight.shape[1]} to {len(weight)} channels, 20 joints), a step:")
    for kind, steps in (("stock Conv", 1), ("stock Sparse", 20), ("ours", 200)):
        with closing(
            Supervisor("benchmarks.lava_graphs:one_projection", (kind, link, shapes), 1, _STALL_SECONDS)
        ) as chip:
            seconds = race({kind: partial(_steps, chip, {"x": spikes}, steps)}, rounds=3)[kind] / steps
            assert (chip.receive()["y"].reshape(20, -1) == spikes @ weight.T).all()
        print(f"  {kind}: {seconds * 1e3:,.2f} ms")


def lava_growth() -> None:
    def held() -> str:
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        descriptors, megabytes = (
            sum(p.num_fds() for p in family),
            sum(p.memory_full_info().pss for p in family[1:]) / 1e6,
        )
        shared = sum(entry.stat().st_size for entry in os.scandir("/dev/shm"))
        return f"{len(family) - 1} children, {descriptors} descriptors, {megabytes:.0f} MB, {shared} bytes in /dev/shm"

    clips, loaded = val_clips("ucla-small", 105), load_bundle(bundle("ucla-small"))
    with open_engine(loaded, "lava") as engine:
        for count, batch in ((5, clips[:5]), (105, clips[5:])):
            loaded.task.run(engine, batch)
            print(f"ucla-small on Lava after {count} clips: {held()}")
