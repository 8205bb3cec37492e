"""`s3t-deploy explore`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

import s3t_deploy
from s3t_deploy.cli import options
from s3t_deploy.cli.contract import Output, command
from s3t_deploy.cli.terminal import progress_bar, table
from s3t_deploy.reports.numbers import count, percent, span

if TYPE_CHECKING:
    from s3t_deploy.workflows.exploration import Exploration


@click.command()
@click.argument("checkpoint", type=options.PATH)
@click.option("--data", type=options.PATH, required=True, help="Labelled clips on which to measure accuracy.")
@options.target
@click.option("--out", type=options.PATH, default="s3t-explore", show_default=True, help="Holds results and plot.")
@click.option("--weight-bits", type=options.Several(options.BITS), default="8,4,2", show_default=True)
@click.option("--prune-routing", type=options.Several(options.SHARE), default="0,0.5", show_default=True)
@click.option("--partition", "partitions", type=options.Several(options.PARTITION), help="[default: all that run]")
@options.calibrate
@options.threads
@options.scheduler
@options.config
@options.weights_key
@options.layout
@options.body
@options.fps
@options.split
@options.stall_timeout
@click.option("--force", is_flag=True, help="Start anew, instead of resuming the sweep in --out.")
@command
def explore(**arguments: Any) -> Output:
    """Sweep bits, pruning and partition. Run it again to resume."""
    with progress_bar("points") as progress:
        result = s3t_deploy.explore(progress=progress, **arguments)
    return Output(asdict(result) | {"basis": "accuracy simulated; costs estimated"}, _describe(result))


def _describe(result: "Exploration") -> list[str]:
    rows = [
        (
            *(number, p.weight_bits, f"{p.prune_routing:.0%}", p.partition, percent(p.top1), p.cores),
            *(count(p.synapse_bytes) + "B", count(p.synops), span(p.energy_mj), span(p.latency_ms)),
            ", ".join(p.best_for),
        )
        for number, p in enumerate(result.points, 1)
    ]
    header = ["", "bits", "pruned", "partition", "top-1", "cores", "memory", "synops", "mJ", "ms", "best for"]
    commands = [(number, "*" * bool(p.best_for), p.command) for number, p in enumerate(result.points, 1)]
    clips = result.points[0].clips
    return [
        f"Top-1 is simulated on {clips:,} clips (one is {100 / clips:.2g} points); the costs are estimated, for a clip",
        *table(header, rows, ">>><>>>>>><"),
        "",
        "To export one (*: a best trade-off)",
        *table([], commands, "><<"),
        "",
        f"Wrote {result.results} and {result.plot}" + f"; {result.reused} point(s) were reused" * bool(result.reused),
    ]
