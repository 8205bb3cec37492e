"""What a mapping is to achieve."""

from dataclasses import dataclass, field

OBJECTIVES = ("cores", "latency", "power")


@dataclass(frozen=True, eq=False)
class Aim:
    """With no objective, the tightest of a few packings."""

    in_turn: bool = False  # copies take the same neurons after each other, and not their own
    objective: str | None = None
    cores: int | None = None  # over which to spread, for latency
    rates: dict[str, list[float]] = field(default_factory=dict)  # for each signal and position, as counted
