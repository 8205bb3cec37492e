"""The cells of a line of text, and the numbers in them."""

import csv
import re
from datetime import datetime

import numpy as np

DELIMITERS = ";\t|, "  # a comma may be a decimal mark, so it comes late
_MISSING = {"", "nan", "-nan", "-nan(ind)", "na", "n/a", "#n/a", "null", "none", "-"}
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.ASCII)


def cells_of(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        return line.split()
    try:
        return next(csv.reader([line.rstrip("\r\n")], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return [line]


def number(cell: str) -> float | None:
    """NaN for a cell that is empty or says so, and None for text."""
    text = cell.strip().lower().replace(",", ".").replace("\N{MINUS SIGN}", "-")
    return np.nan if text in _MISSING else float(text) if _NUMBER.fullmatch(text) else None


def moment(cell: str) -> float | None:
    """A time or a frame number."""
    if (value := number(cell)) is not None:
        return value if np.isfinite(value) else None
    text = cell.strip().removesuffix("Z")
    try:
        when = datetime.fromisoformat(f"2000-01-01 {text}" if re.match(r"\d\d:", text) else text)
    except ValueError:
        return None
    return (when.replace(tzinfo=None) - datetime(2000, 1, 1)).total_seconds()
