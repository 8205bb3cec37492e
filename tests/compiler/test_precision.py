"""Fewer bits, calibration, pruning and the on-chip partition."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import s3t_deploy
from s3t_deploy.compiler.passes.prune import prune_routing
from s3t_deploy.compiler.passes.rounding import Grid, round_keeping_sums, round_with_feedback
from s3t_deploy.frontends.s3t_lowering import lower
from s3t_deploy.ir.synapses import Routing
from s3t_deploy.runtime.bundle import load_bundle
from tests.helpers import (
    EXAMPLE,
    assert_same_run,
    cli,
    cli_json,
    firing_model,
    random_clips,
    refusal,
    run_bundle,
    save_checkpoint,
    sitting_down,
    traced_clips,
)


def routing(graph):
    return np.stack([g.weight for p in graph.populations for g in p.synapses if isinstance(g, Routing)])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "points"),
    [({"weight_bits": 4}, 1.5), ({"prune_routing": 0.5}, 1.5), ({"partition": "on-chip"}, 2)],
    ids=["4 bits", "half of LSTR", "on-chip"],
)
def test_the_papers_size_keeps_its_accuracy(shared, exported, ucla, options, points):
    folder = shared / "checkpoints/ucla-full"
    bundle = exported(folder, **options, **({} if "partition" in options else {"calibrate": ucla / "train"}))
    expected = np.load(folder / "expected.npz")
    exact = (expected["logits"].argmax(1) == expected["labels"]).mean()
    assert s3t_deploy.evaluate(bundle, data=ucla / "val").top1 >= exact - points / 100
    assert (routing(load_bundle(bundle).graph) > 0).mean() <= 1 - options.get("prune_routing", 0)


@pytest.mark.parametrize(
    ("options", "most"),
    [
        ({}, 0.0047),
        ({"weight_bits": 4}, 0.06),
        ({"weight_bits": 4, "calibrate": True}, 0.047),
        ({"weight_bits": 2, "calibrate": True}, 0.17),
        ({"partition": "on-chip"}, 0.0047),
    ],
)
def test_each_layer_keeps_close_to_its_float_self(zoo, tmp_path, options, most):
    """The mean share of spikes that differ, given the same input. Each bound is just above what is reached."""
    model, clips = zoo / "checkpoints/small/best_model.pth", random_clips(32, 8, 1, 20, seed=2)
    s3t_deploy.export(model, out=tmp_path, **options | ({"calibrate": clips[8:]} if "calibrate" in options else {}))
    layers = s3t_deploy.verify(tmp_path, model=model, data=clips[:8], lava_clips=0, min_agreement=0).layers
    assert min(layer.firing_rate for layer in layers) > 0.01
    assert most / 2 < np.mean([layer.same_input for layer in layers]) < most


@given(seed=st.integers(0, 99), bits=st.integers(2, 6))
def test_rounding_stays_on_its_grid_and_feedback_lowers_the_error(seed, bits):
    random, step = np.random.default_rng(seed), 1 << 8 - bits
    grid = Grid(step, -128, 128 - step)
    exact = random.uniform(grid.low / 2, grid.top / 2, (30, 70))
    inputs = random.normal(size=(200, 5)) @ random.normal(size=(5, 70)) + 0.3 * random.normal(size=(200, 70))
    plain, fed = round_keeping_sums(exact, grid), round_with_feedback(exact, grid, np.cov(inputs.T))
    assert all((grid.nearest(whole) == whole).all() for whole in (plain, fed))
    assert np.abs(plain - exact).max() < step and np.abs((plain - exact).sum(axis=1)).max() <= step / 2
    assert np.linalg.norm(inputs @ (fed - exact).T) < 0.6 * np.linalg.norm(inputs @ (plain - exact).T)


@given(share=st.floats(0, 0.999))
def test_pruning_keeps_each_joints_sum(share):
    graph = lower(firing_model().double(), 6)
    pruned = routing(prune_routing(graph, share))
    assert_allclose(pruned.sum(axis=-1), routing(graph).sum(axis=-1))
    assert ((pruned == 0).sum(axis=-1) == min(round(20 * share), 19)).all()
    assert (
        np.where(pruned > 0, routing(graph), np.inf).min(-1) >= np.where(pruned > 0, 0, routing(graph)).max(-1)
    ).all()


def test_bits_by_layer(tmp_path):
    export = ("export", save_checkpoint(tmp_path, firing_model(depth=2)) / "best_model.pth", "--out", tmp_path / "b")
    assert "no layer" in refusal(*export, "--weight-bits", "4,mpl=2")
    assert all(cli(*export, "--weight-bits", text).exit_code == 2 for text in ("1", "9", "mlp=", "four"))
    bits = cli_json(*export, "--weight-bits", "6, mlp=3, blocks.1.mlp.lif2=2")["layer_bits"]
    assert [bits[f"blocks.1.{name}"] for name in ("attn.lif_q", "mlp.lif1", "mlp.lif2")] == [6, 3, 2]
    assert len(np.unique(load_bundle(tmp_path / "b").graph.by_name["blocks.1.mlp.lif2"].synapses[0].weight)) == 4


def test_savings_show_in_the_report(exported, tmp_path):
    (tmp_path / "tight.toml").write_text('extends = "loihi2"\n[core]\nsynapse_words = 1500\n')

    def figures(**options):
        bundle = exported(EXAMPLE, target=tmp_path / "tight.toml", **options)
        return s3t_deploy.report(bundle, stream=tmp_path / "clip.npy").figures

    np.save(tmp_path / "clip.npy", sitting_down())
    full, narrow, pruned = figures(), figures(weight_bits=3), figures(prune_routing=0.5)
    assert full["limited_by"] == "synapse_words" and len(narrow["cores"]) < len(full["cores"])
    assert narrow["activity"]["synops"] < full["activity"]["synops"]  # after pruning, later layers may fire more
    for saving in (narrow, pruned):
        assert saving["totals"]["synapse_bytes"] < full["totals"]["synapse_bytes"]
        assert 0 < saving["activity"]["routing_synops"] < full["activity"]["routing_synops"]


@pytest.mark.parametrize("backend", ["native", "lava", "cores"], indirect=True)
@pytest.mark.parametrize("name", ["small", "variants/first-plain"])
def test_engines_agree_with_whole_blocks_on_the_chip(zoo, exported, name, backend):
    folder = zoo / "checkpoints" / name
    bundle, clips = exported(folder, partition="on-chip"), traced_clips(folder)[:2]
    assert [stage.place for stage in load_bundle(bundle).manifest.stages] == ["host", "chip", "host"]
    assert_same_run(run_bundle(bundle, backend, clips), run_bundle(bundle, "reference", clips))


def test_the_report_costs_both_partitions_from_either_bundle(exported, tmp_path):
    folder = EXAMPLE
    np.save(clip := tmp_path / "clip.npy", sitting_down())
    paper, on_chip = (
        cli_json("report", exported(folder, **options), "--stream", clip)["partitions"]
        for options in ({}, {"partition": "on-chip"})
    )
    assert [each["crossings"] for each in paper.values()] == [3, 1]
    assert paper["on-chip"]["latency_ms"][1] < paper["paper"]["latency_ms"][0]
    for name, figures in paper.items():
        assert figures["cores"] == on_chip[name]["cores"]
        assert_allclose(figures["energy_mj"], on_chip[name]["energy_mj"], rtol=0.05)
    assert (
        "graded spikes" in cli_json("report", exported(folder, target="loihi1"))["partitions"]["on-chip"]["unavailable"]
    )


def test_on_chip_is_refused_where_the_target_cannot(tmp_path):
    checkpoint = save_checkpoint(tmp_path, firing_model()) / "best_model.pth"
    message = refusal("export", checkpoint, "--target", "loihi1", "--partition", "on-chip", "--out", tmp_path / "b")
    assert "graded spikes and programmable neurons" in message and not (tmp_path / "b").exists()
