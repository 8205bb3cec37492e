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

from s3t_deploy.cli.terminal import complain, say, say_json
from s3t_deploy.errors import DeployError, DeployWarning


@dataclass(frozen=True)
class Output:
    """A command's result, for programs and for people."""

    document: dict[str, Any]
    lines: list[str] = field(default_factory=list)
    failure: str | None = None  # a check that did not pass


class _Terminated(KeyboardInterrupt):
    pass


def command(function: Callable[..., Output]) -> Callable[..., None]:
    """Give a command the --json flag, and keep the contract around it."""

    @click.option("--json", "as_json", is_flag=True, help="Print one JSON document instead of text.")
    @functools.wraps(function)
    def run(as_json: bool, **arguments: Any) -> None:
        click.get_current_context().meta["json"] = as_json
        with _collected_warnings() as collected, _sigterm_unwinds():

            def fail(cause: str, status: int = 1, document: dict[str, Any] | None = None) -> NoReturn:
                complain("error", cause)
                if as_json:
                    say_json((document or {}) | {"error": cause, "warnings": collected})
                sys.exit(status)

            try:
                output = function(**arguments)
                if output.lines and not as_json:
                    say(*output.lines)
                if output.failure:
                    fail(output.failure, document=output.document)
                if as_json:
                    say_json(output.document | {"warnings": collected})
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
