"""Printing a stream's predictions or events as they come, and keeping none."""

from collections.abc import Iterable
from typing import Any

from s3t_deploy.cli.contract import stream_json_item, wants_json
from s3t_deploy.cli.terminal import say, table, to_json
from s3t_deploy.reports.timeline import Timeline
from s3t_deploy.runtime.events import Event
from s3t_deploy.runtime.live.modes import Prediction

_TIMELINE_ROWS = 40


class PredictionPrinter:
    def __init__(self, backend: str, json_lines: bool) -> None:
        self.backend, self.json_lines = backend, json_lines
        self.last: dict[str, Any] = {}

    def show(self, p: Prediction) -> None:
        first = not self.last
        self.last = {"prediction": p.prediction, "class_name": p.class_name, "logits": p.logits}
        item = {"first_frame": p.first_frame, "frame": p.frame, "steps": p.steps, "share": p.share} | self.last
        if self.json_lines:
            say(to_json(item | {"backend": self.backend}))
        elif wants_json():
            stream_json_item("predictions", item)
        else:
            if first:
                say(f"Simulated on {self.backend}. Frames, class, and its share (softmax of the mean logit a step):")
            verdict = "no class" if p.share is None else f"{p.class_name:<28} {p.share:4.0%}"
            say(f"{p.first_frame:>8} to {p.frame:<8} {verdict}")

    def tell(self, events: Iterable[Event]) -> None:
        pass

    def closing(self) -> dict[str, Any]:
        return self.last

    def summary(self, timeline: Timeline, frames: int) -> list[str]:
        shown = timeline.stretches[-_TIMELINE_ROWS:]
        rows = [
            (s.first_frame, s.last_frame, s.class_name or "no class", f"{s.share:.0%}" * bool(s.class_name))
            for s in shown
        ]
        title = "Timeline" if len(shown) == len(timeline.stretches) else f"Timeline (the last {len(shown)} stretches)"
        return ["", title, *table(["from", "to", "action", "share"], rows, ">><>")] if rows else []


class EventPrinter(PredictionPrinter):
    ended = 0

    def show(self, p: Prediction) -> None:
        self.tell(p.events)

    def tell(self, events: Iterable[Event]) -> None:
        for e in events:
            self.ended += e.end is not None
            if self.json_lines:
                say(to_json({"event": "start" if e.end is None else "end"} | e.document()))
            elif wants_json():
                if e.end is not None:
                    stream_json_item("events", e.document())
            elif e.end is None:
                say(f"frame {e.detected:>7}  {e.class_name} ({e.score:.0%}), since frame {e.start}")
            else:
                say(f"frame {e.end:>7}  {e.class_name} ended")

    def closing(self) -> dict[str, Any]:
        return {} if self.ended else {"events": []}

    def summary(self, timeline: Timeline, frames: int) -> list[str]:
        return [f"{self.ended:,} event(s) in {frames:,} frames, simulated on {self.backend}"]
