"""The report's tables for a paper."""

from typing import cast

from s3t_deploy.reports.figures import Figures, NeuroBenchFigures
from s3t_deploy.reports.numbers import BACK_TO_BACK
from s3t_deploy.reports.tables import Table

# For each metric: its heading, and what it rests on.
NEUROBENCH = {
    "footprint_bytes": ("footprint, bytes", "counted"),
    "connection_sparsity": ("connection sparsity", "counted"),
    "activation_sparsity": ("activation sparsity", "counted in simulation"),
    "effective_macs": ("effective MACs", "counted in simulation"),
    "effective_acs": ("effective ACs", "counted in simulation"),
}


def summaries(r: Figures) -> dict[str, Table]:
    """By a name for its file."""
    subject, unit = f"{r['model']['checkpoint']} on {r['target']}", r["unit"]
    totals, limits = (cast(dict[str, int], amounts) for amounts in (r["totals"], r["limits"]))
    resources = [
        [
            name.replace("_", " "),
            totals[name],
            limits[name],
            max(core["shares"][name] for core in r["cores"]),
            "estimated",
        ]
        for name in r["cores"][0]["shares"]
    ]
    partitions = [
        [name, p["cores"], p["chips"], p["latency_ms"], p["energy_mj"], "estimated"]
        for name, p in r["partitions"].items()
        if "cores" in p
    ]
    tables = {
        "resources": Table(
            f"{subject}. {r['fit']}.", ["resource", "total", "limit a core", "fullest share", "basis"], resources
        ),
        "partitions": Table(
            f"{subject}, a {unit}.", ["partition", "cores", "chips", "latency_ms", "energy_mj", "basis"], partitions
        ),
        "neurobench": neurobench_table(
            r["neurobench"], f"NeuroBench's metrics for {subject}; operations are for a {unit}."
        ),
    }
    rows: list[list[object]] = []
    if cost := r["cost"]:
        rows += [["step, us", cost["step_us"]], ["latency, ms", cost["latency_ms"]]]
        rows += [[f"latency, ms: {part}", ms] for part, ms in cost["latency_parts_ms"].items()]
        rows += [[f"energy, mJ: {part}", mj] for part, mj in cost["energy_mj"].items()]
    for name, ends in (("power, mW", r["power_mw"]), ("delay, ms", r["delay_ms"])):
        rows += [[f"always on at {r['fps']:g} fps: {name}", [ends["low"], ends["high"]]]] if ends else []
    if rows:
        caption = f"Cost of {subject}, a {unit}: {BACK_TO_BACK}. Nothing has run on a chip."
        tables["cost"] = Table(caption, ["figure", "value", "basis"], [[*row, "estimated"] for row in rows])
    return tables


def neurobench_table(figures: NeuroBenchFigures, caption: str) -> Table:
    rows = [[title, figures.get(key), basis] for key, (title, basis) in NEUROBENCH.items()]
    return Table(caption, ["metric", "value", "basis"], rows)
