"""Sweeping bits, pruning and partition, to see what accuracy costs in cores, energy and latency."""

import itertools
import shlex
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from s3t_deploy.compiler.passes.partition import PARTITIONS, lacking_for_on_chip
from s3t_deploy.errors import DeployError
from s3t_deploy.files import PathLike, own_folder
from s3t_deploy.formats.sweep import PointV2
from s3t_deploy.frontends.base import ModelSource
from s3t_deploy.frontends.table import load_model
from s3t_deploy.hw_profiles.loader import load_profile
from s3t_deploy.reports import pictures, trade_offs
from s3t_deploy.reports.trade_offs import Point
from s3t_deploy.runtime.bundle import load_bundle
from s3t_deploy.runtime.defaults import STALL_SECONDS
from s3t_deploy.skeletons.clips import Reading
from s3t_deploy.workflows.evaluation import evaluate
from s3t_deploy.workflows.exporting import export
from s3t_deploy.workflows.inputs import DataSet, Progress
from s3t_deploy.workflows.reporting import sampled_figures
from s3t_deploy.workflows.sweep_folder import PLOT, RESULTS, SweepFolder

MAX_POINTS = 1000
Choice = tuple[int, float, str]  # bits, pruning, partition


@dataclass(frozen=True)
class Exploration:
    points: list[Point]
    reused: int  # of them, from an earlier run
    results: Path
    plot: Path


def explore(
    checkpoint: PathLike,
    target: PathLike = "loihi2",
    *,
    data: PathLike,
    out: PathLike = "s3t-explore",
    weight_bits: Sequence[int] = (8, 4, 2),
    prune_routing: Sequence[float] = (0, 0.5),
    partitions: Sequence[str] | None = None,
    calibrate: PathLike | None = None,
    config: PathLike | None = None,
    weights_key: str | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    layout: str | None = None,
    split: str | None = None,
    skeleton: PathLike | None = None,
    axes: str | None = None,
    unit: str | None = None,
    fps: float | None = None,
    stall_timeout: float = STALL_SECONDS,
    force: bool = False,
    progress: Progress | None = None,
) -> Exploration:
    """Export, evaluate and cost every combination. `partitions` defaults to those that the target can run.

    Each result is saved in `out` as it comes, and a later call with the same model and data reuses it.
    """
    profile, folder = load_profile(target), Path(out)
    partitions = partitions or PARTITIONS[: 1 if lacking_for_on_chip(profile) else 2]
    choices = list(dict.fromkeys(itertools.product(weight_bits, map(float, prune_routing), partitions)))
    if not 1 <= len(choices) <= MAX_POINTS:
        raise DeployError(f"That makes {len(choices):,} combinations. Give between 1 and {MAX_POINTS:,}.")
    if "on-chip" in partitions and (lacking := lacking_for_on_chip(profile)):
        raise DeployError(f"--partition on-chip needs {lacking}, which {profile.name} does not have. Leave it out.")
    model, reading = (
        load_model(ModelSource(Path(checkpoint), config, weights_key)),
        Reading.of(layout, split, skeleton, axes, unit, fps),
    )
    if model.not_spikes:
        raise DeployError(f"{checkpoint} has no spikes, so there is nothing to sweep. Give a spiking model.")
    DataSet(data, [model.task], reading)  # refuses a wrong path before anything is written
    sweep = SweepFolder(folder, model, profile, reading, [Path(path) for path in (data, calibrate) if path is not None])
    shared: dict[str, Any] = {"target": target, "config": config, "weights_key": weights_key, "calibrate": calibrate}
    shared |= {"layout": layout, "skeleton": skeleton, "axes": axes, "unit": unit} if calibrate else {}

    def measure(choice: Choice, earlier: PointV2 | None) -> PointV2:
        with tempfile.TemporaryDirectory() as bundle:
            export(checkpoint, out=bundle, **shared, **_options(choice))
            run = earlier or evaluate(
                bundle,
                data=data,
                threads=threads,
                scheduler=scheduler,
                layout=layout,
                split=split,
                skeleton=skeleton,
                axes=axes,
                unit=unit,
                fps=fps,
                stall_timeout=stall_timeout,
            )
            if (accuracy := earlier.top1 if earlier else run.accuracy) is None:  # type: ignore[union-attr]
                raise DeployError(f"No clip of {data} has a label, so there is no accuracy. Give labelled clips.")
            return trade_offs.point_of(
                *choice, accuracy, run.clips, sampled_figures(load_bundle(bundle), data, reading)
            )

    with own_folder(folder):
        done = {(p.weight_bits, p.prune_routing, p.partition): p for p in sweep.earlier_points(force)}
        reused = sum(choice in done for choice in choices)
        for count, choice in enumerate(choices, 1):
            if choice not in done or not done[choice].costed:
                done[choice] = measure(choice, done.get(choice))
                sweep.save(list(done.values()))
            if progress:
                progress(count, len(choices))
        points = trade_offs.mark_best(
            [
                Point(
                    **done[choice].model_dump(exclude={"costed"}),
                    command=_command(checkpoint, shared | _options(choice)),
                )
                for choice in choices
            ]
        )
        pictures.save(trade_offs.plot(points), folder / PLOT)
    return Exploration(points, reused, folder / RESULTS, folder / PLOT)


def _options(choice: Choice) -> dict[str, Any]:
    return dict(zip(("weight_bits", "prune_routing", "partition"), choice, strict=True))


def _command(checkpoint: PathLike, options: dict[str, Any]) -> str:
    flags = [part for name, value in options.items() if value for part in (f"--{name.replace('_', '-')}", str(value))]
    return shlex.join(["s3t-deploy", "export", str(checkpoint), *flags])
