"""What runs on the host. Signals are laid out as in `chip_ops`.

Once quantised, every weight lies on a power-of-two grid that is coarse enough for each sum to be exact
in floating point, whatever its order. `limit` then bounds the whole-number current that an op sends.
"""

from dataclasses import dataclass
from typing import Literal

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.chip_ops import FixedLif, Lif

INPUT_FRACTION_BITS = 14
INPUT_LIMIT = 2**23  # 512 standard deviations


@dataclass(frozen=True, eq=False)
class HostOp:
    name: str
    sources: tuple[str, ...]
    channels: int


@dataclass(frozen=True, eq=False)
class Embedding(HostOp):
    """M-ASE: n = x * gain + offset; y[t] = [n, n - n[parents], n[t] - n[t-1]] @ weight + bias.

    The frame difference is zero in a clip's first frame. With a `limit`, n is rounded (half to even)
    and saturated to INPUT_LIMIT, and y is rounded and saturated to the limit.
    """

    gain: Array  # (persons, joints, 3)
    offset: Array  # (persons, joints, 3)
    parents: Array  # (joints,); a joint that is no one's child is its own parent
    weight: Array  # (9, channels)
    bias: Array  # (channels,)
    limit: int | None = None


@dataclass(frozen=True, eq=False)
class S3Engine(HostOp):
    """With sources (q, b): m[t] = decay * m[t-1] + gain * b[t]; y[t] = (q[t] * m[t]) @ weight + bias.

    With a `limit`, m is rounded (half up), and y is rounded (half to even) and saturated to the limit.
    """

    decay: Array  # (channels,)
    gain: Array  # (channels,)
    weight: Array  # (channels, channels), inputs by outputs
    bias: Array  # (channels,)
    limit: int | None = None


@dataclass(frozen=True, eq=False)
class HostLif(HostOp):
    """A LIF layer beside the host op that drives it, for targets that cannot receive a current."""

    neuron: Lif | FixedLif


@dataclass(frozen=True, eq=False)
class Head(HostOp):
    """c[t] = (sum of the sources over joints and persons) @ weight + bias; y[t] = c[0] + ... + c[t].

    With a `readout`, c drives that LIF and its spikes are summed instead.
    The output is (frames, clips, classes).
    """

    weight: Array  # (inputs, classes)
    bias: Array  # (classes,)
    readout: Lif | None = None


HostKind = Literal["embedding", "s3-engine", "lif", "head"]


@dataclass(frozen=True, eq=False)
class HostProgram(HostOp):
    """One of the ops above as a bundle holds it: an ONNX model."""

    kind: HostKind
    model: bytes
    limit: int | None  # of the current that it sends, if it sends one


_KINDS: dict[type, HostKind] = {Embedding: "embedding", S3Engine: "s3-engine", HostLif: "lif", Head: "head"}


def kind_of(op: HostOp) -> HostKind:
    return op.kind if isinstance(op, HostProgram) else _KINDS[type(op)]
