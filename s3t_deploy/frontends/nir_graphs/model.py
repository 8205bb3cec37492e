"""A NIR graph as a model."""

from pathlib import Path

from pydantic import ValidationError

from s3t_deploy.errors import DeployError, field_problems
from s3t_deploy.formats.bundle import Origin
from s3t_deploy.formats.bundle_v2 import Conventions, NirSource, Port
from s3t_deploy.frontends.base import Model, ModelSource
from s3t_deploy.frontends.nir_graphs.conventions import settle
from s3t_deploy.frontends.nir_graphs.executor import NirEngine
from s3t_deploy.frontends.nir_graphs.lowering import lower
from s3t_deploy.frontends.nir_graphs.network import analyse
from s3t_deploy.frontends.nir_graphs.reading import read_nir
from s3t_deploy.ir.graph import Graph
from s3t_deploy.runtime.tasks.tensors import TensorTask


class NirModel(Model):
    """Until it is told otherwise, it takes any real input."""

    task: TensorTask
    level = "source"

    def __init__(self, source: ModelSource) -> None:
        graph = read_nir(source.path if source.held is None else source.held)
        try:
            asked = Conventions.model_validate(source.conventions or {})
        except ValidationError as error:
            raise DeployError(f"Cannot read a NIR graph so: {field_problems(error)}. Correct that.") from error
        self.rules, self.assumed = settle(graph, asked)
        self.network = analyse(graph, self.rules)
        self.assumed += self.network.notes
        weights = (
            node.values[key] for node in graph.nodes.values() for key in ("weight", "bias") if key in node.values
        )
        self.origin = Origin(
            checkpoint=Path(source.path).name,
            weights_sha256=graph.fingerprint(),
            parameters=sum(each.size for each in weights),
            settings=self.rules.model_dump(exclude_none=True),
        )
        self.take_input(None)

    def take_input(self, most: int | None) -> None:
        """Whole numbers up to `most`, or with None any."""
        self.lowered = lowered = lower(self.network, most)

        def ports(signals: dict[str, str]) -> list[Port]:
            return [Port(name=n, signal=signal, shape=list(self.network.axes[n])) for n, signal in signals.items()]

        stored = NirSource(
            conventions=self.rules,
            assumed=self.assumed,
            inputs=ports({name: name for name in self.network.of_kind("Input")}),
            outputs=ports(lowered.outputs),
            layers=ports({name: name for name in lowered.graph.layers}),
            folded=lowered.folded,
        )
        self.task = TensorTask.of(stored, lowered.graph)

    def lower(self) -> Graph:
        return self.lowered.graph

    def engine(self, float32: bool = False, threads: int | None = None) -> NirEngine:
        return NirEngine(self.lowered.graph, self.network, self.lowered.outputs)

    def backend(self, float32: bool = False) -> str:
        return "nir-float64"
