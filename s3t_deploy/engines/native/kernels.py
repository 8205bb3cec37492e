"""Compiled loops over (frames, positions, channels), where a position is one joint of one row.

Sums are int16 and may wrap on the way: the loader has proved that every final sum fits.
"""

import numba
import numpy as np

from s3t_deploy.engines.native.vectors import LANES, add_rows
from s3t_deploy.ir.arithmetic import DECAY_SHIFT, DECAY_UNIT, VOLTAGE_LIMIT, VOLTAGE_SHIFT, Array

compiled = numba.njit(cache=True, nogil=True, error_model="numpy")


@compiled
def list_changes(spikes: Array, peak: int) -> tuple[Array, Array]:
    """For each position and frame, the rows of [W; -W] that turn the last frame's sum into this one's."""
    frames, positions, channels = spikes.shape
    rows = np.empty(spikes.size * peak + 1, np.uint32)
    bounds = np.zeros(positions * frames + 1, np.int64)
    silence = np.zeros(channels, np.uint8)
    count = 0
    for position in range(positions):
        for frame in range(frames):
            now, before = spikes[frame, position], spikes[frame - 1, position] if frame else silence
            for level in range(peak):
                for channel in range(channels):
                    is_on, was_on = now[channel] > level, before[channel] > level
                    rows[count] = channel + channels * was_on
                    count += is_on != was_on
            bounds[position * frames + frame + 1] = count
    return rows, bounds


@compiled
def project(rows: Array, bounds: Array, table: Array, current: Array) -> None:
    """Add a kernel's output. `table` is (blocks of outputs, rows, LANES)."""
    frames, positions, channels = current.shape
    sums = np.empty(LANES, np.int16)
    for block in range(len(table)):
        first = block * LANES
        for position in range(positions):
            sums[:] = 0
            for frame in range(frames):
                index = position * frames + frame
                add_rows(sums, table[block], rows, bounds[index], bounds[index + 1])
                target = current[frame, position, first:]
                for lane in range(min(LANES, channels - first)):
                    target[lane] += sums[lane]


@compiled
def route(spikes: Array, weight: Array, current: Array) -> None:
    """Add LSTR's output. `weight` is (to joint, from joint, channels)."""
    frames, positions, channels = current.shape
    joints = len(weight)
    for frame in range(frames):
        for position in range(positions):
            target, joint = current[frame, position], position % joints
            for other in range(joints):
                source, weights = spikes[frame, position - joint + other], weight[joint, other]
                for channel in range(channels):
                    target[channel] += weights[channel] * source[channel]


@compiled
def add_scaled(signal: Array, weight: int, current: Array) -> None:
    source, target = signal.reshape(-1), current.reshape(-1)
    for index in range(len(target)):
        target[index] += weight * source[index]


@compiled
def fire(current: Array, voltage: Array, keep: int, threshold: int, bias: Array) -> Array:
    """The LIF rule. Every step is cast back to 32 bits, or Numba would widen it and halve the lanes."""
    i32 = np.int32
    frames, positions, channels = current.shape
    spikes = np.empty(current.shape, np.uint8)
    keep32, level = i32(keep), i32(threshold << VOLTAGE_SHIFT)
    for position in range(positions):
        state = voltage[position]
        for frame in range(frames):
            source, target = current[frame, position], spikes[frame, position]
            for channel in range(channels):
                size = i32(abs(state[channel]))
                # 23 bits times 12 would overflow, so the two halves of the voltage decay apart.
                low = i32(i32(i32(size & (DECAY_UNIT - 1)) * keep32) >> DECAY_SHIFT)
                kept = i32(i32(i32(size >> DECAY_SHIFT) * keep32) + low)
                kept = i32(-kept) if state[channel] < 0 else kept
                charged = i32(kept + i32(i32(source[channel]) << VOLTAGE_SHIFT) + bias[channel])
                fired = charged > level
                target[channel] = fired
                state[channel] = i32(0) if fired else max(charged, i32(-VOLTAGE_LIMIT))
    return spikes
