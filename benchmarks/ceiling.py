"""A rough limit on speed: the least work that a clip needs, over this CPU's measured vector rates."""

import ctypes
from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.timing import race
from s3t_deploy.converters.onnx_builder import OnnxBuilder
from s3t_deploy.frontends.s3t_lowering import START
from s3t_deploy.ir.graph import Graph
from s3t_deploy.ir.synapses import Kernel
from s3t_deploy.runtime.engines.host import OnnxModel
from s3t_deploy.runtime.engines.native.library import library
from s3t_deploy.runtime.engines.native.packing import aligned_zeros
from s3t_deploy.runtime.engines.native.vectors import Function, Variable
from s3t_deploy.runtime.tasks.base import Run

_OPERATIONS_AN_UPDATE = 6  # leak, scale the input, add it, add the bias, compare, reset
_SUMS, _ROWS, _PASSES = 8, 32, 20_000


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
    return _PASSES * _ROWS * _SUMS * lanes / race({0: partial(kernel, arguments.ctypes.data)})[0]


def int8_products(weights: list[np.ndarray], rows: int) -> Callable[[], object]:
    """Dense products in ONNX Runtime, with no neurons."""
    calls = []
    for weight in weights:
        b = OnnxBuilder()
        spikes = b.input("spikes", np.uint8, [rows, weight.shape[1]])
        b.output("sums", b.op("MatMulInteger", spikes, b.constant(weight.T, np.int8)), np.int32, [rows, len(weight)])
        model = OnnxModel("dense", b.model("dense").SerializeToString())
        calls.append(partial(model.run, [np.ones((rows, weight.shape[1]), np.uint8)]))
    return lambda: [len(call()) for call in calls]


def kernels_of(graph: Graph) -> list[Kernel]:
    groups = (group for population in graph.populations for group in population.synapses)
    return [group for group in groups if isinstance(group, Kernel) and START not in group.sources]


def changes(kernel: Kernel, run: Run) -> int:
    """The rows of weights that native adds or takes away: one for each unit by which an input changed."""
    x = sum(run.signals[source].astype(np.int16) for source in kernel.sources)
    return int(np.abs(np.diff(x, axis=0, prepend=0)).sum())


def describe_limit(graph: Graph, run: Run) -> tuple[float, str]:
    """(seconds a clip for the chip's stages, how that comes about)."""
    frames, clips = run.prefix_logits.shape[:2]
    rows = frames * graph.copies * graph.populations[0].shape.positions
    kernels = kernels_of(graph)
    updates = rows * sum(population.shape.channels for population in graph.populations)
    additions = sum(len(kernel.weight) * changes(kernel, run) for kernel in kernels) / clips
    products = rows * sum(kernel.weight.size for kernel in kernels)
    product_rate = 512 * 1024**2 / race({0: int8_products([np.ones((1024, 1024))], 512)})[0]
    rates = additions_a_second(32) / _OPERATIONS_AN_UPDATE, additions_a_second(16), product_rate
    seconds = [count / rate for count, rate in zip((updates, additions, products), rates, strict=True)]
    names = "neuron updates", "16-bit additions", "dense int8 products"
    parts = zip((updates, additions, products), names, rates, seconds, strict=True)
    lines = [f"  {n / 1e6:,.1f}M {name} at {rate / 1e9:,.0f}G a second: {s * 1e3:.2f} ms" for n, name, rate, s in parts]
    return seconds[0] + min(seconds[1:]), "\n".join(lines)
