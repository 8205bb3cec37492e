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
from s3t_deploy.formats.bundle_v2 import NirSource
from s3t_deploy.frontends.base import Model, ModelSource
from s3t_deploy.frontends.table import load_model
from s3t_deploy.hw_profiles.loader import load_profile
from s3t_deploy.hw_profiles.schema import Profile
from s3t_deploy.ir.graph import Graph
from s3t_deploy.mapping.fit import Fit, allowed_chips, fit_of, in_turn, require_fit
from s3t_deploy.mapping.schedule import schedule, shortest_period
from s3t_deploy.mapping.tiling import DoesNotFit, tile
from s3t_deploy.runtime.bundle import load_bundle
from s3t_deploy.runtime.defaults import CPU_TARGET, DEFAULT_BUNDLE
from s3t_deploy.runtime.tasks.base import Task
from s3t_deploy.runtime.tasks.clips import ClipTask
from s3t_deploy.runtime.tasks.tensors import TensorTask
from s3t_deploy.skeletons.clips import Reading
from s3t_deploy.workflows.calibration import Calibration, InputMax, input_peak
from s3t_deploy.workflows.inputs import Data, Progress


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
    assumed: list[str] = field(default_factory=list)  # of a NIR graph: what the file does not say


def export(
    checkpoint: Any,
    target: PathLike = "loihi2",
    *,
    out: PathLike = DEFAULT_BUNDLE,
    config: PathLike | None = None,
    weights_key: str | None = None,
    weight_bits: WeightBits = None,
    partition: str = "paper",
    calibrate: Data | None = None,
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
    framework: str | None = None,
    dt: float | None = None,
    reset: str | None = None,
    reset_delay: bool | None = None,
    input_max: InputMax = None,
    force: bool = False,
    progress: Progress | None = None,
) -> Export:
    """Lower, partition and quantise a model for a target, and write the bundle to `out`.

    `checkpoint` is the path of a checkpoint or a NIR file, or an S3T-Former module, a state dict or a `nir.NIRGraph`.
    `config` defaults to the config.yaml beside the checkpoint, and `weights_key` chooses among several sets of
    weights in it. `weight_bits` is a number, or numbers by layer
    such as {"*": 4, "mlp": 2}. `calibrate` gives training clips, which `layout` and `split` help to read.
    `prune_routing` is the share of LSTR's entries to drop. `formats` adds files for other tools.
    `persons` run "side-by-side" or "in-turn". With a `board` or `max_chips`, a model that does not fit is
    refused. `absent_person` says what stands in for a missing second person, "zeros" or "copy".

    For a NIR graph, `framework` names the tool that wrote it, `dt` is a step in seconds, `reset` is "zero" or
    "subtract", and `reset_delay` is snnTorch's option. `input_max` is the largest count in its input, or "real".

    An existing bundle is replaced only with `force`, and only once the new one has loaded. Other files in its
    folder stay.
    """
    formats = list(dict.fromkeys([formats] if isinstance(formats, str) else formats))
    if unknown := [name for name in formats if name not in FORMATS]:
        raise DeployError(f"Unknown format {listing(unknown)}. Choose among {listing(FORMATS)}.")
    profile = None if str(target).lower() == CPU_TARGET else load_profile(target)
    chips = allowed_chips(profile, board, max_chips) if profile else None
    require_replaceable(Path(out), force)
    source = ModelSource.of(
        checkpoint, config, weights_key, framework=framework, dt=dt, reset=reset, reset_delay=reset_delay
    )
    model = load_model(source)
    is_nir, origin = isinstance(model.task, TensorTask), model.origin
    reading = Reading.of(layout, split or "train", skeleton, axes, unit)
    calibration = None if calibrate is None else Calibration(calibrate, reading, progress)
    if is_nir and profile:
        _require_for_nir(formats, partition)
        model.take_input(
            input_peak(input_max, profile, calibration.dataset(model.task, quiet=True) if calibration else None)
        )
    elif input_max is not None and not is_nir:
        raise DeployError(f"--input-max is for NIR graphs, and {source.path} takes skeletons. Leave it out.")
    task = with_absent_person(model.task, absent_person)
    facts: dict[str, Any] = {"origin": origin, **task.stored()}
    if model.not_spikes:
        for_chips = weight_bits or calibration or prune_routing or board or max_chips or partition != "paper"
        _require_host_only(source.path, model, profile, bool(for_chips or set(formats) - {"onnx"}))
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

    choices = Choices(weight_bits, partition, prune_routing, widest_inputs=is_nir and input_max is None)
    compiled = compile_graph(model.lower(), profile, choices, calibration.samples(task) if calibration else None)
    clips = calibration.clips if calibration else 0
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
    ops, assumed, bits = assignments(compiled.graph), [], compiled.bits
    if isinstance(task, TensorTask):
        ops, assumed = _with_folded(ops, task.source), task.source.assumed + _input_and_timing(compiled.graph, profile)
    described = profile.name, model.config, origin.parameters, origin.settings, ops, fit
    return Export(Path(out), *described, max(bits.values(), default=None), bits, clips, extras, assumed)


def _require_for_nir(formats: Sequence[str], partition: str) -> None:
    if others := [name for name in formats if not FORMATS[name].takes_nir]:
        raise DeployError(f"--format {listing(others)} holds only an S3T-Former. Leave it out for a NIR graph.")
    if partition != "paper":
        raise DeployError(
            "A NIR graph has no S3-Engine to move, and runs on the chip wherever it can. Leave out --partition."
        )


def _with_folded(ops: list[Assignment], source: NirSource) -> list[Assignment]:
    """Every node of the NIR graph, with each linear one before the first population that holds it."""
    listed = {}
    for op in ops:
        for node, holders in source.folded.items():
            if node not in listed and op.op in holders and node not in holders:
                listed[node] = Assignment(node, op.place, f"part of {listing(holders)}")
        listed[op.op] = op
    return list(listed.values())


def _input_and_timing(graph: Graph, profile: Profile) -> list[str]:
    first = graph.inputs[0].signal
    values = "any real numbers" if first.values == "real" else f"whole numbers from 0 to {first.peak}"
    steps = schedule(graph, profile).latency
    late = f"on the chip each synapse takes a step, so outputs come {steps} chip step(s) later than in the graph"
    return [f"the input holds {values}; --input-max changes it", *[late] * bool(steps)] + [
        f"the cycle through {listing(node.name for node in part)} takes {steps} chip steps for each step of the "
        "graph, while the other neurons hold their state; that is slower, and changes no spike"
        for part in graph.parts
        if graph.on_chip(part[0].name) and (steps := shortest_period(part)) > 1
    ]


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
    if not graph.populations:
        warn(f"No node of this graph can run on {profile.name}, so the bundle runs on the host alone.")
        return None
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
