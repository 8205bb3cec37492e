"""Running a bundle's host stages in ONNX Runtime."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache

import numpy as np
import onnxruntime

from s3t_deploy.errors import DeployError, first_line
from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.host_ops import HostOp, HostProgram

STATE_PREFIX = "state."  # an input that is zero at the start of a clip
NEXT_PREFIX = "next."  # the output that gives it for the next call
_DTYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(bool)": np.bool_}

HostState = list[Array]


@cache
def _share_one_arena() -> None:
    """Stages then reuse memory that is still in the cache. An arena each misses it, and malloc can refault pages."""
    arena, default = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, onnxruntime.OrtMemType.DEFAULT
    with suppress(RuntimeError):  # the caller's program has registered one, which serves as well
        onnxruntime.create_and_register_allocator(
            onnxruntime.OrtMemoryInfo("Cpu", arena, 0, default), onnxruntime.OrtArenaCfg(0, -1, -1, -1)
        )


class OnnxModel:
    """It keeps no state, so threads can share it."""

    def __init__(self, name: str, model: bytes) -> None:
        self.name = name
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # clips run side by side instead
        options.log_severity_level = 4
        options.enable_mem_pattern = False
        _share_one_arena()
        options.add_session_config_entry("session.use_env_allocators", "1")
        try:
            self.session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's exceptions share no base class
            raise self._failure(error) from error
        self.inputs = [value.name for value in self.session.get_inputs()]

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        try:
            return self.session.run(None, dict(zip(self.inputs, inputs, strict=True)))
        except Exception as error:
            raise self._failure(error) from error

    def _failure(self, error: Exception) -> DeployError:
        return DeployError(f"ONNX Runtime cannot run host stage {self.name}: {first_line(error)}. Export again.")


class HostStage(OnnxModel):
    def __init__(self, program: HostOp, persons: int) -> None:
        assert isinstance(program, HostProgram)
        super().__init__(program.name, program.model)
        self.persons = persons
        self.states = [(v.shape, _DTYPES[v.type]) for v in self.session.get_inputs()[len(program.sources) :]]

    def advance(self, signals: Sequence[Array], state: HostState | None = None) -> tuple[Array, HostState]:
        """(output, next state) for some frames of each source. A clip starts with no state."""
        if state is None:
            sizes = {"rows": signals[0].shape[1], "clips": signals[0].shape[1] // self.persons}
            state = [np.zeros([sizes.get(size, size) for size in shape], dtype) for shape, dtype in self.states]
        output, *state = self.run([*signals, *state])
        return output, state
