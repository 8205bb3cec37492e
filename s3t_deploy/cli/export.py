"""`s3t-deploy export`."""

import re
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

import s3t_deploy
from s3t_deploy.cli import options
from s3t_deploy.cli.contract import Output, command
from s3t_deploy.cli.terminal import progress_bar, table
from s3t_deploy.errors import listing

if TYPE_CHECKING:
    from s3t_deploy.workflows.exporting import Export


def _bits(context: click.Context, parameter: click.Parameter, text: str | None) -> dict[str, int] | None:
    if text is None:
        return None
    parts = [part.rpartition("=") for part in text.split(",")]
    return {layer.strip() or "*": options.BITS.convert(bits, parameter, context) for layer, _, bits in parts}


@click.command()
@click.argument("checkpoint", type=options.PATH)
@click.option("--target", default="loihi2", show_default=True, help="A built-in profile, your own .toml, or cpu.")
@click.option(
    "--out", type=options.PATH, default=options.DEFAULT_BUNDLE, show_default=True, help="The bundle to write."
)
@options.config
@options.weights_key
@click.option(
    "--weight-bits",
    callback=_bits,
    metavar="N[,LAYER=N...]",
    help="Bits a chip weight, 2 to 8: for all layers, or by layer as in 4,mlp=2. [default: the target's most]",
)
@click.option(
    "--partition",
    type=options.PARTITION,
    default="paper",
    show_default=True,
    help="on-chip also puts each S3-Engine on the chip.",
)
@options.calibrate
@click.option(
    "--prune-routing",
    type=options.SHARE,
    default=0,
    metavar="SHARE",
    help="Drop this share of LSTR's entries; best with --calibrate.",
)
@click.option(
    "--format",
    "formats",
    type=click.Choice(["nir-float", "netx", "onnx", "handover"]),
    multiple=True,
    help="Also write this for other tools, into the bundle. May be repeated.",
)
@click.option("--persons", type=options.PERSONS, default="side-by-side", show_default=True, help="On the chip.")
@click.option("--absent-person", type=click.Choice(["zeros", "copy"]), help="[default: copy for NTU-120, else zeros]")
@click.option("--board", metavar="NAME", help="Refuse a model that does not fit this board (see `targets`).")
@click.option("--max-chips", type=click.IntRange(1), help="Refuse a model that needs more chips.")
@click.option("--max-cores", type=click.IntRange(1), help="Refuse a model that needs more cores.")
@click.option(
    "--optimise",
    "--optimize",
    type=click.Choice(["cores", "latency", "power"]),
    help="Map for this, within those limits. It changes no spike, and may need microcode.",
)
@click.option("--fps", type=options.FPS, help="The camera's rate, for --optimise power. [default: the model's, or 30]")
@options.layout
@options.body
@click.option("--split", metavar="NAME", help="Which part of the calibration data to read. [default: train]")
@options.conventions
@options.input_max
@options.force
@command
def export(**arguments: Any) -> Output:
    """Turn a checkpoint or a NIR graph into a bundle: NIR graphs for the chip and ONNX models for the host."""
    from s3t_deploy.compiler.emit.extras import FORMATS

    if click.get_current_context().get_parameter_source("partition") is click.core.ParameterSource.DEFAULT:
        del arguments["partition"]
    with progress_bar("calibration clips") as progress:
        result = s3t_deploy.export(progress=progress, **arguments)
    extras = {name: FORMATS[name].contents for name in FORMATS if any(f.startswith(name) for f in result.also_written)}
    lines = _describe(result) + [f"{result.bundle / name} holds {what}." for name, what in extras.items()]
    return Output(asdict(result) | {"bundle": str(result.bundle), "formats": extras}, lines)


def _describe(result: "Export") -> list[str]:
    settings, size = result.settings, f"{result.parameters:,} parameters"
    named = [(op.op, op.place, op.reason) for op in result.ops]
    if result.assumed:
        title = [f"A NIR graph of {size}. Assumed:", *(f"  - {line}" for line in result.assumed)]
    else:
        pattern = r"^blocks\.\d+|(?<=_over_)\d+$"
        named = list(dict.fromkeys((re.sub(pattern, _wildcard, op), place, why) for op, place, why in named))
        title = [
            f"SkateFormer, {size}"
            if result.weight_bits is None
            else f"S3T-Former, {settings['revision']} revision: width {settings['embed_dim']}, "
            f"{settings['depth']} blocks, {settings['num_nodes']} joints, {settings['num_person']} person(s), {size}"
        ]
    ops = ["", *table(["op", "runs on", "why"], named, "<<<"), ""]
    if result.weight_bits is None:
        return [*title, *ops, f"Wrote {result.bundle} for the host alone."]
    bits = "- and ".join(map(str, sorted(set(result.layer_bits.values()))))
    calibrated = f", calibrated on {result.calibration_clips} clips" if result.calibration_clips else ""
    return [
        *title,
        *ops,
        f"Wrote {result.bundle} for {result.target}, with {bits}-bit weights{calibrated}. "
        "Every weight, bias, threshold and sum is within range.",
        *result.remarks,
        *([f"Needs microcode: {listing(result.needs_microcode, 8)}"] if result.needs_microcode else []),
        str(result.fit or "Fits no number of cores (estimated)"),
    ]


def _wildcard(match: re.Match[str]) -> str:
    return "blocks.*" if match[0].startswith("blocks") else "*"
