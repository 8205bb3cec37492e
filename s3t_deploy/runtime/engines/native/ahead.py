"""Fetching weights before they are needed. A large model's do not fit the second-level cache.

They lie in one block in the order of their use, so a kernel fetches, row by row, as much as it uses of what lies ahead.
"""

from collections.abc import Iterable

import numpy as np

from s3t_deploy.runtime.engines.native.forms import LINE
from s3t_deploy.runtime.engines.native.packing import Arguments, aligned_zeros

_DISTANCE = 2**18  # bytes
_WORTH_IT = 2**19  # fewer stay in the cache


def line_up(constants: Iterable[Arguments]) -> None:
    tables = [
        (each, {key: v for key, v in each.items() if key.startswith("weight") and isinstance(v, np.ndarray)})
        for each in constants
    ]
    block, used = aligned_zeros((sum(v.nbytes for _, own in tables for v in own.values()),), np.uint8), 0
    for each, own in tables:
        first = used
        for key, values in own.items():
            each[key] = moved = block[used : (used := used + values.nbytes)].view(values.dtype).reshape(values.shape)
            moved[...] = values
        each |= {
            "ahead": block.ctypes.data + first + _DISTANCE,
            "ahead bytes": (used - first) * (len(block) > _WORTH_IT),
        }


def pace(constants: Arguments, rows: int) -> Arguments:
    return {"ahead bytes": -(-int(constants["ahead bytes"]) // (rows * LINE)) * LINE}
