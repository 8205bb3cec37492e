"""Reading the tensors out of a checkpoint file, without running any code from it."""

import hashlib
import pickle
import re
import warnings
import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from s3t_deploy.errors import DeployError, first_line, listing
from s3t_deploy.files import MIB, require_file

MAX_CHECKPOINT_BYTES = 2048 * MIB
_WRAPPERS = re.compile(r"(^|(?<=\.))((module|_orig_mod)\.)+")  # DataParallel and torch.compile
_PREFERRED_KEYS = ("model_state_dict", "state_dict", "model")


def read_weights(path: Path) -> dict[str, Tensor]:
    """The model's state dict as float32 tensors on the CPU, wherever in the file it is nested."""
    require_file(path, "checkpoint", MAX_CHECKPOINT_BYTES)
    found = _state_dicts(_load(path), "")
    if not found:
        raise DeployError(
            f"{path} holds no model weights. Give the best_model.pth or latest_model.pth that training wrote."
        )
    preferred = [key for key in _PREFERRED_KEYS if key in found] or list(found)
    if len(preferred) > 1 and preferred[0] not in _PREFERRED_KEYS:
        raise DeployError(
            f"{path} holds several sets of weights ({listing(found)}). Save the one you want on its own: "
            f"torch.save(checkpoint[{preferred[0]!r}], 'model.pt')"
        )
    weights = {
        _WRAPPERS.sub("", key): value.detach().float()
        for key, value in found[preferred[0]].items()
        if isinstance(value, Tensor) and not key.endswith("num_batches_tracked")
    }
    broken = [key for key, value in weights.items() if not _is_usable(key, value)]
    if broken:
        raise DeployError(
            f"{path} has NaN, infinite or impossible values in {listing(broken)}. "
            "Training probably diverged; use an earlier checkpoint."
        )
    return weights


def stored_values(model: nn.Module) -> dict[str, Tensor]:
    return {key: value for key, value in model.state_dict().items() if not key.endswith("num_batches_tracked")}


def fingerprint(model: nn.Module) -> str:
    """A hash of the weights' values, the same however the file wraps them."""
    digest = hashlib.sha256()
    for key, value in stored_values(model).items():
        digest.update(key.encode() + value.float().numpy().astype("<f4").tobytes())
    return digest.hexdigest()


def _is_usable(key: str, value: Tensor) -> bool:
    return bool(value.isfinite().all()) and not (key.endswith("running_var") and bool((value < 0).any()))


def _load(path: Path) -> object:
    # Training loops store accuracies as NumPy scalars. These builders make plain numbers and nothing else.
    scalar = np.float64(0).__reduce__()[0]
    numbers: list = [np.dtype, scalar, *(type(np.dtype(code)) for code in "?ilfd")]
    numbers += [(scalar, f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")]
    try:
        with torch.serialization.safe_globals(numbers), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return torch.load(path, map_location="cpu", weights_only=True)
    except OSError as error:
        if isinstance(error, PermissionError):
            raise
        raise _unreadable(path) from error
    except pickle.UnpicklingError as error:
        if needed := re.search(r"GLOBAL (\S+)", str(error)):
            raise DeployError(
                f"{path} is a pickled model or holds other Python objects ({needed[1][:80]}), and loading "
                "it would run code. Where you have the model, save its weights alone: "
                "torch.save(model.state_dict(), 'model.pt')"
            ) from error
        raise _unreadable(path) from error
    except Exception as error:  # torch raises nearly any type on bytes that it did not write
        if "TorchScript" in first_line(error):
            raise DeployError(
                f"{path} is a TorchScript archive. Save the weights alone: torch.save(model.state_dict(), 'model.pt')"
            ) from error
        raise _unreadable(path) from error


def _unreadable(path: Path) -> DeployError:
    with path.open("rb") as file:
        cut_off = file.read(2) == b"PK" and not zipfile.is_zipfile(path)
    if cut_off:
        return DeployError(f"{path} is cut off: the end of the archive is missing. Copy or download it again.")
    return DeployError(
        f"{path} is not a PyTorch checkpoint, or is damaged. Give the file that torch.save wrote, "
        "such as best_model.pth."
    )


def _state_dicts(saved: object, where: str, levels: int = 3) -> dict[str, Mapping[str, object]]:
    """Every mapping from parameter names to tensors, by its place in the file."""
    if not isinstance(saved, Mapping) or not all(isinstance(key, str) for key in saved):
        return {}
    if any(isinstance(value, Tensor) and key.endswith("weight") for key, value in saved.items()):
        return {where: saved}
    found: dict[str, Mapping[str, object]] = {}
    for key, value in saved.items() if levels else ():
        found |= _state_dicts(value, f"{where}/{key}" if where else key, levels - 1)
    return found
