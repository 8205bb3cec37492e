"""The files of a training run. Each is replaced whole, so a kill at any moment loses at most an epoch."""

import json
from pathlib import Path
from typing import Any

import torch
import yaml

from s3t_deploy.errors import DeployError, first_line
from s3t_deploy.files import staged, write_text
from s3t_deploy.reports import pictures

BEST, LATEST, CONFIG = "best_model.pth", "latest_model.pth", "config.yaml"


def state_to_resume(folder: Path, identity: str, resume: bool, force: bool) -> dict[str, Any] | None:
    """`identity` stands for the config and the data, which a resumed run must share."""
    if resume and (folder / LATEST).exists():
        try:
            state = torch.load(folder / LATEST, map_location="cpu", weights_only=True)
        except Exception as error:
            raise DeployError(f"Cannot resume from {folder / LATEST}: {first_line(error)}. Start anew.") from error
        if not isinstance(state, dict) or state.get("run") != identity:
            raise DeployError(f"{folder} holds a run with another config or other data. Use those, or another --out.")
        return state
    if not force and any((folder / name).exists() for name in (BEST, LATEST, CONFIG)):
        raise DeployError(
            f"{folder} already holds a model. Pass --resume to go on, --force to replace it, or another --out."
        )
    return None


def save_epoch(folder: Path, config: dict[str, Any], state: dict[str, Any]) -> None:
    """`latest_model.pth` holds everything and is written first; the other files follow from it."""
    with staged(folder / LATEST) as scratch:
        torch.save(state, scratch)
    write_results(folder, config, state)


def write_results(folder: Path, config: dict[str, Any], state: dict[str, Any]) -> None:
    with staged(folder / BEST) as scratch:
        torch.save(state["best"], scratch)
    write_text(folder / CONFIG, yaml.safe_dump(config, sort_keys=False))
    write_text(folder / "history.json", json.dumps(state["history"], indent=1))
    pictures.save(pictures.learning_curve(state["history"]), folder / "curve.png")
