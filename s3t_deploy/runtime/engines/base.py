"""What all engines take and give: signals by name."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar

from s3t_deploy.ir.graph import Graph
from s3t_deploy.ir.signals import Signals

AnyEngine = TypeVar("AnyEngine", bound="Engine")


class Stream(ABC):
    """Runs a frame at a time, and resets as the graph says. Each method returns the frames that have become ready."""

    @abstractmethod
    def push(self, frame: Signals) -> list[Signals]:
        """Take one frame of each input, for one sample."""

    def flush(self) -> list[Signals]:
        """More frames may follow, so a pipeline that cannot pause may keep some."""
        return []

    def finish(self) -> list[Signals]:
        return self.flush()


class Engine(ABC):
    """Runs a graph. Use it in a `with` block: some engines own processes."""

    batch = 4  # how many samples a call should get when there are many

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    @abstractmethod
    def run(self, inputs: Signals, record: bool = False) -> Signals:
        """Each sample from rest, for no more frames than lie between resets.

        Returns the outputs or, with `record`, every signal.
        """

    def stream(self, record: bool = False, pass_through: bool = False) -> Stream:
        """With `pass_through`, a pipeline answers each frame before it takes the next, if the target allows."""
        raise NotImplementedError

    def close(self) -> None:  # noqa: B027 - most engines hold nothing
        """Release what the engine holds."""

    def wanted(self, record: bool) -> list[str]:
        return list(self.graph.signals if record else self.graph.outputs)

    def __enter__(self: AnyEngine) -> AnyEngine:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class DirectStream(Stream):
    """Of an engine that answers at once. `advance` maps (signals, state) to (signals, state), with None at rest."""

    def __init__(self, graph: Graph, names: list[str], advance: Callable[[Signals, Any], tuple[Signals, Any]]) -> None:
        self.graph, self.names, self.advance = graph, names, advance
        self.frames, self.state = 0, None

    def push(self, frame: Signals) -> list[Signals]:
        if self.frames == self.graph.reset:
            self.frames, self.state = 0, None
        signals, self.state = self.advance(self.graph.with_pulses(frame, not self.frames), self.state)
        self.frames += 1
        return [{name: signals[name].copy() for name in self.names}]
