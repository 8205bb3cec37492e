"""Giving each core a slot on the mesh, so that spikes travel few hops.

Traffic is estimated from the wiring alone, as if all neurons fired alike. So a bundle has one placement,
whichever clips are run on it.
"""

from dataclasses import dataclass

import numba
import numpy as np
from scipy import sparse

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.mapping.mesh import Mesh
from s3t_deploy.mapping.routes import Route
from s3t_deploy.mapping.slices import HOST
from s3t_deploy.mapping.tiling import Tiling
from s3t_deploy.progress import tell

_MOVES_A_CORE = 4000
_USUAL_PARTNERS = 32  # a move takes time for each, so cores with more get fewer moves
_TEMPERATURES = 40
_CHIP_CROSSING_HOPS = 4  # a preference of the search, not a hardware constant: links between chips are scarce
_REACH_COLUMNS = 3


@dataclass(frozen=True, eq=False)
class Placement:
    mesh: Mesh
    slots: Array  # for each core
    seed: int

    def hops(self, senders: Array, receivers: Array, messages: Array) -> float:
        _, x, y = self.mesh.locate(self.slots)
        return float(messages @ (np.abs(x[senders] - x[receivers]) + np.abs(y[senders] - y[receivers])))

    def random_hops(self, senders: Array, receivers: Array, messages: Array) -> float:
        """The exact mean of `hops` over all placements on as many chips."""
        _, *axes = self.mesh.locate(np.arange(self.mesh.slots))
        # The sum of |a - b| over pairs, from the sorted values.
        ranks = 2 * np.arange(self.mesh.slots) - self.mesh.slots + 1
        pairs = max(self.mesh.slots * (self.mesh.slots - 1) / 2, 1)
        return float(messages[senders != receivers].sum() * sum(np.sort(axis) @ ranks for axis in axes) / pairs)


def between_cores(routes: list[Route], messages: list[int]) -> tuple[Array, Array, Array]:
    """(senders, receivers, messages) of the routes that stay on the chips."""
    rows = [
        (r.sender, r.receiver, n) for r, n in zip(routes, messages, strict=True) if HOST not in (r.sender, r.receiver)
    ]
    senders, receivers, counts = np.array(rows, np.int64).reshape(-1, 3).T
    return senders, receivers, counts


def wired_traffic(routes: list[Route]) -> tuple[Array, Array, Array]:
    """`between_cores` for one spike of every neuron."""
    return between_cores(routes, [int(np.count_nonzero(route.mask)) for route in routes])


def place(tiling: Tiling, routes: list[Route], seed: int = 0) -> Placement:
    """Start with the pipeline laid out along the mesh, and anneal by swapping nearby slots."""
    mesh, cores = Mesh.of(tiling.profile, tiling.chips), len(tiling.cores)
    senders, receivers, messages = wired_traffic(routes)
    traffic = sparse.csr_matrix((messages * (senders != receivers), (senders, receivers)), (cores, cores), np.float64)
    traffic = (traffic + traffic.T).tocsr()
    chip, x, y = mesh.locate(np.arange(mesh.slots))
    slots, occupant = np.arange(cores), np.full(mesh.slots, -1)
    occupant[:cores] = slots
    share = min(_USUAL_PARTNERS * cores / max(traffic.nnz, 1), 1)
    random, moves = np.random.default_rng(seed), int(share * cores * _MOVES_A_CORE) // _TEMPERATURES
    reach = _REACH_COLUMNS * mesh.rows * mesh.cores_a_tile
    for done, temperature in enumerate(np.geomspace(0.2, 0.002, _TEMPERATURES) * traffic.sum() / cores, 1):
        tell("rounds of placement", done, _TEMPERATURES)
        draws = random.integers(cores, size=moves), random.integers(-reach, reach + 1, size=moves)
        tolerance = random.exponential(temperature, moves)
        graph = traffic.indptr.astype(np.int64), traffic.indices.astype(np.int64), traffic.data
        _anneal(slots, occupant, x + _CHIP_CROSSING_HOPS * chip, y, *graph, *draws, tolerance)
    return Placement(mesh, slots, seed)


@numba.njit(cache=True)
def _anneal(
    slots: Array,
    occupant: Array,
    x: Array,
    y: Array,
    starts: Array,
    partners: Array,
    traffic: Array,
    picks: Array,
    shifts: Array,
    tolerance: Array,
) -> None:
    for move in range(len(picks)):
        core = picks[move]
        here, there = slots[core], slots[core] + shifts[move]
        if not 0 <= there < len(occupant):
            continue
        other = occupant[there]
        change = 0.0
        for mover, partner_moving, old, new in ((core, other, here, there), (other, core, there, here)):
            for link in range(starts[max(mover, 0)], starts[mover + 1]):  # no links for an empty slot
                if partners[link] != partner_moving:
                    at = slots[partners[link]]
                    before = abs(x[old] - x[at]) + abs(y[old] - y[at])
                    change += traffic[link] * (abs(x[new] - x[at]) + abs(y[new] - y[at]) - before)
        if change < tolerance[move]:
            slots[core], occupant[there], occupant[here] = there, core, other
            if other >= 0:
                slots[other] = here
