"""Classifying a clip of skeletons that holds one action."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.signals import Signals
from s3t_deploy.runtime.tasks.base import Task
from s3t_deploy.skeletons.cleaning import prepare
from s3t_deploy.skeletons.clips import Clip, Notes, Reading, ReadOptions, Source
from s3t_deploy.skeletons.conversion import conform
from s3t_deploy.skeletons.readers.annotations import clip_from_array
from s3t_deploy.skeletons.readers.arrays import StoredArray, read_arrays
from s3t_deploy.skeletons.readers.sources import open_source
from s3t_deploy.skeletons.recipe import Recipe

SKELETON = "skeleton"  # the input: preprocessed coordinates, with a row for each person
LOGITS = "head"  # the output


def confidence(logits: Array, frames: int) -> Array:
    """Softmax of the mean logit a frame. Logits are sums, so their own softmax is nearly always 100%."""
    weights = np.exp((logits - logits.max()) / frames)
    return weights / weights.sum()


@dataclass(frozen=True, eq=False)
class ClipTask(Task):
    """A prepared sample is (frames, persons, joints, axes)."""

    recipe: Recipe
    class_names: list[str]
    input_rms: float = 0  # of the preprocessed training clips; with 0, the range of a clip is not checked

    @property
    def takes(self) -> str:
        return f"{len(self.class_names)} classes of {self.recipe.body.describe()}"

    def options(self, reading: Reading) -> ReadOptions:
        return ReadOptions(reading.skeleton or self.recipe.body, self.recipe.persons, reading.layout, reading.split)

    def open(self, path: Path, reading: Reading) -> Source:
        return open_source(path, self.options(reading)).changed(partial(self.conformed, reading))

    def open_arrays(self, name: str, arrays: Mapping[str, StoredArray], reading: Reading) -> Source:
        return read_arrays(name, arrays, self.options(reading)).changed(partial(self.conformed, reading))

    def from_array(self, array: Array, reading: Reading) -> Clip:
        return self.conformed(reading, clip_from_array(array, "The array", self.options(reading))[0])

    def conformed(self, reading: Reading, clip: Clip) -> Clip:
        return conform(replace(clip, fps=reading.fps or clip.fps), reading, self.recipe.body, self.input_rms)

    def prepare(self, clip: Clip) -> tuple[Array, Notes]:
        return prepare(clip.frames, clip.name, self.recipe, self.input_rms)

    def inputs(self, samples: Array) -> Signals:
        by_frame = np.ascontiguousarray(samples.swapaxes(0, 1), np.float32)
        return {SKELETON: by_frame.reshape(len(by_frame), -1, *samples.shape[-2:])}

    def answer(self, outputs: Signals) -> Array:
        return outputs[LOGITS][:, :, 0]

    def at_rest(self, inputs: Signals) -> Signals | None:
        poses = inputs[SKELETON]
        return {SKELETON: np.repeat(poses[:1] * (not self.recipe.vel), len(poses), axis=0)}

    def stored(self) -> dict[str, Any]:
        return {"recipe": self.recipe.model_dump(), "input_rms": self.input_rms, "class_names": self.class_names}
