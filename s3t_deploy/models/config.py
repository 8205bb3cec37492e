"""Reading a training config: the YAML file that holds what a checkpoint does not."""

from pathlib import Path
from typing import Any

import yaml

from s3t_deploy.errors import DeployError
from s3t_deploy.files import MIB, require_file

_SECTIONS = ("model_args", "test_feeder_args", "train_args")
Config = dict[str, dict[str, Any]]


class _Loader(yaml.SafeLoader):
    """Also reads the tuples that `yaml.dump` writes for a training script's arguments."""


_Loader.add_constructor("tag:yaml.org,2002:python/tuple", _Loader.construct_yaml_seq)  # type: ignore[type-var]


def config_beside(checkpoint: Path) -> Path | None:
    path = checkpoint.with_name("config.yaml")
    return path if path.exists() else None


def read_config(path: Path, needs_model: bool = True) -> Config:
    """The sections that we use of a config and of those that it inherits from."""
    config = _inherit(path, ())
    if needs_model and not config["model_args"]:
        raise DeployError(
            f"{path} has no model_args, so it is not this model's training config. "
            "Give the right one with --config, or move this one away to use the paper's settings."
        )
    return config


def _inherit(path: Path, heirs: tuple[Path, ...]) -> Config:
    if path.resolve() in heirs:
        raise DeployError(f"{path} inherits from itself through _base_. Break the loop.")
    document = _parse(path)
    bases = document.get("_base_") or []
    config: Config = {section: {} for section in _SECTIONS}
    layers = []
    for base in bases if isinstance(bases, list) else [bases]:
        base_path = path.parent / str(base)
        if not base_path.is_file():
            raise DeployError(
                f"{path} inherits from {base_path} (_base_), which is missing. Copy that file there, "
                "or give the config in its original folder with --config."
            )
        layers.append(_inherit(base_path, (*heirs, path.resolve())))
    for layer in (*layers, document):
        for section in _SECTIONS:
            values = layer.get(section) or {}
            if not isinstance(values, dict):
                raise DeployError(f"In {path}, {section} must hold `name: value` lines. Correct the file.")
            config[section] |= {str(key): value for key, value in values.items()}
    return config


def _parse(path: Path) -> dict[str, Any]:
    require_file(path, "config", MIB)
    try:
        document = yaml.load(path.read_bytes(), _Loader)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}" if mark else ""
        cause = getattr(error, "problem", None) or getattr(error, "reason", "unreadable text")
        raise DeployError(f"{path} is not plain YAML{place}: {cause}. Correct the file.") from error
    return document if isinstance(document, dict) else {}
