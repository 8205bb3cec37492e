"""A rough limit on speed: the least work that a clip needs, over this CPU's measured vector rates."""

import ctypes
import time
import timeit
from collections import Counter
from functools import partial

import numpy as np

from s3t_deploy.ir.host_ops import Weighted
from s3t_deploy.ir.synapses import Kernel
from s3t_deploy.runtime.engines.base import Engine
from s3t_deploy.runtime.engines.native.by_lines import base_offsets
from s3t_deploy.runtime.engines.native.library import library
from s3t_deploy.runtime.engines.native.packing import aligned_zeros
from s3t_deploy.runtime.engines.native.vectors import Function, Variable
from s3t_deploy.runtime.tasks.base import Task

_OPERATIONS_AN_UPDATE = 6  # leak, scale the input, add it, add the bias, compare, reset
_SUMS = 6  # vectors of 512 bits, which fit the registers of AVX2 too
_ROWS, _PASSES = 32, 20_000


def additions_a_second(bits: int) -> float:
    """Of vectors in the first-level cache into registers."""
    f, lanes = Function(f"add_{bits}", ["table", "passes", "rows"]), 512 // bits
    sums = [Variable(f.zeros(bits, lanes)) for _ in range(_SUMS)]
    with f.loop(f["passes"]), f.loop(f["rows"]) as row:
        for index, total in enumerate(sums):
            total.value += f.load(f["table"] + (row * _SUMS + index) * 64, bits, lanes)
    for index, total in enumerate(sums):
        f.store(f["table"] + index * 64, total.value)
    kernel = ctypes.CFUNCTYPE(None, ctypes.c_int64)(library().link(f"add_{bits}", library().compile(f.finish())))
    table = aligned_zeros((_ROWS * _SUMS * 64,), np.uint8)
    arguments = np.array([table.ctypes.data, _PASSES, _ROWS], np.int64)
    seconds = timeit.repeat(partial(kernel, arguments.ctypes.data), timer=time.thread_time, repeat=30, number=1)
    return _PASSES * _ROWS * _SUMS * lanes / min(seconds)


def rows_added(x: np.ndarray) -> int:
    """For an input of (frames, positions, channels): how far each row is from the base that native finds, in all."""
    rows, offsets = x.swapaxes(0, 1).reshape(-1, x.shape[2]), base_offsets(len(x))
    bases = (np.pad(rows, [(offset, 0), (0, 0)])[: len(rows)] for offset in offsets)
    return int(np.min([rows.sum(axis=1), *(np.abs(rows - base).sum(axis=1) for base in bases)], axis=0).sum())


def describe_limit(engine: Engine, task: Task, clips: np.ndarray) -> tuple[float, str]:
    """(seconds a clip, how that comes about), from the operations that native really does."""
    graph, counts = engine.graph, Counter()
    for clip in clips:
        signals = engine.run(task.inputs(clip[None]), record=True)
        for population in graph.populations:
            counts["neuron updates"] += signals[population.name].size
            for group in population.synapses:
                if isinstance(group, Kernel):
                    x = sum(signals[source][:, 0].astype(np.int16) for source in group.sources)
                    counts["16-bit additions"] += len(group.weight) * rows_added(x)
                else:
                    counts["16-bit additions"] += signals[population.name].size * group.fan_in() * len(group.sources)
        for op in (node for node in graph.nodes if isinstance(node, Weighted)):
            x = op.features([signals[source] for source in op.sources], None, graph.copies)[0]
            counts["host multiply-adds"] += np.count_nonzero(x) * op.shape.channels
    wide, narrow = additions_a_second(32), additions_a_second(16)
    rates = {"neuron updates": wide / _OPERATIONS_AN_UPDATE, "16-bit additions": narrow, "host multiply-adds": wide}
    seconds = {name: counts[name] / len(clips) / rate for name, rate in rates.items()}
    lines = [
        f"  {counts[name] / len(clips) / 1e6:,.1f}M {name} at {rate / 1e9:,.0f}G a second: {seconds[name] * 1e3:.2f} ms"
        for name, rate in rates.items()
    ]
    return sum(seconds.values()), "\n".join(lines)
