"""What `export` reads, and what a front end makes of it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from s3t_deploy.files import PathLike
from s3t_deploy.formats.bundle import Origin
from s3t_deploy.ir.graph import Graph
from s3t_deploy.runtime.engines.base import Engine
from s3t_deploy.runtime.tasks.base import Task

if TYPE_CHECKING:
    from s3t_deploy.models.weights import Weights


@dataclass(frozen=True, eq=False)
class ModelSource:
    """A file, with the options that help to read it."""

    path: Path
    config: PathLike | None = None
    weights_key: str | None = None

    @cached_property
    def weights(self) -> "Weights":
        from s3t_deploy.models.weights import read_weights

        return read_weights(self.path, self.weights_key)


class Model(ABC):
    task: Task
    origin: Origin
    config: Path | None = None
    not_spikes: dict[str, str] | None = None  # for a model that only a host can run: its ops, each with the reason

    @abstractmethod
    def lower(self) -> Graph:
        """In float."""

    @abstractmethod
    def engine(self, float32: bool = False, threads: int | None = None) -> Engine:
        """The source's own run, as the yardstick for bundles."""

    @abstractmethod
    def backend(self, float32: bool = False) -> str:
        """The name of that engine."""

    def macs(self) -> int | None:
        """A sample, where the graph cannot tell."""
        return None


@dataclass(frozen=True)
class FrontEnd:
    name: str
    recognises: Callable[[ModelSource], bool]
    load: str  # "module:function", from a ModelSource to a Model; imported only once it is needed
