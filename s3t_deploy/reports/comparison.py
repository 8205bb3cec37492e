"""A model's row in a comparison, and the plot of several."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from matplotlib.figure import Figure

from s3t_deploy.reports.figures import NeuroBenchFigures
from s3t_deploy.reports.numbers import BACK_TO_BACK, count, percent, rounded, span
from s3t_deploy.reports.pictures import literal_text
from s3t_deploy.reports.summaries import NEUROBENCH
from s3t_deploy.reports.tables import Table


@dataclass(frozen=True)
class Row:
    """Operations, energy and time are for a clip. None is a figure that this kind of model does not have."""

    name: str
    clips: int
    top1: float | None
    cpu_ms: float  # measured on this CPU
    parameters: int
    macs: int | None = None  # as the paper's eq. 12 counts them
    dense_macs: int | None = None  # of the same network run without spikes
    synops: float | None = None  # counted on the mapped cores, gates and relays included
    paper_energy_mj: float | None = None  # eq. 12 and 13
    paper_share_of_dense: float | None = None
    counted_share_of_dense: float | None = None  # the same formula on the spikes that arrive
    chip_energy_mj: tuple[float, float] | None = None
    cores: int | None = None
    paper_sops: float | None = None  # eq. 13; with `macs`, what `paper_energy_mj` is made of
    host_macs: int | None = None  # what this bundle's host really does
    neurobench: NeuroBenchFigures | None = None
    unit: str = "clip"  # or a NIR graph's sample; or a live model's step, and then `top1` is its event F1 at 0.3


# For each field: its heading, what it rests on, and how it is written.
COLUMNS: dict[str, tuple[str, str, Callable]] = {
    "top1": ("top-1", "simulated", percent),
    "parameters": ("parameters", "counted", count),
    "cores": ("cores", "estimated", "{:,}".format),
    "cpu_ms": ("ms on this CPU", "measured", rounded),
    "host_macs": ("multiply-accumulates on the host", "counted", count),
    "synops": ("synaptic operations on the cores", "counted in simulation", count),
    "chip_energy_mj": ("mJ by the chip model", "estimated", span),
    "macs": ("the paper's MACs, at 4.6 pJ", "counted", count),
    "paper_sops": ("the paper's SOPs, at 0.9 pJ", "counted in simulation", count),
    "paper_energy_mj": ("mJ by the paper's formula", "estimated", rounded),
}


def columns(rows: Sequence[Row]) -> dict[str, tuple[str, str, Callable]]:
    return COLUMNS | ({"top1": ("event F1 at 0.3", "simulated", percent)} if rows[0].unit == "step" else {})


def caption(rows: Sequence[Row]) -> str:
    data, one = (
        ("recordings", "step; the time, for a recording")
        if rows[0].unit == "step"
        else (f"{rows[0].unit}s", rows[0].unit)
    )
    return (
        f"On {rows[0].clips:,} {data}; operations, energy and time are for one {one}. "
        + f"No chip was measured.\nEnergy: {BACK_TO_BACK}."
    )


def as_table(rows: Sequence[Row]) -> Table:
    cells = [[title, *(getattr(row, key) for row in rows), basis] for key, (title, basis, _) in columns(rows).items()]
    for key, (title, basis) in NEUROBENCH.items():
        cells.append([f"NeuroBench: {title}", *(row.neurobench and row.neurobench.get(key) for row in rows), basis])
    return Table(caption(rows).replace("\n", " "), ["figure", *(row.name for row in rows), "basis"], cells)


@literal_text
def plot(rows: Sequence[Row]) -> Figure:
    figure = Figure(figsize=(15, 2.5 + 0.8 * len(rows)), layout="constrained")
    for axes, (field, (title, basis, write)) in zip(
        figure.subplots(2, 5, sharey=True).flat, columns(rows).items(), strict=True
    ):
        widest = 0.0
        for place, row in enumerate(rows):
            value = getattr(row, field)
            low, high = value if isinstance(value, tuple) else (value or 0,) * 2
            axes.barh([place] * 2, [high, low], color=[(f"C{place % 10}", 0.35), (f"C{place % 10}", 1)])
            text = "none" if value is None else write(value)
            axes.annotate(text, (high, place), (4, 0), textcoords="offset points", va="center", fontsize=9)
            widest = max(widest, high)
        axes.set(xlim=(0, 1.55 * widest or 1), ylim=(len(rows) - 0.5, -0.5), xticks=[])
        axes.set_title(f"{title}\n({basis})", fontsize=10, loc="left")
        axes.set_yticks(range(len(rows)), [row.name[-40:] for row in rows])
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.suptitle(caption(rows))
    return figure
