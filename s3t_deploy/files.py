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


def require_writable(overwrite: bool, *outputs: Path | None) -> None:
    """Refuse output files before any work is spent on them."""
    paths = [path for path in outputs if path is not None]
    for path in paths:
        if path.is_dir() or (path.exists() and not path.is_file()):
            raise DeployError(f"{path} is a folder or a device. Give the name of a file to write.")
        if path.exists() and not overwrite:
            raise DeployError(f"{path} already exists. Pass --force to replace it, or choose another name.")
    if len({path.resolve() for path in paths}) < len(paths):
        raise DeployError("Two outputs have the same name. Give each its own.")


def require_picture(path: Path | None) -> None:
    if path is not None and path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise DeployError(f"Cannot draw {path}. End its name with .png, .svg or .pdf.")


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


def write_text(path: Path, text: str) -> None:
    with staged(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="replace", newline="")


def _swap_in(new: Path, target: Path, aside: Path) -> None:
    try:
        if target.is_dir():  # a rename cannot replace a folder that has files in it
            target.rename(aside)
        new.replace(target)
    finally:
        if aside.exists() and not target.exists():
            aside.rename(target)
