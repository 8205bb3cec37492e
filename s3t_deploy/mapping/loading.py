"""From a tiling to audited tables, which is all that running the cores takes."""

from s3t_deploy.errors import listing
from s3t_deploy.mapping.check import Audit
from s3t_deploy.mapping.routes import Route, routes
from s3t_deploy.mapping.tables import CoreTable, build_tables
from s3t_deploy.mapping.tiling import Tiling


def loaded_cores(tiling: Tiling) -> tuple[list[Route], dict[int, CoreTable]]:
    wiring = routes(tiling)
    tables = build_tables(tiling, wiring)
    faults = Audit(tables, tiling.schedule, tiling.profile, tiling.copies).faults()
    assert not faults, f"the tiler made a faulty mapping: {listing(faults, separator='; ')}"
    return wiring, tables
