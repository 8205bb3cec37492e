"""From a checkpoint to a bundle."""

from dataclasses import dataclass
from pathlib import Path

from s3t_deploy.bundle import DEFAULT_BUNDLE
from s3t_deploy.bundle.manifest import Origin
from s3t_deploy.bundle.reader import load_bundle
from s3t_deploy.bundle.writer import require_replaceable, write_bundle
from s3t_deploy.converters.from_torch import lower
from s3t_deploy.errors import warn
from s3t_deploy.files import PathLike, staged
from s3t_deploy.hw_profiles.loader import load_profile
from s3t_deploy.hw_profiles.schema import Profile
from s3t_deploy.ir.graph import Graph
from s3t_deploy.mapping.fit import Fit, allowed_chips, fit_of, in_turn, require_fit
from s3t_deploy.mapping.tiling import DoesNotFit, tile
from s3t_deploy.models.checkpoint import load_checkpoint
from s3t_deploy.passes.partition import Assignment, assignments, partition
from s3t_deploy.passes.quantise import quantise
from s3t_deploy.passes.schedule import schedule


@dataclass(frozen=True)
class Export:
    bundle: Path
    target: str
    weight_bits: int
    config: Path | None
    parameters: int
    settings: dict[str, str | bool | int | float]
    ops: list[Assignment]  # where each op runs, and why
    fit: Fit | None  # None if no number of cores would do


def export(
    checkpoint: PathLike,
    target: PathLike = "loihi2",
    *,
    out: PathLike = DEFAULT_BUNDLE,
    config: PathLike | None = None,
    weight_bits: int | None = None,
    persons: str = "side-by-side",
    absent_person: str | None = None,
    board: str | None = None,
    max_chips: int | None = None,
    force: bool = False,
) -> Export:
    """Lower, partition and quantise a checkpoint for a target, and write the bundle to `out`.

    `config` defaults to the config.yaml beside the checkpoint, and `weight_bits` to the most that the
    target takes. `persons` run "side-by-side" or "in-turn". With a `board` or `max_chips`, a model that does
    not fit is refused. `absent_person` says what stands in for a missing second person, "zeros" or "copy";
    the default is a copy for 120 classes, as in NTU-120's training files.

    An existing bundle is replaced only with `force`, and only once the new one has loaded.
    """
    profile = load_profile(target)
    chips = allowed_chips(profile, board, max_chips)
    require_replaceable(Path(out), force)
    loaded = load_checkpoint(Path(checkpoint), None if config is None else Path(config))
    graph = partition(lower(loaded.model, loaded.recipe.window), profile)
    quantised = quantise(graph, profile, weight_bits)
    fit = _fit(quantised.graph, profile, in_turn(persons), chips)
    origin = Origin(
        checkpoint=Path(checkpoint).name,
        weights_sha256=loaded.fingerprint(),
        parameters=loaded.parameters,
        settings=loaded.model.settings.model_dump(),
    )
    with staged(Path(out)) as folder:
        write_bundle(
            folder,
            quantised.graph,
            origin=origin,
            recipe=loaded.recipe.model_dump() | ({"absent_person": absent_person} if absent_person else {}),
            input_rms=loaded.input_rms,
            class_names=loaded.class_names,
            profile=profile,
            persons_run=persons,
            scales=quantised.scales,
        )
        load_bundle(folder)
    bits = weight_bits or profile.arithmetic.weight_bits.value
    return Export(
        Path(out), profile.name, bits, loaded.config, origin.parameters, origin.settings, assignments(graph), fit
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
