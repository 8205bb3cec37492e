"""The compiled loops of the host's ops. `ir/host_ops.py` has their equations."""

from collections.abc import Callable
from typing import Any

from s3t_deploy.ir.host_ops import INPUT_LIMIT, READOUT_RULE
from s3t_deploy.ir.rules import Expr
from s3t_deploy.runtime.engines.native.forms import HALF, LINE, PLACE_UNIT, EmbeddingForm, HeadForm, S3EngineForm
from s3t_deploy.runtime.engines.native.lists import Places
from s3t_deploy.runtime.engines.native.reals import Real
from s3t_deploy.runtime.engines.native.vectors import Function, Value, Variable


def _send(f: Function, address: Value, current: Real) -> None:
    f.store(address, current.within(Real.of(f["limit"], current.bits)).rounded().whole().to(16))


def embedding(f: Function, form: EmbeddingForm) -> None:
    """State is the frame before, normalised, and after it a word that is 0 until a frame has come."""
    size, channels = f["positions"] * f["axes"] * 8, f["channels"]
    with f.loop(f["frames"]) as frame:
        with f.loop(size, step=8) as at:
            x = Real.load(f, f["source 0"] + ((frame * size + at) >> 1), 32).widened()
            n = x * Real.load(f, f["gain"] + at, 64) + Real.load(f, f["offset"] + at, 64)
            f.store(f["now"] + at, n.rounded().within(n.like(INPUT_LIMIT)))
        before = f["state"].where(f.load(f["state"] + size, 64) > 0, f["now"])
        with f.loop(f["positions"]) as position:
            end = _list_features(f, position, before)
            with f.loop(channels, step=HALF) as first:
                total = Variable(Real.load(f, f["bias"] + first * 8, 64, HALF))
                with f.loop(end, f["features"], 16) as entry:
                    weights = Real.load(f, f.load(entry + 8, 64) + first * 8, 64, HALF)
                    total.value = total.value.plus_product(weights, Real.load(f, entry, 64))
                _send(f, f["sent"] + ((position * f["slots"] + frame) * channels + first) * 2, total.value)
        with f.loop(size, step=8) as at:
            f.store(f["state"] + at, f.load(f["now"] + at, 64))
        f.store(f["state"] + size, size)


def _list_features(f: Function, position: Value, before: Value) -> Value:
    """Each feature that is not zero, with the address of its weights. Returns where the list ends."""
    axes, end = f["axes"], Variable(f["features"])
    parent = f.load(f["parents"] + position * 8, 64)
    with f.loop(axes) as axis:
        own = Real.load(f, f["now"] + (position * axes + axis) * 8, 64)
        bone = own - Real.load(f, f["now"] + (parent * axes + axis) * 8, 64)
        motion = own - Real.load(f, before + (position * axes + axis) * 8, 64)
        for stream, feature in enumerate((own, bone, motion)):
            f.store(end.value, feature)
            f.store(end.value + 8, f["weights"] + (axes * stream + axis) * f["channels"] * 8)
            end.value = (end.value + 16).where(feature.is_not_zero(), end.value)
    return end.value


def s3_engine(f: Function, form: S3EngineForm) -> None:
    """The memory in 16 bits, fused with a projection that adds only the rows of its non-zero inputs."""
    channels = f["channels"]
    ahead = Variable(f["ahead"])
    with f.loop(f["positions"]) as position, f.loop(f["frames"]) as frame:
        f.prefetch(ahead, f["ahead bytes"])
        row, memory = (position * f["slots"] + frame) * channels, f["state"] + position * channels * 2
        end = _update_memory(f, form, row, memory)
        with f.loop(channels, step=form.lines * LINE) as first:
            for index, total in enumerate(_projected(f, form, first, end, memory)):
                channel = first + index * HALF
                scale = Real.load(f, f["scale"] + channel * 4, 32, HALF)
                _send(f, f["sent"] + (row + channel) * 2, Real.of(total, 32) * scale)


