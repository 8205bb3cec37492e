"""Opening one skeleton file, by its kind."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from s3t_deploy.errors import DeployError, listing
from s3t_deploy.skeletons.clips import ReadOptions, Source
from s3t_deploy.skeletons.readers import utkinect
from s3t_deploy.skeletons.readers.annotations import read_json, read_pickle
from s3t_deploy.skeletons.readers.arrays import read_npy, read_npz
from s3t_deploy.skeletons.readers.lines import read_text
from s3t_deploy.skeletons.readers.matlab import read_mat
from s3t_deploy.skeletons.readers.ntu import read_skeleton


def _read_skeleton(path: Path, options: ReadOptions) -> Source:
    """PKU-MMD has NTU's extension, and a frame a line."""
    with path.open("rb") as file:
        return (read_text if len(file.readline(4096).split()) > 30 else read_skeleton)(path, options)


READERS: dict[str, Callable[[Path, ReadOptions], Source]] = {
    ".npy": read_npy,
    ".npz": read_npz,
    ".json": read_json,
    ".pkl": read_pickle,
    ".pickle": read_pickle,
    ".mat": read_mat,
    ".skeleton": _read_skeleton,
    **dict.fromkeys((".csv", ".tsv", ".txt", ".trc", ".jsonl", ".ndjson"), read_text),
}


def open_file(path: Path, options: ReadOptions) -> Source:
    if path.suffix.lower() not in READERS:
        raise DeployError(f"{path} is not a known kind of skeleton file. Give one of {listing(READERS, 20)}.")
    if labels := utkinect.labels_for(path):
        return replace(Source.single("UTKinect", utkinect.read_recording(path, labels)), class_names=utkinect.CLASSES)
    return READERS[path.suffix.lower()](path, options)
