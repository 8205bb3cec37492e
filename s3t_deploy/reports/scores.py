"""Logits as shares, and arrays as files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from s3t_deploy.files import staged
from s3t_deploy.ir.arithmetic import Array


def confidence(logits: Array, frames: int) -> Array:
    """Softmax of the mean logit a frame. Logits are sums, so their own softmax is nearly always 100%."""
    weights = np.exp((logits - logits.max()) / frames)
    return weights / weights.sum()


def save_arrays(path: Path, arrays: Mapping[str, Any], overwrite: bool) -> None:
    with staged(path, overwrite) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, **arrays)
