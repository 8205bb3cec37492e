"""Lava's classes, imported so that they work on current Python and NumPy. Import Lava from here only.

Lava 0.10.0 is archived, so these cures cannot go stale. They are for that version alone.
"""

import dataclasses
import functools
import importlib
import mmap
import multiprocessing
from types import SimpleNamespace
from typing import Any
from unittest import mock

import numpy as np

_dataclass = dataclasses.dataclass


def _dataclass_with_hashable_encoder(cls: Any = None, **options: Any) -> Any:
    """Python 3.11 refuses an unhashable default, and Lava uses ByteEncoder as one."""
    if getattr(cls, "__name__", "") == "ByteEncoder":
        options["unsafe_hash"] = True
    return _dataclass(cls, **options)


# Lava sets the start method on import, which fails in a program that has used multiprocessing before.
with (
    mock.patch("dataclasses.dataclass", _dataclass_with_hashable_encoder),
    mock.patch("multiprocessing.set_start_method", functools.partial(multiprocessing.set_start_method, force=True)),
):
    importlib.import_module("lava.magma.core.process.process")
    importlib.import_module("lava.magma.runtime.message_infrastructure.multiprocessing")

# ruff: noqa: E402
from lava.magma.compiler.compiler_graphs import ProcGroupDiGraphs
from lava.magma.core.decorator import implements, requires
from lava.magma.core.model.py.model import PyLoihiProcessModel
from lava.magma.core.model.py.ports import PyInPort, PyOutPort
from lava.magma.core.model.py.type import LavaPyType
from lava.magma.core.process.ports.ports import InPort, OutPort, ReshapePort
from lava.magma.core.process.process import AbstractProcess
from lava.magma.core.process.variable import Var
from lava.magma.core.resources import CPU
from lava.magma.core.run_conditions import RunContinuous
from lava.magma.core.run_configs import Loihi2SimCfg
from lava.magma.core.sync.protocols.loihi_protocol import LoihiProtocol
from lava.magma.runtime.message_infrastructure.shared_memory_manager import SharedMemoryManager
from lava.proc.conv.models import AbstractPyConvModel
from lava.proc.conv.process import Conv
from lava.proc.graded.process import GradedReluVec
from lava.proc.io.reset import Reset
from lava.proc.lif.process import LIF, LIFReset
from lava.proc.sparse.models import PyDelaySparseModelBitAcc, PySparseModelBitAcc
from lava.proc.sparse.process import DelaySparse, Sparse

__all__ = [
    "CPU",
    "LIF",
    "AbstractProcess",
    "Conv",
    "DelaySparse",
    "GradedReluVec",
    "InPort",
    "LIFReset",
    "LavaPyType",
    "Loihi2SimCfg",
    "LoihiProtocol",
    "OutPort",
    "ProcGroupDiGraphs",
    "PyInPort",
    "PyLoihiProcessModel",
    "PyOutPort",
    "Reset",
    "RunContinuous",
    "Sparse",
    "Var",
    "implements",
    "requires",
    "use_anonymous_memory",
]


def _reshape(shape: tuple[int, ...], data: Any) -> Any:
    return np.reshape(data, shape)


# NumPy 2.4 has no `newshape=`, and NumPy 2 overflows int8 geometry at 128 channels.
ReshapePort.get_transform_func_fwd = lambda port: functools.partial(_reshape, port.shape)
ReshapePort.get_transform_func_bwd = lambda port: functools.partial(_reshape, port.old_shape)
for _name in ("kernel_size", "stride", "padding", "dilation", "groups"):
    setattr(AbstractPyConvModel, _name, LavaPyType(np.ndarray, np.int32, precision=8))
# A channel from outside takes the in-port's type, and bool would flatten graded spikes.
for _model in (PySparseModelBitAcc, PyDelaySparseModelBitAcc):
    _model.s_in = LavaPyType(PyInPort.VEC_DENSE, np.int32, precision=24)


def use_anonymous_memory() -> None:
    """Give channels unnamed mappings, which forked processes inherit, in place of files in /dev/shm.

    The kernel frees those with the last process, however it ends. They also take no descriptor, and
    none of a container's 64 MB of /dev/shm.
    """
    SharedMemoryManager.__init__ = SharedMemoryManager.start = SharedMemoryManager.shutdown = lambda manager: None
    SharedMemoryManager.create_shared_memory = lambda manager, size: SimpleNamespace(
        buf=memoryview(mmap.mmap(-1, size))
    )
