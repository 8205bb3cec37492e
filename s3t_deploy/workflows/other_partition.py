"""The same network with its S3-Engines on the other side, so that a report can cost both partitions."""

import warnings
from dataclasses import replace
from functools import cached_property

from s3t_deploy.compiler.passes.move_engine import engines_on_host
from s3t_deploy.compiler.passes.partition import partition
from s3t_deploy.compiler.passes.quantise import quantise
from s3t_deploy.converters.from_onnx import with_host_ops
from s3t_deploy.converters.to_onnx import with_host_programs
from s3t_deploy.errors import DeployError, DeployWarning
from s3t_deploy.hw_profiles.schema import Profile
from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.chip_ops import Kernel
from s3t_deploy.ir.graph import START, Graph
from s3t_deploy.mapping.activity import SpikeCounts
from s3t_deploy.mapping.mapped import map_graph
from s3t_deploy.reports.record import Record, partition_summary
from s3t_deploy.runtime.bundle import Bundle
from s3t_deploy.runtime.engines.backends import open_engine
from s3t_deploy.runtime.engines.base import Engine


class OtherPartition:
    def __init__(self, bundle: Bundle, in_turn: bool, seed: int) -> None:
        self.scheme = "on-chip" if bundle.manifest.partition == "paper" else "paper"
        self.unavailable = None
        try:
            self.bundle = replace(bundle, graph=repartitioned(bundle.graph, bundle.manifest.profile, self.scheme))
            self.mapped = map_graph(self.bundle.graph, bundle.manifest.profile, in_turn, seed)
            self.counts = SpikeCounts(self.bundle.graph)
        except DeployError as error:
            self.unavailable = str(error).partition(". ")[0]

    @cached_property
    def engine(self) -> Engine:
        return open_engine(self.bundle, "native")

    def run(self, frames: Array) -> None:
        if not self.unavailable:
            self.counts.add(self.engine.run(frames[None], record=True))

    def summary(self) -> Record:
        return {"unavailable": self.unavailable} if self.unavailable else partition_summary(self.mapped, self.counts)


def repartitioned(graph: Graph, profile: Profile, scheme: str) -> Graph:
    """Only the moved projections are quantised anew, uncalibrated, at the most bits that another projection has."""
    groups = [group for population in graph.populations for group in population.synapses]
    bits = max(group.bits for group in groups if isinstance(group, Kernel) and START not in group.sources)
    opened = with_host_ops(graph)
    moved = engines_on_host(opened) if scheme == "paper" else partition(opened, profile, scheme)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeployWarning)  # they would speak of a bundle that the user does not have
        return with_host_programs(quantise(moved, profile, bits).graph)
