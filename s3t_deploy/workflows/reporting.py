"""What a bundle takes of a chip, core by core."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from s3t_deploy.bundle import DEFAULT_BUNDLE
from s3t_deploy.bundle.reader import Bundle, load_bundle
from s3t_deploy.engines.backends import open_engine
from s3t_deploy.engines.base import Run
from s3t_deploy.errors import DeployError
from s3t_deploy.files import PathLike
from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.mapping.activity import SpikeCounts
from s3t_deploy.mapping.fit import in_turn
from s3t_deploy.mapping.mapped import map_graph
from s3t_deploy.reports.record import build_record
from s3t_deploy.skeletons.sources import read_clip
from s3t_deploy.workflows.inputs import DataSet, Progress, prepare_one, read_options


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
        batches = DataSet(data, [loaded.manifest], layout, split).batches(1, progress)
        clips = (sample.inputs[0] for batch in batches for sample in batch)
    origin = f"{Path(stream or data or '').name}, simulated on native"
    return report_of_runs(loaded, _runs(loaded, clips) if stream or data else (), origin, persons, seed)


def _runs(bundle: Bundle, clips: Iterable[Array]) -> Iterator[Run]:
    with open_engine(bundle, "native") as engine:
        for frames in clips:
            yield engine.run(np.asarray(frames)[None], record=True)


def report_of_runs(
    bundle: Bundle, runs: Iterable[Run], origin: str, persons: str | None = None, seed: int = 0
) -> Report:
    mapped = map_graph(bundle.graph, bundle.manifest.profile, in_turn(persons or bundle.manifest.persons_run), seed)
    counts = SpikeCounts(bundle.graph)
    for run in runs:
        counts.add(run)
    return Report(build_record(bundle, mapped, counts, origin), bundle, counts.first_clip)
