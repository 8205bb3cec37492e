"""The points of a sweep, the best trade-offs among them, and their plot."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from s3t_deploy.reports.figures import Figures
from s3t_deploy.reports.numbers import pair

COSTS = {"cores": "cores", "energy": "mJ a {}, back to back", "latency": "latency a {} (ms)"}
_COLOURS = {"paper": "tab:blue", "on-chip": "tab:orange"}
_MARKERS = "os^Dv<>P"


@dataclass(frozen=True)
class Point:
    weight_bits: int
    prune_routing: float
    partition: str
    top1: float | None  # of a live model, its event F1 at 0.3; None if it was not worth measuring
    clips: int
    cores: int
    limited_by: str
    synapse_bytes: int
    synops: float
    energy_mj: tuple[float, float]
    latency_ms: tuple[float, float]
    best_for: tuple[str, ...] = ()  # the costs in which no other point is as cheap and as accurate
    command: str = ""
    optimise: str | None = None
    fps: float | None = None  # at which the next two hold, for a device that stays on
    power_mw: tuple[float, float] | None = None
    delay_ms: tuple[float, float] | None = None

    @property
    def name(self) -> str:
        pruned = f", {self.prune_routing:.0%} pruned" * bool(self.prune_routing)
        return f"{self.weight_bits} bits{pruned}, {self.partition}" + f", --optimise {self.optimise}" * bool(
            self.optimise
        )

    def cost(self, name: str) -> float:
        """The middle of a range."""
        return {"cores": self.cores, "energy": sum(self.energy_mj) / 2, "latency": sum(self.latency_ms) / 2}[name]


def point_of(bits: int, pruning: float, partition: str, figures: Figures) -> Point:
    """With no accuracy yet."""
    cost, activity = figures["cost"], figures["activity"]
    assert cost and activity
    power, delay = (
        (ends["low"], ends["high"]) if ends else None for ends in (figures["power_mw"], figures["delay_ms"])
    )
    return Point(
        weight_bits=bits,
        prune_routing=pruning,
        partition=partition,
        top1=None,
        clips=0,
        cores=len(figures["cores"]),
        limited_by=figures["limited_by"],
        synapse_bytes=figures["totals"]["synapse_bytes"],
        synops=activity["synops"],
        energy_mj=pair(cost["energy_mj"]["total"]),
        latency_ms=pair(cost["latency_ms"]),
        optimise=figures["optimised"],
        fps=figures["fps"],
        power_mw=power,
        delay_ms=delay,
    )


def mark_best(points: Sequence[Point]) -> list[Point]:
    def beaten(point: Point, cost: str) -> bool:
        ours = point.top1 or 0, -point.cost(cost)
        others = ((other.top1 or 0, -other.cost(cost)) for other in points)
        return any(theirs != ours and theirs[0] >= ours[0] and theirs[1] >= ours[1] for theirs in others)

    return [replace(point, best_for=tuple(cost for cost in COSTS if not beaten(point, cost))) for point in points]


def plot(points: Sequence[Point], metric: str, unit: str) -> Figure:
    figure = Figure(figsize=(13, 4.8), layout="constrained")
    shares = sorted({point.prune_routing for point in points})
    markers = {share: _MARKERS[index % len(_MARKERS)] for index, share in enumerate(shares)}
    panels = figure.subplots(1, len(COSTS), sharey=True)
    for axes, (cost, label) in zip(panels, COSTS.items(), strict=True):
        front = sorted((point.cost(cost), 100 * (point.top1 or 0)) for point in points if cost in point.best_for)
        axes.step(*zip(*front, strict=True), where="post", color="grey", linewidth=1, zorder=1)
        labels = defaultdict(set)
        for point in sorted(points, key=lambda point: cost in point.best_for):  # the best are drawn last
            place, colour = (point.cost(cost), 100 * (point.top1 or 0)), _COLOURS[point.partition]
            fill = colour if cost in point.best_for else "white"
            axes.plot(*place, markers[point.prune_routing], color=colour, markerfacecolor=fill, markersize=8)
            labels[float(f"{place[0]:.3g}"), place[1]].add(point.weight_bits)
        for place, bits in labels.items():
            axes.annotate(", ".join(map(str, sorted(bits))), place, (0, 7), textcoords="offset points", ha="center")
        axes.set(xlabel=f"{label.format(unit)}, estimated" + ("" if cost == "cores" else "; middle of its range"))
        axes.margins(0.1)
        axes.grid(alpha=0.25)
    panels[0].set_ylabel(f"{metric} (%), simulated")
    panels[0].locator_params(axis="x", integer=True)
    used = {point.partition for point in points}
    keys = [Line2D([], [], color=colour, label=name) for name, colour in _COLOURS.items() if name in used]
    keys += [
        Line2D([], [], color="k", marker=m, ls="", mfc="white", label=f"{s:.0%} pruned") for s, m in markers.items()
    ]
    title = "Numbers are weight bits; filled marks are the best trade-offs"
    figure.legend(handles=keys, loc="outside upper center", ncols=min(len(keys), 8), title=title, frameon=False)
    return figure
