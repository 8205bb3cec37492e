"""Running a host-only bundle: one ONNX model that takes a whole clip and has no spikes."""

import numpy as np

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.runtime.bundle import HostBundle
from s3t_deploy.runtime.engines.base import Engine, Run
from s3t_deploy.runtime.engines.host import OnnxModel
from s3t_deploy.skeletons.skate_inputs import model_inputs


class HostOnlyEngine(Engine):
    batch_clips = 1

    def __init__(self, bundle: HostBundle) -> None:
        super().__init__(bundle.graph)
        self.model = OnnxModel(bundle.manifest.file, bundle.model)

    def run(self, clips: Array, record: bool = False) -> Run:
        """The logits come once, after the last frame."""
        logits = [self.model.run(model_inputs(clip[None]))[0][0] for clip in clips]
        return Run(np.array([logits], np.float64), {})
