"""From a config, and perhaps a checkpoint to start from, to a model that is ready to learn."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from s3t_deploy.errors import DeployError
from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.models.checkpoint import load_checkpoint, recipe_of
from s3t_deploy.models.config import Config
from s3t_deploy.models.s3t_former import S3TFormer
from s3t_deploy.models.settings import Settings
from s3t_deploy.skeletons.recipe import Recipe, preprocess
from s3t_deploy.training.learners import Learner, SpikingLearner
from s3t_deploy.training.plan import Plan

_MODEL_CLASS = "model.spiking_ssm_topo_transformer.SpikingStateSpaceTopologyTransformer"  # in the authors' code
_FEEDERS = {20: "feeders.feeder_ucla.Feeder", 25: "feeders.feeder_ntus.Feeder"}


@dataclass(frozen=True, eq=False)
class Setup:
    learner: Learner
    recipe: Recipe
    classes: int
    config: dict[str, Any]  # to save beside the weights
    input_rms: float = 0  # unknown before training, so the range of the clips is not checked

    @property
    def preprocess(self) -> Callable[[Array], Array]:
        return partial(preprocess, recipe=self.recipe)


def s3t_former(config: Config, plan: Plan, init: Path | None) -> Setup:
    """With `init`, the model and its preprocessing are the checkpoint's, and the config gives the plan alone."""
    if init is None:
        model = S3TFormer(Settings(**config["model_args"]))
        recipe = recipe_of(model.settings, config["test_feeder_args"])
    else:
        checkpoint = load_checkpoint(init)
        model, recipe = checkpoint.model.float(), checkpoint.recipe
    settings = model.settings
    if settings.revision != "current":
        raise DeployError("`train` writes the authors' current revision, and this model is of the first. Train anew.")
    saved = {
        "model": _MODEL_CLASS,
        "model_args": _authors_arguments(settings),
        "feeder": _FEEDERS[recipe.joints],
        "test_feeder_args": {"window_size": recipe.window, "bone": recipe.bone, "vel": recipe.vel},
    }
    return Setup(SpikingLearner(model, plan, fresh=init is None), recipe, settings.num_classes, saved)


def _authors_arguments(settings: Settings) -> dict[str, Any]:
    """Shapes and constants always; a switch only where it differs from the default."""
    switches = {key for key, value in settings if isinstance(value, bool | str)} | {"s3_fixed_decay"}
    return settings.model_dump(exclude=switches) | settings.model_dump(exclude_defaults=True)
