"""The quantiser on layers that no S3T-Former has."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from s3t_deploy import DeployError
from s3t_deploy.compiler.passes.quantise import quantise
from s3t_deploy.ir.graph import Graph
from s3t_deploy.ir.neurons import Lif, Threshold
from s3t_deploy.ir.population import Population
from s3t_deploy.ir.signals import Input, Shape, Signal
from s3t_deploy.ir.synapses import OneToOne
from tests.graphs import LOIHI2, run_graph

SHAPE = Shape(1, (2,))


def one_layer(neuron, weight):
    cell = Population("cell", SHAPE, neuron, (OneToOne(("x",), np.array(weight)),), is_layer=True)
    return Graph((Input("x", Signal(SHAPE)),), (cell,), ("cell",))


@pytest.mark.parametrize("backend", ["reference", "native", "lava"], indirect=True)
def test_an_if_neuron_neither_leaks_nor_creeps(backend):
    graph = quantise(one_layer(Lif(1, 1, np.zeros(1)), 0.5), LOIHI2).graph
    assert graph.nodes[0].neuron.keep == 4096
    x = np.zeros((200, 1, 2, 1), np.uint8)
    x[0], x[-1, 0, 0] = 1, 1  # one neuron gets its second half, long after the first
    assert np.argwhere(run_graph(graph, backend, {"x": x})["cell"]).tolist() == [[199, 0, 0, 0]]


def test_a_tiny_leak_stays_a_leak():
    assert quantise(one_layer(Lif(0.99999, 1, np.zeros(1)), 0.5), LOIHI2).graph.nodes[0].neuron.keep == 4095


def test_a_gate_keeps_whole_weights_and_refuses_others():
    assert_array_equal(quantise(one_layer(Threshold(1), 2.0), LOIHI2).graph.nodes[0].synapses[0].weight, 2)
    with pytest.raises(DeployError, match="cell has integer neurons, and a weight that is no small whole number"):
        quantise(one_layer(Threshold(1), 0.5), LOIHI2)
