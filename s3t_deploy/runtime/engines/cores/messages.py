"""Spike messages: int32 rows of (signal, position, channel, payload)."""

from collections.abc import Iterable, Sequence

import numpy as np

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.signals import Patch

FIELDS = 4


def encode(signal: int, patch: Patch, values: Array, mask: Array | bool = True) -> Array:
    """A message for each non-zero value of a patch."""
    positions, channels = np.nonzero(values * mask)
    fields = np.full(len(channels), signal), positions + patch.first_position, channels + patch.first_channel
    return np.stack([*fields, values[positions, channels]], axis=1, dtype=np.int32)


def joined(batches: Iterable[Array]) -> Array:
    return np.concatenate([np.empty((0, FIELDS), np.int32), *batches])


def decode(messages: Array, signals: Sequence[int], patch: Patch) -> Array:
    """The sum of the given signals over a patch, as far as messages tell."""
    signal, position, channel, payload = messages.T
    position, channel = position - patch.first_position, channel - patch.first_channel
    inside = (position >= 0) & (position < patch.positions) & (channel >= 0) & (channel < patch.channels)
    inside &= np.logical_or.reduce([signal == wanted for wanted in signals])
    total = np.bincount((position * patch.channels + channel)[inside], payload[inside], patch.size)
    return total.reshape(patch.positions, patch.channels)
