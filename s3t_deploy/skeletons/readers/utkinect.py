"""UTKinect as published: a recording a file under joints/, and all their actions in actionLabel.txt."""

import re
from pathlib import Path

import numpy as np

from s3t_deploy.errors import DeployError, first_line
from s3t_deploy.files import require_file
from s3t_deploy.skeletons.clips import MAX_TEXT_BYTES, Clip, Span

LABELS = "actionLabel.txt"
CLASSES = ["walk", "sit down", "stand up", "pick up", "carry", "throw", "push", "pull", "wave hands", "clap hands"]
_NAME = re.compile(r"joints_(s\d+_e\d+)\.txt")
_CORRECTED = {("s03_e01", 6): (3556, 3622), ("s09_e01", 6): (3266, 3316)}  # two slips in the published labels


def labels_for(path: Path) -> Path | None:
    places = (folder / LABELS for folder in path.resolve().parents[:2]) if _NAME.fullmatch(path.name) else ()
    return next(filter(Path.is_file, places), None)


def in_split(path: Path, split: str | None) -> bool:
    return split not in ("odd", "even") or int(re.findall(r"\d+", path.name)[0]) % 2 == (split == "odd")


def read_recording(path: Path, labels: Path) -> Clip:
    """Frame numbers skip and repeat. The frames are the rows, less the repeats."""
    for each in (path, labels):
        require_file(each, "text file", MAX_TEXT_BYTES)
    try:
        rows = np.loadtxt(path, ndmin=2, encoding="utf-8-sig")
        numbers, kept = np.unique(rows[:, 0], return_index=True)
        frames = rows[kept, 1:].astype(np.float32).reshape(len(kept), 1, 20, 3)
        ranges = _ranges(labels, path.stem.removeprefix("joints_"))
    except ValueError as error:
        raise DeployError(f"{path} is not as UTKinect publishes it: {first_line(error)}. Copy it again.") from error
    spans = sorted((int(numbers.searchsorted(a)), int(numbers.searchsorted(b, "right")), c) for a, b, c in ranges)
    limits = [start for start, _, _ in spans[1:]] + [len(frames)]  # of two that overlap, the first gives way
    actions = [Span(start, min(end, limit), label) for (start, end, label), limit in zip(spans, limits, strict=False)]
    return Clip(str(path), frames, actions=actions, fps=15)


def _ranges(labels: Path, name: str) -> list[tuple[float, float, int]]:
    block = re.search(rf"{name}\s+((?:\w+:.*\s*)+)", labels.read_text("utf-8-sig"))
    pairs = re.findall(r"\w+:\s+(\S+)\s+(\S+)", block[1] if block else "")
    ranges = [_CORRECTED.get((name, label), (float(a), float(b))) for label, (a, b) in enumerate(pairs)]
    return [(first, last, label) for label, (first, last) in enumerate(ranges) if first <= last]  # one is NaN
