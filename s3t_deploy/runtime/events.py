"""From a model's steps to events: actions with a start and an end."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from s3t_deploy.formats.bundle_v2 import Live
from s3t_deploy.ir.arithmetic import Array

EVIDENCE_GAIN = 0.25
_ON, _OFF = 0.6, 0.3  # the probability of some action at which one begins, and below which it ends
_STEPS_TO_TELL, _STEPS_TO_END, _STEPS_TO_SWITCH = 2, 2, 3
_SWITCH_AT, _LAST_CALL_AT = 0.8, 0.3  # shares of the evidence
_SWITCH_LAG = 3  # steps that a rival needs to reach its share


@dataclass(frozen=True)
class Event:
    """In frames of the input, from 0. `end` is exclusive, and None while the action lasts."""

    start: int
    end: int | None
    detected: int  # the frame at which it was first told
    class_index: int
    class_name: str
    score: float  # the class's share of the evidence, when it was told

    def document(self) -> dict[str, Any]:
        times = {"start": self.start, "end": self.end, "detected": self.detected}
        return times | {"class": self.class_index, "class_name": self.class_name, "score": self.score}


class Readout:
    """The head's last output says idle. The others add to evidence that fades, and that idleness clears."""

    def __init__(self, live: Live) -> None:
        self.live = live
        self.idle, self.evidence, self.acting = np.zeros((3, 1))

    def push(self, outputs: Array) -> Array:
        """The log-probabilities (..., classes and idle) after a step's outputs."""
        live = self.live
        self.evidence = self.evidence * live.evidence_keep * self.acting + EVIDENCE_GAIN * outputs[..., :-1]
        self.idle = self.idle * live.idle_keep + outputs[..., -1:] * (1 - live.idle_keep)
        log_acting = -np.logaddexp(0, self.idle)
        self.acting = np.exp(log_acting)
        shares = self.evidence - np.logaddexp.reduce(self.evidence, axis=-1, keepdims=True)
        return np.concatenate([shares + log_acting, self.idle + log_acting], axis=-1)


class Detector:
    """Tells an action once one class leads clearly, or else as it ends. A rival that takes over is a new event.

    Each method returns what there is to tell: an event without an end when it starts, and with one when it ends.
    """

    def __init__(self, class_names: list[str], tell_at: float) -> None:
        self.class_names, self.tell_at = class_names, tell_at
        self.frames: list[int] = []  # of the last few steps
        self.start: int | None = None
        self.told: Event | None = None
        self.leader = (0, 0.0)
        self.active = self.quiet = self.rivalled = 0

    def push(self, frame: int, scores: Array | None) -> list[Event]:
        """`scores` are a step's log-probabilities, or None with nobody there."""
        self.frames = [*self.frames[-_STEPS_TO_SWITCH - _SWITCH_LAG :], frame]
        acting = 0 if scores is None else 1 - np.exp(scores[-1])
        if self.start is None:
            if acting <= _ON:
                return []
            self.start, self.active = self.frames[-2:][0], 0
        self.quiet = self.quiet + 1 if acting < _OFF else 0
        self.active += acting > _ON
        if self.quiet >= _STEPS_TO_END:
            return self.finish(self.frames[-self.quiet], frame)
        if scores is None or self.quiet:
            return []
        best = int(scores[:-1].argmax())
        self.leader = best, share = best, float(np.exp(scores[best]) / acting)
        if self.told is None:
            return self._tell(self.start, frame) if self.active >= _STEPS_TO_TELL and share >= self.tell_at else []
        self.rivalled = self.rivalled + 1 if best != self.told.class_index and share >= _SWITCH_AT else 0
        if self.rivalled < _STEPS_TO_SWITCH:
            return []
        cut = max(self.told.detected + 1, self.frames[0])
        return [replace(self.told, end=cut), *self._tell(cut, frame)]

    def finish(self, end: int, frame: int) -> list[Event]:
        worth_telling = self.told is None and self.active > _STEPS_TO_TELL and self.leader[1] >= _LAST_CALL_AT
        events = self._tell(self.start, frame) if self.start is not None and worth_telling else []
        events += [replace(self.told, end=max(end, self.told.start + 1))] if self.told else []
        self.start, self.told, self.quiet = None, None, 0
        return events

    def _tell(self, start: int, frame: int) -> list[Event]:
        best, share = self.leader
        self.told, self.rivalled = Event(start, None, frame, best, self.class_names[best], min(share, 1)), 0
        return [self.told]


class Stretches:
    """For a model with no idle class: whichever class has led for a few answers is an action."""

    def __init__(self, class_names: list[str]) -> None:
        self.class_names = class_names
        self.told: Event | None = None
        self.leader: int | None = None
        self.since = self.count = 0

    def push(self, frame: int, leader: int | None, share: float) -> list[Event]:
        if leader != self.leader:
            self.leader, self.since, self.count = leader, frame, 0
        self.count += 1
        if self.count != _STEPS_TO_SWITCH or (self.told and self.told.class_index == leader):
            return []
        ended = self.finish(self.since, frame)
        self.told = None if leader is None else Event(self.since, None, frame, leader, self.class_names[leader], share)
        return ended + ([self.told] if self.told else [])

    def finish(self, end: int, frame: int) -> list[Event]:
        ended, self.told = [replace(self.told, end=end)] if self.told else [], None
        return ended
