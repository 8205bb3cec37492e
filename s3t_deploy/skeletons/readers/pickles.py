"""Unpickling plain data and numeric arrays, and nothing else.

NumPy's own builders are not called either: a crafted dtype can make them read memory as pointers.
"""

import mmap
import pickle
import pickletools
import re
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np

from s3t_deploy.errors import DeployError, first_line
from s3t_deploy.files import MIB, require_file

MAX_PICKLE_BYTES = 4096 * MIB


class _Dtype:
    def __init__(self, code: str, *_: object) -> None:
        if not re.fullmatch(r"[fiub]\d+|[US]\d{1,4}|O\d?", code):
            raise ValueError(f"an array of {code!r}")
        self.code = code
        self.order: Any = "="

    def __setstate__(self, state: tuple) -> None:
        self.order = state[1]

    def array(self, data: bytes | str, shape: tuple[int, ...], order: Any = "C") -> np.ndarray:
        raw = data.encode("latin-1") if isinstance(data, str) else data  # as Python 2 wrote it
        return np.frombuffer(raw, np.dtype(self.code).newbyteorder(self.order)).reshape(shape, order=order)


class _Array:
    """Stands in for an array; `plain` gives its value."""

    value: Any = None

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, state: tuple) -> None:
        shape, dtype, fortran, data = state[-4:]
        if dtype.code.startswith("O"):
            self.value = data[0] if shape == () else list(data)
        else:
            self.value = dtype.array(data, shape, "F" if fortran else "C")


def _from_buffer(data: bytes, dtype: _Dtype, shape: tuple[int, ...], order: str, axes: Any = None) -> _Array:
    array = _Array()
    array.value = dtype.array(data, shape, order) if axes is None else dtype.array(data, shape).transpose(axes)
    return array


_ALLOWED = {
    "numpy.ndarray": _Array,
    "numpy.dtype": _Dtype,
    "numpy.core.multiarray._reconstruct": _Array,
    "numpy.core.multiarray.scalar": lambda dtype, data: dtype.array(data, ()).item(),
    "numpy.core.numeric._frombuffer": _from_buffer,
    "_codecs.encode": lambda text, _: text.encode("latin-1"),
    "__builtin__.bytes": lambda: b"",
    "collections.OrderedDict": OrderedDict,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        builder = _ALLOWED.get(f"{module.replace('numpy._core', 'numpy.core')}.{name}")
        if builder is None:
            raise PermissionError(f"{module}.{name}")
        return lambda *arguments: builder(*arguments)  # type: ignore[operator]  # a pickle can alter what it is handed


def plain(value: Any) -> Any:
    """The array or object behind a value from `load_pickle`."""
    return value.value if isinstance(value, _Array) else value


def load_pickle(path: Path, offset: int = 0) -> Any:
    require_file(path, "pickle", MAX_PICKLE_BYTES)
    with path.open("rb") as file:
        try:
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as view:
                view.seek(offset)
                _check_sizes(view)
            file.seek(offset)
            return plain(_Unpickler(file, encoding="latin-1").load())
        except PermissionError as error:
            raise DeployError(
                f"{path} asks for the Python object {str(error)[:80]}, and no code is run from a file. "
                "Save plain arrays, lists and dicts only."
            ) from error
        except Exception as error:  # unpickling raises nearly any type on bad bytes
            raise DeployError(
                f"{path} is not a readable pickle of arrays: {first_line(error)}. Save or copy it again."
            ) from error


def _check_sizes(view: mmap.mmap) -> None:
    """The unpickler allocates whatever a length or a memo index claims; this walk allocates what is there."""
    for opcode, argument, _ in pickletools.genops(view):  # type: ignore[arg-type]
        if (opcode.name.endswith("PUT") or opcode.name == "FRAME") and int(argument or 0) > len(view):
            raise ValueError("it claims more than it holds")
