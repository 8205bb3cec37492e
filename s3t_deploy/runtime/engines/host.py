"""Running a bundle's host stages in ONNX Runtime."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache

import numpy as np

from s3t_deploy.errors import DeployError, first_line
from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.graph import Graph, Node
from s3t_deploy.ir.host_ops import HostProgram
from s3t_deploy.ir.signals import Signals
from s3t_deploy.runtime.engines.base import Engine
from s3t_deploy.runtime.engines.reference import ReferencePart
from s3t_deploy.skeletons.skate_inputs import model_inputs

_DTYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(bool)": np.bool_}

HostState = list[Array]


@cache
def _share_one_arena() -> None:
    """Stages then reuse memory that is still in the cache. An arena each misses it, and malloc can refault pages."""
    import onnxruntime

    arena, default = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, onnxruntime.OrtMemType.DEFAULT
    with suppress(RuntimeError):  # the caller's program has registered one, which serves as well
        onnxruntime.create_and_register_allocator(
            onnxruntime.OrtMemoryInfo("Cpu", arena, 0, default), onnxruntime.OrtArenaCfg(0, -1, -1, -1)
        )


class OnnxModel:
    """It keeps no state, so threads can share it."""

    def __init__(self, name: str, model: bytes) -> None:
        import onnxruntime  # only now, since native seldom needs it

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


class OnnxPart(OnnxModel):
    def __init__(self, program: HostProgram, graph: Graph) -> None:
        super().__init__(program.name, program.model)
        self.names, self.sources, self.copies = [program.name], program.sources, graph.copies
        self.real = [graph.signals[source].values == "real" for source in program.sources]
        self.states = [(v.shape, _DTYPES[v.type]) for v in self.session.get_inputs()[len(program.sources) :]]

    def advance(self, signals: Signals, state: HostState | None) -> tuple[Signals, HostState]:
        """What it sends for some frames of each source, and its next state. That is None after a reset."""
        inputs = [
            signals[s].astype(np.float32) if real else signals[s]
            for s, real in zip(self.sources, self.real, strict=True)
        ]
        if state is None:
            sizes = {"rows": inputs[0].shape[1], "clips": inputs[0].shape[1] // self.copies}
            state = [np.zeros([sizes.get(size, size) for size in shape], dtype) for shape, dtype in self.states]
        output, *state = self.run([*inputs, *state])
        return {self.name: output if output.ndim == 4 else output[:, :, None]}, state  # a head has no positions


def host_part(nodes: tuple[Node, ...], graph: Graph) -> OnnxPart | ReferencePart:
    return OnnxPart(nodes[0], graph) if isinstance(nodes[0], HostProgram) else ReferencePart(nodes, graph)


class WholeModelEngine(Engine):
    """Of a host-only bundle: one ONNX model that takes a whole clip. Its logits come once, after the last frame."""

    batch = 1

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        (program,) = graph.nodes
        assert isinstance(program, HostProgram)
        self.model = OnnxModel(program.name, program.model)

    def run(self, inputs: Signals, record: bool = False) -> Signals:
        (rows,) = inputs.values()
        clips = np.split(rows, rows.shape[1] // self.graph.copies, axis=1)
        logits = [self.model.run(model_inputs(clip[None]))[0] for clip in clips]
        return inputs | {self.model.name: np.array([logits], np.float64)}
