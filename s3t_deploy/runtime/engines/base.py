"""What all engines take and give."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.graph import LOGITS, SKELETON, START, Graph

AnyEngine = TypeVar("AnyEngine", bound="Engine")


@dataclass(frozen=True, eq=False)
class Run:
    prefix_logits: Array  # (frames, clips, classes)
    signals: dict[str, Array]  # if recorded, what each node sent: (frames, clips * persons, joints, channels)

    @classmethod
    def of(cls, signals: Mapping[str, Array], graph: Graph, record: bool) -> "Run":
        names = [node.name for node in graph.nodes if record and node.name != LOGITS]
        return cls(signals[LOGITS], {name: signals[name] for name in names})


class Engine(ABC):
    """Runs a graph. Use it in a `with` block: some engines own processes."""

    batch_clips = 4  # how many clips a call should get when there are many

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    @abstractmethod
    def run(self, clips: Array, record: bool = False) -> Run:
        """Run preprocessed clips (clips, window, persons, joints, 3), each from rest."""

    def close(self) -> None:  # noqa: B027 - most engines hold nothing
        """Release what the engine holds."""

    def __enter__(self: AnyEngine) -> AnyEngine:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def input_signals(frames: Array, starts_clip: bool = True) -> dict[str, Array]:
    """The graph's two inputs for frames (frames, clips, persons, joints, 3)."""
    skeleton = np.ascontiguousarray(frames, np.float32).reshape(len(frames), -1, *frames.shape[-2:])
    start = np.zeros((*skeleton.shape[:-1], 1), np.uint8)
    start[0] = starts_clip
    return {SKELETON: skeleton, START: start}
