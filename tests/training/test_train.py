import json

import numpy as np
import pytest
import torch
import yaml
from numpy.testing import assert_allclose

import s3t_deploy
from s3t_deploy.hw_profiles.loader import load_profile
from s3t_deploy.models import fused
from s3t_deploy.models.checkpoint import load_checkpoint
from s3t_deploy.models.config import read_config
from s3t_deploy.models.s3t_former import Lif
from s3t_deploy.models.settings import Settings
from s3t_deploy.skeletons.clips import Reading
from s3t_deploy.skeletons.skeleton import AUTHORS, shipped
from s3t_deploy.training.plan import RECIPES, Plan
from s3t_deploy.training.quantised import QuantiserInLoop
from s3t_deploy.training.setups import Goal, set_up
from s3t_deploy.workflows.training_data import DataRequest, settle
from tests.helpers import (
    NOISE,
    ROOT,
    cli,
    cli_json,
    firing_model,
    random_clips,
    read_model,
    refusal,
    run_bundle,
    run_clips,
    run_python,
    save_checkpoint,
    save_labelled,
)

MODEL = {"num_nodes": 20, "num_person": 1, "num_classes": 5, "embed_dim": 24, "depth": 1, "num_heads": 3}
PLAN = {"epochs": 6, "batch_size": 10, "rotation_degrees": [5, 5, 5], "holdout": 0.2, "residual_bias": -1.3}
TRAIN = ("train", "tiny.yaml", "--data", "clips.npz", "--threads", 1)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = {"model_args": MODEL, "test_feeder_args": {"window_size": 6}, "train_args": PLAN}
    (tmp_path / "tiny.yaml").write_text(yaml.safe_dump(config))
    save_labelled(tmp_path / "clips.npz", 75)
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)


def weights(folder):
    return load_checkpoint(folder / "best_model.pth").fingerprint()


def test_a_trained_model_has_learnt_and_exports_in_the_authors_layout(zoo, tmp_path):
    result = cli_json(*TRAIN)
    assert result["history"][-1]["loss"] < result["history"][0]["loss"] / 2
    assert (tmp_path / "s3t-run/curve.png").stat().st_size > 10_000
    assert cli_json("export", result["checkpoint"])["warnings"] == []
    assert cli_json("evaluate", "--data", "clips.npz")["top1"] > 0.8
    theirs = torch.load(zoo / "checkpoints/small/best_model.pth")
    ours = torch.load(result["checkpoint"])["model_state_dict"]
    assert {key: value.ndim for key, value in ours.items()} == {
        key: value.ndim for key, value in theirs.items() if not key.startswith("blocks.1")
    }
    assert "--resume" in refusal(*TRAIN)


@pytest.mark.parametrize("muon", [False, True], ids=["adamw", "muon"])
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, muon):
    config = yaml.safe_load((tmp_path / "tiny.yaml").read_text())
    (tmp_path / "tiny.yaml").write_text(yaml.safe_dump(config | {"train_args": PLAN | {"muon": muon}}))

    def stop(done, total):
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        s3t_deploy.train("tiny.yaml", data="clips.npz", out="broken", threads=1, progress=stop)
    assert len(json.loads((tmp_path / "broken/history.json").read_text())) == 2
    assert "another config" in refusal(*TRAIN, "--out", "broken", "--resume", "--seed", 1)
    for options in (("broken", "--resume"), ("whole",), ("other", "--seed", 1)):
        cli_json(*TRAIN, "--out", *options)
    assert weights(tmp_path / "broken") == weights(tmp_path / "whole") != weights(tmp_path / "other")


@pytest.mark.slow
def test_two_processes_train_one_model(tmp_path):
    torchrun = ("-m", "torch.distributed.run", "--nproc-per-node=2", "--standalone", "--local-addr=127.0.0.1")
    result = json.loads(run_python(*torchrun, "-m", "s3t_deploy", *TRAIN, "--device=cpu", "--json", cwd=tmp_path))
    assert len(result["history"]) == 6 and result["history"][-1]["accuracy"] > 0.8


