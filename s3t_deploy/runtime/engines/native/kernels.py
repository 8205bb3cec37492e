"""The compiled loops. A signal is (frames, positions, channels), where a position is one place of one row.

A neuron mostly does what it did a frame before, so a kernel's sum is carried from frame to frame, and only
the rows of weights whose input changed are added or taken away. Sums are 16 bits wide and may wrap on the
way: the loader has proved that every final sum fits.
"""

from collections.abc import Callable, Sequence
from typing import Any

from s3t_deploy.runtime.engines.native.forms import HALF, LINE, Calls, Changes, Form, Group, Neurons, Scattered
from s3t_deploy.runtime.engines.native.rules import RULES, Lanes
from s3t_deploy.runtime.engines.native.scatter import scattered
from s3t_deploy.runtime.engines.native.vectors import Function, Value, Variable


def write_kernel(name: str, form: Form, arguments: Sequence[str]) -> str:
    """LLVM's text for a kernel that takes these arguments, in this order."""
    f = Function(name, arguments)
    _WRITERS[type(form)](f, form)
    return f.finish()


def _calls(f: Function, form: Calls) -> None:
    with f.loop(f["end"], f["first"], 16) as entry:
        f.call(f.load(entry, 64), f.load(entry + 8, 64))


def _changes(f: Function, form: Changes) -> None:
    """For each position and frame, two lists of 16-bit channel numbers. A change by n is listed n times."""
    end, bound = Variable(f["lists"]), Variable(f["bounds"])
    frame_bytes = f["positions"] * f["channels"]

    def total(offset: Value) -> Value:
        parts = [f.load(f[f"source {index}"] + offset, 8, LINE) for index in range(form.sources)]
        return sum(parts[1:], parts[0])

    def append(chosen: Value, first: Value) -> None:
        # Without a branch: write a whole vector of places, and move on by the number of bits that are set.
        lanes = HALF if form.compress else 8
        for shift in range(0, LINE, lanes):
            bits = (chosen >> shift) & (1 << lanes) - 1
            places = f.count(16, lanes).chosen(bits) if form.compress else f.load(f["places"] + bits * 16, 16, lanes)
            f.store(end.value, places + first + shift)
            end.value += bits.ones() * 2

    with f.loop(f["positions"]) as position, f.loop(f["frames"]) as frame:
        row = frame * frame_bytes + position * f["channels"]
        for rising in (True, False):
            with f.loop(f["channels"], step=LINE) as first:
                now = total(row + first)
                before = total(row + first - frame_bytes).where(frame > 0, 0)
                more, less = (now, before) if rising else (before, now)
                with f.loop(f["peak"]) as level:
                    append(((more - less).above(level) & more.above(less)).packed(), first)
            bound.value += 8
            f.store(bound.value, end.value)


class _KernelSums:
    """The running sum of a population's kernels, for some lines of channels.

    Two 8-bit weights share a 16-bit lane, as 256 * high + low + 128. Adding lanes whole, and their high bytes
    apart, takes three instructions a line and no shuffle; the low sums follow by subtraction.
    """

    def __init__(self, f: Function, lines: int) -> None:
        self.f, self.lines = f, lines
        self.whole, self.high = ([Variable(f.zeros(16, HALF)) for _ in range(lines)] for _ in range(2))
        self.count = Variable(f.zeros(64))

    def update(self, group: int, first: Value, row: Value) -> None:
        f = self.f
        table = f[f"weights {group}"] + first * f[f"inputs {group}"]
        start, middle, stop = (f.load(f[f"bounds {group}"] + row * 16 + 8 * index, 64) for index in range(3))
        for begin, end, apply in ((start, middle, Value.__add__), (middle, stop, Value.__sub__)):
            with f.loop(end, begin, 2) as entry:
                weights = table + f.load(entry, 16).to(64, signed=False) * (self.lines * LINE)
                for line in range(self.lines):
                    pairs = f.load(weights + line * LINE, 16, HALF)
                    self.whole[line].value = apply(self.whole[line].value, pairs)
                    self.high[line].value = apply(self.high[line].value, pairs >> 8)
            self.count.value = apply(self.count.value, (end - begin) >> 1)

    def halves(self) -> list[Value]:
        return [
            half
            for whole, high in zip(self.whole, self.high, strict=True)
            for half in (whole.value - (high.value << 8) - self.count.value * 128, high.value)
        ]


def _read(f: Function, index: int, group: Group, offset: Value) -> Value:
    """Half a line of the sum of a group's sources."""
    parts = [
        f.load(f[f"source {index} {source}"] + offset * (bits // 8), bits, HALF).to(16, signed=False)
        for source, bits in enumerate(group.source_bits)
    ]
    return sum(parts[1:], parts[0])


def _route(f: Function, index: int, group: Group, sums: list[Value], position: Value, offset: Value) -> list[Value]:
    """Add LSTR's output. Its weights are (to joint, from joint, channels)."""
    totals, joints, channels = [Variable(total) for total in sums], f[f"joints {index}"], f["channels"]
    joint = position - position.over(joints) * joints
    first = offset - offset.over(channels) * channels
    with f.loop(joints) as other:
        weights = f[f"weights {index}"] + ((joint * joints + other) * channels + first) * 2
        for half, total in enumerate(totals):
            spikes = _read(f, index, group, offset + (other - joint) * channels + half * HALF)
            total.value += spikes * f.load(weights + half * HALF * 2, 16, HALF)
    return [total.value for total in totals]


def _neurons(f: Function, form: Neurons) -> None:
    halves, channels = range(0, form.lines * LINE, HALF), f["channels"]
    with f.loop(channels, step=form.lines * LINE) as first, f.loop(f["positions"]) as position:
        kernels = _KernelSums(f, form.lines)
        states = [[Variable(f.zeros(32, HALF)) for _ in range(form.rule.state_words)] for _ in halves]
        kept = [
            (state, f["state"] + ((f["positions"] * word + position) * channels + first + half) * 4)
            for half, words in zip(halves, states, strict=True)
            for word, state in enumerate(words)
        ]
        with f.when(f["state"] > 0):
            for state, address in kept:
                state.value = f.load(address, 32, HALF)
        with f.loop(f["frames"]) as frame:
            offset = (frame * f["positions"] + position) * channels + first
            for index, group in enumerate(form.groups):
                if group.kind == "kernel":
                    kernels.update(index, first, position * f["frames"] + frame)
            sums = kernels.halves()
            for index, group in enumerate(form.groups):
                if group.kind == "routing":
                    sums = _route(f, index, group, sums, position, offset)
                elif group.kind == "one-to-one":
                    weighted = (_read(f, index, group, offset + half) * f[f"weight {index}"] for half in halves)
                    sums = [total + more for total, more in zip(sums, weighted, strict=True)]
            for half, current, words in zip(halves, sums, states, strict=True):
                sent = RULES[form.rule.kind].write(Lanes(f, first + half, words, form.rule.variant), current)
                f.store(f["spikes"] + offset + half, sent.to(8))
        with f.when(f["state"] > 0):
            for state, address in kept:
                f.store(address, state.value)


_WRITERS: dict[type, Callable[[Function, Any], None]] = {
    Calls: _calls,
    Changes: _changes,
    Neurons: _neurons,
    Scattered: scattered,
}
