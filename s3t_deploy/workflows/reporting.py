"""What a bundle takes of a chip, core by core."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from s3t_deploy.compiler.passes.partition import PARTITIONS
from s3t_deploy.errors import DeployError, DeployWarning
from s3t_deploy.files import PathLike
from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.mapping.activity import SpikeCounts
from s3t_deploy.mapping.fit import in_turn
from s3t_deploy.mapping.mapped import map_graph
from s3t_deploy.reports.record import build_record, partition_summary
from s3t_deploy.runtime.bundle import Bundle, load_bundle
from s3t_deploy.runtime.defaults import DEFAULT_BUNDLE
from s3t_deploy.runtime.engines.backends import open_engine
from s3t_deploy.runtime.engines.base import Run
from s3t_deploy.skeletons.sources import read_clip
from s3t_deploy.workflows.inputs import DataSet, Progress, prepare_one, read_options
from s3t_deploy.workflows.other_partition import OtherPartition

SAMPLED_CLIPS = 64


@dataclass(frozen=True, eq=False)
class Report:
    figures: dict[str, Any]  # what `report --json` prints; docs/mapping.md lists the keys
    _bundle: Bundle = field(repr=False)
    _first_clip: dict[str, Array] = field(repr=False)

    def csv(self) -> str:
        """A row a core."""
        from s3t_deploy.reports.core_table import to_csv

        return to_csv(self.figures)

    def html(self) -> str:
        """One page that needs no other file and no network."""
        from s3t_deploy.reports.page import to_html

        return to_html(self.figures, self._bundle.graph, self._first_clip)


def report(
    bundle: PathLike = DEFAULT_BUNDLE,
    *,
    stream: PathLike | None = None,
    data: PathLike | None = None,
    persons: str | None = None,
    seed: int = 0,
    layout: str | None = None,
    split: str | None = None,
    clip: str | int | None = None,
    progress: Progress | None = None,
) -> Report:
    """Map a bundle onto its target's cores. With one clip (`stream`) or many (`data`), also count activity
    and estimate time and energy; without, the report is static.

    `persons` overrides the choice made at export. `seed` seeds the placement.
    """
    if stream is not None and data is not None:
        raise DeployError("Give --stream for one clip or --data for many, not both.")
    loaded = load_bundle(bundle)
    clips: Iterable[Array] = ()
    if stream is not None:
        clips = [
            prepare_one(read_clip(Path(stream), read_options(loaded.manifest, layout, split), clip), loaded.manifest)
        ]
    elif data is not None:
        clips = (batch[0] for batch in DataSet(data, [loaded.manifest], layout, split).inputs(1, progress))
    origin = f"{Path(stream or data or '').name}, simulated on native"
    return report_of_runs(loaded, _runs(loaded, clips) if stream or data else (), origin, persons, seed)


def _runs(bundle: Bundle, clips: Iterable[Array]) -> Iterator[tuple[Array, Run]]:
    with open_engine(bundle, "native") as engine:
        for frames in clips:
            yield frames, engine.run(frames[None], record=True)


def report_of_runs(
    bundle: Bundle, runs: Iterable[tuple[Array, Run]], origin: str, persons: str | None = None, seed: int = 0
) -> Report:
    """`runs` are preprocessed clips, each with the bundle's run of it. The other partition runs them here."""
    manifest, turns = bundle.manifest, in_turn(persons or bundle.manifest.persons_run)
    mapped, counts = map_graph(bundle.graph, manifest.profile, turns, seed), SpikeCounts(bundle.graph)
    other = OtherPartition(bundle, turns, seed)
    for frames, run in runs:
        counts.add(run)
        other.run(frames)
    record = build_record(bundle, mapped, counts, origin)
    summaries = {manifest.partition: partition_summary(mapped, counts), other.scheme: other.summary()}
    record["partitions"] = {scheme: summaries[scheme] for scheme in PARTITIONS}
    return Report(record, bundle, counts.first_clip)


def sampled_figures(bundle: Bundle, data: PathLike, layout: str | None, split: str | None) -> dict[str, Any]:
    """The report's figures for the bundle's own partition, on a few clips spread evenly over `data`."""
    manifest, counts = bundle.manifest, SpikeCounts(bundle.graph)
    mapped = map_graph(bundle.graph, manifest.profile, in_turn(manifest.persons_run))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeployWarning)  # evaluating all of `data` has given them
        clips = DataSet(data, [manifest], layout, split, most=SAMPLED_CLIPS).inputs()
        for _, run in _runs(bundle, (batch[0] for batch in clips)):
            counts.add(run)
    return build_record(bundle, mapped, counts, Path(data).name)
