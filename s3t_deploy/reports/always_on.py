"""The report's figures for a device that stays on: power, battery and delay."""

from collections.abc import Mapping

import numpy as np

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.mapping.activity import SpikeCounts, count_activity
from s3t_deploy.mapping.cost import estimate
from s3t_deploy.mapping.mapped import Mapped
from s3t_deploy.mapping.power import delay, power_mw
from s3t_deploy.reports import figures as f


def always_on(
    mapped: Mapped, counts: Mapping[str, SpikeCounts], fps: float, rate: float, battery_wh: float | None
) -> f.AlwaysOn:
    """`counts` has "all", "at_rest" and "in_action". With no clips, the ends are no spike and every spike."""
    graph = counts["all"].graph
    ends = [counts["all"]] if counts["all"].clips else [SpikeCounts.uniform(graph, fired) for fired in (0, 1)]
    powers = [power_mw(mapped, each, rate) for each in ends]
    delays = [delay(mapped, estimate(mapped, count_activity(mapped, each)), rate) for each in ends]
    power = _split({part: _ends(powers[0][part], powers[-1][part]) for part in powers[0]})
    at_rest, in_action = (
        _split(power_mw(mapped, counts[state], rate)) if counts[state].clips else None
        for state in ("at_rest", "in_action")
    )
    parts = {part: _ends(ms, delays[-1].parts_ms[part]) for part, ms in delays[0].parts_ms.items()}
    total = np.add.reduce(list(parts.values()))
    busy = total[1] - parts.get("later frames", [0, 0])[1]
    return {
        "fps": fps,
        "steps_a_second": rate,
        "power_mw": {**power, "at_rest": at_rest, "in_action": in_action},
        "battery_wh": battery_wh,
        "battery_hours": _range(1e3 * battery_wh / np.maximum([power["high"], power["low"]], 1e-9))
        if battery_wh
        else None,
        "delay_ms": {
            **_range(total),
            "parts": {part: _range(ms) for part, ms in parts.items()},
            "passes_through": delays[0].passes_through,
            "pipelined": delays[0].pipelined_ms,
            "until_a_step": max(1e3 / rate - 1e3 / fps, 0),
            "keeps_up": bool(busy <= 1e3 / rate),
        },
    }


def _ends(low: Array, high: Array) -> Array:
    return np.array([low[0], high[1]])


def _range(ends: Array) -> f.Range:
    return {"low": float(ends[0]), "high": float(ends[1])}


def _split(parts: dict[str, Array]) -> f.PowerSplit:
    static, dynamic, host = (_range(parts[name]) for name in ("static", "dynamic", "host"))
    return {**_range(np.add.reduce(list(parts.values()))), "static": static, "dynamic": dynamic, "host": host}
