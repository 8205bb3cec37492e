"""What a file is, and how it would be read."""

import zipfile
from pathlib import Path
from typing import Any

from s3t_deploy.bundle.manifest import MANIFEST
from s3t_deploy.bundle.reader import Bundle, HostBundle, load_runnable
from s3t_deploy.errors import DeployError
from s3t_deploy.files import PathLike
from s3t_deploy.skeletons.cleaning import mend, without_padding
from s3t_deploy.skeletons.clips import Clip, ReadOptions, Source, WrongJoints
from s3t_deploy.skeletons.joints import SKELETON_NAMES
from s3t_deploy.skeletons.recipe import Recipe, present
from s3t_deploy.skeletons.sources import READERS, open_source
from s3t_deploy.workflows.inputs import prepare_one, read_options

Facts = dict[str, Any]


def inspect(
    path: PathLike,
    *,
    bundle: PathLike | None = None,
    config: PathLike | None = None,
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
        return _checkpoint(path, config)
    return _skeletons(path, bundle, layout, split)


def _model(settings: Facts, parameters: int, recipe: Recipe) -> Facts:
    return {
        "revision": recipe.revision,
        "parameters": parameters,
        "skeleton": f"{SKELETON_NAMES[recipe.joints]}, {recipe.joints} joints, {recipe.persons} person(s)",
        "preprocessing": recipe.describe(),
        "settings": {key: value for key, value in settings.items() if key != "revision"},
    }


def _checkpoint(path: Path, config: PathLike | None) -> Facts:
    from s3t_deploy.models.any_checkpoint import load_any_checkpoint

    loaded = load_any_checkpoint(path, None if config is None else Path(config))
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
    if manifest:
        source, clip = _first_clip(path, read_options(manifest, layout, split))
        prepare_one(clip, manifest)  # for its warnings
    else:
        source, clip = _first_clip_of_any_skeleton(path, layout, split)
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
        "notes": [f"It {note}" for note in (clip.notes | notes).values()],
        "preprocessing": manifest.recipe.describe() if manifest else "depends on the model: add --bundle",
    }


def _first_clip(path: Path, options: ReadOptions) -> tuple[Source, Clip]:
    source = open_source(path, options)
    return source, next(iter(source)).load()


def _first_clip_of_any_skeleton(path: Path, layout: str | None, split: str | None) -> tuple[Source, Clip]:
    failures = []
    for joints in SKELETON_NAMES:
        try:
            return _first_clip(path, ReadOptions(joints, 2, layout, split))
        except DeployError as error:
            failures.append(error)
    raise min(failures, key=lambda error: isinstance(error, WrongJoints))
