"""Sweeping bits, pruning and partition, to see what accuracy costs in cores, energy and latency."""

import hashlib
import itertools
import json
import shlex
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from s3t_deploy.compiler.passes.partition import PARTITIONS, lacking_for_on_chip
from s3t_deploy.errors import DeployError, first_line, listing
from s3t_deploy.files import MIB, PathLike, own_folder, write_text
from s3t_deploy.hw_profiles.loader import load_profile
from s3t_deploy.models.checkpoint import load_checkpoint
from s3t_deploy.reports import pictures, trade_offs
from s3t_deploy.reports.trade_offs import Point
from s3t_deploy.runtime.bundle import load_bundle
from s3t_deploy.runtime.defaults import STALL_SECONDS
from s3t_deploy.workflows.evaluation import evaluate
from s3t_deploy.workflows.exporting import export
from s3t_deploy.workflows.inputs import DataSet, Progress
from s3t_deploy.workflows.reporting import sampled_figures

RESULTS, PLOT = "results.json", "trade-offs.png"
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
    loaded = load_checkpoint(Path(checkpoint), None if config is None else Path(config), weights_key)
    DataSet(data, [loaded], layout, split)  # refuses a wrong path before anything is written
    basis = [
        loaded.fingerprint(),
        loaded.settings,
        loaded.recipe.model_dump(),
        profile.model_dump_json(),
        layout,
        split,
    ]
    identity = _identity(basis, [Path(path) for path in (data, calibrate) if path is not None])
    shared: dict[str, Any] = {"target": target, "config": config, "weights_key": weights_key, "calibrate": calibrate}
    shared["layout"] = layout if calibrate else None

    def measure(choice: Choice) -> Point:
        with tempfile.TemporaryDirectory() as bundle:
            export(checkpoint, out=bundle, **shared, **_options(choice))
            run = evaluate(
                bundle,
                data=data,
                threads=threads,
                scheduler=scheduler,
                layout=layout,
                split=split,
                stall_timeout=stall_timeout,
            )
            if run.top1 is None:
                raise DeployError(f"No clip of {data} has a label, so there is no accuracy. Give labelled clips.")
            return trade_offs.point_of(
                *choice, run.top1, run.clips, sampled_figures(load_bundle(bundle), data, layout, split)
            )

    with own_folder(folder):
        done = _earlier_points(folder, identity, force)
        reused = sum(choice in done for choice in choices)
        _sweep(choices, done, measure, lambda: _save(folder, identity, done), progress)
        commands = {choice: _command(checkpoint, shared | _options(choice)) for choice in choices}
        points = trade_offs.mark_best([replace(done[choice], command=commands[choice]) for choice in choices])
        pictures.save(trade_offs.plot(points), folder / PLOT)
    return Exploration(points, reused, folder / RESULTS, folder / PLOT)


def _sweep(
    choices: list[Choice],
    done: dict[Choice, Point],
    measure: Callable[[Choice], Point],
    save: Callable[[], None],
    progress: Progress | None,
) -> None:
    for count, choice in enumerate(choices, 1):
        if choice not in done:
            done[choice] = measure(choice)
            save()
        if progress:
            progress(count, len(choices))


def _options(choice: Choice) -> dict[str, Any]:
    return dict(zip(("weight_bits", "prune_routing", "partition"), choice, strict=True))


def _command(checkpoint: PathLike, options: dict[str, Any]) -> str:
    flags = [part for name, value in options.items() if value for part in (f"--{name.replace('_', '-')}", str(value))]
    return shlex.join(["s3t-deploy", "export", str(checkpoint), *flags])


def _identity(basis: object, paths: list[Path]) -> str:
    """A hash of everything but the swept options that a result depends on."""
    digest = hashlib.sha256(json.dumps([basis, len(paths)]).encode())
    for path in paths:
        inside = sorted([*path.glob("*"), *path.glob("train/*")]) if path.is_dir() else [path]
        for file in filter(Path.is_file, inside):
            with file.open("rb") as content:
                while chunk := content.read(16 * MIB):
                    digest.update(chunk)
    return digest.hexdigest()


def _earlier_points(folder: Path, identity: str, force: bool) -> dict[Choice, Point]:
    if not (found := [name for name in (RESULTS, PLOT) if (folder / name).exists()]):
        return {}
    try:
        saved = json.loads((folder / RESULTS).read_bytes())
        points, same = TypeAdapter(list[Point]).validate_python(saved["points"]), saved["identity"] == identity
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise DeployError(
            f"{folder} holds {listing(found)}, but no sweep that s3t-deploy wrote ({first_line(error)}). "
            "Move that away, or choose another --out."
        ) from error
    if force:
        return {}
    if not same:
        raise DeployError(
            f"{folder} holds a sweep of another model, target or data. "
            "Pass --force to start anew, or choose another --out."
        )
    return {(point.weight_bits, point.prune_routing, point.partition): point for point in points}


def _save(folder: Path, identity: str, done: dict[Choice, Point]) -> None:
    measured = [{k: v for k, v in asdict(point).items() if k not in ("best_for", "command")} for point in done.values()]
    write_text(folder / RESULTS, json.dumps({"format_version": 1, "identity": identity, "points": measured}, indent=1))
