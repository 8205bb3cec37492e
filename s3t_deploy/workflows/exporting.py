"""From a checkpoint to a bundle."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from s3t_deploy.compiler.emit.extras import WRITERS, write_extras
from s3t_deploy.compiler.emit.replacing import require_replaceable, staged_bundle
from s3t_deploy.compiler.emit.writer import write_bundle, write_host_bundle
from s3t_deploy.compiler.passes import partition as partitioning
from s3t_deploy.compiler.passes import prune
from s3t_deploy.compiler.passes.precision import WeightBits, bits_by_layer
from s3t_deploy.compiler.passes.quantise import quantise
from s3t_deploy.errors import DeployError, listing, warn
from s3t_deploy.files import PathLike
from s3t_deploy.formats.bundle_v1 import CPU_TARGET, Origin
from s3t_deploy.frontends.s3t_lowering import lower
from s3t_deploy.frontends.skateformer import NOT_SPIKES, count_macs, skateformer_to_onnx
from s3t_deploy.hw_profiles.loader import load_profile
from s3t_deploy.hw_profiles.schema import Profile
from s3t_deploy.ir.graph import Graph
from s3t_deploy.mapping.fit import Fit, allowed_chips, fit_of, in_turn, require_fit
from s3t_deploy.mapping.schedule import schedule
from s3t_deploy.mapping.tiling import DoesNotFit, tile
from s3t_deploy.models.any_checkpoint import AnyCheckpoint, load_any_checkpoint
from s3t_deploy.models.skateformer_checkpoint import SkateCheckpoint
from s3t_deploy.runtime.bundle import load_bundle, load_runnable
from s3t_deploy.runtime.defaults import DEFAULT_BUNDLE
from s3t_deploy.workflows.calibration import CALIBRATION_CLIPS, calibrate_on
from s3t_deploy.workflows.inputs import DataSet, Progress


@dataclass(frozen=True)
class Export:
    bundle: Path
    target: str
    config: Path | None
    parameters: int
    settings: dict[str, str | bool | int | float]
    ops: list[partitioning.Assignment]  # where each op runs, and why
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
    if unknown := [name for name in formats if name not in WRITERS]:
        raise DeployError(f"Unknown format {listing(unknown)}. Choose among {listing(WRITERS)}.")
    profile = None if str(target).lower() == CPU_TARGET else load_profile(target)
    chips = allowed_chips(profile, board, max_chips) if profile else None
    require_replaceable(Path(out), force)
    loaded = load_any_checkpoint(checkpoint, config, weights_key)
    origin = Origin(
        checkpoint=Path(checkpoint).name,
        weights_sha256=loaded.fingerprint(),
        parameters=loaded.parameters,
        settings=loaded.settings,
    )
    facts = _facts(loaded, origin, absent_person)
    if isinstance(loaded, SkateCheckpoint):
        for_chips = weight_bits or calibrate or prune_routing or board or max_chips or partition != "paper"
        _require_host_only(checkpoint, profile, bool(for_chips or set(formats) - {"onnx"}))
        with staged_bundle(Path(out), force) as folder:
            write_host_bundle(folder, skateformer_to_onnx(loaded), macs=count_macs(loaded), **facts)
            load_runnable(folder)
        ops = [partitioning.Assignment(op, "host", reason) for op, reason in NOT_SPIKES.items()]
        return Export(Path(out), CPU_TARGET, loaded.config, origin.parameters, origin.settings, ops)
    if profile is None:
        raise DeployError(
            "--target cpu is for SkateFormer. Export an S3T-Former for a chip such as loihi2: that bundle runs on "
            "a CPU with --backend native, and --format onnx adds the float model as one ONNX file."
        )

    lowered = lower(loaded.model, loaded.recipe.window)
    graph = partitioning.partition(lowered, profile, partition)
    bits = bits_by_layer(graph, profile, weight_bits)
    calibration = None
    if calibrate is not None:
        clips = DataSet(calibrate, [loaded], layout, split or "train", most=CALIBRATION_CLIPS)
        calibration = calibrate_on(graph, profile, clips, progress)
    moments, clip_count = (calibration.moments, calibration.clips) if calibration else (None, 0)
    quantised = quantise(prune.prune_routing(graph, prune_routing, moments), profile, weight_bits, moments)
    fit = _fit(quantised.graph, profile, in_turn(persons), chips)
    with staged_bundle(Path(out), force) as folder:
        extras = write_extras(folder, formats, lowered, quantised.graph)
        choices = {"partition": partition, "calibration_clips": clip_count, "pruned_routing": prune_routing}
        facts |= {"profile": profile, "persons_run": persons, "scales": quantised.scales, "also_written": extras}
        write_bundle(folder, quantised.graph, **facts, **choices)
        load_bundle(folder)
    model = loaded.config, origin.parameters, origin.settings, partitioning.assignments(graph)
    return Export(Path(out), profile.name, *model, fit, max(bits.values()), bits, clip_count, extras)


def _facts(loaded: AnyCheckpoint, origin: Origin, absent_person: str | None) -> dict[str, object]:
    """What every manifest holds."""
    if absent_person not in (None, "zeros", "copy"):
        raise DeployError(f"An absent person cannot be '{absent_person}'. Choose zeros or copy.")
    recipe = loaded.recipe.model_dump() | ({"absent_person": absent_person} if absent_person else {})
    return {"origin": origin, "recipe": recipe, "input_rms": loaded.input_rms, "class_names": loaded.class_names}


def _require_host_only(checkpoint: PathLike, profile: Profile | None, has_chip_options: bool) -> None:
    if profile is not None:
        ops = "; ".join(f"{op} ({reason})" for op, reason in NOT_SPIKES.items())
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
