"""From a config, the data's skeleton and classes, and perhaps a checkpoint, to a model that is ready to learn."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from s3t_deploy.errors import DeployError
from s3t_deploy.formats.bundle import Live
from s3t_deploy.formats.live_kinds_v3 import BodyFrame
from s3t_deploy.hw_profiles.loader import load_profile
from s3t_deploy.models.any_checkpoint import AnyCheckpoint
from s3t_deploy.models.checkpoint import Checkpoint, recipe_of
from s3t_deploy.models.config import Config
from s3t_deploy.models.s3t_former import S3TFormer
from s3t_deploy.models.settings import Settings
from s3t_deploy.models.skateformer import SkateFormer, SkateSettings
from s3t_deploy.models.skateformer_checkpoint import SkateCheckpoint, skate_recipe
from s3t_deploy.skeletons.classes import class_names
from s3t_deploy.skeletons.recipe import Recipe
from s3t_deploy.skeletons.skeleton import AUTHORS, Skeleton
from s3t_deploy.training.initial import initialise, spread_memories
from s3t_deploy.training.learners import Learner, SkateLearner, SpikingLearner
from s3t_deploy.training.live_learners import live_learner
from s3t_deploy.training.plan import Plan
from s3t_deploy.training.quantised import QuantiserInLoop
from s3t_deploy.training.transfer import transfer

_MODEL_CLASS = "model.spiking_ssm_topo_transformer.SpikingStateSpaceTopologyTransformer"  # in the authors' code
_FEEDERS = {"nw-ucla": "feeders.feeder_ucla.Feeder", "ntu": "feeders.feeder_ntus.Feeder"}
_LIVE_WINDOW = 32
_LONGEST_MEMORY_SECONDS = 2


@dataclass(frozen=True)
class Goal:
    """What the model is to take and to tell."""

    body: Skeleton
    class_names: list[str]
    live: Live | None


@dataclass(frozen=True, eq=False)
class Setup:
    learner: Learner
    recipe: Recipe
    plan: Plan
    model_config: dict[str, Any]
    init_sha256: str | None = None  # of the weights that it starts from

    @property
    def config(self) -> dict[str, Any]:
        """To save beside the weights."""
        return self.model_config | {"train_args": self.plan.model_dump(mode="json")}


def is_skateformer(config: Config, init: AnyCheckpoint | None) -> bool:
    return isinstance(init, SkateCheckpoint) if init else "num_points" in config["model_args"]


def set_up(config: Config, plan: Plan, init: AnyCheckpoint | None, goal: Goal) -> Setup:
    """With `init`, the model's shape and its preprocessing are the checkpoint's."""
    if plan.weight_bits and init is None:
        raise DeployError("--weight-bits fine-tunes a trained model. Train in float first, and give that with --init.")
    if isinstance(init, SkateCheckpoint):
        setup = _skateformer(copy.deepcopy(init.model).float(), init.recipe, plan, goal)
    elif is_skateformer(config, init):
        skate = SkateSettings(**config["model_args"])
        setup = _skateformer(SkateFormer(skate), skate_recipe(skate, config["test_feeder_args"]), plan, goal)
    else:
        model = _first_model(config["model_args"], plan, init, goal)
        feeder = _feeder(config["test_feeder_args"], init, goal)
        if goal.live:
            _make_endless(model, feeder, init, goal.live)
        setup = _s3t_former(model, recipe_of(model.settings, feeder, goal.live), plan, goal)
    return replace(setup, init_sha256=init.fingerprint() if init else None)


def _feeder(stated: dict[str, Any], init: Checkpoint | None, goal: Goal) -> dict[str, Any]:
    window = {"window_size": stated.get("window_size", _LIVE_WINDOW)} if goal.live else {}
    if init is None:
        return stated | window
    was = init.recipe
    streams = {"bone": stated.get("bone", was.bone), "vel": stated.get("vel", was.vel)}
    return streams | {"absent_person": was.absent_person, "window_size": was.window} | window


def _first_model(arguments: dict[str, Any], plan: Plan, init: Checkpoint | None, goal: Goal) -> S3TFormer:
    if init is not None:
        arguments = dict(init.model.settings) | {key: arguments[key] for key in ("dropout",) if key in arguments}
    elif "num_nodes" not in arguments and (goal.live or goal.body.name not in AUTHORS.values()):
        arguments = {"num_person": 1} | arguments
    nodes, values, by_parts = goal.body.count, int(goal.body.dimensions), False
    if goal.live and isinstance(goal.live.normaliser, BodyFrame):
        nodes, values = goal.live.normaliser.input_shape(nodes, values)
        by_parts = True
    outputs = _output_names(goal.class_names, goal.live)
    sizes = {"num_nodes": nodes, "in_channels": values, "num_classes": len(outputs), "by_parts": by_parts}
    model = S3TFormer(Settings.model_validate(arguments | sizes | {"skeleton": goal.body}))
    if model.settings.revision != "current":
        raise DeployError("`train` writes the authors' current revision, and this model is of the first. Train anew.")
    initialise(model, plan)
    if init is not None:
        if init.model.settings.by_parts != by_parts or (by_parts and init.model.settings.num_nodes != nodes):
            raise DeployError(
                "The config's normaliser is not that of --init. Remove it from live_args, or leave out --init."
            )
        old_outputs = _output_names(init.class_names, init.recipe.live)
        if len(old_outputs) == len(outputs) and goal.class_names[0] == "class 0":
            old_outputs = outputs  # numbered classes may be the same ones, and else these weights start as well as any
        transfer(init.model, old_outputs, model, outputs)
    return model


def _output_names(class_names: Sequence[str], live: Live | None) -> list[object]:
    """The classes, and then a number for each further output that the detector reads."""
    return [*class_names, *range(live.detector.extra_outputs if live else 0)]


@torch.no_grad()
def _make_endless(model: S3TFormer, feeder: dict[str, Any], init: Checkpoint | None, live: Live) -> None:
    """The S3 memories start with a spread of time constants, unless the model has learnt its own on streams.

    A model that has learnt on clips keeps half of its own.
    """
    if feeder.get("vel") or model.settings.readout != "u_readout":
        raise DeployError("--continuous takes joints or bones, and the U-Readout. Start from such a model, or none.")
    if init is not None and init.recipe.live:
        return
    for name, parameter in model.named_parameters():
        if name.endswith("decay_logit"):
            logits = parameter.view(-1)[:: 2 if init else 1]
            spread_memories(logits, max(_LONGEST_MEMORY_SECONDS * live.steps_a_second, 2))


def _skateformer(model: SkateFormer, recipe: Recipe, plan: Plan, goal: Goal) -> Setup:
    if plan.weight_bits or plan.firing_penalty:
        raise DeployError("SkateFormer has no spikes and no chip weights. Leave out weight bits and firing penalty.")
    if goal.live or len(goal.class_names) != model.settings.num_classes:
        raise DeployError(
            f"This SkateFormer takes whole clips of {model.settings.num_classes} classes. "
            "Leave out --continuous, and give a config whose num_classes is the data's."
        )
    data_type = ("b" if recipe.bone else "j") + "m" * recipe.vel
    saved = {
        "model": "model.SkateFormer.SkateFormer_",
        "model_args": model.settings.model_dump(mode="json"),
        "test_feeder_args": {"data_type": data_type, "partition": True}
        | ({"window_size": recipe.window, "p_interval": [recipe.crop], "uniform": True} if recipe.joints == 25 else {}),
    }
    return Setup(SkateLearner(model, plan), recipe, plan, saved | _our_sections(goal))


def _s3t_former(model: S3TFormer, recipe: Recipe, plan: Plan, goal: Goal) -> Setup:
    saved = {
        "model": _MODEL_CLASS,
        "model_args": _authors_arguments(model.settings),
        **({"feeder": _FEEDERS[goal.body.name]} if goal.body.name in _FEEDERS and not recipe.body_frame else {}),
        "test_feeder_args": {"window_size": recipe.window, "bone": recipe.bone, "vel": recipe.vel},
    }
    if plan.weight_bits:
        QuantiserInLoop(model, recipe.window, load_profile(plan.target), plan.weight_bits)
    learner = live_learner(model, plan, goal.live) if goal.live else SpikingLearner(model, plan)
    return Setup(learner, recipe, plan, saved | _our_sections(goal))


def _our_sections(goal: Goal) -> dict[str, Any]:
    """Only what the authors' keys do not imply, so that their code still takes a config that it could have written."""
    data: dict[str, Any] = {}
    by_parts = goal.live is not None and isinstance(goal.live.normaliser, BodyFrame)
    if by_parts or goal.body.in_config() != AUTHORS.get(goal.body.count):
        data["skeleton"] = goal.body.in_config()
    if goal.live or tuple(goal.class_names) != class_names(goal.body, len(goal.class_names)):
        data["class_names"] = goal.class_names
    return ({"data_args": data} if data else {}) | (
        {"live_args": goal.live.model_dump(mode="json")} if goal.live else {}
    )


def _authors_arguments(settings: Settings) -> dict[str, Any]:
    """Shapes and constants always; a switch only where it differs from the default."""
    switches = {key for key, value in settings if isinstance(value, bool | str)} | {"s3_fixed_decay"}
    changed = {key: value for key, value in settings if value != Settings.model_fields[key].default}
    return settings.model_dump(exclude=switches) | {
        key: changed[key] for key in changed if key not in ("skeleton", "by_parts")
    }
