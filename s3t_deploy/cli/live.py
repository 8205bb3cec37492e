"""The causal modes of `simulate`: frames in, and predictions out as they come."""

import io
import queue
import sys
import threading
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from s3t_deploy.cli.contract import Output, stream_json_item, wants_json
from s3t_deploy.cli.signals import Stopped
from s3t_deploy.cli.terminal import say, table, to_json
from s3t_deploy.errors import DeployError, warn
from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.reports.timeline import Timeline
from s3t_deploy.runtime.session import Prediction, Session
from s3t_deploy.skeletons.cleaning import without_padding
from s3t_deploy.skeletons.clips import ReadOptions
from s3t_deploy.skeletons.sources import read_clip
from s3t_deploy.skeletons.tables import read_frames

MAX_LINE_CHARACTERS = 100_000
_PAUSE_SECONDS = 0.5  # of silence on the input, after which a pipeline is drained for its answers
_TIMELINE_ROWS = 40


def run_live(
    stream: Path, picture: Path | None, force: bool, json_lines: bool, choice: dict[str, Any], **session_arguments: Any
) -> Output:
    """`choice` holds the layout, split and clip that select frames from a file."""
    timeline, stopped = Timeline(), None
    with Session(**session_arguments) as session:
        printer = _Printer(session.backend, json_lines)
        frames = _from_stdin(session) if str(stream) == "-" else _from_file(stream, session, **choice)
        try:
            for prediction in _predictions(session, frames):
                printer.show(prediction)
                timeline.add(prediction.frame, prediction.prediction, prediction.class_name, prediction.share or 0)
        except Stopped as interruption:  # how a live stream usually ends, so the timeline still counts
            stopped = interruption
    if picture and timeline.stretches:
        from s3t_deploy.reports import pictures

        pictures.save(pictures.timeline(timeline.stretches, f"simulated on {session.backend}"), picture, force)
    usable = any(stretch.prediction is not None for stretch in timeline.stretches)
    document = {"backend": session.backend, "basis": "simulated", **printer.last}
    document["timeline"] = [asdict(stretch) for stretch in timeline.stretches]
    failure = None if usable or stopped else "No frame had a person in it, so there is no class. Check the recording."
    return Output(document, [] if json_lines else _describe(timeline), failure, stopped)


def _predictions(session: Session, frames: Iterator[Array | None]) -> Iterator[Prediction]:
    for frame in frames:
        yield from session.flush() if frame is None else session.push(frame)
    yield from session.finish()


def _from_file(
    path: Path, session: Session, layout: str | None, split: str | None, clip: str | None
) -> Iterator[Array]:
    recorded = read_clip(path, ReadOptions(session.joints, session.persons, layout, split), clip)
    for note in recorded.notes.values():
        warn(f"{recorded.name} {note}")
    return iter(without_padding(recorded.frames)[:, :2])


def _from_stdin(session: Session) -> Iterator[Array | None]:
    """Frames, and None whenever the input pauses."""
    arrivals: queue.Queue[Array | Exception | None] = queue.Queue(maxsize=64)

    def read() -> None:
        try:
            for frame in read_frames(_lines(), "standard input", session.joints):
                arrivals.put(frame)
            arrivals.put(None)
        except Exception as error:
            arrivals.put(error)

    threading.Thread(target=read, daemon=True).start()
    while True:
        try:
            arrival = arrivals.get(timeout=_PAUSE_SECONDS)
        except queue.Empty:
            yield None
            continue
        if arrival is None:
            return
        if isinstance(arrival, Exception):
            yield None
            raise arrival
        yield arrival


def _lines() -> Iterator[str]:
    if sys.stdin is None:
        raise DeployError("Standard input is closed. Pipe frames into it, or give --stream a file.")
    # Read below sys.stdin's own buffer: Python aborts at exit if a thread still holds that buffer's lock.
    binary = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
    text = io.TextIOWrapper(binary, encoding="utf-8-sig", errors="replace")
    while line := text.readline(MAX_LINE_CHARACTERS):
        if len(line) == MAX_LINE_CHARACTERS:
            raise DeployError(
                f"Standard input has a line of over {MAX_LINE_CHARACTERS:,} characters. Give a frame a line."
            )
        yield line


class _Printer:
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


def _describe(timeline: Timeline) -> list[str]:
    shown = timeline.stretches[-_TIMELINE_ROWS:]
    rows = [
        (s.first_frame, s.last_frame, s.class_name or "no class", f"{s.share:.0%}" * bool(s.class_name)) for s in shown
    ]
    title = "Timeline" if len(shown) == len(timeline.stretches) else f"Timeline (the last {len(shown)} stretches)"
    return ["", title, *table(["from", "to", "action", "share"], rows, ">><>")] if rows else []
