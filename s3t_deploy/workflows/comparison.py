"""Several bundles side by side on one data set."""

import os
from collections.abc import Sequence
from pathlib import Path

from s3t_deploy.errors import DeployError, warn
from s3t_deploy.files import PathLike
from s3t_deploy.mapping.tiling import DoesNotFit
from s3t_deploy.reports.comparison import Row
from s3t_deploy.reports.paper import MAC_PJ, host_macs
from s3t_deploy.runtime.bundle import AnyBundle, HostBundle, load_runnable
from s3t_deploy.workflows.evaluation import evaluate, require_one_data_set
from s3t_deploy.workflows.inputs import Progress
from s3t_deploy.workflows.reporting import sampled_figures


def compare(
    bundles: Sequence[PathLike],
    *,
    data: PathLike,
    threads: int = 1,
    layout: str | None = None,
    split: str | None = None,
    progress: Progress | None = None,
) -> list[Row]:
    """A row for each bundle, chip or host-only. Accuracy and time are over all clips, activity over a sample."""
    paths = [bundles] if isinstance(bundles, str | os.PathLike) else bundles
    loaded = [load_runnable(path) for path in paths]
    if not loaded:
        raise DeployError("There is nothing to compare. Give one bundle or more.")
    require_one_data_set([(bundle.path, bundle.manifest) for bundle in loaded])
    names = [Path(path).resolve().name for path in paths]
    names = names if len(set(names)) == len(names) else [str(path) for path in paths]
    rows = []
    for name, bundle in zip(names, loaded, strict=True):
        run = evaluate(bundle.path, data=data, threads=threads, layout=layout, split=split, progress=progress)
        measured = name, run.clips, run.top1, 1e3 * run.seconds / run.clips, bundle.manifest.origin.parameters
        rows.append(Row(*measured, **_counted(bundle, data, layout, split)))
    return rows


def _counted(bundle: AnyBundle, data: PathLike, layout: str | None, split: str | None) -> dict:
    if isinstance(bundle, HostBundle):
        macs = bundle.manifest.macs
        return {
            "macs": macs,
            "host_macs": macs,
            "paper_sops": 0,
            "dense_macs": macs,
            "paper_energy_mj": macs * MAC_PJ / 1e9,
        }
    try:
        figures = sampled_figures(bundle, data, layout, split)
    except DoesNotFit as error:
        warn(f"{bundle.path} cannot be mapped, so it has no operations, cores or energy. {error}")
        return {}
    paper = figures["paper"]
    return {
        "macs": paper["macs"],
        "paper_sops": paper["sops"],
        "host_macs": host_macs(bundle.graph),
        "dense_macs": paper["dense_macs"],
        "synops": figures["activity"]["synops"],
        "paper_energy_mj": paper["energy_mj"],
        "paper_share_of_dense": paper["share_of_dense"],
        "counted_share_of_dense": paper["share_of_dense_by_input"],
        "chip_energy_mj": tuple(figures["cost"]["energy_mj"]["total"]),
        "cores": len(figures["cores"]),
    }