def _update_memory(f: Function, form: S3EngineForm, row: Value, state: Value) -> Value:
    """Also lists the channels that Q lets through. Returns where that list ends."""
    end, places = Variable(f["list"]), Places(f, form.compress)
    with f.loop(f["channels"], step=LINE) as first:
        query, buffer = (f.load(f[f"source {index}"] + row + first, 8, LINE) for index in (0, 1))
        keep, gain = (f.load(f[name] + first * 2, 16, LINE) for name in ("keep", "gain"))
        # Twice the memory times "keep", which is in 65536ths, has the rounding bit as the lowest of its high half.
        kept = ((f.load(state + first * 2, 16, LINE) << 1).high_product(keep) + 1) >> 1
        memory = kept + gain * buffer.to(16, signed=False)
        f.store(state + first * 2, memory)
        places.append([(end, query.above(0).packed() & (memory > 0).packed())])
    f.store(end.value, f.zeros(16))  # the list is read in pairs
    return end.value


def _projected(f: Function, form: S3EngineForm, first: Value, end: Value, memory: Value) -> list[Value]:
    """The sums of some half lines of outputs. Two rows of weights meet their two memories in one instruction on x86."""
    assert PLACE_UNIT == 2 * 8, "a place finds its 16-bit numbers by shifting"
    halves = range(0, form.lines * LINE, HALF)
    totals = [Variable(f.load(f["bias"] + (first + half) * 4, 32, HALF)) for half in halves]
    with f.loop(end, f["list"], 4) as entry:
        places = [f.load(entry + at, 16).to(64, signed=False) for at in (0, 2)]
        one, other = (f.load(memory + (place >> 3), 16).to(32, signed=False) for place in places)
        both = f.zeros(32, HALF).like(one | (other << 16).where(entry + 2 < end, 0)).as_lanes_of(16)
        rows = [f["weights"] + first * 2 + place * (f["channels"] >> 3) for place in places]
        for line in range(form.lines):
            one, other = (f.load(row + line * LINE * 2, 16, LINE) for row in rows)
            for half, pairs in enumerate(one.unpacked(other), 2 * line):
                totals[half].value += pairs.wide_pair_products(both)
    return [total.value for total in totals]


def head(f: Function, form: HeadForm) -> None:
    """Its classes are padded to a line, and its state is a line of voltages and one of totals."""
    channels, classes, lanes = f["channels"], f["classes"], 16
    with f.loop(f["frames"]) as frame:
        with f.loop(channels, step=HALF) as first:
            count = Variable(f.zeros(32, HALF))
            with f.loop(f["positions"]) as position:
                for index in range(form.sources):
                    at = (position * f["slots"] + frame) * channels + first
                    count.value += f.load(f[f"source {index}"] + at, 8, HALF).to(32, signed=False)
            f.store(f["pooled"] + first * 8, Real.of(count.value, 64))
        with f.loop(f["used"], step=lanes) as first:
            total = Variable(Real.load(f, f["bias"] + first * 8, 64, lanes))
            with f.loop(channels) as channel:
                weights = Real.load(f, f["weights"] + (channel * classes + first) * 8, 64, lanes)
                total.value = total.value.plus_product(weights, Real.load(f, f["pooled"] + channel * 8, 64))
            y, voltage, so_far = total.value, f["state"] + first * 8, f["state"] + (classes + first) * 8
            if form.fires:
                y = _read_out(f, voltage, y)
            if form.summed:
                y = y + Real.load(f, so_far, 64, lanes)
                f.store(so_far, y)
            f.store(f["sent"] + (frame * classes + first) * 8, y)


def _read_out(f: Function, voltage: Value, current: Real) -> Real:
    """The readout's spikes. Its constants lie in the order in which its rule names them."""

    def leaf(expr: Expr) -> Any:
        if expr.op == "constant":
            return current.like(Real.load(f, f["readout"] + 8 * READOUT_RULE.constants.index(expr.name), 64))
        if expr.op == "state":
            return Real.load(f, voltage, 64, current.lanes)
        return current if expr.op == "input" else current.like(expr.value)

    sent, next_state = READOUT_RULE.evaluate(leaf, lambda expr, args: _REAL_OPERATIONS[expr.op](*args))
    f.store(voltage, next_state["voltage"])
    return sent


_REAL_OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": Real.__add__,
    "mul": Real.__mul__,
    "greater_equal": Real.__ge__,
    "select": lambda test, then, otherwise: then.where(test, otherwise),
}
