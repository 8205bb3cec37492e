"""Arguments and options that several commands take."""

from pathlib import Path

import click

from s3t_deploy.bundle import DEFAULT_BUNDLE
from s3t_deploy.engines.backends import STALL_SECONDS

PATH = click.Path(path_type=Path, readable=False)  # a missing file is refused input, not wrong usage
PERSONS = click.Choice(["side-by-side", "in-turn"])

bundle = click.argument("bundle", type=PATH, default=DEFAULT_BUNDLE)
config = click.option("--config", type=PATH, help="The training config. [default: config.yaml beside the checkpoint]")
force = click.option("--force", is_flag=True, help="Replace outputs that already exist.")
layout = click.option("--layout", metavar="AXES", help="An array's axes where its shape is ambiguous, such as MTVC.")
split = click.option("--split", metavar="NAME", help="Which part of an .npz, pickle or folder to read. [default: test]")
clip = click.option("--clip", metavar="NUMBER|NAME", help="Which clip to take from a file of many.")
stall_timeout = click.option(
    "--stall-timeout",
    type=click.FloatRange(0.1, 1e6),
    default=STALL_SECONDS,
    show_default=True,
    metavar="SECONDS",
    help="Give up on Lava when one step takes this long.",
)
