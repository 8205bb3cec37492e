"""For each row of a signal, the channels in which it differs from the earlier row that is most like it, its base.

A row is one position in one frame. Rows are numbered from 1, a position's frames after one another; row 0 is silence.
A value is a bit for each level that it passes, so a difference of n is listed n times. The bits lie as (levels, lines,
rows), in a word for each line, so that a vector holds the same word of neighbouring rows.
"""

from s3t_deploy.runtime.engines.native.forms import HALF, LINE, PLACE_UNIT, ROWS_AT_ONCE, RUN, Bases, Differences
from s3t_deploy.runtime.engines.native.vectors import Function, Value, Variable


def bases(f: Function, form: Bases) -> None:
    """The candidates lie a fixed number of rows back. Those "offsets" ascend, and end with one that is too large."""
    _write_bits(f, form)
    with f.loop(f["rows"] + 1, 1, ROWS_AT_ONCE) as first:
        rows = f.count(64, ROWS_AT_ONCE) + first
        best, candidate = Variable(_distances(f, first, None) << 32), Variable(f["offsets"])
        with f.repeat(lambda: f.load(candidate.value, 64) < first + ROWS_AT_ONCE - 1):
            offset = f.load(candidate.value, 64)
            best.value = best.value.at_most((_distances(f, first, offset) << 32) + offset)
            candidate.value += 8
        offsets = best.value.to(32)
        f.store(f["bases"] + first * 4, (rows.to(32) - offsets).at_least(0).where(offsets > 0, 0))


def _write_bits(f: Function, form: Bases) -> None:
    with f.loop(f["positions"]) as position, f.loop(f["frames"]) as frame:
        source = (position * f["slots"] + frame) * form.lines * LINE
        bits = f["bits"] + (position * f["frames"] + frame + 1) * 8
        with f.loop(bits.like(form.peak)) as level:
            for line in range(form.lines):
                parts = [f.load(f[f"source {index}"] + source + line * LINE, 8, LINE) for index in range(form.sources)]
                f.store(
                    bits + (level * form.lines + line) * f["stride"], sum(parts[1:], parts[0]).above(level).packed()
                )


def _distances(f: Function, first: Value, offset: Value | None) -> Value:
    """For some rows, how many bits differ from the rows `offset` before them, or else from silence."""
    total = Variable(f.zeros(64, ROWS_AT_ONCE))
    start = f["bits"] + first * 8
    with f.loop(start + f["words"] * f["stride"], start, f["stride"]) as at:
        own = f.load(at, 64, ROWS_AT_ONCE)
        total.value += (own if offset is None else own ^ f.load(at - offset * 8, 64, ROWS_AT_ONCE)).ones()
    return total.value


def differences(f: Function, form: Differences) -> None:
    """Each row adds to a list of the channels that rise and to one of those that fall, and notes where they end."""
    ends = Variable(f["rises"]), Variable(f["falls"])
    with f.loop(f["rows"] + 1, 1) as row:
        own, base = (f["bits"] + each * 8 for each in (row, f.load(f["bases"] + row * 4, 32).to(64)))
        _append_level(f, form, ends, own, base)
        if form.is_graded:
            with f.loop(f["words"] * f["stride"], f["level bytes"], f["level bytes"]) as level:
                differing = f.zeros(64)
                for at in (level + f["stride"] * line for line in range(form.lines)):
                    differing |= f.load(own + at, 64) ^ f.load(base + at, 64)
                with f.when(differing.above(0)):  # the upper levels are often empty
                    _append_level(f, form, ends, own + level, base + level)
        for index, end in enumerate(ends):
            f.store(end.value, f.zeros(16, RUN).like(form.lines * LINE * PLACE_UNIT))  # a row with no weights
            end.value = (end.value + 2 * RUN - 1) & -2 * RUN
            f.store(f["ends"] + (row * 2 + index) * 8, end.value)


def _append_level(f: Function, form: Differences, ends: tuple[Variable[Value], ...], own: Value, base: Value) -> None:
    places = Places(f, form.compress)
    with f.loop(f["stride"] * form.lines, step=f["stride"]) as at:
        now, before = f.load(own + at, 64), f.load(base + at, 64)
        places.append(list(zip(ends, (now & ~before, before & ~now), strict=True)))


class Places:
    """Lists set bits as channels, word after word. It writes a whole vector of places at a time and moves on by their
    number, so it seldom branches.
    """

    def __init__(self, f: Function, compress: bool) -> None:
        self.f, self.compress = f, compress
        self.first = Variable(f.zeros(16, HALF if compress else 8))  # the place of the next bit, in every lane

    def append(self, words: list[tuple[Variable[Value], Value]]) -> None:
        """The next 64 channels, for each list: (its end, their bits)."""
        if self.compress:
            for end, word in words:
                self._compressed(end, word)
            self.first.value += LINE * PLACE_UNIT
            return
        # The step is an argument. If LLVM knew it, it would make more constant vectors than x86 has registers for.
        f, step = self.f, self.first.value.like(self.f["places a byte"])
        for shift in range(0, LINE, 8):
            for end, word in words:
                entry = (word >> shift - 4 if shift else word << 4) & 255 * 16  # a byte, times the size of an entry
                f.store(end.value, f.load(f["places"] + entry, 16, 8) + self.first.value)
                end.value += entry.ones() * 2
            self.first.value += step

    def _compressed(self, end: Variable[Value], word: Value) -> None:
        f = self.f
        places, count = f.count(8, LINE).chosen(word), word.ones()
        f.store(end.value, places.part(0, HALF).to(16, signed=False) * PLACE_UNIT + self.first.value)
        with f.when(count > HALF):
            f.store(end.value + LINE, places.part(HALF, HALF).to(16, signed=False) * PLACE_UNIT + self.first.value)
        end.value += count * 2
