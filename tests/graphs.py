"""Hand-made integer graphs, for driving neurons on every engine."""

import numpy as np

from s3t_deploy.hw_profiles.loader import load_profile
from s3t_deploy.ir.graph import Graph
from s3t_deploy.ir.population import Population
from s3t_deploy.ir.signals import Input, Shape, Signal
from s3t_deploy.ir.synapses import OneToOne
from s3t_deploy.runtime.backends import engine_for

LOIHI2 = load_profile("loihi2")


def one_to_one(source, weight=1, lag=0):
    return OneToOne((source,), np.array(weight, np.int16), lag)


def run_graph(graph, backend, inputs, profile=LOIHI2):
    graph.validate()
    with engine_for(graph, profile, backend) as engine:
        return engine.run(inputs, record=True)


def single_layer(neuron, shape, reset):
    cell = Population("cell", shape, neuron, (one_to_one("x"),), is_layer=True)
    return Graph((Input("x", Signal(shape, "current", 32767)),), (cell,), ("cell",), reset=reset)


def drive(neuron, currents, backend):
    """The spikes (clips, frames, 20) of 20 neurons under the given whole-number currents."""
    graph = single_layer(neuron, Shape(1, (20,)), currents.shape[1])
    sent = run_graph(graph, backend, {"x": currents.swapaxes(0, 1)[..., None].astype(np.int16)})
    return sent["cell"][..., 0].swapaxes(0, 1)
