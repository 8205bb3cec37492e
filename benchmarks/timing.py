"""Timing rivals fairly on a machine whose speed drifts."""

import statistics
import time
from collections.abc import Callable, Mapping
from typing import TypeVar

Key = TypeVar("Key")


def race(rivals: Mapping[Key, Callable[[], object]], rounds: int = 5) -> dict[Key, float]:
    """Each rival's median seconds. They take turns, and a first round warms them up."""
    seconds: dict[Key, list[float]] = {key: [] for key in rivals}
    for _ in range(rounds + 1):
        for key, run in rivals.items():
            started = time.perf_counter()
            run()
            seconds[key].append(time.perf_counter() - started)
    return {key: statistics.median(times[1:]) for key, times in seconds.items()}
