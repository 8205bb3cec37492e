"""Cutting populations into slices and packing those into cores, within every limit at once."""

import math
from bisect import bisect_left
from dataclasses import dataclass, field

from s3t_deploy.errors import DeployError
from s3t_deploy.ir.population import Population
from s3t_deploy.ir.signals import Patch
from s3t_deploy.mapping.load import Loads, Times
from s3t_deploy.mapping.slices import Slice
from s3t_deploy.mapping.usage import Accountant, Usage
from s3t_deploy.progress import tell

MAX_CORES = 50_000
_WORK = "cores packed"
_TIME_WEIGHT = 4  # where time is a limit it is the one that binds, so it counts for more in the shape of a slice


class DoesNotFit(DeployError):
    pass


@dataclass
class Core:
    slices: list[Slice] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    busy: Times = (0, 0, 0, 0)  # shares of the time that a step may take


@dataclass(frozen=True)
class Style:
    # A slice that is heavy in memory leaves this share of a core's memory for each share of neurons left free,
    # so that lighter slices can fill the core up.
    reserve: float
    open_cores: int = 12  # how far back to look for room: further packs tighter, and spreads traffic
    tops_up: bool = False  # a slice may use up the reserve, if it can also take the core's last neurons
    loads: Loads | None = None  # with these, a core's time is one more limit
    step_ns: Times = ()


class Packer:
    """First fit. A population is cut into bands of positions, and a band into whatever widths fit."""

    def __init__(self, accountant: Accountant, copies: int, style: Style) -> None:
        self.accountant, self.copies, self.style, self.reserve = accountant, copies, style, style.reserve
        self.begun: set[str] = set()
        self.limits = Usage.limits(accountant.profile)
        self.cores: list[Core] = []
        self.open: list[Core] = []

    def pack(self, order: list[Population]) -> list[Core]:
        self.expected = math.ceil(self.copies * sum(p.shape.size for p in order) / self.limits.neurons)
        for population in order:
            self.begun.add(population.name)
            whole = population.shape.whole(self.copies)
            height = self._band_height(population, whole)
            for first in range(0, whole.positions, height):
                self._place(population, Patch(first, min(first + height, whole.positions), 0, whole.channels))
        tell(_WORK, len(self.cores), len(self.cores))
        return self.cores

    def _place(self, population: Population, rest: Patch) -> None:
        for core in list(self.open):
            # A sliver would cost a group, and a message from every source, for next to nothing.
            width = self._widest(population, rest, core, self.reserve)
            if width and (width == rest.channels or not self._is_sliver(population, rest, width)):
                rest = self._put(core, population, rest, width)
            if not rest.channels:
                return
        while rest.channels:
            width = self._widest(population, rest, Core(), self.reserve) or self._widest(population, rest, Core(), 0)
            if not width and rest.positions > 1:  # listeners differ along a band, so this part may need less height
                middle = rest.first_position + rest.positions // 2
                self._place(population, rest._replace(end_position=middle))
                self._place(population, rest._replace(first_position=middle))
                return
            if not width:
                raise self._refusal(population, rest._replace(end_channel=rest.first_channel + 1))
            rest = self._put(self._new_core(), population, rest, width)

    def _is_sliver(self, population: Population, rest: Patch, width: int) -> bool:
        patch = rest._replace(end_channel=rest.first_channel + width)
        return patch.size < self.limits.neurons / 50 and max(self._busy(population, patch)) < 0.1

    def _busy(self, population: Population, patch: Patch, before: Times = (0, 0, 0, 0)) -> Times:
        if not self.style.loads:
            return before
        by_position, by_neuron = self.accountant.listeners[population.name].overlaps(patch)
        times = self.style.loads.times(population, patch, by_position / patch.positions + by_neuron / patch.size)
        return tuple(share + ns / most for share, ns, most in zip(before, times, self.style.step_ns, strict=True))

    def _new_core(self) -> Core:
        if len(self.cores) == MAX_CORES:
            raise DoesNotFit(
                f"This model needs over {MAX_CORES:,} cores of {self.accountant.profile.name}, which is the most "
                "that can be mapped. Use a smaller model, or a target with larger cores."
            )
        tell(_WORK, len(self.cores), max(self.expected, len(self.cores) + 1))
        self.cores.append(Core())
        self.open = [*self.open[1 - self.style.open_cores :], self.cores[-1]]
        return self.cores[-1]

    def _put(self, core: Core, population: Population, rest: Patch, width: int) -> Patch:
        patch = rest._replace(end_channel=rest.first_channel + width)
        core.slices.append(Slice(population.name, patch))
        core.usage = Usage.total([core.usage, self.accountant.usage(population, patch)])
        core.busy = self._busy(population, patch, core.busy)
        self.accountant.connect(population, patch, ignoring=self.begun)
        if core.usage.neurons > 0.98 * self.limits.neurons or core.usage.groups == self.limits.groups:
            self.open = [other for other in self.open if other is not core]
        return rest._replace(first_channel=patch.end_channel)

    def _widest(self, population: Population, rest: Patch, core: Core, reserve: float) -> int:
        """The most channels of `rest` that fit into the core."""
        used = core.usage

        def overflows(width: int, reserve: float = reserve) -> bool:
            patch = Patch(*rest[:3], rest.first_channel + width)
            if max(self._busy(population, patch, core.busy)) > 1:
                return True
            added = self.accountant.usage(population, patch)
            shares = [(a + b) / limit for a, b, limit in zip(used, added, self.limits, strict=True)]
            return max(shares) > 1 or max(shares[2:]) > 1 - reserve * (1 - shares[0])

        most = min(rest.channels, int(self.limits.neurons - used.neurons) // rest.positions)
        if most and self.style.tops_up:
            room = int(self.limits.neurons - used.neurons) // rest.positions
            if not overflows(most, 0 if most == room else reserve):
                return most
        if not most or overflows(1):
            return 0
        return 1 + bisect_left(range(2, most + 1), True, key=overflows) if overflows(most) else most

    def _band_height(self, population: Population, whole: Patch) -> int:
        """Tall bands store a kernel once; flat ones spare its sources' output axons. Take the cheapest in all."""

        def cost(height: int) -> float:
            width = self._widest(population, Patch(0, height, 0, whole.channels), Core(), 0)
            if not width:
                return math.inf
            patch = Patch(0, height, 0, width)
            shares = self.accountant.usage(population, patch).shares(self.limits)
            shares.pop("groups")
            shares["time"] = _TIME_WEIGHT * max(self._busy(population, patch))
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
