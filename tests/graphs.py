"""Hand-made integer graphs, for driving single neurons on every engine."""

from types import SimpleNamespace

import numpy as np

from s3t_deploy.converters.to_onnx import with_host_programs
from s3t_deploy.hw_profiles.loader import load_profile
from s3t_deploy.ir.chip_ops import OneToOne, Population
from s3t_deploy.ir.graph import LOGITS, SKELETON, Graph
from s3t_deploy.ir.host_ops import Embedding, Head
from s3t_deploy.runtime.engines.backends import open_engine


def drive(neuron, currents, backend):
    """The spikes (clips, frames, 20) of 20 neurons under the given whole-number currents."""
    weight, shape = np.eye(9, 1), (1, 20, 3)
    embed = Embedding(
        "embed", (SKELETON,), 1, np.ones(shape), np.zeros(shape), np.arange(20), weight, np.zeros(1), 32767
    )
    cell = Population("cell", 1, neuron, (OneToOne(("embed",), np.array(1, np.int16)),))
    graph = Graph((embed, cell, Head(LOGITS, ("cell",), 1, np.ones((1, 1)), np.zeros(1))), 20, 1, currents.shape[1])
    graph = with_host_programs(graph)
    clips = np.zeros((*currents.shape[:2], *shape), np.float32)
    clips[:, :, 0, :, 0] = currents
    bundle = SimpleNamespace(graph=graph, manifest=SimpleNamespace(profile=load_profile("loihi2")))
    with open_engine(bundle, backend) as engine:
        return engine.run(clips, record=True).signals["cell"][..., 0].swapaxes(0, 1)