@pytest.mark.slow
def test_the_firing_penalty_lowers_synaptic_operations():
    def synops(penalty):
        s3t_deploy.export(cli_json(*TRAIN, "--firing-penalty", penalty, "--force")["checkpoint"], force=True)
        return s3t_deploy.report(data="clips.npz").figures["activity"]["synops"]

    assert synops(30) < 0.9 * synops(0)


@pytest.mark.parametrize(("detach_reset", "alpha"), [(True, 2), (False, 3)])
def test_the_fused_lif_has_spikingjellys_spikes_and_gradient(detach_reset, alpha):
    torch.manual_seed(0)
    current, weight = torch.randn(9, 3, 50, requires_grad=True), torch.randn(9, 3, 50)
    lif = Lif(Settings(leak=0.7, surrogate_alpha=alpha))
    lif.node.detach_reset = detach_reset
    ours, stock = lif(current), lif.node(current)
    assert torch.equal(ours, stock) and 0.1 < ours.mean() < 0.9
    assert_allclose(*(torch.autograd.grad((spikes * weight).sum(), current)[0] for spikes in (ours, stock)), atol=1e-5)


def test_a_fused_training_step_has_the_gradients_and_statistics_of_autograd():
    def step(model, clips):
        model.train()(clips)[-1, 0].square().sum().backward()
        statistics = {name: value for name, value in model.named_buffers() if "running" in name}
        return statistics | {name: parameter.grad for name, parameter in model.named_parameters()}

    clips = torch.tensor(random_clips(4, 6, 1, 20)).permute(0, 4, 1, 3, 2)
    ours, plain = step(firing_model(), clips), step(firing_model().double(), clips.double())
    for name, expected in plain.items():
        assert_allclose(ours[name], expected, atol=1e-4 + 1e-3 * float(expected.abs().max()), err_msg=name)


def test_the_fused_loops_read_and_write_bfloat16():
    def step(dtype):
        torch.manual_seed(0)
        x, query = (torch.randn(7, 3, 20, 16).bfloat16().to(dtype).requires_grad_() for _ in range(2))
        spikes = fused.normalised_lif(x, torch.nn.BatchNorm2d(16), fused.Firing(0.5, 0.5, 2, False))
        gated = fused.gated_memory(query, spikes, torch.rand(16))
        return torch.stack([spikes, gated, *torch.autograd.grad(gated.sum(), (x, query))]).detach().float()

    assert 0.1 < step(torch.float32)[0].mean() < 0.9
    assert_allclose(step(torch.bfloat16), step(torch.float32), rtol=0.02, atol=0.02)


def test_resuming_with_other_first_weights_is_refused(tmp_path):
    first, other = (save_checkpoint(tmp_path / f"{seed}", firing_model(seed)) / "best_model.pth" for seed in (0, 1))
    tune = ("train", "--data", "clips.npz", "--epochs", 1, "--resume", "--init")
    assert cli_json(*tune, first)["history"] == cli_json(*tune, first)["history"]
    assert "began with another --init" in refusal(*tune, other)


def test_a_config_in_the_authors_terms_trains_as_it_says(tmp_path):
    model = MODEL | {"surrogate_alpha": 2.0, "backend": "auto", "atg_alpha_init": 0.7, "dropout": 0.25}
    plan = {"num_epoch": 1, "batch_size": 8, "base_lr": 1e-9, "min_lr": 0, "max_grad_norm": 0.5, "use_amp": True}
    (tmp_path / "theirs.yaml").write_text(yaml.safe_dump({"model_args": model, **plan}))
    result = cli_json("train", "theirs.yaml", "--data", "clips.npz")
    used = yaml.safe_load((tmp_path / "s3t-run/config.yaml").read_text())["train_args"]
    assert len(result["history"]) == 1 and all(NOISE in warning for warning in result["warnings"])
    assert [used[key] for key in ("batch_size", "learning_rate", "max_grad_norm")] == [8, 1e-9, 0.5]
    assert_allclose(load_checkpoint(tmp_path / result["checkpoint"]).model.blocks[0].attn.alpha().detach(), 0.7)


def set_up_from(config):
    arguments = config["model_args"]
    body = shipped()[AUTHORS[arguments.get("num_nodes") or {20: 20, 24: 25}[arguments["num_points"]]]]
    return set_up(config, Plan(**config["train_args"]), None, Goal(body, ["a"] * arguments["num_classes"], None))


