"""What the front ends of PyTorch checkpoints share."""

import copy
from pathlib import Path

import torch

from s3t_deploy.formats.bundle import Origin
from s3t_deploy.frontends.base import Model
from s3t_deploy.ir.graph import Graph
from s3t_deploy.models.any_checkpoint import AnyCheckpoint
from s3t_deploy.runtime.engines.base import Engine
from s3t_deploy.runtime.tasks.clips import ClipTask
from s3t_deploy.runtime.tasks.recordings import skeleton_task


class TorchModel(Model):
    task: ClipTask

    def __init__(self, checkpoint: AnyCheckpoint, path: Path) -> None:
        self.network, self.config = checkpoint.model, checkpoint.config
        self.task = skeleton_task(checkpoint.recipe, list(checkpoint.class_names), checkpoint.input_rms)
        self.origin = Origin(
            checkpoint=path.name,
            weights_sha256=checkpoint.fingerprint(),
            parameters=checkpoint.parameters,
            settings=checkpoint.settings,
        )

    def backend(self, float32: bool = False) -> str:
        return f"pytorch-float{32 if float32 else 64}"


class TorchEngine(Engine):
    """It runs a copy of the network, which keeps its voltages in its modules."""

    batch = 2  # larger batches fall out of the cache

    def __init__(self, graph: Graph, network: torch.nn.Module, float32: bool, threads: int | None) -> None:
        super().__init__(graph)
        self.dtype = torch.float32 if float32 else torch.float64
        self.network = copy.deepcopy(network).to(self.dtype)
        self.callers_threads = torch.get_num_threads()
        torch.set_num_threads(threads or self.callers_threads)

    def close(self) -> None:
        torch.set_num_threads(self.callers_threads)
