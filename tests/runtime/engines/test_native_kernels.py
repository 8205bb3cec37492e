"""Native's kernels on sizes that cut across tiles, lines and runs, under each CPU's tuning."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from s3t_deploy.ir.graph import Graph
from s3t_deploy.ir.neurons import FixedLif
from s3t_deploy.ir.population import Population
from s3t_deploy.ir.signals import Input, Shape, Signal
from s3t_deploy.ir.synapses import Kernel, Routing
from s3t_deploy.runtime.engines.native import library
from s3t_deploy.runtime.engines.native.engine import NativeEngine
from s3t_deploy.runtime.engines.native.packing import goes_by_lines
from s3t_deploy.runtime.engines.reference import ReferenceEngine

JOINTS, COPIES, FRAMES = 5, 2, 7


def network(most=127):
    """Each layer is read again later or never, so that signals of one shape share memory."""
    random = np.random.default_rng(0)

    def kernel(sources, outputs, inputs, most, lag=0):
        weight = random.integers(-most - 1, most + 1, (outputs, inputs)) * (random.random((outputs, inputs)) < 0.2)
        return Kernel(sources, weight.astype(np.int16), lag)

    def routing(source, heads):
        return Routing((source,), random.integers(0, 256, (heads, JOINTS, JOINTS)).astype(np.int16))

    def layer(name, channels, threshold, *groups):
        neuron = FixedLif(2048, threshold, random.integers(-999, 999, channels).astype(np.int32))
        return Population(name, Shape(channels, (JOINTS,)), neuron, groups)

    nodes = (
        layer("wide", 1100, 300, kernel(("x",), 1100, 70, most)),
        layer("a", 192, 200, kernel(("wide",), 192, 1100, most), kernel(("x",), 192, 70, 31, lag=2)),
        layer("b", 192, 400, routing("a", 6)),
        layer("c", 192, 400, routing("b", 8), kernel(("one",), 192, 1, 127)),
        layer("d", 192, 99, kernel(("a", "c"), 192, 192, 63), kernel(("x",), 192, 70, most)),
        layer("e", 192, 99, kernel(("d",), 192, 192, most), kernel(("d",), 192, 192, most, lag=1)),
    )
    inputs = Input("x", Signal(Shape(70, (JOINTS,)), peak=3)), Input("one", Signal(Shape(1, (JOINTS,))), "start")
    return Graph(inputs, nodes, ("e",), COPIES, FRAMES)


def two_samples():
    """Rows from silent to full, so that lists are empty, short and as long as they can be."""
    random = np.random.default_rng(1)
    rates = random.choice([0, 0.05, 0.3, 1], (FRAMES, 2 * COPIES, JOINTS, 1))
    return {"x": random.binomial(3, rates, (*rates.shape[:3], 70)).astype(np.uint8)}


def assert_as_the_reference(graph):
    inputs, engine = two_samples(), NativeEngine(graph)
    expected, found = ReferenceEngine(graph).run(inputs, record=True), engine.run(inputs, record=True)
    for each in graph.populations:
        assert 0.02 < expected[each.name].mean() < 0.9, each.name
        assert_array_equal(found[each.name], expected[each.name], err_msg=each.name)
    assert_array_equal(engine.run(inputs)["e"], expected["e"])
    stream = engine.stream()
    for sample in (slice(0, COPIES), slice(COPIES, None)):
        sent = [stream.push({"x": frame[None, sample]})[0]["e"] for frame in inputs["x"]]
        assert_array_equal(np.concatenate(sent), expected["e"][:, sample])


@pytest.fixture(params=[library.NARROW, library.WIDE._replace(compress=True)], ids=["256", "512"])
def each_tuning(request, monkeypatch):
    monkeypatch.setattr(library.Library, "tuning", request.param)


def test_every_tuning_gives_the_references_spikes(each_tuning):
    assert goes_by_lines(network())
    assert_as_the_reference(network())


@pytest.mark.parametrize("run", [(0, 1, 1, 2), (1, 1, 1, 1)], ids=["most rounding", "none"])
def test_sums_are_exact_on_either_side_of_the_longest_list_that_goes_by_means(each_tuning, run):
    inputs, outputs = 1024, 1200
    weight = np.tile(np.array(run, np.int16), (outputs, inputs // 4))
    weight[:, 255::256] += 100  # or else they are small enough to be added without means
    bias = (-64 * np.arange(outputs)).astype(np.int32)  # so the number of spikes shows the sum
    layer = Population("y", Shape(outputs, (1,)), FixedLif(1, 0, bias), (Kernel(("x",), weight),))
    graph = Graph((Input("x", Signal(Shape(inputs, (1,)))),), (layer,), ("y",), 1, 2)
    changes = [(rises, total - rises) for total in (248, 252, 256, 260) for rises in (0, 124, total)]
    x = np.zeros((2, len(changes), 1, inputs), np.uint8)
    for sample, (rises, falls) in enumerate(changes):
        x[0, sample, 0, :600] = x[1, sample, 0, falls : 600 + rises] = 1
    assert goes_by_lines(graph)
    expected = ReferenceEngine(graph).run({"x": x})["y"]
    assert expected.any(axis=-1).all() and not expected.all(axis=-1).any()
    assert_array_equal(NativeEngine(graph).run({"x": x})["y"], expected)


def test_weights_beyond_a_byte_take_the_general_kernels():
    assert not goes_by_lines(network(most=140))
    assert_as_the_reference(network(most=140))
