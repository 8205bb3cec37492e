"""The compiled loops that add up weights. They write 16-bit sums, a row for each position and frame.

Sums may wrap on the way: the loader has proved that every final sum fits.
"""

from collections.abc import Callable

from s3t_deploy.runtime.engines.native.forms import HALF, LINE, PLACE_UNIT, ROUTED_AT_ONCE, RUN, Project, Route
from s3t_deploy.runtime.engines.native.vectors import Function, Value, Variable

Stretch = tuple[Value, Value]  # of a list: the addresses at which it begins and ends
_RUN_BYTES = 2 * RUN  # of a list
_MOST_RUNS = 255 // RUN  # whose means' roundings add up to less than 256


def project(f: Function, form: Project) -> None:
    """A row's sums are those of its base, with the listed rows of weights added and taken away.

    The tiles of one block of outputs add up their changes in place, and the last of them adds the base.
    """
    ahead, starts = Variable(f["ahead"]), (Variable(f["rises"]), Variable(f["falls"]))
    with f.loop(f["rows"] + 1, 1) as row:
        f.prefetch(ahead, f["ahead bytes"])
        rises, falls = ((starts[side].value, f.load(f["ends"] + (row * 2 + side) * 8, 64)) for side in (0, 1))
        starts[0].value, starts[1].value = rises[1], falls[1]
        if form.together > 1:
            _write_row(f, form, row, _by_lanes(f, form, rises, falls))
        else:
            runs = _runs(rises) + _runs(falls)
            with f.when(runs < _MOST_RUNS + 1):
                _write_row(f, form, row, _by_means(f, form, rises, falls))
            with f.when(runs > _MOST_RUNS):
                _write_row(f, form, row, _by_lanes(f, form, rises, falls))


def _write_row(f: Function, form: Project, row: Value, changes: list[Value]) -> None:
    size = 2 * form.lines * LINE
    own = f["sums"] + row * size
    base = f["sums"] + f.load(f["bases"] + row * 4, 32).to(64) * size
    for index, total in enumerate(changes):
        for earlier in [own] * (not form.is_first) + [base] * form.is_last:
            total += f.load(earlier + index * form.vector, 16, total.lanes)
        f.store(own + index * form.vector, total)


