"""The cores as CSV."""

import csv
import io
from typing import Any

from s3t_deploy.files import spreadsheet_cell
from s3t_deploy.reports.figures import CoreFigures, Figures


def describe_slices(core: CoreFigures) -> str:
    return "; ".join(
        "{} positions {}:{} channels {}:{}".format(part["population"], *part["positions"], *part["channels"])
        for part in core["slices"]
    )


def to_csv(record: Figures) -> str:
    rows = [_row(core, record) for core in record["cores"]]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _row(core: CoreFigures, record: Figures) -> dict[str, object]:
    basis = "estimated, static" if record["static"] else "estimated; activity simulated, a " + record["unit"]
    row: dict[str, object] = {}
    cells = {**core, "slices": describe_slices(core), "target": record["target"], "basis": basis}
    cells["shares"] = cells.pop("shares")  # last, so that the other columns keep their places
    for key, value in cells.items():
        if isinstance(value, dict):
            row |= {f"{name}_share": _cell(share) for name, share in value.items()}
        elif isinstance(value, list):
            row[f"{key}_low"], row[f"{key}_high"] = map(_cell, value)
        else:
            row[key] = _cell(value)
    return row


def _cell(value: Any) -> Any:
    return round(value, 4) if isinstance(value, float) else spreadsheet_cell(value)
