"""Epochs of training. Each epoch's random numbers follow from the seed alone, so a run can resume exactly."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from s3t_deploy.errors import DeployError
from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.training.augment import augment
from s3t_deploy.training.learners import Learner
from s3t_deploy.training.plan import Plan
from s3t_deploy.training.ranks import Ranks

Labelled = Sequence[tuple[Array, int]]


@dataclass
class Trainer:
    learner: Learner
    plan: Plan
    ranks: Ranks
    preprocess: Callable[[Array], Array]

    def __post_init__(self) -> None:
        self.learner.to(self.ranks.device)
        self.parallel = self.ranks.parallel(self.learner)
        self.optimiser = torch.optim.AdamW(
            self.learner.parameters(), betas=self.plan.betas, weight_decay=self.plan.weight_decay
        )

    def train_epoch(self, clips: Labelled, epoch: int, on_step: Callable[[float], None]) -> tuple[float, float]:
        """(mean loss, accuracy). `on_step` gets the epochs done so far."""
        plan, ranks = self.plan, self.ranks
        order = np.random.default_rng([plan.seed, epoch]).permutation(len(clips))
        torch.manual_seed(int(np.random.default_rng([plan.seed, epoch, ranks.rank, 0]).integers(2**63)))
        steps = max(len(clips) // max(plan.batch_size, 2 * ranks.count), 1)
        totals = torch.zeros(2, dtype=torch.float64, device=ranks.device)
        self.learner.train()
        for step, batch in enumerate(np.array_split(order, steps)):
            ours = batch[ranks.rank :: ranks.count]
            randoms = (np.random.default_rng([plan.seed, epoch, index, 1]) for index in ours)
            changed = [
                (augment(clips[i][0], plan, random), clips[i][1]) for i, random in zip(ours, randoms, strict=True)
            ]
            self.optimiser.param_groups[0]["lr"] = plan.rate(epoch + (step + 0.5) / steps)
            self.optimiser.zero_grad()
            loss, right = self._forward(self.parallel, changed)
            loss.backward()
            if plan.max_grad_norm:
                torch.nn.utils.clip_grad_norm_(self.learner.parameters(), plan.max_grad_norm)
            self.optimiser.step()
            totals += torch.stack([loss.detach() * len(ours), right])
            on_step(epoch + (step + 1) / steps)
        mean_loss, accuracy = (ranks.total(totals) / len(clips)).tolist()
        if not np.isfinite(mean_loss):
            raise DeployError(f"Training diverged in epoch {epoch + 1}: the loss is {mean_loss}. Lower learning_rate.")
        return mean_loss, accuracy

    @torch.no_grad()
    def accuracy(self, clips: Labelled) -> float:
        self.learner.eval()
        batches = (clips[first : first + 16] for first in range(0, len(clips), 16))
        return sum(float(self._forward(self.learner, batch)[1]) for batch in batches) / len(clips)

    def _forward(self, module: torch.nn.Module, clips: Labelled) -> tuple[torch.Tensor, torch.Tensor]:
        inputs = torch.from_numpy(np.stack([self.preprocess(frames) for frames, _ in clips])).to(self.ranks.device)
        labels = torch.tensor([label for _, label in clips], device=self.ranks.device)
        loss, logits = module(inputs, labels)
        return loss, (logits.argmax(dim=1) == labels).sum()
