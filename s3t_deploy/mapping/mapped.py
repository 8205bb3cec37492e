"""The whole way from a graph to loaded, placed and audited cores."""

from dataclasses import dataclass

from s3t_deploy.errors import listing
from s3t_deploy.hw_profiles.schema import Profile
from s3t_deploy.ir.graph import Graph
from s3t_deploy.mapping.check import Audit
from s3t_deploy.mapping.placement import Placement, place
from s3t_deploy.mapping.routes import Route, routes
from s3t_deploy.mapping.schedule import schedule
from s3t_deploy.mapping.tables import CoreTable, build_tables
from s3t_deploy.mapping.tiling import Tiling, tile


@dataclass(frozen=True, eq=False)
class Mapped:
    tiling: Tiling
    routes: list[Route]
    tables: dict[int, CoreTable]
    placement: Placement


def map_graph(graph: Graph, profile: Profile, in_turn: bool = False, seed: int = 0) -> Mapped:
    tiling = tile(schedule(graph, profile), profile, in_turn)
    wiring = routes(tiling)
    tables = build_tables(tiling, wiring)
    faults = Audit(tables, tiling.schedule, profile, tiling.positions).faults()
    assert not faults, f"the tiler made a faulty mapping: {listing(faults, separator='; ')}"
    return Mapped(tiling, wiring, tables, place(tiling, wiring, seed))
