"""What all commands share: JSON output, warnings, errors, signals and exit codes."""

import functools
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, NoReturn

import click

from s3t_deploy.cli.signals import Stopped
from s3t_deploy.cli.terminal import complain, say, to_json
from s3t_deploy.errors import DeployError, DeployWarning, missing_package


@dataclass(frozen=True)
class Output:
    """A command's result, for programs and for people."""

    document: dict[str, Any]
    lines: list[str] = field(default_factory=list)
    failure: str | None = None  # a check that did not pass
    stopped: Stopped | None = None  # the signal that cut it short


def command(function: Callable[..., Output]) -> Callable[..., None]:
    """Give a command the --json flag, and keep the contract around it."""

    @click.option("--json", "as_json", is_flag=True, help="Print one JSON document instead of text.")
    @functools.wraps(function)
    def run(as_json: bool, **arguments: Any) -> None:
        click.get_current_context().meta.update(json=as_json, json_begun=False)
        with _collected_warnings() as collected:
            output = Output({})

            def fail(cause: object, status: int = 1) -> NoReturn:
                complain("error", cause)
                if as_json:
                    with suppress(DeployError, BrokenPipeError):  # standard output may be what failed
                        _end_json(output.document | {"error": str(cause), "warnings": collected})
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
                fail(error)
            except BrokenPipeError:  # the reader has all that it wants
                pass
            except OSError as error:
                fail(f"{error.filename or 'A file'}: {error.strerror or error}. Check the path and its permissions.")
            except ImportError as error:
                fail(missing_package(error))
            except MemoryError:
                fail("Out of memory. Use a smaller model or file, or a machine with more memory.")
            except (Stopped, KeyboardInterrupt) as interruption:
                stop = interruption if isinstance(interruption, Stopped) else Stopped()
                fail(stop, stop.status)

    return run


def wants_json() -> bool:
    return bool(click.get_current_context().meta["json"])


def stream_json_item(key: str, item: dict[str, Any]) -> None:
    """Print an item of the document's one long list at once, on a line of its own, and keep nothing."""
    meta = click.get_current_context().meta
    say(*(["," + to_json(item)] if meta["json_begun"] else [f'{{"{key}": [', to_json(item)]))
    meta["json_begun"] = True


def _end_json(document: dict[str, Any]) -> None:
    text = to_json(document)
    say("], " + text[1:] if click.get_current_context().meta["json_begun"] else text)


@contextmanager
def _collected_warnings() -> Iterator[list[str]]:
    collected: list[str] = []

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in collected:
            collected.append(str(message))
            complain("warning", message)

    with warnings.catch_warnings():
        for category in (DeprecationWarning, FutureWarning):  # of one library by another, which no user can act on
            warnings.simplefilter("ignore", category)
        warnings.simplefilter("always", DeployWarning)
        warnings.showwarning = show
        yield collected
