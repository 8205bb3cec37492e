"""The PyTorch model behind the interface of an engine, as the yardstick for bundles."""

import copy
from functools import partial

import torch

from s3t_deploy.frontends.s3t_lowering import lower
from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.graph import Graph
from s3t_deploy.models.any_checkpoint import AnyCheckpoint
from s3t_deploy.models.checkpoint import Checkpoint
from s3t_deploy.models.layouts import authors_name
from s3t_deploy.models.s3t_former import Lif, S3TFormer
from s3t_deploy.runtime.engines.base import Engine, Run
from s3t_deploy.skeletons.skate_inputs import model_inputs


class TorchEngine(Engine):
    batch_clips = 2  # larger batches fall out of the cache

    def __init__(self, checkpoint: AnyCheckpoint, float32: bool = False, threads: int | None = None) -> None:
        recipe = checkpoint.recipe
        no_spikes = Graph((), recipe.joints, recipe.persons, recipe.window)
        super().__init__(lower(checkpoint.model, recipe.window) if isinstance(checkpoint, Checkpoint) else no_spikes)
        self.dtype = torch.float32 if float32 else torch.float64
        self.model = copy.deepcopy(checkpoint.model).to(self.dtype)
        self.callers_threads = torch.get_num_threads()
        torch.set_num_threads(threads or self.callers_threads)

    @torch.no_grad()
    def run(self, clips: Array, record: bool = False) -> Run:
        if not isinstance(self.model, S3TFormer):
            logits = self.model(*(torch.tensor(part, dtype=self.dtype) for part in model_inputs(clips)))
            return Run(logits[None].double().numpy(), {})
        signals: dict[str, Array] = {}

        def keep(name: str, _module: object, _inputs: object, spikes: torch.Tensor) -> None:
            if name in self.graph.layers:
                signals[name] = spikes.to(torch.uint8).numpy()

        hooks = [
            module.register_forward_hook(partial(keep, authors_name(name, self.model.settings.revision)))
            for name, module in self.model.named_modules()
            if record and isinstance(module, Lif)
        ]
        try:
            logits = self.model(torch.tensor(clips, dtype=self.dtype).permute(0, 4, 1, 3, 2))
        finally:
            for hook in hooks:
                hook.remove()
        return Run(logits.double().numpy(), signals)

    def close(self) -> None:
        torch.set_num_threads(self.callers_threads)
