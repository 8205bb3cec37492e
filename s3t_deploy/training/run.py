"""A training run from one epoch to the next, with the state that its folder stores."""

import copy
import time
from collections.abc import Callable
from typing import TypedDict

import torch

from s3t_deploy.formats.live_kinds_v3 import Onset
from s3t_deploy.training import thresholds
from s3t_deploy.training.loop import Trainer
from s3t_deploy.training.run_folder import State
from s3t_deploy.training.streams import StreamLessons


class Epoch(TypedDict):
    epoch: int
    loss: float
    accuracy: float
    held_out_accuracy: float | None
    seconds: float


class Run:
    """A clip model keeps its best epoch on the held-out clips.

    A live model keeps its last. A few held-out people give so few actions that their best epoch would be luck.
    They are scored for `scored_epochs`; then the detector is fitted on them, and they are learnt from like the rest.
    """

    def __init__(self, trainer: Trainer, state: State, scored_epochs: int) -> None:
        self.trainer, self.state, self.scored_epochs = trainer, state, scored_epochs
        self.history: list[Epoch] = state["history"]
        if self.history:
            trainer.result.model.load_state_dict(state["averaged" if "averaged" in state else "model_state_dict"])
            trainer.learner.model.load_state_dict(state["model_state_dict"])
            trainer.optimiser.restore(state)

    @property
    def is_done(self) -> bool:
        return len(self.history) >= self.trainer.plan.epochs

    @property
    def held_out_score(self) -> float | None:
        """Of the epoch that is kept or, for a live model, of the last one that was scored."""
        return self.history[min(self.state["best_epoch"], self.scored_epochs) - 1]["held_out_accuracy"]

    def advance(self, on_step: Callable[[float], None]) -> None:
        trainer, state, lessons = self.trainer, self.state, self.trainer.lessons
        started, epoch = time.perf_counter(), len(self.history) + 1
        if isinstance(lessons, StreamLessons) and epoch > self.scored_epochs:
            lessons.learn_from_all()
        loss, accuracy = trainer.train_epoch(epoch - 1, on_step)
        score = trainer.held_out_score()
        if isinstance(lessons, StreamLessons) and epoch == self.scored_epochs:
            self._fit_detector(lessons)
        if isinstance(lessons, StreamLessons) or self._is_best(score):
            state["best"], state["best_epoch"] = copy.deepcopy(trainer.result.saved()), epoch
        seconds = time.perf_counter() - started
        self.history.append(Epoch(epoch=epoch, loss=loss, accuracy=accuracy, held_out_accuracy=score, seconds=seconds))
        state["model_state_dict"] = trainer.learner.model.state_dict()
        state.update(trainer.optimiser.saved())
        if trainer.plan.average:
            state["averaged"] = trainer.result.model.state_dict()

    def _is_best(self, score: float | None) -> bool:
        return score is None or all(score >= (row["held_out_accuracy"] or 0) for row in self.history)

    @torch.no_grad()
    def _fit_detector(self, lessons: StreamLessons) -> None:
        trainer = self.trainer
        if trainer.plan.fit_detector and lessons.held_out and isinstance(lessons.live.detector, Onset):
            outputs = lessons.held_out_outputs(trainer.result.eval(), trainer.ranks.device)
            self.state["run"]["config"]["live_args"] = thresholds.fitted(lessons, outputs).model_dump(mode="json")
