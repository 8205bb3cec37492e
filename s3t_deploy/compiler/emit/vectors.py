"""Test vectors: seeded noise that makes as many populations fire as it can, and what every node then sends."""

import numpy as np

from s3t_deploy.hw_profiles.schema import Profile
from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.graph import Graph
from s3t_deploy.ir.signals import Signal, Signals
from s3t_deploy.runtime.backends import engine_for

_FRAMES = 48  # of a graph that is never reset


def vectors(graph: Graph, profile: Profile) -> tuple[Signals, list[str]]:
    """(each signal as (samples, frames, copies, positions, channels), the populations that stay silent)."""
    samples, frames = (2, graph.reset) if graph.reset else (1, _FRAMES)  # two, so that a reset lies between
    engine, random, runs = engine_for(graph, profile, "native"), np.random.default_rng(0), []

    def noise(signal: Signal, level: float) -> Array:
        shape = frames, samples * graph.copies, *signal.shape.grid
        if signal.values == "real":
            return random.normal(0, level, shape).astype(np.float32)
        return random.poisson(level, shape).clip(0, signal.peak).astype(np.uint8)

    for level in (0.2, 0.05, 1):
        signals = engine.run({each.name: noise(each.signal, level) for each in graph.inputs if not each.pulse}, True)
        runs.append((signals, [each.name for each in graph.populations if not signals[each.name].any()]))
    signals, silent = min(runs, key=lambda run: len(run[1]))
    return {name: x.reshape(frames, samples, -1, *x.shape[2:]).swapaxes(0, 1) for name, x in signals.items()}, silent
