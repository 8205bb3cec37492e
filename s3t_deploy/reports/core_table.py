"""The cores as CSV."""

import csv
import io
from typing import Any

from s3t_deploy.reports.record import Record


def describe_slices(core: Record) -> str:
    return "; ".join(
        "{} positions {}:{} channels {}:{}".format(part["population"], *part["positions"], *part["channels"])
        for part in core["slices"]
    )


def to_csv(record: Record) -> str:
    rows = [_row(core, record) for core in record["cores"]]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _row(core: Record, record: Record) -> Record:
    basis = "estimated, static" if record["static"] else "estimated; activity simulated, a clip"
    row: Record = {}
    for key, value in (core | {"slices": describe_slices(core), "target": record["target"], "basis": basis}).items():
        if isinstance(value, list):
            row[f"{key}_low"], row[f"{key}_high"] = map(_cell, value)
        else:
            row[key] = _cell(value)
    return row


def _cell(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return "'" + value  # or a spreadsheet would run it as a formula
    return round(value, 4) if isinstance(value, float) else value