class _ByteSums:
    """The 16-bit sums of vectors of unsigned bytes, in three instructions and no shuffle.

    It adds 16-bit lanes whole, and their high bytes apart. The low bytes' sums follow by subtraction.
    """

    def __init__(self, f: Function, form: Project, first: Value) -> None:
        self.whole, self.high = (Variable(f.zeros(16, form.vector // 2).like(each)) for each in (first * 257, first))

    def change(self, apply: Callable[[Value, Value], Value], vectors: list[Value]) -> None:
        lanes = [each.as_lanes_of(16) for each in vectors]
        self.whole.value = apply(self.whole.value, _total(lanes))
        self.high.value = apply(self.high.value, _total([each.shifted_down(8) for each in lanes]))

    def halves(self) -> tuple[Value, Value]:
        return self.whole.value - (self.high.value << 8), self.high.value


def _by_lanes(f: Function, form: Project, rises: Stretch, falls: Stretch) -> list[Value]:
    """The rows of weights that rise less those that fall, for each half vector of outputs.

    Weights are lifted to be unsigned. Small ones are lifted by less, so several can be added `together` in bytes.
    """
    lifted = (_runs(rises) - _runs(falls)) * (RUN * 128 // form.together)
    sums = [_ByteSums(f, form, -lifted) for _ in _vectors(form)]
    for (begin, end), apply in ((rises, Value.__add__), (falls, Value.__sub__)):
        with f.loop(end, begin, _RUN_BYTES) as entry:
            rows = _rows(f, form, entry)
            for total, at in zip(sums, _vectors(form), strict=True):
                weights = [f.load(row + at, 8, form.vector) for row in rows]
                total.change(apply, [_total(weights[i : i + form.together]) for i in range(0, RUN, form.together)])
    return [half for total in sums for half in total.halves()]


def _by_means(f: Function, form: Project, rises: Stretch, falls: Stretch) -> list[Value]:
    """The same in 10 instructions for four rows, and not 12. Only their mean is widened to 16 bits.

    Four times that mean exceeds their sum by 0 to 4. A sum in bytes, which wraps, tells by how much in all.
    """
    lifted = (_runs(rises) - _runs(falls)) * 128
    # One more for each run that is taken away, so that its rounding makes the result too high as well.
    means = [_ByteSums(f, form, _runs(falls) - lifted) for _ in _vectors(form)]
    wrapped = [Variable(f.zeros(8, form.vector)) for _ in _vectors(form)]
    for (begin, end), apply in ((rises, Value.__add__), (falls, Value.__sub__)):
        with f.loop(end, begin, _RUN_BYTES) as entry:
            rows = _rows(f, form, entry)
            for mean, exact, at in zip(means, wrapped, _vectors(form), strict=True):
                of_pairs = []
                for pair in (rows[:2], rows[2:]):
                    f.in_order()
                    one, other = (f.load(row + at, 8, form.vector) for row in pair)
                    exact.value = apply(exact.value, (one + other).as_written()).as_written()
                    of_pairs.append(one.mean(other))
                mean.change(apply, [of_pairs[0].mean(of_pairs[1])])
    changes = []
    for mean, exact in zip(means, wrapped, strict=True):
        lanes = exact.value.as_lanes_of(16)
        for half, last_byte in zip(mean.halves(), (lanes, lanes >> 8), strict=True):
            too_high = half * RUN
            changes.append(too_high - ((too_high - last_byte) & 255))
    return changes


def _runs(stretch: Stretch) -> Value:
    return (stretch[1] - stretch[0]).shifted_down(_RUN_BYTES.bit_length() - 1)


def _rows(f: Function, form: Project, entry: Value) -> list[Value]:
    """The addresses of a run of listed rows of weights."""
    places = [f.load(entry + 2 * index, 16).to(64, signed=False) for index in range(RUN)]
    return [f["weights"] + place * (form.lines * LINE // PLACE_UNIT) for place in places]


def _vectors(form: Project) -> range:
    return range(0, form.lines * LINE, form.vector)


def _total(values: list[Value]) -> Value:
    return sum(values[1:], values[0])


def route(f: Function, form: Route) -> None:
    """The spikes of two joints, interleaved, meet their interleaved weights in one instruction on x86."""
    with f.loop(f["positions"], step=form.joints) as first_joint, f.loop(f["channels"], step=HALF) as first:
        table = f["weights"] + first.over(HALF) * f["bytes a half line"]
        if form.is_shared:  # a word stands for a whole vector, which keeps the weights few enough for the cache
            with f.loop(f["bytes a half line"], step=4) as at:
                f.store(f["spread"] + at * (LINE // 4), f.zeros(32, LINE // 4).like(f.load(table + at, 32)))
            table = f["spread"]
        with f.loop(f["frames"]) as frame:
            _interleave_joints(f, form, (first_joint * f["slots"] + frame) * f["channels"] + first)
            weights = Variable(table)
            sums = Variable(f["sums"] + ((first_joint * f["frames"] + frame + 1) * f["channels"] + first) * 2)
            with f.loop(first.like(form.joints), step=ROUTED_AT_ONCE):
                for total in _routed(f, form, weights):  # a last run may write rows that the next copy writes again
                    f.store(sums.value, total)
                    sums.value += f["frames"] * f["channels"] * 2


def _interleave_joints(f: Function, form: Route, start: Value) -> None:
    def spikes(joint: Value) -> Value:
        at = start + joint * f["slots"] * f["channels"]
        return _total([f.load(f[f"source {index}"] + at, 8, HALF) for index in range(form.sources)])

    with f.loop(start.like(form.joints), step=2) as joint:
        other = (joint + 1).at_most(form.joints - 1) if form.joints % 2 else joint + 1
        f.store(f["pairs"] + joint * HALF, spikes(joint).interleaved(spikes(other)))


def _routed(f: Function, form: Route, weights: Variable[Value]) -> list[Value]:
    totals = [Variable(f.zeros(16, HALF)) for _ in range(ROUTED_AT_ONCE)]
    with f.loop(f["pairs"] + form.joints * HALF, f["pairs"], LINE) as pair:
        spikes = f.load(pair, 8, LINE)
        for index, total in enumerate(totals):
            total.value += f.load(weights.value + index * LINE, 8, LINE).pair_products(spikes)
        weights.value += ROUTED_AT_ONCE * LINE
    return [total.value for total in totals]
