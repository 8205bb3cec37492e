"""How well a model tells the actions in recordings."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np

from s3t_deploy.errors import DeployError, warn
from s3t_deploy.runtime.engines.base import Engine
from s3t_deploy.runtime.events import Event
from s3t_deploy.runtime.live.modes import NO_IDLE_CLASS, Resetting, Windows, usual_for_events
from s3t_deploy.runtime.notes import NoteBook
from s3t_deploy.runtime.tasks.clips import ClipTask
from s3t_deploy.runtime.tasks.recordings import Recordings, RecordingTask
from s3t_deploy.skeletons.clips import Clip, Reading
from s3t_deploy.skeletons.event_scores import EventScores, Told
from s3t_deploy.workflows.inputs import Data, DataSet, Progress
from s3t_deploy.workflows.scoring import Scorer

_FPS_OF_CLIP_MODELS = 15  # NW-UCLA's, for a model that states none


@dataclass(frozen=True, eq=False)
class EventEvaluation:
    """A score with nothing to count is None."""

    backend: str
    class_names: list[str]
    recordings: int
    frames: int
    actions: int
    event_f1: dict[str, float | None]  # at an overlap of "0.3" and of "0.5"
    frame_accuracy: float | None
    false_events_a_minute: float | None  # of idle
    median_delay_frames: float | None
    events: dict[str, list[Event]]  # by recording
    seconds: float
    skipped: dict[str, str]

    @property
    def accuracy(self) -> float | None:
        """The one figure by which sweeps and comparisons rank models."""
        return self.event_f1["0.3"]

    @property
    def clips(self) -> int:
        return self.recordings


def evaluate_events(
    scorer: Scorer, data: Data, reading: Reading, stall: float, progress: Progress | None
) -> EventEvaluation:
    if not isinstance(task := scorer.task, ClipTask):
        raise DeployError(f"{scorer.path} takes no skeletons, so it has no events. Leave out --continuous.")
    dataset = DataSet(data, [Recordings(task.recipe, task.class_names, task.input_rms)], reading)
    if not task.recipe.live:
        warn(NO_IDLE_CLASS)
    scores, events, seconds, notes = EventScores(), {}, 0.0, NoteBook("recordings")
    fps = task.recipe.live.fps if task.recipe.live else _FPS_OF_CLIP_MODELS
    with ExitStack() as stack:
        engine = None
        for (sample,) in dataset.batches(1, progress):
            engine, clip = engine or scorer.start(stack, 1, stall).engine, sample.clip
            started = time.perf_counter()
            tell: Callable[..., list[Event]] = _of_a_live_model if task.recipe.live else _of_a_clip_model
            events[sample.name] = found = tell(task, engine, clip, notes)
            seconds += time.perf_counter() - started
            told = [Told(e.start, e.end or 0, e.class_index, e.detected) for e in found]
            scores.add(len(clip.frames), clip.fps or fps, clip.actions or [], told)
    notes.warn()
    figures = scores.event_f1, scores.frame_accuracy, scores.false_events_a_minute, scores.median_delay_frames
    counts = scorer.backend, task.class_names, len(events), scores.frames, scores.actions
    return EventEvaluation(*counts + figures, events, seconds, dataset.skipped)


def _of_a_live_model(task: RecordingTask, engine: Engine, clip: Clip, notes: NoteBook) -> list[Event]:
    steps, found = task.steps(clip)
    notes.add(clip.name, found)
    scores = task.run(engine, np.stack([step.inputs for step in steps])[None]).prefix_logits[:, 0]
    return task.events(steps, scores, len(clip.frames))


def _of_a_clip_model(task: ClipTask, engine: Engine, clip: Clip, notes: NoteBook) -> list[Event]:
    stride, window = usual_for_events(task.recipe)
    if window is None and type(engine).stream is Engine.stream:
        raise DeployError("A clip model's checkpoint cannot run frame by frame. Export it, and evaluate the bundle.")
    mode = (
        Windows(task, notes, engine, window, window // 4, None)
        if window
        else Resetting(task, notes, engine, stride, None)
    )
    answers = [answer for frame, bodies in enumerate(clip.frames) for answer in mode.push(frame, bodies, False)]
    told = [event for answer in answers + mode.drain(len(clip.frames)) for event in answer.events]
    return [event for event in told + mode.closing_events(len(clip.frames)) if event.end is not None]
