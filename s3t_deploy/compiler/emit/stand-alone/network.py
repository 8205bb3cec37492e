"""Reads network.json and arrays.npz, and tells which frame a step belongs to."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

FOLDER = Path(__file__).parent


def _with_arrays(entry: dict[str, Any]) -> Any:
    if set(entry) == {"$array"}:
        return _arrays[entry["$array"]]
    if set(entry) == {"$sparse", "shape"}:
        return sparse.csr_matrix(tuple(entry["$sparse"]), entry["shape"])
    return tuple(entry["$tuple"]) if set(entry) == {"$tuple"} else entry


_arrays = np.load(FOLDER / "arrays.npz")
NETWORK = json.loads((FOLDER / "network.json").read_bytes(), object_hook=_with_arrays)
SIGNALS = {signal["name"]: signal for signal in NETWORK["signals"]}
PERIOD, RESET_STEPS = NETWORK["period"], NETWORK["reset_steps"] or 2**62


def frame_at(step: int, name: str) -> int | None:
    """The frame since the last reset that a signal carries in this step; None between two frames."""
    since = step - SIGNALS[name]["depth"]
    frame, part = divmod(since % RESET_STEPS, PERIOD)
    return None if since < 0 or part or (frame + 1) * PERIOD > RESET_STEPS else frame


def frame_after(step: int, name: str) -> int | None:
    """The frame whose update takes what reaches a population in this step."""
    frame = -(-((step - SIGNALS[name]["depth"]) % RESET_STEPS) // PERIOD)
    return frame if (frame + 1) * PERIOD <= RESET_STEPS else None
