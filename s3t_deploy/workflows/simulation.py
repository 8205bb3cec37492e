"""One clip through a bundle."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from s3t_deploy.errors import warn
from s3t_deploy.files import PathLike
from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.graph import LOGITS, READOUT_LAYER, START
from s3t_deploy.runtime.bundle import load_runnable, on_chip
from s3t_deploy.runtime.defaults import DEFAULT_BUNDLE, STALL_SECONDS
from s3t_deploy.runtime.engines.backends import open_engine, resolve
from s3t_deploy.runtime.engines.base import input_signals
from s3t_deploy.skeletons.annotations import clip_from_array
from s3t_deploy.skeletons.cleaning import without_padding
from s3t_deploy.skeletons.sources import read_clip
from s3t_deploy.workflows.inputs import prepare_one, read_options

if TYPE_CHECKING:
    from s3t_deploy.workflows.reporting import Report

LONGEST_ACTION_FRAMES = 300


@dataclass(frozen=True, eq=False)
class Simulation:
    backend: str
    class_names: list[str]
    prefix_logits: Array  # (frames, classes): the running sums, on the PyTorch model's scale
    spike_trains: dict[str, Array]  # for each LIF layer, bool (frames, persons, channels, joints)
    host_signals: dict[str, Array]  # what the host sends to the chip: (frames, persons, joints, channels)
    label: int | None  # if the file states one
    _report: "Callable[[], Report]" = field(repr=False)

    def report(self) -> "Report":
        """The resource report, with the activity of this very run."""
        return self._report()

    @property
    def logits(self) -> Array:
        return self.prefix_logits[-1]

    @property
    def prediction(self) -> int:
        return int(self.logits.argmax())

    @property
    def spikes(self) -> dict[str, int]:
        return {name: int(np.count_nonzero(train)) for name, train in self.spike_trains.items()}

    @property
    def firing_rates(self) -> dict[str, float]:
        return {name: count / self.spike_trains[name].size for name, count in self.spikes.items()}


def simulate(
    bundle: PathLike = DEFAULT_BUNDLE,
    *,
    stream: PathLike | Array,
    backend: str = "auto",
    layout: str | None = None,
    split: str | None = None,
    clip: str | int | None = None,
    stall_timeout: float = STALL_SECONDS,
) -> Simulation:
    """Run one clip, from a file or an array, resampled to the model's window as in training.

    `layout` names an array's axes where its shape is ambiguous. `split` and `clip` choose within a file
    of many clips. Lava is given up on when a step takes longer than `stall_timeout` seconds.
    """
    loaded = load_runnable(bundle)
    manifest = loaded.manifest
    options = read_options(manifest, layout, split)
    if isinstance(stream, np.ndarray):
        recorded = clip_from_array(stream, "The array", options)[0]
    else:
        recorded = read_clip(Path(stream), options, clip)
    frames = prepare_one(recorded, manifest)
    if (length := len(without_padding(recorded.frames))) > LONGEST_ACTION_FRAMES:
        warn(
            f"{recorded.name} has {length:,} frames, and was read as one action in {manifest.recipe.window} steps. "
            "For a timeline of actions, pass --window."
        )
    backend = resolve(backend, loaded)
    with open_engine(loaded, backend, stall_timeout) as engine:
        run = engine.run(frames[None], record=True)
    prefix_logits = run.prefix_logits[:, 0]
    trains = {name: run.signals[name].swapaxes(2, 3).astype(bool) for name in loaded.graph.layers}
    if manifest.origin.settings.get("readout") == "spike_count":
        trains[READOUT_LAYER] = np.diff(prefix_logits, axis=0, prepend=0)[:, None, :, None].astype(bool)

    from_host = {op.name: run.signals[op.name] for op in loaded.graph.host_ops if op.name != LOGITS}
    from_host |= {START: input_signals(frames[:, None])[START]} if from_host else {}

    def report() -> "Report":
        from s3t_deploy.workflows.reporting import report_of_runs

        return report_of_runs(on_chip(loaded), [(frames, run)], f"{Path(recorded.name).name}, simulated on {backend}")

    return Simulation(backend, manifest.class_names, prefix_logits, trains, from_host, recorded.label, report)
