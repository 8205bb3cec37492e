"""What a file is, and how it would be read."""

import zipfile
from itertools import islice
from pathlib import Path
from typing import Any, Literal, TypedDict

from s3t_deploy.errors import DeployError, warn
from s3t_deploy.files import PathLike
from s3t_deploy.formats.bundle import MANIFEST, Origin
from s3t_deploy.frontends.base import ModelSource
from s3t_deploy.frontends.table import load_model
from s3t_deploy.runtime.bundle import Bundle, load_bundle
from s3t_deploy.runtime.defaults import CPU_TARGET
from s3t_deploy.runtime.tasks.base import Task
from s3t_deploy.runtime.tasks.clips import ClipTask
from s3t_deploy.skeletons.cleaning import mend, without_padding
from s3t_deploy.skeletons.clips import Clip, Reading, ReadOptions, Source, WrongJoints
from s3t_deploy.skeletons.joints import SKELETON_NAMES
from s3t_deploy.skeletons.recipe import present
from s3t_deploy.skeletons.sources import READERS, open_source
from s3t_deploy.workflows.inputs import prepare_one


class ClipFacts(TypedDict):
    name: str
    frames: int
    valid_frames: int
    persons: int
    label: int | None
    body_extent: float


class Facts(TypedDict, total=False):
    """`kind` says which of the other keys there are."""

    kind: Literal["checkpoint", "bundle", "skeletons"]
    preprocessing: str
    # Of a checkpoint or a bundle:
    revision: str
    parameters: int
    skeleton: str
    settings: dict[str, Any]
    weights_sha256: str
    config: str
    # Of a bundle:
    format_version: int
    written_by: str
    target: str
    checkpoint: str
    stages: str
    weight_bits: list[int]
    partition: str
    calibration_clips: int
    pruned_routing: float
    also_written: list[str]
    # Of skeletons:
    format: str
    clips: int
    joints: int
    first_clip: ClipFacts
    bad_files: dict[str, str]
    notes: list[str]


Survey = tuple[Source | None, Clip | None, dict[str, DeployError]]  # the first usable clip, and the bad files


def inspect(
    path: PathLike,
    *,
    bundle: PathLike | None = None,
    config: PathLike | None = None,
    weights_key: str | None = None,
    layout: str | None = None,
    split: str | None = None,
) -> Facts:
    """Describe a checkpoint, a bundle, or a skeleton file or folder; `kind` in the result says which.

    Skeletons are read for the model in `bundle` if one is given, else for whichever skeleton fits.
    """
    path = Path(path)
    if not path.exists():
        raise DeployError(f"{path} does not exist. Give a checkpoint, a bundle or a skeleton file.")
    if (path / MANIFEST).is_file() or (path / "chip").is_dir():
        return _bundle(path)
    is_torch_archive = path.suffix != ".npz" and path.is_file() and zipfile.is_zipfile(path)
    if path.is_file() and (is_torch_archive or path.suffix.lower() not in READERS):
        return _checkpoint(path, config, weights_key)
    return _skeletons(path, bundle, layout, split)


def _model(origin: Origin, task: Task) -> Facts:
    assert isinstance(task, ClipTask)
    recipe = task.recipe
    return {
        "weights_sha256": origin.weights_sha256,
        "revision": recipe.revision,
        "parameters": origin.parameters,
        "skeleton": f"{SKELETON_NAMES[recipe.joints]}, {recipe.joints} joints, {recipe.persons} person(s)",
        "preprocessing": recipe.describe(),
        "settings": {key: value for key, value in origin.settings.items() if key != "revision"},
    }


def _checkpoint(path: Path, config: PathLike | None, weights_key: str | None) -> Facts:
    model = load_model(ModelSource(path, config, weights_key))
    facts: Facts = {"kind": "checkpoint", "config": str(model.config or "none: the paper's settings are assumed")}
    return facts | _model(model.origin, model.task)


def _bundle(path: Path) -> Facts:
    loaded = load_bundle(path)
    manifest = loaded.manifest
    facts: Facts = {"kind": "bundle", "format_version": manifest.format_version, "written_by": manifest.written_by}
    facts |= {"target": CPU_TARGET} if loaded.is_host_only else _chip_part(loaded)
    facts["checkpoint"] = manifest.origin.checkpoint
    return facts | _model(manifest.origin, loaded.task)


def _chip_part(bundle: Bundle) -> Facts:
    manifest, graph = bundle.manifest, bundle.graph
    chip = sum(stage.place == "chip" for stage in manifest.stages)
    return {
        "target": bundle.profile.name,
        "stages": f"{chip} on the chip and {len(manifest.stages) - chip} on the host; checksums and ranges hold",
        "weight_bits": sorted({g.bits for p in graph.populations if p.is_layer for g in p.synapses if g.is_learnt}),
        "partition": manifest.partition,
        "calibration_clips": manifest.calibration_clips,
        "pruned_routing": manifest.pruned_routing,
        "also_written": manifest.also_written,
    }


def _skeletons(path: Path, bundle: PathLike | None, layout: str | None, split: str | None) -> Facts:
    task = None if bundle is None else load_bundle(bundle).task
    assert task is None or isinstance(task, ClipTask)
    choices = (
        [task.options(Reading(layout, split))] if task else [ReadOptions(n, 2, layout, split) for n in SKELETON_NAMES]
    )
    source, clip, bad = min((_survey(path, options) for options in choices), key=_distance)
    for cause in bad.values() if source and source.count > 1 else ():
        warn(str(cause))
    if source is None or clip is None:
        raise bad.popitem()[1] if len(bad) == 1 else DeployError(f"None of the {len(bad):,} files in {path} is usable.")
    if task:
        prepare_one(clip, task)  # for its warnings
    frames, notes = mend(clip.frames, clip.name)
    body = frames[present(frames)]
    return {
        "kind": "skeletons",
        "format": source.description,
        "clips": source.count,
        "joints": frames.shape[2],
        "first_clip": {
            "name": clip.name,
            "frames": len(frames),
            "valid_frames": len(without_padding(frames)),
            "persons": int(present(frames).any(axis=0).sum()),
            "label": clip.label,
            "body_extent": round(float((body.max(axis=1) - body.min(axis=1)).max(axis=1).mean()), 3)
            if len(body)
            else 0,
        },
        "bad_files": {name: str(cause) for name, cause in bad.items()},
        "notes": [f"It {note}" for note in (clip.notes | notes).values()],
        "preprocessing": task.recipe.describe() if task else "depends on the model: add --bundle",
    }


def _survey(path: Path, options: ReadOptions) -> Survey:
    """Every file of a folder is tried; of a file, the first clip."""
    try:
        source = open_source(path, options)
    except DeployError as error:
        return None, None, {path.name: error}
    first, bad = None, {}
    for entry in source if path.is_dir() else islice(source, 1):
        try:
            clip = entry.load()
            if not present(mend(clip.frames, clip.name)[0]).any():
                raise DeployError(f"{clip.name} is empty: no frame has a person in it. Check the recording.")
            first = first or clip
        except DeployError as error:
            bad[entry.name] = error
    return source, first, bad


def _distance(survey: Survey) -> tuple[int, int]:
    return len(survey[2]), sum(isinstance(error, WrongJoints) for error in survey[2].values())
