"""Estimated time and energy, from counted activity and a profile's constants. No chip was measured.

Every figure is a pair [low, high]: the same formula on the two ends of each constant's range.
"""

from dataclasses import dataclass

import numpy as np

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.mapping.activity import Activity
from s3t_deploy.mapping.mapped import Mapped


@dataclass(frozen=True, eq=False)
class Cost:
    step_us: Array  # on the chips, without the host
    step_parts_us: dict[str, Array]  # the step is the largest of these
    busiest: list[str]  # the part that sets the step, at each end
    steps_a_clip: int  # from the first frame in to the last logits out
    host_round_trips: int  # in that time
    idle_steps: int  # after each clip, until the next reset
    latency_ms: Array
    latency_parts_ms: dict[str, Array]
    clips_a_second: Array
    energy_mj: dict[str, Array]  # a clip: dynamic, static, host and total
    dynamic_mj: dict[str, Array]  # by cause
    core_step_us: Array  # (cores, 2)
    core_dynamic_uj: Array  # (cores, 2), a clip


def estimate(mapped: Mapped, activity: Activity) -> Cost:
    tiling, a = mapped.tiling, activity
    profile, graph = tiling.profile, tiling.schedule.graph
    constants = {name: np.array(fact.value) for name, fact in profile.costs}

    def spent(**counts: Array) -> Array:
        """(..., 2): each count times the constant that it is named after, summed."""
        return np.add.reduce([np.multiply.outer(count, constants[name]) for name, count in counts.items()])

    updates = np.array([sum(part.patch.size for part in core.slices) for core in tiling.cores]) * a.steps
    crossing = mapped.placement.mesh.between_chips()
    inside = np.where(crossing, 0, a.link_loads)
    core_ns = {
        "neuron updates": spent(neuron_ns=updates, spike_ns=a.spikes, message_out_ns=a.messages_out),
        "synaptic operations": spent(
            kernel_synop_ns=a.kernel_synops, sparse_synop_ns=a.sparse_synops, message_in_ns=a.messages_in
        ),
    }
    busiest_ns = {name: ns.max(axis=0) for name, ns in core_ns.items()} | {
        "mesh link": np.maximum(spent(hop_east_west_ns=inside[:2].max()), spent(hop_north_south_ns=inside[2:].max())),
        "link between chips": spent(chip_link_ns=(a.link_loads * crossing).sum(axis=2).max()),
    }
    parts = {name: ns / a.steps / 1e3 for name, ns in busiest_ns.items()} | {"barrier": constants["barrier_us"]}
    step_us = np.maximum(np.max(list(parts.values()), axis=0), 1e-9)

    # Where the chip waits for the host in mid-pipeline, every step holds a round trip; else a clip holds one.
    interleaved = sum(stage.on_chip for stage in graph.stages()) > 1
    turn_steps = round(a.steps / a.clips / tiling.turns)
    fed_steps, idle = turn_steps * tiling.turns, profile.reset_steps(turn_steps) - turn_steps
    idle *= not a.by_frame
    if profile.capabilities.periodic_reset.value or a.by_frame:  # each turn is padded to an allowed interval
        period_steps, resets = fed_steps + idle * tiling.turns, 0
        steps = period_steps - idle + tiling.schedule.latency
    else:  # the pipeline drains, and the host clears it, after each turn
        steps = period_steps = fed_steps + tiling.schedule.latency * tiling.turns
        resets = tiling.turns
    # Biases make idle steps fire: from not at all to as much as others.
    with_idle = np.array([1, 1 + idle / turn_steps])

    def trips(steps: int) -> int:
        return (steps if interleaved else 1) + resets

    latency_us, period_us = (n * step_us + trips(n) * constants["host_round_trip_us"] for n in (steps, period_steps))
    core_pj = {
        "synapses": spent(kernel_synop_pj=a.kernel_synops, sparse_synop_pj=a.sparse_synops) * with_idle,
        "neurons": spent(neuron_pj=updates * period_steps / fed_steps) + spent(spike_pj=a.spikes) * with_idle,
        "messages": spent(message_out_pj=a.messages_out) * with_idle,
    }
    hops_pj = spent(hop_east_west_pj=a.link_loads[:2].sum(), hop_north_south_pj=a.link_loads[2:].sum()) * with_idle
    dynamic = {name: pj.sum(axis=0) / a.clips / 1e9 for name, pj in core_pj.items()} | {"hops": hops_pj / a.clips / 1e9}
    energy = {
        "dynamic": np.add.reduce(list(dynamic.values())),
        "static": tiling.chips * constants["static_w"] * period_us / 1e3,
        "host": graph.host_macs() * a.frames / a.clips * constants["host_mac_pj"] / 1e9,
    }
    return Cost(
        step_us=step_us,
        step_parts_us=parts,
        busiest=[max(parts, key=lambda name: parts[name][end]) for end in (0, 1)],
        steps_a_clip=steps,
        host_round_trips=trips(steps),
        idle_steps=idle * tiling.turns,
        latency_ms=latency_us / 1e3,
        latency_parts_ms={
            "chip steps": steps * step_us / 1e3,
            "host round trips": (latency_us - steps * step_us) / 1e3,
        },
        clips_a_second=1e6 / period_us[::-1],
        energy_mj=energy | {"total": np.add.reduce(list(energy.values()))},
        dynamic_mj=dynamic,
        core_step_us=np.maximum(*core_ns.values()) / a.steps / 1e3,
        core_dynamic_uj=np.add.reduce(list(core_pj.values())) / a.clips / 1e6,
    )
