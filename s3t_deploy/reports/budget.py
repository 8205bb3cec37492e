"""An engineer's budget: which point of a sweep is best within it, and why."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from s3t_deploy.errors import DeployError
from s3t_deploy.reports.numbers import rounded
from s3t_deploy.reports.trade_offs import Point


class Use(NamedTuple):
    flag: str
    share: float  # of the limit; above 1 is a miss
    words: str


@dataclass(frozen=True)
class Budget:
    """A range must keep within its limit at its high end."""

    cores: int | None = None
    delay_ms: float | None = None
    power_mw: float | None = None
    accuracy: float | None = None

    def __post_init__(self) -> None:
        costs = (limit for limit in (self.cores, self.delay_ms, self.power_mw) if limit is not None)
        if not all(0 < limit < math.inf for limit in costs) or not 0 <= (self.accuracy or 0) <= 1:
            raise DeployError("A budget's limits are positive numbers, and --min-accuracy is a share from 0 to 1.")

    def __bool__(self) -> bool:
        return any(limit is not None for limit in vars(self).values())

    def uses(self, point: Point) -> list[Use]:
        """The fullest first. A point that was not evaluated has no accuracy to miss."""
        found = []
        if self.cores:
            found.append(Use("--max-cores", point.cores / self.cores, f"{point.cores:,} cores against {self.cores:,}"))
        for flag, ends, limit, unit in (
            ("--max-delay-ms", point.delay_ms, self.delay_ms, "ms of delay"),
            ("--max-power-mw", point.power_mw, self.power_mw, "mW of power"),
        ):
            if limit and ends:
                found.append(Use(flag, ends[1] / limit, f"up to {rounded(ends[1])} {unit} against {limit:g}"))
        if self.accuracy and point.top1 is not None:
            words = f"an accuracy of {point.top1:.1%} against {self.accuracy:.1%}"
            found.append(Use("--min-accuracy", self.accuracy / max(point.top1, 1e-9), words))
        return sorted(found, key=lambda use: -use.share)

    def misses(self, point: Point) -> list[Use]:
        return [use for use in self.uses(point) if use.share > 1]

    def verdict(self, points: Sequence[Point]) -> tuple[Point | None, str]:
        """The most accurate within it; among equals, stock before microcode, then the least power and fewest cores."""
        if not (within := [point for point in points if not self.misses(point)]):
            nearest = min(points, key=lambda point: [use.share for use in self.misses(point)])
            missed = " and ".join(f"{use.words} ({use.flag})" for use in self.misses(nearest))
            return None, f"Nothing fits. The nearest miss is {nearest.name}, with {missed}."
        best = min(within, key=lambda p: (-(p.top1 or 0), bool(p.optimise), p.power_mw or p.energy_mj, p.cores))
        why = f"{best.name} is the most accurate of the {len(within)} choice(s) that fit."
        if uses := self.uses(best):
            why += f" The limit that binds is {uses[0].flag}, with {uses[0].words}."
        return best, why
