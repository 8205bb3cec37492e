"""Training a model from a config."""

import copy
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import torch
from pydantic import ValidationError

from s3t_deploy.errors import DeployError, field_problems, warn
from s3t_deploy.files import PathLike, own_folder
from s3t_deploy.formats.run import RunV2, digest
from s3t_deploy.models.any_checkpoint import AnyCheckpoint, load_any_checkpoint
from s3t_deploy.models.config import Config, read_config
from s3t_deploy.skeletons.cleaning import tidy
from s3t_deploy.skeletons.clips import Reading
from s3t_deploy.training import run_folder, setups
from s3t_deploy.training.loop import Labelled, Trainer
from s3t_deploy.training.plan import Plan, find_config
from s3t_deploy.training.ranks import join_ranks
from s3t_deploy.workflows.inputs import DataSet, Progress


class Epoch(TypedDict):
    epoch: int
    loss: float
    accuracy: float
    held_out_accuracy: float | None
    seconds: float


@dataclass(frozen=True)
class Training:
    checkpoint: Path
    parameters: int
    export_options: str  # with which to export it
    best_epoch: int  # by held-out accuracy; the last, if no clips were held out
    history: list[Epoch]


def train(
    config: PathLike | None = None,
    *,
    data: PathLike,
    out: PathLike = "s3t-run",
    held_out_data: PathLike | None = None,
    init: PathLike | None = None,
    weights_key: str | None = None,
    epochs: int | None = None,
    seed: int | None = None,
    weight_bits: int | None = None,
    firing_penalty: float | None = None,
    device: str = "auto",
    threads: int | None = None,
    resume: bool = False,
    force: bool = False,
    layout: str | None = None,
    split: str | None = None,
    progress: Progress | None = None,
    on_epoch: Callable[[Epoch], None] | None = None,
) -> Training:
    """Train from `config`, a YAML file or the name of a shipped recipe, and write the run into `out`.

    `epochs`, `seed`, `weight_bits` and `firing_penalty` override the config. `init` is a checkpoint to go on
    from; with it, `config` defaults to the recipe "fine-tune".
    Under `torchrun`, every process calls this, and only the first writes.
    """
    if config is None and init is None:
        raise DeployError("There is nothing to train. Give a config or a recipe such as ucla-quick, or --init.")
    path, folder = find_config(config or "fine-tune"), Path(out)
    stated = read_config(path, needs_model=init is None)
    overrides = {"epochs": epochs, "seed": seed, "weight_bits": weight_bits, "firing_penalty": firing_penalty}
    stated["train_args"] |= {key: value for key, value in overrides.items() if value is not None}
    start = None if init is None else load_any_checkpoint(init, weights_key=weights_key)
    setup = _set_up(stated, start, path)
    torch.set_num_threads(threads or torch.get_num_threads())
    with join_ranks(device) as ranks, own_folder(folder) if ranks.leads else nullcontext():
        state: Any = run_folder.state_to_resume(folder, resume, force) if ranks.leads else None
        clips, held_out = _hold_out(_read(data, setup, layout, split or "train"), setup.plan)
        if held_out_data is not None:
            held_out = _read(held_out_data, setup, layout, None)
        if len(clips) < 2 * ranks.count:
            raise DeployError(f"{data} leaves {len(clips)} labelled clip(s) to train on. Give at least 2 a process.")
        content = [frames.tobytes() + str(label).encode() for frames, label in (*clips, *held_out)]
        run = RunV2(
            config=setup.config,
            data_sha256=digest(len(clips), content),
            init_sha256=start.fingerprint() if start else None,
        )
        if state is not None:
            state["run"] = run_folder.run_to_resume(folder, state, run, len(clips), content).model_dump()
            run_folder.write_results(folder, state)
        state = ranks.from_leader(state) or {"run": run.model_dump(), "history": [], "best_epoch": 0}
        if state["run"]["config"] != setup.config:
            setup = _set_up(state["run"]["config"], start, path)
        trainer, plan = Trainer(setup.learner, setup.plan, ranks, setup.preprocess), setup.plan
        if state["history"]:
            setup.learner.model.load_state_dict(state["model_state_dict"])
            trainer.optimiser.load_state_dict(state["optimizer_state_dict"])

        def on_step(done: float) -> None:
            if progress and ranks.leads:
                progress(int(done), plan.epochs)

        for epoch in range(len(state["history"]), plan.epochs):
            _advance(trainer, state, clips, held_out, epoch, on_step)
            if ranks.leads:
                run_folder.save_epoch(folder, state)
                if on_epoch:
                    on_epoch(state["history"][-1])
    parameters = sum(parameter.numel() for parameter in setup.learner.parameters())
    options = f"--target {plan.target} --weight-bits {plan.weight_bits}" if plan.weight_bits else ""
    options = "--target cpu" if setup.recipe.revision == "skateformer" else options
    return Training(folder / run_folder.BEST, parameters, options, state["best_epoch"], state["history"])


def _set_up(config: Config, start: AnyCheckpoint | None, path: Path) -> setups.Setup:
    try:
        plan = Plan.model_validate(config["train_args"])
        torch.manual_seed(plan.seed)
        return setups.set_up(config, plan, start)
    except ValidationError as error:
        raise DeployError(f"{path} is not a valid config: {field_problems(error)}. Correct those values.") from error


def _advance(
    trainer: Trainer,
    state: run_folder.State,
    clips: Labelled,
    held_out: Labelled,
    epoch: int,
    on_step: Callable[[float], None],
) -> None:
    started = time.perf_counter()
    loss, accuracy = trainer.train_epoch(clips, epoch, on_step)
    score = trainer.accuracy(held_out) if held_out else None
    if score is None or all(score >= row["held_out_accuracy"] for row in state["history"]):
        state["best"], state["best_epoch"] = copy.deepcopy(trainer.learner.saved()), epoch + 1
    seconds = time.perf_counter() - started
    state["history"].append(
        {"epoch": epoch + 1, "loss": loss, "accuracy": accuracy, "held_out_accuracy": score, "seconds": seconds}
    )
    state |= {
        "model_state_dict": trainer.learner.model.state_dict(),
        "optimizer_state_dict": trainer.optimiser.state_dict(),
    }


def _read(data: PathLike, setup: setups.Setup, layout: str | None, split: str | None) -> Labelled:
    clips, unlabelled = [], 0
    for (sample,) in DataSet(data, [setup.task], Reading(layout, split)).batches(1):
        if sample.label is None:
            unlabelled += 1
        else:
            clips.append((tidy(sample.recorded, sample.name, setup.recipe)[0].copy(), sample.label))
    if not clips:
        raise DeployError(f"No clip of {data} has a label. Give labelled clips, such as an .npz with y_train.")
    if unlabelled:
        warn(f"{unlabelled:,} clips of {data} have no label, and are left out.")
    return clips


def _hold_out(clips: Labelled, plan: Plan) -> tuple[Labelled, Labelled]:
    held = set(np.random.default_rng(plan.seed).permutation(len(clips))[: round(plan.holdout * len(clips))].tolist())
    return [clip for index, clip in enumerate(clips) if index not in held], [clips[index] for index in sorted(held)]
