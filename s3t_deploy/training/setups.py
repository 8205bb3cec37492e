"""From a config, and perhaps a checkpoint to start from, to a model that is ready to learn."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from s3t_deploy.errors import DeployError
from s3t_deploy.hw_profiles.loader import load_profile
from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.models.any_checkpoint import AnyCheckpoint
from s3t_deploy.models.checkpoint import recipe_of
from s3t_deploy.models.config import Config
from s3t_deploy.models.s3t_former import S3TFormer
from s3t_deploy.models.settings import Settings
from s3t_deploy.models.skateformer import SkateFormer, SkateSettings
from s3t_deploy.models.skateformer_checkpoint import SkateCheckpoint, skate_recipe
from s3t_deploy.runtime.tasks.clips import ClipTask
from s3t_deploy.skeletons.classes import class_names
from s3t_deploy.skeletons.recipe import Recipe, preprocess
from s3t_deploy.training.initial import initialise
from s3t_deploy.training.learners import Learner, SkateLearner, SpikingLearner
from s3t_deploy.training.plan import Plan
from s3t_deploy.training.quantised import QuantiserInLoop

_MODEL_CLASS = "model.spiking_ssm_topo_transformer.SpikingStateSpaceTopologyTransformer"  # in the authors' code
_FEEDERS = {20: "feeders.feeder_ucla.Feeder", 25: "feeders.feeder_ntus.Feeder"}


@dataclass(frozen=True, eq=False)
class Setup:
    learner: Learner
    recipe: Recipe
    classes: int
    plan: Plan
    model_config: dict[str, Any]

    @property
    def task(self) -> ClipTask:
        return ClipTask(self.recipe, list(class_names(self.recipe.joints, self.classes)))

    @property
    def config(self) -> dict[str, Any]:
        """To save beside the weights."""
        return self.model_config | {"train_args": self.plan.model_dump(mode="json")}

    @property
    def preprocess(self) -> Callable[[Array], Array]:
        return partial(preprocess, recipe=self.recipe)


def set_up(config: Config, plan: Plan, init: AnyCheckpoint | None) -> Setup:
    """With `init`, the model and its preprocessing are the checkpoint's, and the config gives the plan alone."""
    if isinstance(init, SkateCheckpoint):
        return _skateformer(copy.deepcopy(init.model).float(), init.recipe, plan)
    if init is not None:
        dropout = config["model_args"].get("dropout", init.model.settings.dropout)
        model = S3TFormer(Settings(**dict(init.model.settings) | {"dropout": dropout}))
        model.load_state_dict(init.model.state_dict())
        return _s3t_former(model, init.recipe, plan)
    if plan.weight_bits:
        raise DeployError("--weight-bits fine-tunes a trained model. Train in float first, and give that with --init.")
    arguments, feeder = config["model_args"], config["test_feeder_args"]
    if "num_points" in arguments:  # an S3T-Former has num_nodes
        skate = SkateSettings(**arguments)
        return _skateformer(SkateFormer(skate), skate_recipe(skate, feeder), plan)
    model = S3TFormer(Settings(**arguments))
    initialise(model, plan)
    return _s3t_former(model, recipe_of(model.settings, feeder), plan)


def _skateformer(model: SkateFormer, recipe: Recipe, plan: Plan) -> Setup:
    if plan.weight_bits or plan.firing_penalty:
        raise DeployError("SkateFormer has no spikes and no chip weights. Leave out weight bits and firing penalty.")
    data_type = ("b" if recipe.bone else "j") + "m" * recipe.vel
    saved = {
        "model": "model.SkateFormer.SkateFormer_",
        "model_args": model.settings.model_dump(mode="json"),
        "test_feeder_args": {"data_type": data_type, "partition": True}
        | ({"window_size": recipe.window, "p_interval": [recipe.crop], "uniform": True} if recipe.joints == 25 else {}),
    }
    return Setup(SkateLearner(model, plan), recipe, model.settings.num_classes, plan, saved)


def _s3t_former(model: S3TFormer, recipe: Recipe, plan: Plan) -> Setup:
    settings = model.settings
    if settings.revision != "current":
        raise DeployError("`train` writes the authors' current revision, and this model is of the first. Train anew.")
    saved = {
        "model": _MODEL_CLASS,
        "model_args": _authors_arguments(settings),
        "feeder": _FEEDERS[recipe.joints],
        "test_feeder_args": {"window_size": recipe.window, "bone": recipe.bone, "vel": recipe.vel},
    }
    if plan.weight_bits:
        QuantiserInLoop(model, recipe.window, load_profile(plan.target), plan.weight_bits)
    return Setup(SpikingLearner(model, plan), recipe, settings.num_classes, plan, saved)


def _authors_arguments(settings: Settings) -> dict[str, Any]:
    """Shapes and constants always; a switch only where it differs from the default."""
    switches = {key for key, value in settings if isinstance(value, bool | str)} | {"s3_fixed_decay"}
    changed = {key: value for key, value in settings if value != Settings.model_fields[key].default}
    return settings.model_dump(exclude=switches) | changed
