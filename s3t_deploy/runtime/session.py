"""Recognising actions in frames as they arrive."""

from collections import deque
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from s3t_deploy.errors import DeployError
from s3t_deploy.files import PathLike
from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.signals import Signals
from s3t_deploy.runtime.backends import open_engine, resolve
from s3t_deploy.runtime.bundle import load_bundle
from s3t_deploy.runtime.defaults import DEFAULT_BUNDLE, STALL_SECONDS
from s3t_deploy.runtime.notes import NoteBook
from s3t_deploy.runtime.tasks.clips import ClipTask, confidence
from s3t_deploy.skeletons.causal import CausalRecipe
from s3t_deploy.skeletons.cleaning import range_notes
from s3t_deploy.skeletons.clips import MAX_FRAMES, Clip
from s3t_deploy.skeletons.tables import as_frame


@dataclass(frozen=True, eq=False)
class Prediction:
    """An answer for the frames from `first_frame` to `frame`, counted from 0. With nobody in them, it has no class."""

    first_frame: int
    frame: int
    steps: int  # that the model has taken since its last reset
    logits: Array | None
    class_name: str | None

    @property
    def prediction(self) -> int | None:
        return None if self.logits is None else int(self.logits.argmax())

    @property
    def share(self) -> float | None:
        """The leading class's softmax of the mean logit a step."""
        return None if self.logits is None else float(confidence(self.logits, self.steps).max())


class Session:
    """Takes one frame at a time, in constant memory. Use it in a `with` block.

    By default it runs as the chip would: every `stride`-th frame is a step, state resets after the model's
    window of steps, and each step gives the running prediction. With `window`, it instead gives the
    whole-clip result on the last `window` frames, every `hop` frames.
    """

    def __init__(
        self,
        bundle: PathLike = DEFAULT_BUNDLE,
        *,
        backend: str = "native",
        stride: int = 1,
        window: int | None = None,
        hop: int | None = None,
        stall_timeout: float = STALL_SECONDS,
    ) -> None:
        if not all(1 <= value <= MAX_FRAMES for value in (stride, window, hop) if value is not None):
            raise DeployError(f"--stride, --window and --hop count frames, from 1 to {MAX_FRAMES:,}.")
        if (hop is not None and window is None) or (stride != 1 and window is not None):
            raise DeployError("--hop goes with --window, and --stride goes without it. Leave one out.")
        loaded = load_bundle(bundle)
        assert isinstance(loaded.task, ClipTask)
        self._task, self._notes = loaded.task, NoteBook("frames" if window is None else "windows")
        self.class_names = loaded.task.class_names
        self.joints, self.persons = loaded.task.recipe.joints, loaded.task.recipe.persons
        self._causal = CausalRecipe(loaded.task.recipe) if window is None else None
        self._stride, self._hop = stride, hop or max((window or 1) // 4, 1)
        self._recent: deque[Array] = deque(maxlen=window)
        self._pending: deque[tuple[int, int, int, bool]] = deque()  # (first frame, frame, steps, anybody seen)
        self._frames, self._seen = 0, False
        self.backend = resolve(backend, loaded)
        self._engine = open_engine(loaded, self.backend, stall_timeout)
        self._stream = self._engine.stream() if window is None else None

    def push(self, frame: ArrayLike) -> list[Prediction]:
        """Take a frame (joints, 3) or (persons, joints, 3); return the predictions that have become ready.

        On native that is this frame's. On Lava it comes out of the pipeline some steps later, or on `flush`.
        """
        persons = as_frame(frame, f"Frame {self._frames}", self.joints)
        self._frames += 1
        if self._causal is None:
            self._recent.append(np.pad(persons, [(0, 2 - len(persons)), (0, 0), (0, 0)]))
            beyond = self._frames - (self._recent.maxlen or 0)
            return [self._whole_clip()] if beyond >= 0 and beyond % self._hop == 0 else []
        return self._step(self._causal, persons) if (self._frames - 1) % self._stride == 0 else []

    def flush(self) -> list[Prediction]:
        """The predictions still in the pipeline. More frames may follow."""
        return self._answers(self._stream.flush() if self._stream else [])

    def finish(self) -> list[Prediction]:
        """The last predictions of a stream that has ended. One shorter than `window` counts as one clip."""
        if self._causal is None:
            return [self._whole_clip()] if 0 < self._frames < (self._recent.maxlen or 0) else []
        return self._feed(self._causal.finish()) + self.flush()

    def close(self) -> None:
        self._engine.close()
        self._notes.warn(repeats_only=True)

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _step(self, causal: CausalRecipe, persons: Array) -> list[Prediction]:
        inputs, notes = causal.push(persons)
        steps = (causal.steps - 1) % causal.recipe.window + 1
        self._seen = (self._seen and steps > 1) or "empty" not in notes
        self._pending.append((self._frames - 1 - (steps - 1) * self._stride, self._frames - 1, steps, self._seen))
        if inputs and steps <= 2:
            notes |= range_notes(inputs[0], causal.recipe, self._task.input_rms)
        self._notes.tell(f"Frame {self._frames - 1}", notes)
        return self._feed(inputs)

    def _feed(self, inputs: list[Array]) -> list[Prediction]:
        assert self._stream is not None
        return self._answers(
            [each for frame in inputs for each in self._stream.push(self._task.inputs(frame[None, None]))]
        )

    def _answers(self, ready: list[Signals]) -> list[Prediction]:
        answered = ((self._pending.popleft(), self._task.answer(outputs)[0, 0]) for outputs in ready)
        return [
            self._prediction(first, frame, steps, logits if seen else None)
            for (first, frame, steps, seen), logits in answered
        ]

    def _prediction(self, first: int, frame: int, steps: int, logits: Array | None) -> Prediction:
        return Prediction(first, frame, steps, logits, None if logits is None else self.class_names[logits.argmax()])

    def _whole_clip(self) -> Prediction:
        first, last, recipe = self._frames - len(self._recent), self._frames - 1, self._task.recipe
        name = f"The window of frames {first} to {last}"
        try:
            frames, notes = self._task.prepare(Clip(name, np.stack(self._recent)))
        except DeployError:
            self._notes.tell(name, {"unusable": "has nothing usable, so it gets no class."})
            return self._prediction(first, last, recipe.window, None)
        self._notes.tell(name, notes)
        prefix_logits = self._task.run(self._engine, frames[None]).prefix_logits
        return self._prediction(first, last, len(prefix_logits), prefix_logits[-1, 0])
