"""Measuring a model's layers on training clips, for the quantiser and for pruning."""

import warnings
from dataclasses import dataclass

from s3t_deploy.compiler.passes.calibrate import Moments, measure
from s3t_deploy.compiler.passes.quantise import quantise
from s3t_deploy.converters.to_onnx import with_host_programs
from s3t_deploy.errors import DeployWarning, warn
from s3t_deploy.hw_profiles.schema import Profile
from s3t_deploy.ir.graph import Graph
from s3t_deploy.runtime.engines.native.engine import NativeEngine
from s3t_deploy.workflows.inputs import DataSet, Progress

CALIBRATION_CLIPS = 128  # spread evenly over the data
_FEW_CLIPS = 16


@dataclass(frozen=True, eq=False)
class Calibration:
    moments: dict[str, Moments]
    clips: int


def calibrate_on(graph: Graph, profile: Profile, data: DataSet, progress: Progress | None = None) -> Calibration:
    """The float graph's spikes are stood in for by those at full precision, which native gives far sooner."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeployWarning)  # the final quantisation gives those that still hold
        engine = NativeEngine(with_host_programs(quantise(graph, profile).graph))
    moments = measure(graph, (engine.run(clips, record=True).signals for clips in data.inputs(4, progress)))
    if (clips := data.source.count - len(data.skipped)) < _FEW_CLIPS:
        warn(f"Calibrating on {clips} clip(s) can do more harm than good. Give at least {_FEW_CLIPS}, of all classes.")
    return Calibration(moments, clips)
