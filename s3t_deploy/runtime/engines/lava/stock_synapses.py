"""Each kind of synapse group as a stock Lava process. Importing this module imports Lava."""

from collections.abc import Callable
from typing import Any

import numpy as np

from s3t_deploy.hw_profiles.schema import Profile
from s3t_deploy.ir.signals import Shape
from s3t_deploy.ir.synapses import Conv, Dense, Kernel, OneToOne, Routing, Synapses
from s3t_deploy.runtime.engines.lava import compat as lava

_WORD_BITS = 8  # of Lava's weights, with the sign


def _kernel(group: Kernel, source: Shape, target: Shape, copies: int, profile: Profile, **options: Any) -> Any:
    return lava.Conv(
        weight=group.weight[:, None, None, :].astype(np.int32), input_shape=(copies, *source.grid), **options
    )


def _conv(group: Conv, source: Shape, target: Shape, copies: int, profile: Profile, **options: Any) -> Any:
    """Lava's kernels have their channels last."""
    lift = 2 - len(group.space)
    weight = np.moveaxis(group.weight, 1, -1).reshape(len(group.weight), *[1] * lift, *group.weight.shape[2:], -1)
    geometry = {"stride": (1,) * lift + group.stride, "padding": (0,) * lift + group.padding}
    shape = (*[1] * lift, *group.space, source.channels)
    return lava.Conv(weight=weight.astype(np.int32), input_shape=shape, **geometry, **options)


def _sparse(group: Synapses, source: Shape, target: Shape, copies: int, profile: Profile, **options: Any) -> Any:
    """Lava keeps the highest bits of a word, one fewer with mixed signs, so the weights move up to those."""
    from scipy import sparse

    rows, columns, values = group.wiring(target).repeated(copies, source.positions, target.positions).entries()
    step, shift = (
        group.weight_step(profile),
        _WORD_BITS - group.bits + bool(group.weight.min() < 0 < group.weight.max()),
    )
    words = (values.astype(np.int32) // step) << shift
    weights = sparse.csr_matrix((words, (rows, columns)), (copies * target.size, copies * source.size))
    options |= {"weights": weights, "weight_exp": step.bit_length() - 1 - shift}
    if not group.delay or not weights.nnz:
        return lava.Sparse(**options)
    return lava.DelaySparse(delays=(weights != 0).astype(int) * group.delay, **options)


STOCK_SYNAPSES: dict[type, Callable[..., Any]] = {
    Kernel: _kernel,
    Routing: _sparse,
    OneToOne: _sparse,
    Conv: _conv,
    Dense: _sparse,
}
