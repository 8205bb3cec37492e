"""Cutting populations into slices and packing those into cores, within every limit at once."""

import math
from bisect import bisect_left
from dataclasses import dataclass, field

from s3t_deploy.errors import DeployError
from s3t_deploy.hw_profiles.schema import Profile
from s3t_deploy.ir.population import Population
from s3t_deploy.ir.signals import Patch
from s3t_deploy.mapping.schedule import Schedule
from s3t_deploy.mapping.slices import Slice
from s3t_deploy.mapping.usage import Accountant, Usage

MAX_CORES = 50_000
_OPEN_CORES = 12  # how far back to look for room: further packs little better, and spreads traffic
# A slice that is heavy in memory leaves this share of a core's memory for each share of neurons left free,
# so that lighter slices can fill the core up. The best depends on the model, so each is tried.
_RESERVES = (0.0, 0.35, 0.55, 0.75)


class DoesNotFit(DeployError):
    pass


@dataclass
class Core:
    slices: list[Slice] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)


@dataclass(frozen=True, eq=False)
class Tiling:
    schedule: Schedule
    profile: Profile
    copies: int  # on the chip at once
    cores: list[Core]  # in the order of the pipeline
    needs: dict[str, Usage]  # of each population as one slice, so with each kernel counted once

    @property
    def turns(self) -> int:
        return self.schedule.graph.copies // self.copies

    @property
    def chips(self) -> int:
        return math.ceil(len(self.cores) / self.profile.chip.cores.value)

    @property
    def scarcest(self) -> tuple[str, int]:
        """(the resource that needs most cores, that lower bound)."""
        shares = Usage.total(self.needs.values()).shares(Usage.limits(self.profile))
        resource = max(shares, key=shares.__getitem__)
        return resource, math.ceil(shares[resource])

    def neurons(self, layers_only: bool = False) -> int:
        return self.copies * sum(p.shape.size for p in self.schedule.populations if p.is_layer or not layers_only)


def tile(schedule: Schedule, profile: Profile, in_turn: bool = False) -> Tiling:
    """Copies take their own neurons or, `in_turn`, the same ones after each other."""
    copies, order = 1 if in_turn else schedule.graph.copies, _listeners_first(schedule)
    whole = Accountant(schedule, profile, copies)
    for population in order:
        whole.connect(population, population.shape.whole(copies))
    needs = {p.name: whole.usage(p, p.shape.whole(copies)) for p in reversed(order)}
    packings, failure = [], None
    for reserve in _RESERVES:
        try:
            packings.append(_pack(schedule, profile, copies, order, reserve))
        except DoesNotFit as error:
            failure = failure or error
    if failure and not packings:
        raise failure
    return Tiling(schedule, profile, copies, min(packings, key=len)[::-1], needs)


def _listeners_first(schedule: Schedule) -> list[Population]:
    # At one depth, a relay can feed the gradient beside it, but never the other way round.
    return sorted(schedule.populations[::-1], key=lambda p: (-schedule.depth[p.name], p.name in schedule.relays))


