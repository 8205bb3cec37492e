"""Arguments and options that several commands take."""

import logging
from pathlib import Path
from typing import Any

import click

from s3t_deploy.runtime.defaults import DEFAULT_BUNDLE, STALL_SECONDS

PATH = click.Path(path_type=Path, readable=False)  # a missing file is refused input, not wrong usage
SHARE = click.FloatRange(0, 1, max_open=True)
BITS: click.ParamType = click.IntRange(2, 8)
PARTITION = click.Choice(["paper", "on-chip"])
PERSONS = click.Choice(["side-by-side", "in-turn"])


class Several(click.ParamType):
    """Values with commas between them."""

    name = "a,b,..."

    def __init__(self, one: click.ParamType) -> None:
        self.one = one

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> list[Any]:
        return [self.one.convert(part, param, ctx) for part in str(value).replace(",", " ").split()]


def _quiet_dask(context: click.Context, parameter: click.Parameter, address: str | None) -> str | None:
    """Dask's client logs a traceback for each failure that it also raises, and that one we report."""
    if address:
        logging.disable(logging.CRITICAL)
        context.call_on_close(lambda: logging.disable(logging.NOTSET))
    return address


target = click.option("--target", default="loihi2", show_default=True, help="A built-in profile, or your own .toml.")
calibrate = click.option("--calibrate", type=PATH, metavar="DATA", help="Training clips to guide rounding and pruning.")
threads = click.option("--threads", type=click.IntRange(1, 1024), help="[default: one a core]")
bundle = click.argument("bundle", type=PATH, default=DEFAULT_BUNDLE)
config = click.option("--config", type=PATH, help="The training config. [default: config.yaml beside the checkpoint]")
force = click.option("--force", is_flag=True, help="Replace outputs that already exist.")
layout = click.option("--layout", metavar="AXES", help="An array's axes where its shape is ambiguous, such as MTVC.")
split = click.option("--split", metavar="NAME", help="Which part of an .npz, pickle or folder to read. [default: test]")
clip = click.option("--clip", metavar="NUMBER|NAME", help="Which clip to take from a file of many.")
scheduler = click.option(
    "--scheduler", metavar="ADDRESS", callback=_quiet_dask, help="Run on the Dask cluster of this scheduler."
)
weights_key = click.option("--weights-key", metavar="KEY", help="Which of a checkpoint's sets of weights, such as ema.")
stall_timeout = click.option(
    "--stall-timeout",
    type=click.FloatRange(0.1, 1e6),
    default=STALL_SECONDS,
    show_default=True,
    metavar="SECONDS",
    help="Give up when a Lava step takes this long, or a cluster has no worker.",
)
input_max = click.option(
    "--input-max",
    metavar="N|real",
    help="The largest count in a NIR graph's input. [default: at least 15, if the target can]",
)
FPS = click.FloatRange(1, 1000)
fps = click.option("--fps", type=FPS, help="The camera's frame rate. [default: that of the model's training data]")


def body(command: Any) -> Any:
    """What a file's skeletons are, where it does not say."""
    for option in (
        click.option("--unit", type=click.Choice(["m", "cm", "mm"]), help="The file's unit of length."),
        click.option("--axes", metavar="X,Y,Z", help="The file's axes that become x, y (up) and z, such as x,z,-y."),
        click.option("--skeleton", metavar="NAME|FILE", help="The file's joints, such as azure-kinect or coco-17."),
    ):
        command = option(command)
    return command


def conventions(command: Any) -> Any:
    """What a NIR file does not say."""
    frameworks = click.Choice(["snntorch", "norse", "sinabs", "spikingjelly", "rockpool"], case_sensitive=False)
    for option in (
        click.option("--reset-delay/--no-reset-delay", default=None, help="snnTorch's option of that name."),
        click.option("--reset", type=click.Choice(["zero", "subtract"]), help="Of a NIR graph's neurons."),
        click.option(
            "--dt", type=click.FloatRange(0, min_open=True), metavar="S", help="Seconds a step of a NIR graph."
        ),
        click.option("--from", "framework", type=frameworks, help="The framework that wrote a NIR graph."),
    ):
        command = option(command)
    return command
