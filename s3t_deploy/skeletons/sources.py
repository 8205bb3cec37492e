"""Opening any skeleton file or folder."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from s3t_deploy.errors import DeployError, listing
from s3t_deploy.skeletons.annotations import read_json, read_pickle
from s3t_deploy.skeletons.arrays import read_npy, read_npz
from s3t_deploy.skeletons.clips import Clip, Entry, ReadOptions, Source
from s3t_deploy.skeletons.ntu import read_skeleton
from s3t_deploy.skeletons.tables import read_table

READERS: dict[str, Callable[[Path, ReadOptions], Source]] = {
    ".npy": read_npy,
    ".npz": read_npz,
    ".json": read_json,
    ".pkl": read_pickle,
    ".pickle": read_pickle,
    ".skeleton": read_skeleton,
    ".csv": read_table,
    ".tsv": read_table,
    ".jsonl": read_table,
    ".txt": read_table,
}


def open_source(path: Path, options: ReadOptions) -> Source:
    """A file's clips in row order, or a folder's in file-name order."""
    if not path.exists():
        raise DeployError(f"{path} does not exist. Give the path of a skeleton file or folder.")
    if path.is_dir():
        return _folder(path / options.split if options.split and (path / options.split).is_dir() else path, options)
    if path.suffix.lower() not in READERS:
        raise DeployError(f"{path} is not a known kind of skeleton file. Give one of {listing(READERS, 10)}.")
    try:
        source = READERS[path.suffix.lower()](path, options)
    except OSError as error:
        raise DeployError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error
    if not source.count:
        raise DeployError(f"{path} holds no clips ({source.description}). Choose another file or --split.")
    return source


def read_clip(path: Path, options: ReadOptions, which: str | int | None = None) -> Clip:
    return one_of(open_source(path, options), path, which)


def one_of(source: Source, path: Path, which: str | int | None = None) -> Clip:
    """The one clip of a file, or the clip with the given name or row number."""
    if which is None and source.count > 1:
        raise DeployError(
            f"{path} holds {source.count:,} clips ({source.description}). Choose one with --clip NUMBER or NAME, "
            "or run them all with `s3t-deploy evaluate`."
        )
    for index, entry in enumerate(source):
        if which is None or str(which) in (str(index), entry.name):
            return entry.load()
    raise DeployError(f"{path} has no clip '{which}'. Give a name, or a number from 0 to {source.count - 1}.")


def _folder(folder: Path, options: ReadOptions) -> Source:
    visible = sorted((path for path in folder.iterdir() if not path.name.startswith(".")), key=lambda path: path.name)
    files = [path for path in visible if path.suffix.lower() in READERS and not path.is_dir()]
    files = [path for path in files if path.suffix.lower() != ".txt"] or files  # notes lie beside data
    if not files:
        inside = [str(path) for path in visible if path.is_dir()]
        remedy = f"Give one of its folders: {listing(inside)}" if inside else f"Put in {listing(READERS, 10)} files"
        raise DeployError(f"{folder} holds no skeleton files. {remedy}.")
    options = replace(options, split=None)
    entries = [Entry(path.name, partial(read_clip, path, options)) for path in files]
    return Source(f"folder of {listing(sorted({path.suffix.lower() for path in files}))} files", len(files), entries)