def _pack(schedule: Schedule, profile: Profile, copies: int, order: list[Population], reserve: float) -> list[Core]:
    """The source of a back edge is placed before its listener, so room is kept for a guess of that one's slices."""
    place = {population.name: index for index, population in enumerate(order)}
    back = [(s, g, p) for p in order for g in p.synapses for s in g.sources if place.get(s, math.inf) <= place[p.name]]
    slices = 1
    while True:
        accountant = Accountant(schedule, profile, copies)
        for source, group, listener in back * slices:
            accountant.listen(source, group, listener.shape.whole(copies))
        cores = _Packer(accountant, copies, reserve).pack(order)
        if not back or _recount(cores, schedule, Accountant(schedule, profile, copies)):
            return cores
        slices += -(-slices // 2)


def _recount(cores: list[Core], schedule: Schedule, accountant: Accountant) -> bool:
    """Set each core's usage from the listeners that it really has. Returns whether all fit."""
    for core in cores:
        for part in core.slices:
            accountant.connect(schedule.by_name[part.population], part.patch)
    for core in cores:
        core.usage = Usage.total(accountant.usage(schedule.by_name[p.population], p.patch) for p in core.slices)
    limits = Usage.limits(accountant.profile)
    return all(max(core.usage.shares(limits).values()) <= 1 for core in cores)


class _Packer:
    """First fit. A population is cut into bands of positions, and a band into whatever widths fit."""

    def __init__(self, accountant: Accountant, copies: int, reserve: float) -> None:
        self.accountant, self.copies, self.reserve = accountant, copies, reserve
        self.begun: set[str] = set()
        self.limits = Usage.limits(accountant.profile)
        self.cores: list[Core] = []
        self.open: list[Core] = []

    def pack(self, order: list[Population]) -> list[Core]:
        for population in order:
            self.begun.add(population.name)
            whole = population.shape.whole(self.copies)
            height = self._band_height(population, whole)
            for first in range(0, whole.positions, height):
                self._place(population, Patch(first, min(first + height, whole.positions), 0, whole.channels))
        return self.cores

    def _place(self, population: Population, rest: Patch) -> None:
        for core in list(self.open):
            # A sliver would cost a group, and a message from every source, for next to nothing.
            width = self._widest(population, rest, core.usage, self.reserve)
            if width and (width == rest.channels or width * rest.positions >= self.limits.neurons / 50):
                rest = self._put(core, population, rest, width)
            if not rest.channels:
                return
        while rest.channels:
            width = self._widest(population, rest, Usage(), self.reserve) or self._widest(population, rest, Usage(), 0)
            if not width and rest.positions > 1:  # listeners differ along a band, so this part may need less height
                middle = rest.first_position + rest.positions // 2
                self._place(population, rest._replace(end_position=middle))
                self._place(population, rest._replace(first_position=middle))
                return
            if not width:
                raise self._refusal(population, rest._replace(end_channel=rest.first_channel + 1))
            rest = self._put(self._new_core(), population, rest, width)

    def _new_core(self) -> Core:
        if len(self.cores) == MAX_CORES:
            raise DoesNotFit(
                f"This model needs over {MAX_CORES:,} cores of {self.accountant.profile.name}, which is the most "
                "that can be mapped. Use a smaller model, or a target with larger cores."
            )
        self.cores.append(Core())
        self.open = [*self.open[1 - _OPEN_CORES :], self.cores[-1]]
        return self.cores[-1]

    def _put(self, core: Core, population: Population, rest: Patch, width: int) -> Patch:
        patch = rest._replace(end_channel=rest.first_channel + width)
        core.slices.append(Slice(population.name, patch))
        core.usage = Usage.total([core.usage, self.accountant.usage(population, patch)])
        self.accountant.connect(population, patch, ignoring=self.begun)
        if core.usage.neurons > 0.98 * self.limits.neurons or core.usage.groups == self.limits.groups:
            self.open = [other for other in self.open if other is not core]
        return rest._replace(first_channel=patch.end_channel)

    def _widest(self, population: Population, rest: Patch, used: Usage, reserve: float) -> int:
        """The most channels of `rest` that fit beside `used`."""

        def overflows(width: int) -> bool:
            added = self.accountant.usage(population, rest._replace(end_channel=rest.first_channel + width))
            shares = [(a + b) / limit for a, b, limit in zip(used, added, self.limits, strict=True)]
            return max(shares) > 1 or max(shares[2:]) > 1 - reserve * (1 - shares[0])

        most = min(rest.channels, int(self.limits.neurons - used.neurons) // rest.positions)
        if not most or overflows(1):
            return 0
        return 1 + bisect_left(range(2, most + 1), True, key=overflows) if overflows(most) else most

    def _band_height(self, population: Population, whole: Patch) -> int:
        """Tall bands store a kernel once; flat ones spare its sources' output axons. Take the cheapest in all."""

        def cost(height: int) -> float:
            width = self._widest(population, Patch(0, height, 0, whole.channels), Usage(), 0)
            if not width:
                return math.inf
            patch = Patch(0, height, 0, width)
            shares = self.accountant.usage(population, patch).shares(self.limits)
            shares.pop("groups")
            each = sum(shares.values()) + max(shares.values()) + self._burden(population, patch)
            return each * math.ceil(whole.positions / height) * whole.channels / width

        heights = sorted({math.ceil(whole.positions / bands) for bands in range(1, min(whole.positions, 64) + 1)} | {1})
        return min(reversed(heights), key=lambda height: round(cost(height), 6))

    def _burden(self, population: Population, patch: Patch) -> float:
        """The share of a core that the sources spend on reaching a slice."""
        words = sum(
            len(group.sources) * (heard.positions if self.accountant.by_position(group) else heard.size)
            for group in population.synapses
            for heard in [group.heard(patch)]
        )
        return 2 * words / (self.limits.entries if self.accountant.native else self.limits.output_axons)

    def _refusal(self, population: Population, neuron: Patch) -> DoesNotFit:
        usage = self.accountant.usage(population, neuron)
        shares = usage.shares(self.limits)
        resource = max(shares, key=shares.__getitem__)
        return DoesNotFit(
            f"{population.name} needs {getattr(usage, resource):,} {resource.replace('_', ' ')} for a single neuron; "
            f"a core of {self.accountant.profile.name} has {getattr(self.limits, resource):,}. "
            "No number of chips helps: use a narrower model, or a target with larger cores."
        )
