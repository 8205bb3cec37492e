"""The program's entry. It imports next to nothing before it can answer a signal with a message."""

import gc
import sys
from typing import Any

from s3t_deploy.cli.signals import Stopped, stop_on_signals


def run() -> None:
    gc.set_threshold(100_000)  # collecting during imports and at exit would take a fifth of a short command's time
    try:
        with stop_on_signals():
            from s3t_deploy.cli.commands import main
            from s3t_deploy.cli.terminal import abandon_output

            try:
                main(prog_name="s3t-deploy")
            except OSError as error:  # commands report their own, so this is of --help or --version
                sys.exit(f"error: {abandon_output(error)}")
    except Stopped as stop:
        sys.stderr.write(f"error: {stop}\n")
        sys.exit(stop.status)
    finally:
        gc.freeze()


def __getattr__(name: str) -> Any:
    """`main`, the group of all commands, on first use."""
    if name != "main":
        raise AttributeError(name)
    from s3t_deploy.cli.commands import main

    return main
