"""A bundle or a checkpoint as something that gives logits for batches of clips."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from s3t_deploy.errors import DeployError
from s3t_deploy.files import PathLike
from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.runtime.bundle import AnyBundle, load_runnable
from s3t_deploy.runtime.defaults import STALL_SECONDS
from s3t_deploy.runtime.engines.backends import HOST_ONLY, open_engine, resolve
from s3t_deploy.runtime.engines.base import Engine

if TYPE_CHECKING:
    from s3t_deploy.models.any_checkpoint import AnyCheckpoint


def available_threads() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Scorer:
    """A loaded model. It holds no engine, so bad data is refused before one starts, and it can be sent away."""

    def __init__(
        self,
        path: PathLike,
        config: PathLike | None = None,
        backend: str = "native",
        float32: bool = False,
        weights_key: str | None = None,
    ) -> None:
        self.path, self.float32 = Path(path), float32
        self.model: AnyBundle | AnyCheckpoint
        if self.path.is_file():
            from s3t_deploy.models.any_checkpoint import load_any_checkpoint

            self.model = load_any_checkpoint(self.path, config, weights_key)
            self.backend = f"pytorch-float{32 if float32 else 64}"
        elif self.path.suffix in (".pt", ".pth") and not self.path.exists():
            raise DeployError(f"{self.path} does not exist. Give the path of a checkpoint or a bundle.")
        else:
            self.model = load_runnable(self.path)
            self.backend = resolve(backend, self.model)
        trained = self.model.manifest if isinstance(self.model, AnyBundle) else self.model
        self.recipe, self.input_rms, self.class_names = trained.recipe, trained.input_rms, list(trained.class_names)

    def start(self, stack: ExitStack, threads: int, stall: float = STALL_SECONDS) -> "Running":
        """Start the engine on `stack` and warm it up."""
        engine: Engine
        if isinstance(self.model, AnyBundle):
            engine = stack.enter_context(open_engine(self.model, self.backend, stall))
        else:
            from s3t_deploy.frontends.torch_engine import TorchEngine

            engine = stack.enter_context(TorchEngine(self.model, self.float32, threads))
        side_by_side = self.backend in ("native", HOST_ONLY) and threads > 1
        running = Running(engine, stack.enter_context(ThreadPoolExecutor(threads)) if side_by_side else None)
        running.logits(np.ones((threads if side_by_side else 1, *self.recipe.input_shape), np.float32))
        return running


class Running:
    def __init__(self, engine: Engine, pool: ThreadPoolExecutor | None) -> None:
        self.engine, self.map = engine, pool.map if pool else map

    def logits(self, clips: Array) -> Array:
        """(clips, classes), for preprocessed clips."""
        size = self.engine.batch_clips
        batches = [clips[first : first + size] for first in range(0, len(clips), size)]
        return np.concatenate(list(self.map(lambda batch: self.engine.run(batch).prefix_logits[-1], batches)))
