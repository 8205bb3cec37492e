"""Epochs of training. Each epoch's random numbers follow from the seed alone, so a run can resume exactly."""

import copy
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from s3t_deploy.errors import DeployError
from s3t_deploy.training.learners import Learner
from s3t_deploy.training.lessons import Lessons, as_tensors
from s3t_deploy.training.optimiser import Optimiser
from s3t_deploy.training.plan import Plan
from s3t_deploy.training.ranks import Ranks


@dataclass
class Trainer:
    learner: Learner
    plan: Plan
    ranks: Ranks
    lessons: Lessons
    fused: bool = False  # see Optimiser

    def __post_init__(self) -> None:
        self.learner.to(self.ranks.device)
        self.result = copy.deepcopy(self.learner) if self.plan.average else self.learner  # what is scored and saved
        self.parallel = self.ranks.parallel(self.learner)
        self.optimiser = Optimiser(self.learner, self.plan, self.fused)
        means, values = (learner.state_dict().values() for learner in (self.result, self.learner))
        self.averaged = list(zip(means, values, strict=True))

    def train_epoch(self, epoch: int, on_step: Callable[[float], None]) -> tuple[float, float]:
        """(mean loss, accuracy). `on_step` gets the epochs done so far."""
        plan, ranks, count = self.plan, self.ranks, self.lessons.count
        order = np.random.default_rng([plan.seed, epoch]).permutation(count)
        torch.manual_seed(int(np.random.default_rng([plan.seed, epoch, ranks.rank, 0]).integers(2**63)))
        steps = max(count // max(plan.batch_size, 2 * ranks.count), 1)
        totals = torch.zeros(2, dtype=torch.float64, device=ranks.device)
        self.learner.train()
        for step, batch in enumerate(np.array_split(order, steps)):
            ours = batch[ranks.rank :: ranks.count]
            examples = self.lessons.batch(
                ours.tolist(), [np.random.default_rng([plan.seed, epoch, i, 1]) for i in ours]
            )
            self.learner.zero_grad()
            loss, right = self.parallel(*as_tensors(examples, ranks.device))
            loss.backward()
            if plan.max_grad_norm:
                torch.nn.utils.clip_grad_norm_(self.learner.parameters(), plan.max_grad_norm)
            self.optimiser.step(plan.rate(epoch + (step + 0.5) / steps))
            if plan.average:
                self._average(min(plan.average, 1 - 9 / (epoch * steps + step + 10)))
            totals += torch.stack([loss.detach() * len(ours), right.detach()])
            on_step(epoch + (step + 1) / steps)
        mean_loss, accuracy = (ranks.total(totals) / count).tolist()
        if not np.isfinite(mean_loss):
            raise DeployError(f"Training diverged in epoch {epoch + 1}: the loss is {mean_loss}. Lower learning_rate.")
        return mean_loss, accuracy

    @torch.no_grad()
    def held_out_score(self) -> float | None:
        return self.lessons.held_out_score(self.result.eval(), self.ranks.device)

    @torch.no_grad()
    def _average(self, keep: float) -> None:
        for mean, value in self.averaged:
            if mean.is_floating_point():
                mean.lerp_(value, 1 - keep)
            else:
                mean.copy_(value)
