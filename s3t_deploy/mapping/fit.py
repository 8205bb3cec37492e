"""Whether a tiling fits a board, and what would help if it does not."""

import re
from dataclasses import dataclass

from s3t_deploy.errors import DeployError, listing
from s3t_deploy.hw_profiles.schema import Profile
from s3t_deploy.mapping.tiling import DoesNotFit, Tiling, tile
from s3t_deploy.mapping.usage import Usage


@dataclass(frozen=True)
class Fit:
    target: str
    cores: int
    chips: int
    limited_by: str
    smallest_board: str | None

    def __str__(self) -> str:
        board = f"smallest board: {self.smallest_board}" if self.smallest_board else "no known board is that large"
        return (
            f"Fits {self.cores:,} core{'s' * (self.cores > 1)} on {self.chips:,} {self.target} "
            f"chip{'s' * (self.chips > 1)}, "
            f"limited by {self.limited_by.replace('_', ' ')}; {board} (estimated)"
        )


def fit_of(tiling: Tiling) -> Fit:
    boards = [(chips.value, name) for name, chips in tiling.profile.boards.items() if chips.value >= tiling.chips]
    return Fit(
        tiling.profile.name, len(tiling.cores), tiling.chips, tiling.scarcest[0], min(boards)[1] if boards else None
    )


def in_turn(persons: str) -> bool:
    if persons not in ("side-by-side", "in-turn"):
        raise DeployError(f"Persons cannot run '{persons}'. Choose side-by-side or in-turn.")
    return persons == "in-turn"


def allowed_chips(profile: Profile, board: str | None, max_chips: int | None) -> int | None:
    if board is None:
        return max_chips
    boards = {re.sub(r"[\W_]", "", name.lower()): chips.value for name, chips in profile.boards.items()}
    if (chips := boards.get(re.sub(r"[\W_]", "", board.lower()))) is None:
        choice = f"Choose {listing(profile.boards, 10)}, or give" if boards else "Give"
        raise DeployError(f"Target {profile.name} has no board '{board}'. {choice} --max-chips.")
    return chips if max_chips is None else min(chips, max_chips)


def require_fit(tiling: Tiling, chips: int) -> None:
    available = chips * tiling.profile.chip.cores.value
    if len(tiling.cores) <= available:
        return
    resource = tiling.scarcest[0]
    need = sum(getattr(core.usage, resource) for core in tiling.cores)
    limit = available * getattr(Usage.limits(tiling.profile), resource)
    largest = max(tiling.needs, key=lambda name: getattr(tiling.needs[name], resource))
    last = tiling.schedule.origin(tiling.cores[available].slices[-1].population)
    raise DoesNotFit(
        f"The model needs {len(tiling.cores):,} cores, and {chips:,} {tiling.profile.name} chip(s) have {available:,}: "
        f"room runs out at {last}. The scarcest resource is "
        f"{resource.replace('_', ' ')}, with {need:,} needed of {limit:,}"
        f"{'' if need > limit else ', which cannot all be used'}; {largest} takes most "
        f"({getattr(tiling.needs[largest], resource):,}). What would help: {'; '.join(_remedies(tiling, available))}."
    )


def _remedies(tiling: Tiling, available: int) -> list[str]:
    board = fit_of(tiling).smallest_board
    remedies = [f"{tiling.chips} chips" + (f" (--board {board})" if board else "")]
    if tiling.copies > 1:
        remedies.append(f"--persons in-turn ({len(tile(tiling.schedule, tiling.profile, True).cores):,} cores)")
    if tiling.scarcest[0] in ("synapse_words", "entries"):
        remedies.append("fewer --weight-bits")
    return [*remedies, f"or a model with {1 - available / len(tiling.cores):.0%} less width or depth"]
