"""A stock process of Lava, as data. Lava's engine builds it, and a hand-over writes it down."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, eq=False)
class Stock:
    kind: str  # a name in `compat`
    arguments: dict[str, Any]
    cleared: list[str] = field(default_factory=list)  # variables that the host resets, where the chip cannot
    clearing: dict[str, int] = field(default_factory=dict)  # the arguments of Lava's Reset for that
