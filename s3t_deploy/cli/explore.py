"""`s3t-deploy explore`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

import s3t_deploy
from s3t_deploy.cli import options
from s3t_deploy.cli.contract import Output, command
from s3t_deploy.cli.terminal import progress_bar, table
from s3t_deploy.reports.numbers import BACK_TO_BACK, count, percent, span

if TYPE_CHECKING:
    from s3t_deploy.workflows.exploration import Exploration

_POSITIVE = click.FloatRange(0, min_open=True)


@click.command()
@click.argument("checkpoint", type=options.PATH)
@click.option("--data", type=options.PATH, required=True, help="Labelled clips on which to measure accuracy.")
@options.target
@click.option("--out", type=options.PATH, default="s3t-explore", show_default=True, help="Holds results and plot.")
@click.option("--weight-bits", type=options.Several(options.BITS), default="8,4,2", show_default=True)
@click.option("--prune-routing", type=options.Several(options.SHARE), default="0,0.5", show_default=True)
@click.option("--partition", "partitions", type=options.Several(options.PARTITION), help="[default: all that run]")
@click.option("--max-cores", type=click.IntRange(1), help="A budget: the best choice within it is named.")
@click.option("--max-delay-ms", type=_POSITIVE, help="From a frame to its answer, at --fps.")
@click.option("--max-power-mw", type=_POSITIVE, help="On average, always on at --fps.")
@click.option("--min-accuracy", type=click.FloatRange(0, 100), help="Such as 0.9, or 90.")
@options.calibrate
@options.threads
@options.scheduler
@options.config
@options.weights_key
@options.layout
@options.body
@options.fps
@options.split
@options.conventions
@options.input_max
@options.stall_timeout
@click.option("--force", is_flag=True, help="Start anew, instead of resuming the sweep in --out.")
@command
def explore(**arguments: Any) -> Output:
    """Sweep bits, pruning and partition, and name the best choice within a budget. Run it again to resume."""
    if (arguments["min_accuracy"] or 0) > 1:
        arguments["min_accuracy"] /= 100
    with progress_bar("points") as progress:
        result = s3t_deploy.explore(progress=progress, **arguments)
    return Output(asdict(result) | {"basis": "accuracy simulated; costs estimated"}, _describe(result))


def _describe(result: "Exploration") -> list[str]:
    points = result.points + result.skipped
    always_on, clips = points[0].power_mw is not None, points[0].clips
    rows = [
        (
            *(number, p.weight_bits, f"{p.prune_routing:.0%}", p.partition, percent(p.top1), p.cores),
            *(
                count(p.synapse_bytes) + "B",
                count(p.synops),
                span(p.power_mw or p.energy_mj),
                span(p.delay_ms or p.latency_ms),
            ),
            "skipped: over the budget" if p.top1 is None else ", ".join(p.best_for),
        )
        for number, p in enumerate(points, 1)
    ]
    costs = ["mW", "delay, ms"] if always_on else ["mJ", "ms"]
    header = ["", "bits", "pruned", "partition", result.metric, "cores", "memory", "synops", *costs, "best for"]
    commands = [(number, "*" * bool(p.best_for), p.command) for number, p in enumerate(points, 1)]
    data = (
        f"{clips:,} recordings"
        if result.unit == "step"
        else f"{clips:,} {result.unit}s (one is {100 / (clips or 1):.2g} points)"
    )
    basis = f"always on at {points[0].fps:g} fps" if always_on else f"for a {result.unit}: {BACK_TO_BACK}"
    written = " and ".join(str(path) for path in (result.results, result.plot) if path)
    return [
        *([f"Accuracy is simulated on {data}."] if clips else []),
        f"Costs are estimated, {basis}.",
        *table(header, rows, ">>><>>>>>><"),
        "",
        "To export one (*: a best trade-off)",
        *table([], commands, "><<"),
        "",
        f"Wrote {written}" + f"; {result.reused} point(s) were reused" * bool(result.reused),
        result.why,
        *([f"  {result.best.command}"] if result.best else []),
    ]
