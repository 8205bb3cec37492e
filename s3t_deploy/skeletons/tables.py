"""Frames as lines of text, from a file or a pipe: CSV rows or JSON lines."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from s3t_deploy.errors import DeployError, first_line
from s3t_deploy.files import require_file
from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.skeletons.annotations import numbers
from s3t_deploy.skeletons.clips import (
    MAX_TEXT_BYTES,
    Clip,
    ReadOptions,
    Source,
    label_in_name,
    require_length,
    wrong_joints,
)
from s3t_deploy.skeletons.columns import coordinate_columns

_FEWEST_CELLS = 30  # a row of coordinates has more, and a title has fewer
_MOST_PREAMBLE_LINES = 100
_MISSING = {"", "nan", "-nan", "-nan(ind)", "na", "n/a", "#n/a", "null", "none", "-"}
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.ASCII)
_SUMMARY = re.compile(r"\s*(sub|grand )?(total|sum|mean|average)\b", re.IGNORECASE)
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # but no spreadsheet's error value
_FRAME_KEYS = ("skeleton", "skeletons", "joints", "keypoint", "keypoints", "frame")

Lines = Iterator[tuple[int, str]]


def read_table(path: Path, options: ReadOptions) -> Source:
    require_file(path, "text clip", MAX_TEXT_BYTES)
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        frames = list(read_frames(file, str(path), options.joints))
    require_length(len(frames), str(path))
    clip = np.zeros((len(frames), max(map(len, frames)), options.joints, 3), np.float32)
    for row, frame in zip(clip, frames, strict=True):
        row[: len(frame)] = frame
    return Source.single("text, a frame a line", Clip(str(path), clip, label_in_name(path.name)))


def read_frames(text: Iterable[str], name: str, joints: int) -> Iterator[Array]:
    """Yield each frame (persons, joints, 3) as soon as its line has come."""
    lines = ((n, line) for n, line in enumerate(text, 1) if line.strip(' \t\r\n,;"'))
    first = next(lines, None)
    if first is None:
        raise DeployError(f"{name} is empty: it has no frames. Give a frame a line, as CSV or JSON.")
    if "\0" in first[1]:
        raise DeployError(f"{name} is not UTF-8 text. Save it as CSV UTF-8.")
    if re.match(r'\s*(\[\s*([-\[\]\d]|null|NaN)|\{\s*")', first[1]):
        yield from (_json_frame(line, f"Line {n} of {name}", joints) for n, line in chain([first], lines))
    else:
        yield from _Table(name, joints).frames(chain([first], lines))


def as_frame(values: object, name: str, joints: int) -> Array:
    """One frame, nested or flat, as float32 (persons, joints, 3). No values at all mean nobody."""
    array = numbers(values, name)
    if not array.size:
        return np.zeros((1, joints, 3), np.float32)
    if array.ndim in (2, 3) and array.shape[-1] == 3 and array.shape[-2] != joints:
        raise wrong_joints(name, array.shape[-2], joints)
    if array.size not in (3 * joints, 6 * joints) or array.shape[-1] not in (3, 3 * joints, 6 * joints):
        raise DeployError(
            f"{name} has values of shape {array.shape}, and a frame of {joints} joints is ({joints}, 3) or "
            f"{3 * joints} numbers, for each of one or two persons. Give x, y and z of one joint after another."
        )
    with np.errstate(over="ignore"):
        return array.astype(np.float32).reshape(-1, joints, 3)


def _json_frame(line: str, name: str, joints: int) -> Array:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise DeployError(f"{name} is not JSON: {first_line(error)}. Give one whole frame a line.") from error
    if isinstance(value, dict):
        lists = [value[key] for key in _FRAME_KEYS if isinstance(value.get(key), list)]
        lists = lists or [item for item in value.values() if isinstance(item, list)]
        if len(lists) != 1:
            raise DeployError(f'{name} should hold one list of coordinates. Put it under "joints".')
        value = lists[0]
    return as_frame(value, name, joints)


def _cells(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        return line.split()
    try:
        return next(csv.reader([line.rstrip("\r\n")], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return [line]


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-").strip().lower()))


class _Table:
    """A row a frame. Titles before the first row of numbers are skipped, and the widest names the columns."""

    def __init__(self, name: str, joints: int) -> None:
        self.name, self.joints = name, joints
        self.decimal_mark = ""

    def frames(self, lines: Lines) -> Iterator[Array]:
        titles, first, delimiter = self._preamble(lines)
        headers = [_cells(line.lstrip("#% "), delimiter) for line in titles]
        columns = max(map(coordinate_columns, headers), key=len, default=[])
        if len(columns) < _FEWEST_CELLS:
            columns = self._unnamed_columns(_cells(first[1], delimiter), headers, first[0])
        elif len(columns) not in (3 * self.joints, 6 * self.joints):
            raise wrong_joints(self.name, len(columns) // 3, self.joints)
        width = len(_cells(first[1], delimiter))
        if (named := max(map(len, headers), default=0)) > max(columns) and any(_cells(first[1], delimiter)[named:]):
            raise self._fault(
                first[0], f"has {width} cells under {named} titles", "With decimal commas, use semicolons"
            )
        for number, line in chain([first], lines):
            if line not in titles and not _COMMENT.match(line):
                yield self._frame(_cells(line, delimiter), columns, width, number)

    def _preamble(self, lines: Lines) -> tuple[list[str], tuple[int, str], str]:
        """(lines of titles, the first line of coordinates, its delimiter)."""
        titles: list[str] = []
        for number, line in lines:
            for delimiter in ";\t|, ":  # a comma may be a decimal mark, so it comes late
                cells = _cells(line, delimiter)
                if len(cells) >= _FEWEST_CELLS:
                    values = [cell for cell in cells if cell.strip().lower() not in _MISSING]
                    numeric = [cell.strip() for cell in values if _is_number(cell)]
                    counts_up = numeric in ([str(i + start) for i in range(len(numeric))] for start in (0, 1))
                    only_a_time = len(values) == len(numeric) == 1 and bool(titles)
                    untracked = only_a_time or (len(values) < 2 and "nan" in line.lower())
                    if untracked or (len(numeric) >= _FEWEST_CELLS and not counts_up and not _COMMENT.match(line)):
                        return titles, (number, line), delimiter
                    break
            titles.append(line)
            if len(titles) > _MOST_PREAMBLE_LINES:
                break
        raise DeployError(
            f"{self.name} has no row of {3 * self.joints} coordinates near its start. Give a frame a row, with "
            f"x, y and z of each of {self.joints} joints; a table with a joint a row must be pivoted first."
        )

    def _unnamed_columns(self, cells: list[str], headers: list[list[str]], number: int) -> list[int]:
        """With no axis in any title: all columns, after one of times or frame numbers if there is one more."""
        width = len(cells)
        while width and not cells[width - 1].strip() and width not in (3 * self.joints, 6 * self.joints):
            width -= 1  # a delimiter at the end of each line
        width = width if width > 1 else len(cells)
        for values in (3 * self.joints, 6 * self.joints):
            if width in (values, values + 1):
                return list(range(width - values, width))
        raise self._fault(
            number,
            f"has {width} values, and {self.joints} joints make {3 * self.joints} a person",
            "Check the joints, or add a header that names the coordinates, such as Head_X, Head_Y, Head_Z",
        )

    def _frame(self, cells: list[str], columns: list[int], width: int, number: int) -> Array:
        if len(cells) <= max(columns) or any(cell.strip() for cell in cells[width:]):
            raise self._fault(number, f"has {len(cells)} cells where others have {width}", "Complete or remove it")
        if _SUMMARY.match(cells[0]):
            raise self._fault(number, f"is a summary ({cells[0][:20]!r}), not a frame", "Remove it")
        return as_frame([self._number(cells[column], number, column) for column in columns], self.name, self.joints)

    def _number(self, cell: str, number: int, column: int) -> float:
        text = cell.strip().lower().replace("\N{MINUS SIGN}", "-")
        if text in _MISSING:
            return np.nan
        mark = "," if "," in text else "." if "." in text else ""
        self.decimal_mark = self.decimal_mark or mark
        if not _NUMBER.fullmatch(text.replace(",", ".")) or mark not in ("", self.decimal_mark):
            problem = f"has {cell[:30]!r} in column {column + 1}, which is no plain number"
            raise self._fault(number, problem, "Use one decimal mark throughout, and no thousands separator or unit")
        return float(text.replace(",", "."))

    def _fault(self, number: int, problem: str, remedy: str) -> DeployError:
        return DeployError(f"Line {number} of {self.name} {problem}. {remedy}.")
