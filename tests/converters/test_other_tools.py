"""What we write for other tools, run by those tools."""

import re
from importlib import metadata

import nir
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from s3t_deploy.converters.to_float_onnx import to_float_onnx
from s3t_deploy.converters.to_netx import chains
from s3t_deploy.frontends.s3t_lowering import lower
from s3t_deploy.models.checkpoint import load_checkpoint
from s3t_deploy.runtime.bundle import load_bundle
from s3t_deploy.runtime.engines.reference import ReferenceEngine
from tests.helpers import (
    ROOT,
    VARIANTS,
    cli,
    firing_model,
    random_clips,
    read_model,
    run_bundle,
    run_clips,
    run_python,
    save_checkpoint,
    traced_clips,
)
from tests.nir_executor import run_nir

FORMATS = ("nir-float", "netx", "onnx")


def one_row(run):
    return {name: signal[:, 0] for name, signal in run.signals.items()}


def float_signals(folder):
    """PyTorch's spikes for a clip, and the lowered graph's currents and gates between them."""
    clips = traced_clips(folder)[:1]
    with read_model(folder).engine() as engine:
        lowered = run_clips(ReferenceEngine(engine.graph), clips)
        return one_row(lowered) | one_row(run_clips(engine, clips)), engine.graph


@pytest.mark.parametrize("name", ["small", "variants/bone-motion-leak", "variants/first-no-topology-no-atg"])
def test_nirtorch_runs_the_float_stages(zoo, exported, name):
    folder = zoo / "checkpoints" / name
    (signals, graph), found = float_signals(folder), {}
    for path in (exported(folder, formats=FORMATS) / "nir-float").iterdir():
        found |= run_nir(path, signals)
    for layer in graph.layers:
        assert 0 < signals[layer].mean() < 1
        assert np.count_nonzero(found[layer] != signals[layer]) <= 0.001 * signals[layer].sum(), layer


def test_stock_nodes_spell_the_on_chip_gate(zoo, exported):
    """NIR's memory is real-valued and the chip's has ten fraction bits, so a rare level differs by one."""
    folder = zoo / "checkpoints/small"
    bundle, clips, name = exported(folder, partition="on-chip"), traced_clips(folder)[:1], "blocks.0.attn.s3_engine"
    signals = one_row(run_bundle(bundle, "native", clips))
    graph = nir.read(bundle / "chip/stage_0.nir")
    shape = np.array(signals[name].shape[:0:-1])
    nodes = {"in.x": nir.Input(shape), name: graph.nodes[name], "out.x": nir.Output(shape)}
    nir.write(path := bundle.parent / "gate.nir", nir.NIRGraph(nodes, [("in.x", name), (name, "out.x")]))
    both = 2 * signals["blocks.0.attn.lif_q"] + signals["blocks.0.attn.lif_buffer"]
    error = run_nir(path, signals | {"x": both})[name] - signals[name]
    assert len(np.unique(signals[name])) > 20
    assert np.abs(error).max() <= 1 and np.count_nonzero(error) < 0.005 * np.count_nonzero(signals[name])


def test_snntorch_runs_a_projection_and_its_lif(zoo, exported):
    from snntorch.import_nir import import_from_nir

    folder, layer = zoo / "checkpoints/small", "blocks.0.attn.lif_v"
    signals, _ = float_signals(folder)
    nodes = nir.read(exported(folder, formats=FORMATS) / "nir-float/stage_0.nir").nodes
    conv, lif = nodes[f"{layer}.synapses_0"], nodes[layer]
    # snnTorch reads Conv2d alone, so joints become the rows of an image one pixel wide.
    wide = nir.Conv2d((20, 1), conv.weight[..., None].astype("f"), 1, 0, 1, 1, conv.bias.astype("f"))
    fields = ("tau", "r", "v_leak", "v_threshold", "v_reset")
    network = import_from_nir(nir.NIRGraph.from_list(wide, nir.LIF(*(getattr(lif, f)[..., None] for f in fields))))
    frames = torch.tensor(signals["lif_in"].swapaxes(1, 2)[:, None, :, :, None], dtype=torch.float32)
    spikes = np.array([network(frame)[0].detach().numpy()[0, :, :, 0].T for frame in frames])
    assert np.count_nonzero(spikes != signals[layer]) <= 0.001 * signals[layer].sum() > 0


