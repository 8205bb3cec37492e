"""Small tables that people write themselves: a recording's actions, and a list of files with their labels."""

import re
from pathlib import Path

from s3t_deploy.errors import DeployError
from s3t_deploy.files import MIB, require_file
from s3t_deploy.skeletons.clips import Span
from s3t_deploy.skeletons.readers.cells import cells_of, number
from s3t_deploy.skeletons.readers.names import plain

EVENTS_SUFFIX = ".events.csv"
_TITLES = {
    "start": r"(start|begin|first)(frame)?",
    "end": r"(end|stop)(frame)?",
    "file": r"(file|path|clip|video|recording)(name|path)?",
    "label": r"(label|class|action|activity|category)(id|name)?",
    "subject": r"(subject|person|actor|participant|user|performer)(id|name)?",
}


def titles_in(line: str) -> tuple[dict[str, int], str]:
    """(the column of each known title, the delimiter)."""
    delimiter = max(",;\t", key=line.count)
    cells = [plain(re.sub(r"\(.*\)", "", cell[:200])) for cell in cells_of(line.lstrip("# "), delimiter)]
    matches = [(key, i) for i, cell in enumerate(cells) for key, title in _TITLES.items() if re.fullmatch(title, cell)]
    return dict(reversed(matches)), delimiter


def read_sheet(path: Path, needed: tuple[str, ...]) -> list[tuple[int, dict[str, str]]]:
    """Each row with its line's number. With no header, the columns are `needed` in that order."""
    require_file(path, "table", 64 * MIB)
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeError as error:
        raise DeployError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from error
    lines = [(n, line) for n, line in enumerate(text.splitlines(), 1) if line.strip(' \t,;"')]
    columns, delimiter = titles_in(lines[0][1]) if lines else ({}, ",")
    if columns and not set(needed) <= set(columns):
        raise DeployError(f"{path} has no column {min(set(needed) - set(columns))}. Add it to the first line.")
    rows = ((n, cells_of(line, delimiter)) for n, line in lines[bool(columns) :] if not line.startswith("#"))
    columns = columns or {key: index for index, key in enumerate(needed)}
    return [(n, {key: "".join(row[i : i + 1]).strip() for key, i in columns.items()}) for n, row in rows]


def as_label(text: str) -> int | str:
    value = number(text)
    return int(value) if value is not None and abs(value) < 1e9 and value % 1 == 0 else text


def events_beside(path: Path) -> Path:
    return path.with_name((path.name if path.is_dir() else path.stem) + EVENTS_SUFFIX)


def read_events(path: Path) -> list[Span]:
    spans = []
    for line, row in read_sheet(path, ("start", "end", "label")):
        start, end, label = (as_label(row[key]) for key in ("start", "end", "label"))
        if not (isinstance(start, int) and isinstance(end, int) and 0 <= start < end) or label == "":
            raise DeployError(
                f"Line {line} of {path} is no action. Give start,end,class, with whole frame numbers from 0 and an "
                "end after the start; the end is the first frame after the action."
            )
        spans.append(Span(start, end, label))
    return spans
