"""The files of a training run. Each is replaced whole, so a kill at any moment loses at most an epoch."""

import io
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
import yaml

from s3t_deploy.errors import DeployError, first_line, listing, warn
from s3t_deploy.files import staged, write_text
from s3t_deploy.formats import run as formats
from s3t_deploy.formats.record import require_known_version
from s3t_deploy.models.weights import CONFIG_KEY
from s3t_deploy.reports import pictures

BEST, LATEST, CONFIG, HISTORY, CURVE = "best_model.pth", "latest_model.pth", "config.yaml", "history.json", "curve.png"
State = dict[str, Any]
# A shipped recipe may have changed these since format 1. A resumed run keeps those that it began with.
_CHANGED_IN_RECIPES = ("dropout", "residual_bias", "topology_spread")


def state_to_resume(folder: Path, resume: bool, force: bool) -> State | None:
    """None for a new run, which replaces only a run of ours, and only when told to."""
    if resume and (folder / LATEST).exists():
        return _latest(folder)
    if not (found := [name for name in (BEST, LATEST, CONFIG, HISTORY, CURVE) if (folder / name).exists()]):
        return None
    if not _is_ours(folder):
        raise DeployError(
            f"{folder} holds {listing(found)}, but no run that s3t-deploy wrote. "
            "Move that away, or choose another --out."
        )
    if not force:
        raise DeployError(
            f"{folder} already holds a model. Pass --resume to go on, --force to replace it, or another --out."
        )
    return None


def began_in_format(state: State) -> int:
    return 1 if isinstance(state["run"], str) else state["run"].get("began_in_format", formats.VERSION)


def run_to_resume(folder: Path, state: State, asked: formats.RunV2, clips: int, data: list[bytes]) -> formats.RunV2:
    """The stored run, if it has the config, the data and the first weights that are asked for."""
    if isinstance(state["run"], str):
        run = formats.upgrade(state["run"], _saved_config(folder), clips, data)
    else:
        require_known_version(state["run"].get("format_version"), formats.VERSION, folder, "training")
        run = formats.RunV2.model_validate(state["run"])
    if changes := list(_changes(run, asked.config)):
        raise DeployError(
            f"{folder} holds a run with another config ({listing(changes, 3, '; ')}). "
            f"Give {folder / CONFIG} as the config, or another --out."
        )
    if run.data_sha256 != asked.data_sha256:
        raise DeployError(f"{folder} holds a run on other data. Give the data that it began with, or another --out.")
    if run.began_in_format == 1 and asked.init_sha256:
        warn(f"{folder} does not record the --init that it began with. It goes on from its own latest weights.")
    elif run.init_sha256 != asked.init_sha256:
        began, remedy = ("another --init", "Give that one") if run.init_sha256 else ("no --init", "Leave it out")
        raise DeployError(f"{folder} holds a run that began with {began}. {remedy}, or choose another --out.")
    return run


def save_epoch(folder: Path, state: State) -> None:
    """`latest_model.pth` holds everything and is written first; the other files follow from it."""
    _save(state, folder / LATEST)
    write_results(folder, state)


def write_results(folder: Path, state: State) -> None:
    config = state["run"]["config"]
    is_bare = "model_state_dict" not in state["best"]  # as SkateFormer's authors load it
    _save(state["best"] | ({} if is_bare else {CONFIG_KEY: config}), folder / BEST)
    write_text(folder / CONFIG, yaml.safe_dump(config, allow_unicode=True, sort_keys=False))
    write_text(folder / HISTORY, json.dumps(state["history"], indent=1))
    pictures.save(pictures.learning_curve(state["history"]), folder / CURVE)


def _save(content: object, path: Path) -> None:
    torch.save(content, buffer := io.BytesIO())  # on a full disk, its own writer raises an error with no cause
    with staged(path) as scratch:
        scratch.write_bytes(buffer.getbuffer())


def _latest(folder: Path) -> State:
    try:
        state = torch.load(folder / LATEST, map_location="cpu", weights_only=True)
    except Exception as error:  # torch raises nearly any type on bytes that it did not write
        raise DeployError(f"Cannot resume from {folder / LATEST}: {first_line(error)}. Start anew.") from error
    if not isinstance(state, dict) or not isinstance(state.get("run"), str | dict):
        raise DeployError(f"{folder / LATEST} is not from `s3t-deploy train`. Give it as --init, with another --out.")
    return state


def _is_ours(folder: Path) -> bool:
    with suppress(DeployError):
        return bool(_latest(folder))
    with suppress(OSError, ValueError, LookupError, TypeError):  # people delete the latest weights to save space
        return "held_out_accuracy" in json.loads((folder / HISTORY).read_bytes())[0]
    return False


def _saved_config(folder: Path) -> formats.Config:
    with suppress(OSError, yaml.YAMLError, LookupError, TypeError):
        config = yaml.safe_load((folder / CONFIG).read_bytes())
        if all(isinstance(config[section], dict) for section in ("model_args", "train_args")):
            return config
    raise DeployError(f"Cannot resume: {folder / CONFIG} is missing or damaged. Restore it, or start anew.")


def _changes(run: formats.RunV2, asked: formats.Config) -> Iterator[str]:
    lenient = run.began_in_format == 1
    for section in run.config.keys() | asked.keys():
        stored: Any = run.config.get(section, {} if isinstance(asked.get(section), dict) else None)
        for key in stored.keys() | (() if lenient else asked.get(section, {})) if isinstance(stored, dict) else ():
            before, now = stored.get(key), asked.get(section, {}).get(key)
            if before != now and not (lenient and key in _CHANGED_IN_RECIPES):
                yield f"{key} {before}, not {now}"
