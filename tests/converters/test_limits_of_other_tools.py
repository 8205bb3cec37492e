"""What we hand to other tools stays within what they hold, and means there what it means here."""

import h5py
import numpy as np
import pytest

import s3t_deploy
from s3t_deploy.converters.to_netx import netx_layers
from s3t_deploy.ir.neurons import FixedLif, Lif
from s3t_deploy.ir.population import Population
from s3t_deploy.ir.signals import Shape
from s3t_deploy.ir.synapses import Kernel
from s3t_deploy.mapping.schedule import schedule
from s3t_deploy.runtime.bundle import load_bundle
from tests.helpers import firing_model, save_checkpoint


@pytest.mark.parametrize("threshold", [0.5, 1.0, 1.75])
def test_a_tie_still_fires_once_nir_float_is_read_as_float32(threshold):
    written = Lif(0.5, threshold, np.zeros(1)).to_nir(Shape(1)).v_threshold.astype(np.float32)
    assert np.nextafter(np.float32(threshold), np.float32(0)) <= written < np.float32(threshold)


def test_a_bias_beyond_netx_comes_from_channels_that_always_fire():
    def layer(name, source, bias):
        neuron = FixedLif(2048, 100, np.array(bias) * 64)
        return Population(name, Shape(2, (1,)), neuron, (Kernel((source,), np.ones((2, 2), np.int16)),))

    first, second = netx_layers([layer("a", "x", [0, 0]), layer("b", "a", [-4428, 7])])
    assert not first.weight[2:].any() and (first.bias[2:] > 100).all()
    assert (second.bias + second.weight[:, 2:].sum(axis=1)).tolist() == [-4428, 7]
    assert second.bias.min() == -4096 and np.abs(second.weight).max() <= 127
    assert netx_layers([layer("b", "x", [-4428, 7])]) is None


def test_netx_holds_every_chain_of_the_papers_size(shared, exported):
    paths = list((exported(shared / "checkpoints/ucla-full", formats=("netx",)) / "netx").iterdir())
    assert len(paths) == 6 * 4
    for path in paths:
        with h5py.File(path) as file:
            assert all(
                np.abs(layer["bias"][:] + 0.5).max() < 4096 for layer in file["layer"].values() if "bias" in layer
            )


def synapse_processes(network):
    return [process for process in network.processes if process.name.startswith("synapses")]


def test_the_lava_graph_has_the_bundles_weights_once_and_at_their_bits(lava, exported, tmp_path):
    bundle = exported(save_checkpoint(tmp_path, firing_model()), weight_bits=4)
    plan = schedule(load_bundle(bundle).graph, load_bundle(bundle).profile)
    kernels = [g for p in plan.populations for g in p.synapses if isinstance(g, Kernel)]
    convolutions = [p for p in synapse_processes(s3t_deploy.lava_network(bundle)) if type(p).__name__ == "Conv"]
    assert sum(p.weight.init.size for p in convolutions) == sum(group.weight.size for group in kernels)
    assert sorted(p.num_weight_bits.init for p in convolutions) == sorted(group.bits for group in kernels)
    assert 4 in {group.bits for group in kernels}


def test_the_lava_graph_for_loihi1_uses_only_what_loihi1_has(lava, exported, tmp_path):
    network = s3t_deploy.lava_network(exported(save_checkpoint(tmp_path, firing_model()), target="loihi1"))
    assert {type(p).__name__ for p in network.processes} == {"LIF", "Reset", "Conv", "Sparse"}
    assert {int(p.num_message_bits.init) for p in synapse_processes(network)} == {0}
