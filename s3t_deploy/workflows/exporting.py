"""From a checkpoint to a bundle."""

from dataclasses import dataclass
from pathlib import Path

from s3t_deploy.bundle import DEFAULT_BUNDLE
from s3t_deploy.bundle.manifest import Origin
from s3t_deploy.bundle.reader import load_bundle
from s3t_deploy.bundle.writer import require_replaceable, write_bundle
from s3t_deploy.converters.from_torch import lower
from s3t_deploy.files import PathLike, staged
from s3t_deploy.hw_profiles.loader import load_profile
from s3t_deploy.models.checkpoint import load_checkpoint
from s3t_deploy.passes.partition import Assignment, assignments, partition
from s3t_deploy.passes.quantise import quantise


@dataclass(frozen=True)
class Export:
    bundle: Path
    target: str
    weight_bits: int
    config: Path | None
    parameters: int
    settings: dict[str, str | bool | int | float]
    ops: list[Assignment]  # where each op runs, and why


def export(
    checkpoint: PathLike,
    target: PathLike = "loihi2",
    *,
    out: PathLike = DEFAULT_BUNDLE,
    config: PathLike | None = None,
    weight_bits: int | None = None,
    force: bool = False,
) -> Export:
    """Lower, partition and quantise a checkpoint for a target, and write the bundle to `out`.

    `config` defaults to the config.yaml beside the checkpoint, and `weight_bits` to the most that the
    target takes. An existing bundle is replaced only with `force`, and only once the new one has loaded.
    """
    profile = load_profile(target)
    require_replaceable(Path(out), force)
    loaded = load_checkpoint(Path(checkpoint), None if config is None else Path(config))
    graph = partition(lower(loaded.model, loaded.recipe.window), profile)
    quantised = quantise(graph, profile, weight_bits)
    origin = Origin(
        checkpoint=Path(checkpoint).name,
        weights_sha256=loaded.fingerprint(),
        parameters=sum(parameter.numel() for parameter in loaded.model.parameters()),
        settings=loaded.model.settings.model_dump(),
    )
    with staged(Path(out)) as folder:
        write_bundle(
            folder,
            quantised.graph,
            origin=origin,
            recipe=loaded.recipe,
            input_rms=loaded.input_rms,
            class_names=loaded.class_names,
            profile=profile,
            scales=quantised.scales,
        )
        load_bundle(folder)
    bits = weight_bits or profile.arithmetic.weight_bits.value
    return Export(Path(out), profile.name, bits, loaded.config, origin.parameters, origin.settings, assignments(graph))