def test_the_papers_recipes_start_and_learn_as_the_authors_code_does():
    config = read_config(RECIPES / "ntu60-bone.yaml")
    config["model_args"]["depth"] = 1
    model = set_up_from(config).learner.model.requires_grad_(False)
    attn, mlp = model.blocks[0].attn, model.blocks[0].mlp
    assert_allclose([attn.alpha().mean(), attn.decay().mean()], [0.8, 0.1192], atol=1e-4)
    spreads = [attn.learned_topology.std(), model.head_fc.weight.std(), mlp.fc1[0].weight.std()]
    assert_allclose(spreads, [0.02, 0.02, (2 / 1024) ** 0.5], rtol=0.05)
    assert not any(bias.any() for bias in (mlp.fc1[0].bias, mlp.fc2[1].bias, model.head_fc.bias))
    assert not attn.lif_q.node.detach_reset
    clips = torch.randn(2, 3, 4, 25, 2)
    assert not torch.equal(model.train()(clips), model(clips))  # dropout
    assert read_config(RECIPES / "skateformer-ntu60.yaml")["train_args"]["max_grad_norm"] == 1


def test_the_quantiser_in_the_loop_gives_the_bundles_spikes(exported, tmp_path):
    folder, clips = save_checkpoint(tmp_path / "m", firing_model(embed_dim=24)), random_clips(3, 6, 1, 20)
    expected = run_bundle(exported(folder, weight_bits=2), "native", clips).signals

    def worst(in_loop):
        with read_model(folder).engine() as engine:
            if in_loop:
                QuantiserInLoop(engine.network, 6, load_profile("loihi2"), 2)
            found = run_clips(engine, clips).signals
        return max(
            np.count_nonzero(found[name] != expected[name]) / expected[name].sum() for name in engine.graph.layers
        )

    assert worst(True) < 0.1 and worst(False) > 0.5  # the host's rounding is not in the loop, and its flips spread


def test_fine_tuning_needs_a_checkpoint_and_says_how_to_export():
    assert "--init" in refusal(*TRAIN, "--weight-bits", 2)
    start = cli_json(*TRAIN)["checkpoint"]
    output = cli(
        "train", "--init", start, "--data", "clips.npz", "--weight-bits", 2, "--epochs", 2, "--out", "q"
    ).stdout
    assert output.endswith("export q/best_model.pth --target loihi2 --weight-bits 2\n")
    before, after = (torch.load(path)["model_state_dict"] for path in (start, "q/best_model.pth"))
    assert not torch.equal(before["blocks.0.mlp.fc1.0.weight"], after["blocks.0.mlp.fc1.0.weight"])


@pytest.mark.parametrize(
    "path", [*sorted(RECIPES.glob("[nus][tck]*.yaml")), ROOT / "examples/ucla/recipe.yaml"], ids=lambda path: path.stem
)
def test_every_recipe_sets_up(path):
    config = read_config(path)
    with torch.device("meta"):
        setup = set_up_from(config)
    assert (setup.recipe.bone, setup.recipe.vel) == ("bone" in path.stem, "motion" in path.stem)
    assert setup.learner.model.settings.num_classes == (
        120 if "ntu120" in path.stem else 60 if "ntu60" in path.stem else 10
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [("train_args: {epoch: 3}", "epoch"), ("model_args: {num_classes: 2}", "classes"), ("train_args: [", "YAML")],
)
def test_a_bad_config_is_refused_or_its_loss_named(tmp_path, text, cause):
    (tmp_path / "bad.yaml").write_text(f"_base_: tiny.yaml\n{text}\n")
    assert cause in cli("train", "bad.yaml", "--data", "clips.npz", "--epochs", 1).stderr


def test_skateformer_s_24_points_are_ntu_s_25_joints(zoo):
    config = read_config(RECIPES / "skateformer-ntu60.yaml")
    goal, clips, _ = settle(DataRequest(zoo / "data/ntu-like.npz", None, Reading(split="train")), config, None, None)
    assert (goal.body.name, len(goal.class_names), len(clips)) == ("ntu", 60, 8)