def run_onnx(model, clips):
    session = onnxruntime.InferenceSession(model)
    dtype = np.float64 if session.get_outputs()[0].type == "tensor(double)" else np.float32
    state = {value.name: np.zeros([len(clips), *value.shape[1:]], dtype) for value in session.get_inputs()[1:]}
    names, logits = [name.replace("state.", "next.") for name in state], []
    assert [value.name for value in session.get_outputs()] == ["logits", *names]
    for frame in clips.swapaxes(0, 1):
        total, *following = session.run(["logits", *names], {"skeleton": np.ascontiguousarray(frame), **state})
        state = dict(zip(state, following, strict=True))
        logits.append(total)
    return np.array(logits)


@pytest.mark.parametrize("name", ["small", *VARIANTS])
def test_the_whole_model_in_onnx_equals_pytorch_in_float64(zoo, name):
    folder = zoo / "checkpoints" / name
    checkpoint, clips = load_checkpoint(folder / "best_model.pth"), traced_clips(folder)
    model = to_float_onnx(lower(checkpoint.model, checkpoint.recipe.window), np.float64)
    expected = np.load(folder / "expected.npz")["traced_prefix_logits"]
    assert_allclose(run_onnx(model.SerializeToString(), clips), expected, atol=1e-8)


def test_the_written_onnx_file_follows_pytorch(zoo, exported):
    folder = zoo / "checkpoints/small"
    path = exported(folder, formats=FORMATS) / "onnx/model.onnx"
    onnx.checker.check_model(path, full_check=True)
    found, expected = run_onnx(path, traced_clips(folder)), np.load(folder / "expected.npz")["traced_prefix_logits"]
    assert_array_equal(found[-1].argmax(1), expected[-1].argmax(1))
    assert np.median(np.abs(found - expected)) < 1e-3  # in float32, a rare spike flips


@pytest.mark.parametrize("end", ["blocks.0.mlp.lif2", "blocks.0.attn.lif_q"])
def test_lava_dl_runs_the_netx_files_with_our_spikes(lava, exported, tmp_path, end):
    if not list(metadata.distributions(name="lava-dl")):
        pytest.skip("lava-dl is not installed")
    bundle = exported(save_checkpoint(tmp_path, firing_model()), formats=("netx",))
    (chain,) = (chain for chain in chains(load_bundle(bundle).graph) if chain[-1].name == end)
    run = run_bundle(bundle, "native", random_clips(2, 6, 1, 20))
    idle = [(0, 2), (0, 0), (0, 0), (0, 0)]  # the clips follow each other, at the reset interval of 8
    signals = {name: np.concatenate(np.pad(signal, idle).swapaxes(0, 1)) for name, signal in run.signals.items()}
    groups = [sum(signals[source] for source in group.sources) for group in chain[0].synapses]
    np.save(tmp_path / "in.npy", np.concatenate(groups, axis=-1))
    run_python("-m", "tests.converters.run_netx", bundle / f"netx/{end}.net", tmp_path / "in.npy", tmp_path / "out.npy")
    assert len(chain) == (2 if "mlp" in end else 1) and 0 < signals[end].mean() < 1
    fed = np.arange(16) % 8 < 6
    assert_array_equal(np.load(tmp_path / "out.npy")[fed], signals[end][fed])


def test_formats_only_add_files_and_say_what_they_leave_out(tmp_path):
    checkpoint = save_checkpoint(tmp_path, firing_model()) / "best_model.pth"
    cli("export", checkpoint, "--out", tmp_path / "plain")
    output = cli("export", checkpoint, "--out", tmp_path / "all", *(f"--format={name}" for name in FORMATS)).stdout
    assert "leave out residual sums" in output
    plain, extended = (load_bundle(tmp_path / name).manifest for name in ("plain", "all"))
    assert plain.stages == extended.stages
    assert {name.partition("/")[0] for name in extended.also_written} == set(FORMATS)


@pytest.mark.parametrize("partition", ["paper", "on-chip"])
def test_a_caller_can_run_the_handed_over_processes(lava, exported, tmp_path, partition):
    bundle = exported(save_checkpoint(tmp_path, firing_model()), partition=partition)
    np.save(tmp_path / "clip.npy", random_clips(1, 6, 1, 20)[0, :, 0])
    output = run_python(ROOT / "examples/lava_handover.py", bundle, tmp_path / "clip.npy")
    counts = re.findall(r"(\d+) spikes, (\d+) differ", output)
    assert len(counts) == 9 and all(int(spikes) > 0 and differing == "0" for spikes, differing in counts)
