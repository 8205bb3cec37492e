"""What a model learns from: examples that change with each epoch, and a held-out score."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import torch

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.skeletons.clips import Clip
from s3t_deploy.skeletons.recipe import Recipe, preprocess
from s3t_deploy.training.augment import augment, seen_by
from s3t_deploy.training.learners import Learner
from s3t_deploy.training.plan import Plan


class Lessons(ABC):
    count: int  # examples an epoch

    @abstractmethod
    def example(self, index: int, random: np.random.Generator) -> tuple[Array, ...]:
        """What the learner takes for one example."""

    @abstractmethod
    def held_out_score(self, learner: Learner, device: torch.device) -> float | None: ...


def batched(examples: Sequence[tuple[Array, ...]], device: torch.device) -> list[torch.Tensor]:
    return [torch.from_numpy(np.stack(each)).to(device) for each in zip(*examples, strict=True)]


class ClipLessons(Lessons):
    def __init__(self, clips: list[Clip], held_out: list[Clip], recipe: Recipe, plan: Plan) -> None:
        self.clips, self.held_out, self.recipe, self.plan, self.count = clips, held_out, recipe, plan, len(clips)

    def example(self, index: int, random: np.random.Generator) -> tuple[Array, ...]:
        clip = self.clips[index]
        return preprocess(augment(clip.frames, self.recipe.body, self.plan, random), self.recipe), np.array(clip.label)

    def held_out_score(self, learner: Learner, device: torch.device) -> float | None:
        """Top-1."""
        clips = [
            (preprocess(seen_by(self.recipe.body, c.frames), self.recipe), np.array(c.label)) for c in self.held_out
        ]
        batches = (batched(clips[first : first + 16], device) for first in range(0, len(clips), 16))
        return sum(float(learner(*batch)[1]) for batch in batches) / len(clips) if clips else None
