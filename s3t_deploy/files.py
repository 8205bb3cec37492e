"""Checks on input paths, and outputs that appear whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from s3t_deploy.errors import DeployError

PathLike = str | os.PathLike[str]
MIB = 2**20


def require_file(path: Path, what: str, max_bytes: int | None = None) -> None:
    """Refuse a path that is missing, is no regular file, is empty or is larger than `max_bytes`."""
    if not path.is_file():
        state = "is not a file" if path.exists() else "does not exist"
        raise DeployError(f"{path} {state}. Give the path of a {what}.")
    size = path.stat().st_size
    if size == 0:
        raise DeployError(f"{path} is empty. Save or copy the {what} again.")
    if max_bytes is not None and size > max_bytes:
        raise DeployError(
            f"{path} is {size / MIB:,.1f} MiB; the limit for a {what} is {max_bytes / MIB:,.0f} MiB. "
            "Check that it is the right file."
        )


def require_writable(path: Path, overwrite: bool) -> None:
    """Refuse an output file before any work is spent on it."""
    if path.is_dir():
        raise DeployError(f"{path} is a folder. Give the name of a file to write.")
    if path.exists() and not overwrite:
        raise DeployError(f"{path} already exists. Pass --force to replace it, or choose another name.")


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a scratch path to fill with a file or folder; it replaces `path` only if the block succeeds."""
    target = path.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=f".{target.name}.") as scratch:
            new = Path(scratch, f"new{path.suffix}")
            yield new
            _swap_in(new, target, aside=Path(scratch, "old"))
    except OSError as error:
        raise DeployError(
            f"Cannot write {path}: {error.strerror or error}. Choose a writable place with free space."
        ) from error


def _swap_in(new: Path, target: Path, aside: Path) -> None:
    try:
        if target.is_dir():  # a rename cannot replace a folder that has files in it
            target.rename(aside)
        new.replace(target)
    finally:
        if aside.exists() and not target.exists():
            aside.rename(target)
