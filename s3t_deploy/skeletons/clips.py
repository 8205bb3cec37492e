"""What every reader gives: clips as the user recorded them, loaded one at a time."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from s3t_deploy.errors import DeployError
from s3t_deploy.files import MIB
from s3t_deploy.ir.arithmetic import Array

MAX_FRAMES = 200_000
MAX_CLIPS = 1_000_000
MAX_TEXT_BYTES = 64 * MIB

Notes = dict[str, str]  # what was mended or looks wrong: kind -> a sentence that completes "<clip> ..."


@dataclass(frozen=True)
class Reading:
    """What the user says of their data."""

    layout: str | None = None  # of arrays, where the shape does not tell
    split: str | None = None


@dataclass(frozen=True)
class ReadOptions:
    joints: int
    persons: int
    layout: str | None = None  # of arrays, where the shape does not tell
    split: str | None = None


@dataclass(frozen=True, eq=False)
class Clip:
    name: str
    frames: Array  # (frames, persons, joints, 3) in float32, with as many persons as the file has
    label: int | None = None
    notes: Notes = field(default_factory=dict)


@dataclass(frozen=True)
class Entry:
    """A clip that is not loaded yet, so that one bad clip does not stop the rest."""

    name: str
    load: Callable[[], Clip]


@dataclass(frozen=True)
class Source:
    """The clips of one file or folder. Iterate once, loading entries as they come."""

    description: str
    count: int
    entries: Iterable[Entry]

    @classmethod
    def single(cls, description: str, clip: Clip) -> "Source":
        return cls(description, 1, [Entry(clip.name, lambda: clip)])

    def __iter__(self) -> Iterator[Entry]:
        return iter(self.entries)


def label_in_name(name: str) -> int | None:
    """The class in an NTU name such as S001C001P001R001A050."""
    match = re.search(r"S\d{3}C\d{3}P\d{3}R\d{3}A(\d{3})", name, re.IGNORECASE)
    return int(match[1]) - 1 if match else None


def whole_label(value: object, name: str) -> int:
    try:
        if (number := float(value)) == int(number):  # type: ignore[arg-type]
            return int(number)
    except (TypeError, ValueError, OverflowError):
        pass
    raise DeployError(f"{name} has the label {str(value)[:40]!r}. A label must be the number of a class.")


def require_length(frames: int, name: str) -> None:
    if frames > MAX_FRAMES:
        raise DeployError(
            f"{name} has {frames:,} frames; the limit for a file is {MAX_FRAMES:,}. "
            "Cut it into parts, or pipe its frames to --stream -."
        )


class WrongJoints(DeployError):
    pass


def wrong_joints(name: str, found: object, joints: int) -> WrongJoints:
    return WrongJoints(
        f"{name} has {found} joints, and the model takes {joints}. "
        f"Give a {joints}-joint skeleton, or use a model trained on this one."
    )
