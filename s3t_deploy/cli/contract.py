"""What all commands share: JSON output, warnings, errors, signals and exit codes."""

import functools
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NoReturn

import click

from s3t_deploy.cli.terminal import complain, say, to_json
from s3t_deploy.errors import DeployError, DeployWarning


@dataclass(frozen=True)
class Output:
    """A command's result, for programs and for people."""

    document: dict[str, Any]
    lines: list[str] = field(default_factory=list)
    failure: str | None = None  # a check that did not pass
    stopped: KeyboardInterrupt | None = None  # the signal that cut it short


class _Terminated(KeyboardInterrupt):
    pass


def command(function: Callable[..., Output]) -> Callable[..., None]:
    """Give a command the --json flag, and keep the contract around it."""

    @click.option("--json", "as_json", is_flag=True, help="Print one JSON document instead of text.")
    @functools.wraps(function)
    def run(as_json: bool, **arguments: Any) -> None:
        click.get_current_context().meta.update(json=as_json, json_begun=False)
        with _collected_warnings() as collected, _sigterm_unwinds():
            output = Output({})

            def fail(cause: str, status: int = 1) -> NoReturn:
                complain("error", cause)
                if as_json:
                    _end_json(output.document | {"error": cause, "warnings": collected})
                sys.exit(status)

            try:
                output = function(**arguments)
                if output.lines and not as_json:
                    say(*output.lines)
                if output.stopped:
                    raise output.stopped
                if output.failure:
                    fail(output.failure)
                if as_json:
                    _end_json(output.document | {"warnings": collected})
            except DeployError as error:
                fail(str(error))
            except BrokenPipeError:  # the reader has all that it wants
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            except OSError as error:
                fail(f"{error.filename or 'A file'}: {error.strerror or error}. Check the path and its permissions.")
            except MemoryError:
                fail("Out of memory. Use a smaller model or file, or a machine with more memory.")
            except _Terminated:
                fail("Stopped by SIGTERM.", 128 + signal.SIGTERM)
            except KeyboardInterrupt:
                fail("Interrupted by Ctrl-C (SIGINT).", 128 + signal.SIGINT)

    return run


def wants_json() -> bool:
    return bool(click.get_current_context().meta["json"])


def stream_json_item(key: str, item: dict[str, Any]) -> None:
    """Print an item of the document's one long list at once, on a line of its own, and keep nothing."""
    meta = click.get_current_context().meta
    click.echo(("," if meta["json_begun"] else f'{{"{key}": [\n') + to_json(item))
    meta["json_begun"] = True


def _end_json(document: dict[str, Any]) -> None:
    text = to_json(document)
    click.echo("], " + text[1:] if click.get_current_context().meta["json_begun"] else text)


@contextmanager
def _collected_warnings() -> Iterator[list[str]]:
    collected: list[str] = []

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in collected:
            collected.append(str(message))
            complain("warning", message)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # libraries' deprecations are nothing that a user can act on
        warnings.simplefilter("always", DeployWarning)
        warnings.showwarning = show
        yield collected


@contextmanager
def _sigterm_unwinds() -> Iterator[None]:
    """Turn SIGTERM into an exception, so that engines close and half-written outputs go."""

    def terminate(*_: object) -> None:
        raise _Terminated

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
