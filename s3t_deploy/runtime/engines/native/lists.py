"""Lists of channels, as 16-bit numbers: for each row of a signal, how it differs from the nearest row before it."""

from collections.abc import Iterator
from functools import reduce
from itertools import product

from s3t_deploy.runtime.engines.native.forms import HALF, LINE, RUN, Changes
from s3t_deploy.runtime.engines.native.vectors import Function, Value, Variable

_WRITTEN_OUT = 16


def append_places(f: Function, end: Variable[Value], chosen: Value, first: Value, compress: bool) -> None:
    """Of the set bits. It writes a whole vector of places, and moves on by their number, so it seldom branches."""
    chosen, bits = chosen.to(64, signed=False), chosen.bits
    if compress:
        places, count = f.count(8, bits).chosen(chosen), chosen.ones()
        f.store(end.value, places.part(0, HALF).to(16) + first)
        if bits > HALF:
            with f.when(count > HALF):
                f.store(end.value + 2 * HALF, places.part(HALF, HALF).to(16) + first)
        end.value += count * 2
    for shift in () if compress else range(0, bits, 8):
        byte = (chosen >> shift) & 255
        f.store(end.value, f.load(f["places"] + byte * 16, 16, 8) + first + shift)
        end.value += byte.ones() * 2


def changes(f: Function, form: Changes) -> None:
    """Each row gets a record: its base's slot, where its rises end, and where its falls end.

    Slot 0 is silence. Slot t + 1 is frame t: of this position once that is done, and until then of the position before.
    A value is a bit for each level that it passes, so a change by n is listed n times.
    """
    end, record, channels = Variable(f["lists"]), Variable(f["records"]), form.lines * LINE
    size = form.lines * form.peak * 8  # the bytes of a row's bits

    def words() -> Iterator[tuple[Value, Value, Value]]:
        """(level, first channel, place in a row's bits). Few are written out, and many are a loop."""
        whole = f.zeros(64).like
        if form.lines * form.peak <= _WRITTEN_OUT:
            for index, (over, line) in enumerate(product(range(form.peak), range(form.lines))):
                yield whole(over), whole(line * LINE), whole(8 * index)
            return
        with f.loop(whole(form.peak)) as level, f.loop(whole(channels), step=LINE) as first:
            yield level, first, (level * channels + first) >> 3

    with f.loop(f["positions"]) as position, f.loop(f["frames"]) as frame:
        row = (frame * f["positions"] + position) * channels
        slots = frame.like(0), frame, (frame - 1).at_least(0), (frame + 1).where(position > 0, 0)
        distances = [Variable(f.zeros(64)) for _ in slots]
        for level, first, at in words():
            parts = [f.load(f[f"source {index}"] + row + first, 8, LINE) for index in range(form.sources)]
            f.store(f["now"] + at, now := sum(parts[1:], parts[0]).above(level).packed())
            for slot, distance in zip(slots, distances, strict=True):
                distance.value += (now ^ f.load(f["bits"] + slot * size + at, 64)).ones()
        ranks = [(distance.value << 32) + slot for slot, distance in zip(slots, distances, strict=True)]
        base = reduce(Value.at_most, ranks) & 2**32 - 1
        for index, rising in enumerate((True, False)):
            begin = end.value
            for _, first, at in words():
                now, before = (f.load(start + at, 64) for start in (f["now"], f["bits"] + base * size))
                append_places(f, end, (now ^ before) & (now if rising else before), first, form.compress)
                if not rising:
                    f.store(f["bits"] + (frame + 1) * size + at, now)
            f.store(end.value, f.zeros(16, RUN).like(channels))  # the row after the last has no weights
            end.value += (begin - end.value) & 2 * RUN - 1
            f.store(record.value + 8 * (index + 2), end.value)
        f.store(record.value + 8, base)
        record.value += 24
