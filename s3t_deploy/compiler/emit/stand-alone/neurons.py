"""The neurons that no stock process of Lava provides. These functions are the specification of their microcode.

Each takes its constants, its state and one frame's summed input, and returns what it sends and its next state.
Decays are in 4096ths and round towards zero. A voltage has 6 fraction bits, in 24.
"""

from collections.abc import Callable
from types import SimpleNamespace as Constants
from typing import Any

import numpy as np

Array = Any
LIMIT = 2**23 - 1


def rest(c: Constants, size: int) -> tuple[Array, Array]:
    return np.zeros(size, np.int64), np.zeros(size, np.int64) + getattr(c, "v_start", 0)


def decay(value: Array, keep: Array) -> Array:
    return np.sign(value) * (np.abs(value) * keep >> 12)


def threshold(c: Constants, state: Array, x: Array) -> Array:
    return x > c.level, state


def rectifier(c: Constants, state: Array, x: Array) -> Array:
    return np.maximum(x, 0), state


def change(c: Constants, state: Array, x: Array) -> Array:
    begun, before = state
    return np.abs(x - before) * begun, (1, x)


def gated_memory(c: Constants, state: Array, x: Array) -> Array:
    query, buffer = np.divmod(x, 2)
    memory = decay(state[1], c.keep) + c.gain * buffer
    return query * np.minimum((memory + 512) >> 10, c.ceiling), (0, memory)


def fixed_lif(c: Constants, state: Array, x: Array) -> Array:
    v = np.clip(decay(state[1], c.keep) + 64 * x + c.bias, -LIMIT, LIMIT)
    return v > 64 * c.threshold, (0, np.where(v > 64 * c.threshold, 0, v))


def fixed_cuba(c: Constants, state: Array, x: Array) -> Array:
    i = np.clip(decay(state[0], c.keep_current) + 64 * np.clip(x, -(LIMIT // 64), LIMIT // 64) + c.drive, -LIMIT, LIMIT)
    spikes, v = fire(c, state[1], np.clip(decay(state[1], c.keep) + i + c.bias, -LIMIT, LIMIT))
    return spikes, (i, np.minimum(v, LIMIT))


def cuba(c: Constants, state: Array, x: Array) -> Array:
    """In floating point, on the host."""
    i = c.keep_current * state[0] + (x + c.drive)
    v = c.keep * state[1] + c.gain * i + c.bias
    sent, v = (v, v) if c.reset == "none" else fire(c, state[1], v)
    return sent, (i, v)


def fire(c: Constants, before: Array, v: Array) -> Array:
    over = np.greater_equal if c.on_ties else np.greater
    was_over = over(before, c.threshold)
    if c.reset == "zero-late":
        v = np.where(was_over, 0, v)
    elif c.reset in ("subtract-late", "subtract-both"):
        v = v - was_over * c.threshold
    spikes = over(v, c.threshold) * (np.minimum(v // c.threshold, c.ceiling) if c.ceiling > 1 else 1)
    if c.reset == "zero":
        v = np.where(spikes, c.v_reset, v)
    elif c.reset in ("subtract", "subtract-both"):
        v = v - (spikes - was_over * (c.reset == "subtract-both")) * c.threshold
    return spikes, np.maximum(v, c.floor)


RULES: dict[str, Callable[[Constants, Array, Array], Array]] = {
    "Threshold": threshold,
    "Rectifier": rectifier,
    "Change": change,
    "GatedMemory": gated_memory,
    "FixedLif": fixed_lif,
    "FixedCuba": fixed_cuba,
    "Cuba": cuba,
}
