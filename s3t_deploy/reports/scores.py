"""Arrays as files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from s3t_deploy.files import staged


def save_arrays(path: Path, arrays: Mapping[str, Any], overwrite: bool) -> None:
    with staged(path, overwrite) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, **arrays)
