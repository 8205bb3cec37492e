"""The compiled loops of the host's stages. `ir/host_ops.py` has their equations."""

from s3t_deploy.ir.arithmetic import DECAY_SHIFT, DECAY_UNIT
from s3t_deploy.ir.host_ops import INPUT_LIMIT
from s3t_deploy.runtime.engines.native.forms import HALF, LINE, Embed, Pool, Remember
from s3t_deploy.runtime.engines.native.lists import append_places
from s3t_deploy.runtime.engines.native.reals import Real
from s3t_deploy.runtime.engines.native.vectors import Function, Value, Variable


def _send(f: Function, address: Value, current: Real) -> None:
    f.store(address, current.within(Real.of(f["limit"], current.bits)).rounded().whole().to(16))


def embed(f: Function, form: Embed) -> None:
    """State is the frame before, normalised, and after it a word that is 0 until a frame has come."""
    size, channels, lanes = f["positions"] * form.axes * 8, f["channels"], 16
    with f.loop(f["frames"]) as frame:
        with f.loop(size, step=8) as at:
            x = Real.load(f, f["source 0"] + ((frame * size + at) >> 1), 32).widened()
            n = x * Real.load(f, f["gain"] + at, 64) + Real.load(f, f["offset"] + at, 64)
            f.store(f["now"] + at, n.rounded().within(n.like(INPUT_LIMIT)))
        before = f["state"].where(f.load(f["state"] + size, 64) > 0, f["now"])
        with f.loop(f["positions"]) as position:
            own, parent, last = (
                [Real.load(f, row + (place * form.axes + axis) * 8, 64) for axis in range(form.axes)]
                for row, place in (
                    (f["now"], position),
                    (f["now"], f.load(f["parents"] + position * 8, 64)),
                    (before, position),
                )
            )
            features = own + [a - b for other in (parent, last) for a, b in zip(own, other, strict=True)]
            with f.loop(channels, step=lanes) as first:
                total = Real.load(f, f["bias"] + first * 8, 64, lanes)
                for index, feature in enumerate(features):
                    total = total.plus_product(
                        Real.load(f, f["weight"] + (channels * index + first) * 8, 64, lanes), feature
                    )
                _send(f, f["sent"] + ((frame * f["positions"] + position) * channels + first) * 2, total)
        with f.loop(size, step=8) as at:
            f.store(f["state"] + at, f.load(f["now"] + at, 64))
        f.store(f["state"] + size, size)


def remember(f: Function, form: Remember) -> None:
    """The memory in integers, fused with a projection that adds only the rows of its non-zero inputs."""
    channels = f["channels"]
    ahead = Variable(f["ahead"])
    with f.loop(f["positions"]) as position, f.loop(f["frames"]) as frame:
        f.prefetch(ahead, f["ahead bytes"])
        row, end = (frame * f["positions"] + position) * channels, Variable(f["list"])
        with f.loop(channels, step=HALF) as first:
            query, buffer = (f.load(f[f"source {index}"] + row + first, 8, HALF).above(0) for index in (0, 1))
            keep, gain = (f.load(f[name] + first * 4, 32, HALF) for name in ("keep", "gain"))
            address = f["state"] + (position * channels + first) * 4
            memory = (f.load(address, 32, HALF) * keep + DECAY_UNIT // 2 >> DECAY_SHIFT) + gain.where(buffer, 0)
            f.store(address, memory)
            f.store(f["gated"] + first * 4, Real.of(memory, 32))
            append_places(f, end, (query & (memory > 0)).packed(), first, form.compress)
        with f.loop(channels, step=form.lines * LINE) as first:
            blocks = range(0, form.lines * LINE, HALF)
            totals = [Variable(Real.load(f, f["bias"] + (first + block) * 4, 32, HALF)) for block in blocks]
            with f.loop(end.value, f["list"], 2) as entry:
                channel = f.load(entry, 16).to(64, signed=False)
                value, weights = (
                    Real.load(f, f["gated"] + channel * 4, 32),
                    f["weight"] + (channel * channels + first) * 4,
                )
                for block, total in zip(blocks, totals, strict=True):
                    total.value = total.value.plus_product(Real.load(f, weights + block * 4, 32, HALF), value)
            for block, total in zip(blocks, totals, strict=True):
                _send(f, f["sent"] + (row + first + block) * 2, total.value)


def pool(f: Function, form: Pool) -> None:
    """The head. Its classes are padded to a line, and its state is a line of voltages and one of totals."""
    channels, classes, lanes = f["channels"], f["classes"], 16
    with f.loop(f["frames"]) as frame:
        with f.loop(channels, step=HALF) as first:
            count = Variable(f.zeros(32, HALF))
            with f.loop(f["positions"]) as position:
                for index in range(form.sources):
                    at = (frame * f["positions"] + position) * channels + first
                    count.value += f.load(f[f"source {index}"] + at, 8, HALF).to(32, signed=False)
            f.store(f["pooled"] + first * 8, Real.of(count.value, 64))
        with f.loop(f["used"], step=lanes) as first:
            total = Variable(Real.load(f, f["bias"] + first * 8, 64, lanes))
            with f.loop(channels) as channel:
                weights = Real.load(f, f["weight"] + (channel * classes + first) * 8, 64, lanes)
                total.value = total.value.plus_product(weights, Real.load(f, f["pooled"] + channel * 8, 64))
            y, voltage, so_far = total.value, f["state"] + first * 8, f["state"] + (classes + first) * 8
            if form.fires:
                leak, threshold = (Real.load(f, f["readout"] + 8 * index, 64) for index in (0, 1))
                charged = Real.load(f, voltage, 64, lanes) * leak + y
                f.store(voltage, charged.where(charged < threshold, 0))
                y = y.like(0).where(charged < threshold, 1)
            if form.summed:
                f.store(so_far, y := y + Real.load(f, so_far, 64, lanes))
            f.store(f["sent"] + (frame * classes + first) * 8, y)
