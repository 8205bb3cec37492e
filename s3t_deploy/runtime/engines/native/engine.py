"""The native engine: one node at a time over all frames, chip stages in compiled kernels."""

import threading

import numpy as np

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.graph import LOGITS, Graph
from s3t_deploy.runtime.engines.base import Engine, Run
from s3t_deploy.runtime.engines.host import HostStage
from s3t_deploy.runtime.engines.native.library import library
from s3t_deploy.runtime.engines.native.packing import pack
from s3t_deploy.runtime.engines.native.workspace import Workspace


class NativeEngine(Engine):
    """Threads can share it: each gets a workspace of its own."""

    batch_clips = 1  # clips run one by one, which keeps a layer's spikes in the cache

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self.host = {op.name: HostStage(op, graph.persons) for op in graph.host_ops}
        self.packed = {p.name: pack(p, graph, library().most_lines) for p in graph.populations}
        self.local = threading.local()

    def workspace(self, frames: int, clips: int) -> Workspace:
        return Workspace(self.graph, self.packed, self.host, frames, clips)

    def run(self, clips: Array, record: bool = False) -> Run:
        if not hasattr(self.local, "workspace"):
            self.local.workspace = self.workspace(self.graph.window, 1)
        workspace, names = self.local.workspace, list(self.graph.by_name) if record else [LOGITS]
        collected: dict[str, list[Array]] = {name: [] for name in names}
        for clip in clips:
            workspace.advance(clip[:, None])
            for name, parts in collected.items():
                parts.append(workspace.signals[name].copy())
        return Run.of({name: np.concatenate(parts, axis=1) for name, parts in collected.items()}, self.graph, record)
