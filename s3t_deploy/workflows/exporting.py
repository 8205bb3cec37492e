"""From a checkpoint to a bundle."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from s3t_deploy.compiler.emit.extras import FORMATS, write_extras
from s3t_deploy.compiler.emit.replacing import require_replaceable, staged_bundle
from s3t_deploy.compiler.emit.writer import write_bundle
from s3t_deploy.compiler.passes.partition import Assignment, assignments
from s3t_deploy.compiler.passes.precision import WeightBits
from s3t_deploy.compiler.pipeline import Choices, compile_graph
from s3t_deploy.errors import DeployError, listing, warn
from s3t_deploy.files import PathLike
from s3t_deploy.frontends.base import Model, ModelSource
from s3t_deploy.frontends.table import load_model
from s3t_deploy.hw_profiles.loader import load_profile
from s3t_deploy.hw_profiles.schema import Profile
from s3t_deploy.ir.graph import Graph
from s3t_deploy.mapping.fit import Fit, allowed_chips, fit_of, in_turn, require_fit
from s3t_deploy.mapping.schedule import schedule
from s3t_deploy.mapping.tiling import DoesNotFit, tile
from s3t_deploy.runtime.bundle import load_bundle
from s3t_deploy.runtime.defaults import CPU_TARGET, DEFAULT_BUNDLE
from s3t_deploy.runtime.tasks.base import Task
from s3t_deploy.runtime.tasks.clips import ClipTask
from s3t_deploy.skeletons.clips import Reading
from s3t_deploy.workflows.inputs import DataSet, Progress

CALIBRATION_CLIPS = 128  # spread evenly over the data
_FEW_CLIPS = 16


@dataclass(frozen=True)
class Export:
    bundle: Path
    target: str
    config: Path | None
    parameters: int
    settings: dict[str, str | bool | int | float]
    ops: list[Assignment]  # where each op runs, and why
    fit: Fit | None = None  # None if no number of cores would do, or nothing runs on a chip
    weight_bits: int | None = None  # the most that any layer has
    layer_bits: dict[str, int] = field(default_factory=dict)
    calibration_clips: int = 0
    also_written: list[str] = field(default_factory=list)


def export(
    checkpoint: PathLike,
    target: PathLike = "loihi2",
    *,
    out: PathLike = DEFAULT_BUNDLE,
    config: PathLike | None = None,
    weights_key: str | None = None,
    weight_bits: WeightBits = None,
    partition: str = "paper",
    calibrate: PathLike | None = None,
    prune_routing: float = 0,
    formats: Sequence[str] = (),
    persons: str = "side-by-side",
    absent_person: str | None = None,
    board: str | None = None,
    max_chips: int | None = None,
    layout: str | None = None,
    split: str | None = None,
    skeleton: PathLike | None = None,
    axes: str | None = None,
    unit: str | None = None,
    force: bool = False,
    progress: Progress | None = None,
) -> Export:
    """Lower, partition and quantise a checkpoint for a target, and write the bundle to `out`.

    `config` defaults to the config.yaml beside the checkpoint, and `weights_key` chooses among several sets of
    weights in it. `weight_bits` is a number, or numbers by layer
    such as {"*": 4, "mlp": 2}. `calibrate` gives training clips, which `layout` and `split` help to read.
    `prune_routing` is the share of LSTR's entries to drop. `formats` adds files for other tools.
    `persons` run "side-by-side" or "in-turn". With a `board` or `max_chips`, a model that does not fit is
    refused. `absent_person` says what stands in for a missing second person, "zeros" or "copy".

    An existing bundle is replaced only with `force`, and only once the new one has loaded. Other files in its
    folder stay.
    """
    formats = list(dict.fromkeys([formats] if isinstance(formats, str) else formats))
    if unknown := [name for name in formats if name not in FORMATS]:
        raise DeployError(f"Unknown format {listing(unknown)}. Choose among {listing(FORMATS)}.")
    profile = None if str(target).lower() == CPU_TARGET else load_profile(target)
    chips = allowed_chips(profile, board, max_chips) if profile else None
    require_replaceable(Path(out), force)
    model = load_model(ModelSource(Path(checkpoint), config, weights_key))
    task, origin = with_absent_person(model.task, absent_person), model.origin
    facts: dict[str, Any] = {"origin": origin, **task.stored()}
    if model.not_spikes:
        for_chips = weight_bits or calibrate or prune_routing or board or max_chips or partition != "paper"
        _require_host_only(checkpoint, model, profile, bool(for_chips or set(formats) - {"onnx"}))
        with staged_bundle(Path(out), force) as folder:
            write_bundle(folder, model.lower(), profile=None, macs=model.macs(), **facts)
            load_bundle(folder)
        ops = [Assignment(op, "host", reason) for op, reason in model.not_spikes.items()]
        return Export(Path(out), CPU_TARGET, model.config, origin.parameters, origin.settings, ops)
    if profile is None:
        raise DeployError(
            "--target cpu is for SkateFormer. Export a spiking model for a chip such as loihi2: that bundle runs on "
            "a CPU with --backend native, and --format onnx adds the float model as one ONNX file."
        )

    data = samples = None
    if calibrate is not None:
        data = DataSet(
            calibrate,
            [task],
            Reading.of(layout, split or "train", skeleton, axes, unit),
            CALIBRATION_CLIPS,
            labelled=False,
        )
        samples = map(task.inputs, data.inputs(4, progress))
    compiled = compile_graph(model.lower(), profile, Choices(weight_bits, partition, prune_routing), samples)
    clips = data.source.count - len(data.skipped) if data else 0
    if 0 < clips < _FEW_CLIPS:
        warn(f"Calibrating on {clips} clip(s) can do more harm than good. Give at least {_FEW_CLIPS}, of all classes.")
    for note in compiled.notes:
        warn(note)
    fit = _fit(compiled.graph, profile, in_turn(persons), chips)
    facts |= {"profile": profile.model_dump(), "persons_run": persons, "scales": compiled.scales}
    facts |= {"partition": partition, "calibration_clips": clips, "pruned_routing": prune_routing}
    with staged_bundle(Path(out), force) as folder:
        extras, notes = write_extras(folder, formats, compiled)
        write_bundle(folder, compiled.graph, also_written=extras, **facts)
        load_bundle(folder)
    for note in notes:
        warn(note)
    described = model.config, origin.parameters, origin.settings, assignments(compiled.graph)
    return Export(Path(out), profile.name, *described, fit, max(compiled.bits.values()), compiled.bits, clips, extras)


def with_absent_person(task: Task, absent_person: str | None) -> Task:
    if absent_person not in (None, "zeros", "copy"):
        raise DeployError(f"An absent person cannot be '{absent_person}'. Choose zeros or copy.")
    if absent_person is None or not isinstance(task, ClipTask):
        return task
    return replace(task, recipe=task.recipe.model_copy(update={"absent_person": absent_person}))


def _require_host_only(checkpoint: PathLike, model: Model, profile: Profile | None, has_chip_options: bool) -> None:
    if profile is not None:
        ops = "; ".join(f"{op} ({reason})" for op, reason in (model.not_spikes or {}).items())
        raise DeployError(
            f"{checkpoint} is a SkateFormer, which cannot run on {profile.name}. These ops cannot be spikes: {ops}. "
            "Use --target cpu for a host-only bundle."
        )
    if has_chip_options:
        raise DeployError(
            "--target cpu keeps the float model whole, so bits, calibration, pruning, partition, boards and "
            "spiking formats do not apply. Leave those options out."
        )


def _fit(graph: Graph, profile: Profile, turns: bool, chips: int | None) -> Fit | None:
    try:
        tiling = tile(schedule(graph, profile), profile, turns)
    except DoesNotFit as error:
        if chips is not None:
            raise
        warn(f"The bundle can be simulated, but not mapped. {error}")
        return None
    if chips is not None:
        require_fit(tiling, chips)
    return fit_of(tiling)
