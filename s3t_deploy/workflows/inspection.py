"""What a file is, and how it would be read."""

import zipfile
from itertools import islice
from pathlib import Path
from typing import Any

from s3t_deploy.errors import DeployError, warn
from s3t_deploy.files import PathLike
from s3t_deploy.formats.bundle_v1 import MANIFEST
from s3t_deploy.runtime.bundle import Bundle, HostBundle, load_runnable
from s3t_deploy.skeletons.cleaning import mend, without_padding
from s3t_deploy.skeletons.clips import Clip, ReadOptions, Source, WrongJoints
from s3t_deploy.skeletons.joints import SKELETON_NAMES
from s3t_deploy.skeletons.recipe import Recipe, present
from s3t_deploy.skeletons.sources import READERS, open_source
from s3t_deploy.workflows.inputs import prepare_one, read_options

Facts = dict[str, Any]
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


def _model(settings: Facts, parameters: int, recipe: Recipe) -> Facts:
    return {
        "revision": recipe.revision,
        "parameters": parameters,
        "skeleton": f"{SKELETON_NAMES[recipe.joints]}, {recipe.joints} joints, {recipe.persons} person(s)",
        "preprocessing": recipe.describe(),
        "settings": {key: value for key, value in settings.items() if key != "revision"},
    }


def _checkpoint(path: Path, config: PathLike | None, weights_key: str | None) -> Facts:
    from s3t_deploy.models.any_checkpoint import load_any_checkpoint

    loaded = load_any_checkpoint(path, config, weights_key)
    model = _model(loaded.settings, loaded.parameters, loaded.recipe)
    origin = str(loaded.config or "none: the paper's settings are assumed")
    return {"kind": "checkpoint", "config": origin, "weights_sha256": loaded.fingerprint(), **model}


def _bundle(path: Path) -> Facts:
    loaded = load_runnable(path)
    manifest, origin = loaded.manifest, loaded.manifest.origin
    return {
        "kind": "bundle",
        "format_version": manifest.format_version,
        "written_by": manifest.written_by,
        **({"target": loaded.manifest.target} if isinstance(loaded, HostBundle) else _chip_part(loaded)),
        "checkpoint": origin.checkpoint,
        "weights_sha256": origin.weights_sha256,
        **_model(origin.settings, origin.parameters, manifest.recipe),
    }


def _chip_part(bundle: Bundle) -> Facts:
    manifest, graph = bundle.manifest, bundle.graph
    chip = sum(stage.place == "chip" for stage in manifest.stages)
    layers = [population for population in graph.populations if population.name in graph.layers]
    return {
        "target": manifest.profile.name,
        "stages": f"{chip} on the chip and {len(manifest.stages) - chip} on the host; checksums and ranges hold",
        "weight_bits": sorted({group.bits for layer in layers for group in layer.synapses if group.weight.ndim}),
        **manifest.model_dump(include={"partition", "calibration_clips", "pruned_routing", "also_written"}),
    }


def _skeletons(path: Path, bundle: PathLike | None, layout: str | None, split: str | None) -> Facts:
    manifest = None if bundle is None else load_runnable(bundle).manifest
    choices = (
        [read_options(manifest, layout, split)]
        if manifest
        else [ReadOptions(n, 2, layout, split) for n in SKELETON_NAMES]
    )
    source, clip, bad = min((_survey(path, options) for options in choices), key=_distance)
    for cause in bad.values() if source and source.count > 1 else ():
        warn(str(cause))
    if source is None or clip is None:
        raise bad.popitem()[1] if len(bad) == 1 else DeployError(f"None of the {len(bad):,} files in {path} is usable.")
    if manifest:
        prepare_one(clip, manifest)  # for its warnings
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
        "preprocessing": manifest.recipe.describe() if manifest else "depends on the model: add --bundle",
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
