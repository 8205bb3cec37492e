"""`s3t-deploy export`."""

import re
from collections import Counter
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

import s3t_deploy
from s3t_deploy.cli import options
from s3t_deploy.cli.contract import Output, command
from s3t_deploy.cli.terminal import table

if TYPE_CHECKING:
    from s3t_deploy.workflows.exporting import Export


@click.command()
@click.argument("checkpoint", type=options.PATH)
@click.option("--target", default="loihi2", show_default=True, help="A built-in profile, or your own .toml file.")
@click.option(
    "--out", type=options.PATH, default=options.DEFAULT_BUNDLE, show_default=True, help="The bundle to write."
)
@options.config
@click.option("--weight-bits", type=click.IntRange(2, 8), help="Bits a chip weight. [default: the target's most]")
@click.option(
    "--partition",
    type=click.Choice(["paper"]),
    default="paper",
    show_default=True,
    help="What runs on the chip.",
)
@click.option("--persons", type=options.PERSONS, default="side-by-side", show_default=True, help="On the chip.")
@click.option("--absent-person", type=click.Choice(["zeros", "copy"]), help="[default: copy for NTU-120, else zeros]")
@click.option("--board", metavar="NAME", help="Refuse a model that does not fit this board (see `targets`).")
@click.option("--max-chips", type=click.IntRange(1), help="Refuse a model that needs more chips.")
@options.force
@command
def export(partition: str, **arguments: Any) -> Output:
    """Turn a checkpoint into a bundle: NIR graphs for the chip and ONNX models for the host."""
    result = s3t_deploy.export(**arguments)
    return Output(asdict(result) | {"bundle": str(result.bundle)}, _describe(result))


def _describe(result: "Export") -> list[str]:
    settings = result.settings
    folded = Counter(
        (re.sub(r"^blocks\.\d+|(?<=_over_)\d+$", _wildcard, op.op), op.place, op.reason) for op in result.ops
    )
    return [
        f"S3T-Former, {settings['revision']} revision: width {settings['embed_dim']}, {settings['depth']} blocks, "
        f"{settings['num_nodes']} joints, {settings['num_person']} person(s), {result.parameters:,} parameters",
        "",
        *table(["op", "runs on", "why"], folded, "<<<"),
        "",
        f"Wrote {result.bundle} for {result.target}, with {result.weight_bits}-bit weights. "
        "Every weight, bias, threshold and sum is within range.",
        str(result.fit or "Fits no number of cores (estimated)"),
    ]


def _wildcard(match: re.Match[str]) -> str:
    return "blocks.*" if match[0].startswith("blocks") else "*"
