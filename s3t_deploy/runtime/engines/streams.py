"""Running an engine a frame at a time, with state cleared every `window` frames."""

from typing import Protocol

from s3t_deploy.errors import DeployError
from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.graph import LOGITS
from s3t_deploy.runtime.engines.base import Engine
from s3t_deploy.runtime.engines.pipeline import PipelineEngine


class FrameStream(Protocol):
    """Both methods return the running logits that have become ready, oldest first."""

    def push(self, frame: Array) -> list[Array]: ...

    def flush(self) -> list[Array]: ...


def open_stream(engine: Engine) -> FrameStream:
    if isinstance(engine, PipelineEngine):
        return _PipelinedStream(engine)
    if not hasattr(engine, "workspace"):
        raise DeployError("The reference backend runs whole clips only. Pass --window, or use --backend native.")
    return _NativeStream(engine)


class _NativeStream:
    def __init__(self, engine: Engine) -> None:
        from s3t_deploy.runtime.engines.native.engine import NativeEngine

        assert isinstance(engine, NativeEngine)
        self.workspace, self.window, self.frames = engine.workspace(1, 1), engine.graph.window, 0

    def push(self, frame: Array) -> list[Array]:
        starts_clip = self.frames % self.window == 0
        self.frames += 1
        return [self.workspace.advance(frame[None, None], starts_clip)[0, 0]]

    def flush(self) -> list[Array]:
        return []


class _PipelinedStream:
    """An answer leaves the pipeline `latency` steps after its frame went in.

    A pipeline cannot pause, since its neurons leak at every step. So after a flush has drained it, the
    frames of the unfinished clip are fed again, which rebuilds the same state.
    """

    def __init__(self, engine: PipelineEngine) -> None:
        self.engine = engine
        self.clip: list[Array] = []
        self.due: set[int] = set()  # the steps at which answers come out
        self.drained = True

    def push(self, frame: Array) -> list[Array]:
        if len(self.clip) == self.engine.graph.window:
            self.clip = []
        if self.drained:
            self.engine.align()
            for earlier in self.clip:
                self.engine.step(earlier)
            self.drained = False
        self.clip.append(frame)
        self.due.add(self.engine.steps + self.engine.schedule.latency)
        return self._step(frame)

    def flush(self) -> list[Array]:
        ready = []
        while self.due:
            self.drained = True
            ready += self._step(self.engine.idle)
        return ready

    def _step(self, frame: Array) -> list[Array]:
        step = self.engine.steps
        logits = self.engine.step(frame)[LOGITS][0]
        if step not in self.due:
            return []
        self.due.remove(step)
        return [logits]
