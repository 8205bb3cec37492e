"""A bundle or a checkpoint as something that gives logits for batches of clips."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from s3t_deploy.bundle.reader import Bundle, load_bundle
from s3t_deploy.engines.backends import STALL_SECONDS, open_engine
from s3t_deploy.engines.base import Engine
from s3t_deploy.errors import DeployError
from s3t_deploy.files import PathLike
from s3t_deploy.ir.arithmetic import Array

if TYPE_CHECKING:
    from s3t_deploy.models.checkpoint import Checkpoint


def available_threads() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Scorer:
    """Loading is apart from starting, so that bad data is refused before an engine starts."""

    def __init__(self, path: PathLike, config: PathLike | None = None) -> None:
        self.path = Path(path)
        self.model: Bundle | Checkpoint
        if self.path.is_file():
            from s3t_deploy.models.checkpoint import load_checkpoint

            self.model = load_checkpoint(self.path, None if config is None else Path(config))
        elif self.path.suffix in (".pt", ".pth") and not self.path.exists():
            raise DeployError(f"{self.path} does not exist. Give the path of a checkpoint or a bundle.")
        else:
            self.model = load_bundle(self.path)
        trained = self.model.manifest if isinstance(self.model, Bundle) else self.model
        self.recipe, self.input_rms, self.class_names = (
            trained.recipe,
            trained.input_rms,
            list(trained.class_names),
        )

    def start(
        self,
        stack: ExitStack,
        backend: str,
        threads: int,
        float32: bool = False,
        stall: float = STALL_SECONDS,
    ) -> None:
        """Start the engine on `stack` and warm it up."""
        self.engine: Engine
        if isinstance(self.model, Bundle):
            self.engine, self.backend = stack.enter_context(open_engine(self.model, backend, stall)), backend
        else:
            from s3t_deploy.engines.pytorch import TorchEngine

            self.engine = stack.enter_context(TorchEngine(self.model, float32, threads))
            self.backend = f"pytorch-float{32 if float32 else 64}"
        side_by_side = self.backend == "native" and threads > 1
        self.map = stack.enter_context(ThreadPoolExecutor(threads)).map if side_by_side else map
        self.logits(np.ones((1, self.recipe.window, self.recipe.persons, self.recipe.joints, 3), np.float32))

    def logits(self, clips: Array) -> Array:
        """(clips, classes), for preprocessed clips."""
        size = self.engine.batch_clips
        batches = [clips[first : first + size] for first in range(0, len(clips), size)]
        return np.concatenate(list(self.map(lambda batch: self.engine.run(batch).prefix_logits[-1], batches)))
