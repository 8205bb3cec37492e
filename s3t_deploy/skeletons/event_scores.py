"""How well the events that were told match a recording's actions. docs/live.md defines each score."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

import numpy as np

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.skeletons.clips import Span

OVERLAPS = (0.3, 0.5)


class Told(NamedTuple):
    start: int
    end: int
    label: int
    detected: int


def overlap(a: Span | Told, b: Span | Told) -> float:
    """Intersection over union."""
    return max(min(a.end, b.end) - max(a.start, b.start), 0) / (max(a.end, b.end) - min(a.start, b.start))


def by_frame(spans: Sequence[Span | Told], frames: int) -> Array:
    """A class for each frame, and -1 for idle. Where two overlap, the later start wins."""
    classes = np.full(frames, -1)
    for span in sorted(spans, key=lambda span: span.start):
        classes[span.start : span.end] = span.label
    return classes


@dataclass
class EventScores:
    """Pooled over recordings. A score with nothing to count is None."""

    actions: int = 0
    told: int = 0
    frames: int = 0
    right_frames: int = 0
    idle_minutes: float = 0
    false_events: int = 0
    delays: dict[float, list[int]] = field(default_factory=lambda: {at: [] for at in OVERLAPS})  # of the matches

    def add(self, frames: int, fps: float, actions: Sequence[Span], told: Sequence[Told]) -> None:
        starts, ends = (np.array([getattr(action, end) for action in actions]) for end in ("start", "end"))
        touching = [np.flatnonzero((starts < event.end) & (ends > event.start)).tolist() for event in told]
        pairs = [(-overlap(actions[i], told[j]), i, j) for j, near in enumerate(touching) for i in near]
        found: set[int] = set()
        used: set[int] = set()
        for negated, i, j in sorted(pairs):  # the best first, so the matches at a higher overlap are among these
            if actions[i].label == told[j].label and i not in found and j not in used:
                found.add(i), used.add(j)  # type: ignore[func-returns-value]
                for at in (at for at in OVERLAPS if -negated >= at):
                    self.delays[at].append(told[j].detected - actions[i].start)
        truth = by_frame(actions, frames)
        self.actions, self.told, self.frames = self.actions + len(actions), self.told + len(told), self.frames + frames
        self.right_frames += int((truth == by_frame(told, frames)).sum())
        self.idle_minutes += int((truth < 0).sum()) / (60 * fps)
        self.false_events += touching.count([])

    @property
    def event_f1(self) -> dict[str, float | None]:
        both = self.actions + self.told
        return {str(at): 2 * len(delays) / both if both else None for at, delays in self.delays.items()}

    @property
    def frame_accuracy(self) -> float | None:
        return self.right_frames / self.frames if self.frames else None

    @property
    def false_events_a_minute(self) -> float | None:
        return self.false_events / self.idle_minutes if self.idle_minutes else None

    @property
    def median_delay_frames(self) -> float | None:
        return float(median(delays)) if (delays := self.delays[OVERLAPS[0]]) else None
