"""`s3t-deploy inspect`."""

from typing import Any

import click

import s3t_deploy
from s3t_deploy.cli import options
from s3t_deploy.cli.contract import Output, command
from s3t_deploy.cli.terminal import table


@click.command()
@click.argument("path", type=options.PATH)
@click.option("--bundle", type=options.PATH, help="Read skeletons as this model would.")
@options.config
@options.weights_key
@options.layout
@options.split
@command
def inspect(**arguments: Any) -> Output:
    """Say what a checkpoint, bundle or skeleton file is, and how it will be read."""
    facts = s3t_deploy.inspect(**arguments)
    rows: list[tuple[str, object]] = []
    for key, value in facts.items():
        title = key.replace("_", " ")
        if isinstance(value, dict):
            rows += [(title, ""), *((f"  {name}", item) for name, item in value.items())]
        else:
            rows += [(title, item) for item in (value if isinstance(value, list) else [value])]
    return Output(dict(facts), [str(arguments["path"]), *table([], rows, "<<")])
