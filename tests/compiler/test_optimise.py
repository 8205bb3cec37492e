"""`export --optimise` changes the mapping, and no spike."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import s3t_deploy
from s3t_deploy.ir.neurons import Change
from s3t_deploy.ir.signals import Shape
from tests.frontends.random_graphs import chain
from tests.helpers import (
    EXAMPLE,
    cli,
    cli_json,
    firing_model,
    random_clips,
    refusal,
    run_bundle,
    save_checkpoint,
    sitting_down,
)
from tests.nir_executor import flattened, run_graph


@given(
    st.integers(1, 3).flatmap(
        lambda top: st.tuples(st.just(top), st.lists(st.integers(0, top), min_size=1, max_size=8))
    )
)
def test_a_change_and_its_stock_nir_spelling_send_the_size_of_each_step(case):
    neuron, x = Change(case[0]), np.array(case[1])[:, None]
    expected = np.abs(np.diff(x, axis=0, prepend=x[:1]))
    assert_array_equal(neuron.run(x)[0], expected)
    graph = chain(neuron.to_nir(Shape(1)), shape=[1])
    nodes, graph.edges = flattened(graph)
    graph.nodes = nodes | {port: graph.nodes[port] for port in ("input", "output")}
    assert_array_equal(run_graph(graph, x)["output"], expected)


@pytest.mark.parametrize(
    ("settings", "backend"),
    [
        *(({"depth": 2}, backend) for backend in ("native", "reference", "cores", "lava", "lava-cores")),
        ({"depth": 2, "num_person": 2, "num_nodes": 25}, "cores"),
    ],
    indirect=["backend"],
)
def test_folding_changes_no_spike(exported, tmp_path, settings, backend):
    model = firing_model(**settings)
    folder, clips = (
        save_checkpoint(tmp_path, model),
        random_clips(2, 6, model.settings.num_person, model.settings.num_nodes),
    )
    stock = run_bundle(exported(folder), "native", clips).signals
    folded = run_bundle(exported(folder, optimise="cores"), backend, clips).signals
    for name, sent in folded.items():
        expected = stock[name] if name in stock else stock[name[:-6] + "rise"] + stock[name[:-6] + "fall"]
        assert sent.any()
        assert_array_equal(sent, expected, err_msg=name)
    assert len(folded) == len(stock) - 2


def test_a_folded_bundle_verifies_and_lists_its_microcode(tmp_path):
    model = save_checkpoint(tmp_path, firing_model()) / "best_model.pth"
    stock, folded, old = (
        s3t_deploy.export(model, target, out=tmp_path / f"{target}{aim}", optimise=aim)
        for target, aim in (("loihi2", None), ("loihi2", "cores"), ("loihi1", "cores"))
    )
    assert [list(each.needs_microcode) for each in (stock, folded, old)] == [[], ["blocks.0.attn.change"], []]
    assert s3t_deploy.verify(
        folded.bundle, model=model, data=random_clips(3, 6, 1, 20), lava_clips=0, min_agreement=0
    ).passed


def test_a_spill_names_the_flag_that_then_helps(tmp_path):
    (tmp_path / "small.toml").write_text("extends = 'loihi2'\n[chip]\ncores = 21")
    export = (
        "export",
        EXAMPLE / "best_model.pth",
        "--target",
        tmp_path / "small.toml",
        "--out",
        tmp_path / "b",
        "--force",
    )
    assert "--optimise cores" in cli(*export).stdout
    assert "--optimise cores" in refusal(*export, "--max-chips", 1)
    assert cli_json(*export, "--optimise", "cores", "--max-chips", 1)["fit"]["cores"] == 20
    assert cli_json("report", tmp_path / "b")["chips"] == 1


def test_the_paper_s_size_fits_one_chip(tmp_path):
    folder = save_checkpoint(tmp_path, firing_model(embed_dim=256, num_heads=8, depth=6, mlp_ratio=4), window=16)
    fit = s3t_deploy.export(folder / "best_model.pth", out=tmp_path / "b", optimise="cores", max_chips=1).fit
    assert (fit.cores, fit.chips) == (115, 1)


def test_latency_spreads_the_load_and_loading_finds_the_same_mapping(tmp_path):
    clips = np.stack([sitting_down()] * 16) + random_clips(16, 1, 1, 20)[:, :, 0] / 30
    results = [
        s3t_deploy.export(EXAMPLE / "best_model.pth", out=tmp_path / str(index), calibrate=clips, **options)
        for index, options in enumerate([{}, {"optimise": "latency"}, {"optimise": "latency", "max_cores": 40}])
    ]
    stock, spread, limited = (s3t_deploy.report(each.bundle, stream=clips[0]).figures for each in results)
    assert [len(r["cores"]) for r in (spread, limited)] == [each.fit.cores for each in results[1:]]
    assert len(limited["cores"]) <= 40 < len(spread["cores"]) <= 120
    steps = np.array([r["cost"]["step_us"] for r in (stock, limited, spread)])
    assert (steps[0] > 2 * steps[1]).all() and (steps[0] > 8 * steps[2]).all()
    runs = [
        s3t_deploy.simulate(results[index].bundle, stream=clips[0], backend=b)
        for index, b in ((0, "native"), (2, "cores"))
    ]
    assert min(runs[0].spikes.values()) > 0 and runs[0].spikes == runs[1].spikes
    assert_array_equal(runs[0].logits, runs[1].logits)


def test_power_chooses_the_partition_only_if_none_is_given(tmp_path):
    (tmp_path / "dear host.toml").write_text("extends = 'loihi2'\n[costs]\nhost_mac_pj = 5000")
    model = save_checkpoint(tmp_path, firing_model()) / "best_model.pth"
    export = ("export", model, "--optimise", "power", "--fps", 30, "--out", tmp_path / "b", "--force")
    chosen = cli_json(*export, "--target", tmp_path / "dear host.toml")
    assert chosen["partition"] == "on-chip" and "Spikes may differ" in chosen["remarks"][-1]
    given = cli_json(*export, "--target", tmp_path / "dear host.toml", "--partition", "paper")
    assert given["partition"] == "paper" and "differ" not in " ".join(given["remarks"])


def test_a_lower_bound_past_the_board_is_refused_before_any_packing(tmp_path, monkeypatch):
    (tmp_path / "tiny.toml").write_text("extends = 'loihi2'\n[core]\nneurons = 20")
    monkeypatch.delattr("s3t_deploy.mapping.tiling.Packer")
    export = ("export", EXAMPLE / "best_model.pth", "--target", tmp_path / "tiny.toml", "--out", tmp_path / "b")
    assert "at least 4,224 cores" in refusal(*export, "--board", "kapoho-point")
