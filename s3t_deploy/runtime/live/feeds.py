"""A session fed from a file or from lines of text, as the command line feeds it."""

import queue
import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from s3t_deploy.errors import DeployError, warn
from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.runtime.bundle import Bundle
from s3t_deploy.runtime.live.modes import Observer, Prediction
from s3t_deploy.runtime.live.session import Session
from s3t_deploy.skeletons.cleaning import without_padding
from s3t_deploy.skeletons.readers.frames import Frame
from s3t_deploy.skeletons.readers.lines import BadLine, live_frames
from s3t_deploy.skeletons.readers.sources import one_of

USUAL_FPS = 30
_PAUSE_SECONDS = 0.5  # of silence on the input, after which a pipeline is drained for its answers
_MOST_LAG_SECONDS = 2
_HOPELESS = 50  # bad lines before any good frame: that is the wrong stream


class Feed(Session):
    def __init__(self, paced: bool, fps: float | None, **arguments: Any) -> None:
        """Unless it is `paced` by a camera or a clock, a pipeline may answer late, which is far quicker to simulate."""
        self.paced, self.on_pose = paced, list[Callable[[int, Array], None]]()
        super().__init__(fps=fps, **arguments)
        self.fps = fps or (self._task.recipe.live.fps if self._task.recipe.live else USUAL_FPS)
        self.lag, self.is_warm, self.last_bodies = 0.0, False, self._input.nobody()

    @property
    def bundle(self) -> Bundle:
        return self._bundle

    @property
    def frames(self) -> int:
        return self._frames

    @property
    def problems(self) -> dict[str, int]:
        return dict(self._notes.counts)

    def observe(self, observer: Observer) -> None:
        self._observers.append(observer)

    def from_file(self, path: Path, layout: str | None, split: str | None, which: str | None) -> Iterator[Prediction]:
        clip = one_of(self._task.open(path, replace(self._reading, layout=layout, split=split)), path, which)
        for note in clip.notes.values():
            warn(f"{clip.name} {note}")
        started = time.monotonic()
        for index, bodies in enumerate(clip.frames if self._task.recipe.live else without_padding(clip.frames)):
            if self.paced:
                time.sleep(max(started + index / self.fps - time.monotonic(), 0))
            began = time.monotonic()
            yield from self._timed(self._step(bodies), began, self.paced)
        yield from self.finish()

    def from_lines(self, text: Iterable[str], name: str) -> Iterator[Prediction]:
        arrivals = _read_ahead(live_frames(text, name, self._task.options(self._reading)))
        faults: list[DeployError] = []
        while True:
            try:
                arrival = arrivals.get(timeout=_PAUSE_SECONDS)
            except queue.Empty:
                yield from self.flush()
                continue
            if arrival is None:
                break
            if not isinstance(arrival, Frame | BadLine):
                yield from self.flush()
                raise arrival
            began = time.monotonic()
            yield from self._timed(self._take_or_skip(arrival, faults), began, not arrivals.empty())
        if faults and not self._input.first:
            raise faults[0]
        yield from self.finish()

    def _take_or_skip(self, arrival: Frame | BadLine, faults: list[DeployError]) -> list[Prediction]:
        """A broken frame still counts as one, so that later frames keep their numbers. Other text does not."""
        if isinstance(arrival, Frame):
            try:
                bodies, notes = self._input.convert(arrival, name := f"Frame {self._frames}")
            except DeployError as error:
                arrival = BadLine(error, is_frame=True)
            else:
                self._notes.tell(name, notes)
                self.last_bodies = bodies
                return self._step(bodies, "gap" in notes)
        if not self._input.first:
            faults.append(arrival.error)
            if len(faults) == _HOPELESS:
                raise faults[0]
        cause = re.sub(r"\. [A-Z][^.]*\.$", ".", str(arrival.error))
        self._notes.tell("A bad line was skipped.", {"bad_line": cause})
        return self._step(self.last_bodies) if arrival.is_frame and self._input.first else []

    def _timed(self, predictions: list[Prediction], began: float, others_wait: bool) -> list[Prediction]:
        """The time until the first answer is start-up."""
        spent = time.monotonic() - began
        self.lag = max(self.lag + spent - 1 / self.fps, 0) if self.is_warm and others_wait else 0
        self.is_warm |= bool(predictions)
        if self.lag > _MOST_LAG_SECONDS:
            remedy = "Use --backend native" if self.backend != "native" else "Use a smaller model or a faster host"
            note = f"falls behind a camera of {self.fps:g} frames a second, so answers come ever later. {remedy}."
            self._notes.tell(f"The {self.backend} back end", {"behind": note})
        return predictions

    def _answers_at_once(self) -> bool:
        return self.paced

    def _step(self, bodies: Array, after_gap: bool = False) -> list[Prediction]:
        for show in self.on_pose:
            show(self._frames, bodies)
        return super()._step(bodies, after_gap)


def _read_ahead(items: Iterator[Frame | BadLine]) -> "queue.Queue[Frame | BadLine | Exception | None]":
    """In a thread, so that a pause in the input can be noticed. None is the end."""
    arrivals: queue.Queue[Frame | BadLine | Exception | None] = queue.Queue(maxsize=64)

    def read() -> None:
        try:
            for item in items:
                arrivals.put(item)
            arrivals.put(None)
        except Exception as error:
            arrivals.put(error)

    threading.Thread(target=read, daemon=True).start()
    return arrivals
