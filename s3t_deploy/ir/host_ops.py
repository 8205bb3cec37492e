"""What the host runs as ONNX models.

Once quantised, every weight lies on a power-of-two grid that is coarse enough for each sum to be exact
in floating point, whatever its order. `limit` then bounds the whole-number current that an op sends.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.neurons import FixedLif, Lif
from s3t_deploy.ir.signals import Shape, Signal, Values

INPUT_FRACTION_BITS = 14
INPUT_LIMIT = 2**23  # 512 standard deviations
_S3_MACS = 3  # for each neuron and frame: the decay, the input and the gate


@dataclass(frozen=True)
class HostKind:
    """What holds for an op whether its parameters are at hand or inside an ONNX model."""

    name: str
    reason: str  # why it runs on the host
    sends: Values
    macs: Callable[[int, Shape, int], int]  # a frame, from (the source's channels, its own shape, copies)

    def __reduce__(self) -> tuple[object, ...]:
        """By name, since pickle cannot take the function."""
        return _kind_named, (self.name,)


EMBEDDING = HostKind(
    "embedding",
    "batch norm and M-ASE multiply real-valued coordinates",
    "current",
    lambda inputs, shape, copies: copies * shape.size * inputs,
)
S3_ENGINE = HostKind(
    "s3-engine",
    "the S3 memory is real-valued, so it and its projection need MACs",
    "current",
    lambda inputs, shape, copies: copies * shape.size * (inputs + _S3_MACS),
)
HOST_LIF = HostKind("lif", "the target has no graded spikes to receive a current", "spikes", lambda *_: 0)
HEAD = HostKind(
    "head",
    "pooling, the classifier and the readout are real-valued",
    "real",
    lambda inputs, shape, copies: inputs * shape.channels,
)
WHOLE_MODEL = HostKind("whole-model", "it has no spikes", "real", lambda *_: 0)  # the manifest has its count
HOST_KINDS = {kind.name: kind for kind in (EMBEDDING, S3_ENGINE, HOST_LIF, HEAD, WHOLE_MODEL)}


def _kind_named(name: str) -> HostKind:
    return HOST_KINDS[name]


@dataclass(frozen=True, eq=False)
class HostNode:
    name: str
    sources: tuple[str, ...]
    shape: Shape

    kind: ClassVar[HostKind]

    @property
    def signal(self) -> Signal:
        return Signal(self.shape, self.kind.sends, getattr(self, "limit", None) or 1)

    @property
    def is_layer(self) -> bool:
        return self.kind.sends == "spikes"


class HostOp(HostNode, ABC):
    """An op with its parameters."""

    @abstractmethod
    def advance(self, inputs: Sequence[Array], state: Any, copies: int) -> tuple[Array, Any]:
        """(output, next state) for some frames of each source. The state is None after a reset."""


class Weighted(HostOp):
    """An op that ends in x @ weight + bias."""

    weight: Array
    bias: Array

    @abstractmethod
    def features(self, inputs: Sequence[Array], state: Any, copies: int) -> tuple[Array, Any]:
        """(x, next state)."""


def _current(y: Array, limit: int | None) -> Array:
    return y if limit is None else np.clip(np.rint(y), -limit, limit).astype(np.int16)


@dataclass(frozen=True, eq=False)
class Embedding(Weighted):
    """M-ASE: n = x * gain + offset; y[t] = [n, n - n[parents], n[t] - n[t-1]] @ weight + bias.

    The frame difference is zero in the first frame after a reset. With a `limit`, n is rounded (half to even)
    and saturated to INPUT_LIMIT, and y is rounded and saturated to the limit.
    """

    gain: Array  # (persons, joints, axes)
    offset: Array  # (persons, joints, axes)
    parents: Array  # (joints,); a joint that is no one's child is its own parent
    weight: Array  # (3 * axes, channels)
    bias: Array  # (channels,)
    limit: int | None = None

    kind = EMBEDDING

    def advance(self, inputs: Sequence[Array], state: Any, copies: int) -> tuple[Array, Any]:
        x, state = self.features(inputs, state, copies)
        return _current(x @ self.weight + self.bias, self.limit), state

    def features(self, inputs: Sequence[Array], state: Any, copies: int) -> tuple[Array, Any]:
        (x,) = inputs
        n = (x.reshape(len(x), -1, *self.gain.shape).astype(np.float64) * self.gain + self.offset).reshape(x.shape)
        if self.limit is not None:
            n = np.clip(np.rint(n), -INPUT_LIMIT, INPUT_LIMIT)
        streams = [n, n - n[:, :, self.parents], np.diff(n, axis=0, prepend=n[:1] if state is None else state)]
        return np.concatenate(streams, axis=-1), n[-1:]


@dataclass(frozen=True, eq=False)
class S3Engine(Weighted):
    """With sources (q, b): m[t] = decay * m[t-1] + gain * b[t]; y[t] = (q[t] * m[t]) @ weight + bias.

    With a `limit`, m is rounded (half up), and y is rounded (half to even) and saturated to the limit.
    """

    decay: Array  # (channels,)
    gain: Array  # (channels,)
    weight: Array  # (channels, channels), inputs by outputs
    bias: Array  # (channels,)
    limit: int | None = None

    kind = S3_ENGINE

    def advance(self, inputs: Sequence[Array], state: Any, copies: int) -> tuple[Array, Any]:
        x, state = self.features(inputs, state, copies)
        return _current(x @ self.weight + self.bias, self.limit), state

    def features(self, inputs: Sequence[Array], state: Any, copies: int) -> tuple[Array, Any]:
        query, buffer = inputs
        memory, gated = 0.0 if state is None else state, np.empty(buffer.shape)
        for frame in range(len(buffer)):
            memory = self.decay * memory + self.gain * buffer[frame]
            if self.limit is not None:
                memory = np.floor(memory + 0.5)
            gated[frame] = query[frame] * memory
        return gated, memory


@dataclass(frozen=True, eq=False)
class HostLif(HostOp):
    """A LIF layer beside the host op that drives it, for targets that cannot receive a current."""

    neuron: Lif | FixedLif

    kind = HOST_LIF

    def advance(self, inputs: Sequence[Array], state: Any, copies: int) -> tuple[Array, Any]:
        return self.neuron.run(inputs[0], state)


@dataclass(frozen=True, eq=False)
class Head(Weighted):
    """c[t] = (sum of the sources over positions and copies) @ weight + bias; y[t] = c[0] + ... + c[t].

    With a `readout`, c drives that LIF and its spikes count instead. Unless `summed`, y[t] is this frame's
    share alone, which stays bounded with no reset. The output has a row for each sample.
    """

    weight: Array  # (inputs, classes)
    bias: Array  # (classes,)
    readout: Lif | None = None
    summed: bool = True

    kind = HEAD

    def advance(self, inputs: Sequence[Array], state: Any, copies: int) -> tuple[Array, Any]:
        voltage, total = state or (None, 0.0)
        y = self.features(inputs, None, copies)[0] @ self.weight + self.bias
        if self.readout is not None:
            y, voltage = self.readout.run(y, voltage)
        y = np.cumsum(y, axis=0, dtype=np.float64) + total if self.summed else y.astype(np.float64)
        return y, (voltage, y[-1])

    def features(self, inputs: Sequence[Array], state: Any, copies: int) -> tuple[Array, Any]:
        x = np.add.reduce(inputs, dtype=np.float64)
        return x.reshape(len(x), -1, copies * x.shape[2], x.shape[3]).sum(axis=2, keepdims=True), None


@dataclass(frozen=True, eq=False)
class HostProgram(HostNode):
    """An op as a bundle holds it: an ONNX model."""

    kind: HostKind  # type: ignore[misc]  # here it differs from one to the next
    model: bytes
    limit: int | None  # of the current that it sends, if it sends one
