"""The resource report as plain data. Text, CSV and HTML are all rendered from it."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np

from s3t_deploy.compiler.passes.partition import assignments, stages
from s3t_deploy.mapping.activity import Activity, SpikeCounts, count_activity
from s3t_deploy.mapping.cost import Cost, estimate
from s3t_deploy.mapping.fit import fit_of
from s3t_deploy.mapping.mapped import Mapped
from s3t_deploy.mapping.mesh import DIRECTIONS
from s3t_deploy.mapping.placement import wired_traffic
from s3t_deploy.mapping.tiling import Core, Tiling
from s3t_deploy.mapping.usage import WORD_BYTES, Usage
from s3t_deploy.reports.paper import host_macs, paper_energy
from s3t_deploy.runtime.bundle import Bundle

Record = dict[str, Any]


def build_record(bundle: Bundle, mapped: Mapped, counts: SpikeCounts, origin: str) -> Record:
    tiling, profile, graph = mapped.tiling, bundle.manifest.profile, bundle.graph
    limits = Usage.limits(profile)
    activity = count_activity(mapped, counts) if counts.clips else None
    record: Record = {
        "basis": "estimated from the bundle and the target's profile; nothing has run on a chip",
        "static": activity is None,
        "bundle": str(bundle.path),
        "model": bundle.manifest.origin.model_dump() | {"window": graph.window},
        "target": profile.name,
        "partition": bundle.manifest.partition,
        "persons": "in-turn" if tiling.turns > 1 else "side-by-side",
        "fit": str(fit_of(tiling)),
        "chips": tiling.chips,
        "neurons": tiling.neurons(),
        "model_neurons": tiling.neurons(layers_only=True),
        "limited_by": tiling.scarcest[0],
        "lower_bound_cores": tiling.scarcest[1],
        "model_lower_bound_cores": math.ceil(tiling.neurons(layers_only=True) / limits.neurons),
        "pipeline_steps": tiling.schedule.latency,
        "limits": _resources(limits),
        "totals": _resources(Usage.total(core.usage for core in tiling.cores)),
        "mesh": asdict(mapped.placement.mesh),
        "placement": _placement(mapped, activity),
        "ops": [asdict(assignment) for assignment in assignments(graph)],
        "populations": _populations(tiling),
        "cores": _cores(mapped),
        "activity": None,
        "cost": None,
        "paper": None,
        "constants": [
            {"name": name, **fact.model_dump(mode="json"), "source": profile.sources.get(fact.source, fact.source)}
            for name, fact in profile.facts()
        ],
    }
    if activity is not None:
        cost = estimate(mapped, activity, host_macs(graph))
        record["activity"] = _activity(activity, counts, origin)
        record["cost"] = {key: _plain(value) for key, value in asdict(cost).items() if not key.startswith("core_")}
        record["paper"] = asdict(paper_energy(graph, counts.rate))
        for number, core in enumerate(record["cores"]):
            core |= _core_activity(number, activity, cost)
    record["cores"].sort(key=lambda core: (core["chip"], core["core"]))
    return record


def partition_summary(mapped: Mapped, counts: SpikeCounts) -> Record:
    tiling = mapped.tiling
    summary: Record = {"cores": len(tiling.cores), "chips": tiling.chips, "limited_by": tiling.scarcest[0]}
    summary["crossings"] = sum(isinstance(stage, tuple) for stage in stages(counts.graph))  # of a frame, each way
    if not counts.clips:
        return summary | {"latency_ms": None, "energy_mj": None}
    cost = estimate(mapped, count_activity(mapped, counts), host_macs(counts.graph))
    return summary | {"latency_ms": cost.latency_ms.tolist(), "energy_mj": cost.energy_mj["total"].tolist()}


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value.tolist() if isinstance(value, np.ndarray) else value


def _resources(usage: Usage) -> Record:
    """With None for a resource that the target does not limit."""
    amounts = usage._asdict() | {"synapse_bytes": usage.synapse_words * WORD_BYTES}
    return {name: None if amount == math.inf else int(amount) for name, amount in amounts.items()}


def _placement(mapped: Mapped, activity: Activity | None) -> Record:
    placement = mapped.placement
    traffic, steps = (activity.traffic, activity.steps) if activity else (wired_traffic(mapped.routes), 1)
    return {
        "seed": placement.seed,
        "traffic": "counted, a step" if activity else "one spike from every neuron",
        "spike_hops": placement.hops(*traffic) / steps,
        "random_spike_hops": placement.random_hops(*traffic) / steps,
    }


def _populations(tiling: Tiling) -> list[Record]:
    graph = tiling.schedule.graph
    layers = set(graph.layers)
    return [
        {
            "name": population.name,
            "role": "layer" if population.name in layers else "gate" if population.name in graph.by_name else "relay",
            "depth": tiling.schedule.depth[population.name],
            "neurons": tiling.positions * population.channels,
            "synapse_bytes": int(tiling.needs[population.name].synapse_words) * WORD_BYTES,
        }
        for population in tiling.schedule.populations
    ]


def _cores(mapped: Mapped) -> list[Record]:
    mesh, slots = mapped.placement.mesh, mapped.placement.slots
    limits = Usage.limits(mapped.tiling.profile)
    places = np.stack([*mesh.locate(slots), slots % mesh.cores], axis=1).tolist()
    return [
        {"chip": chip, "core": index, "x": x % mesh.columns, "y": y} | _core(core, limits)
        for core, (chip, x, y, index) in zip(mapped.tiling.cores, places, strict=True)
    ]


def _core(core: Core, limits: Usage) -> Record:
    shares = core.usage.shares(limits)
    fullest = max(shares, key=shares.__getitem__)
    neurons = sum(part.patch.size for part in core.slices)
    return _resources(core.usage) | {
        "neurons": neurons,
        "delay_neurons": int(core.usage.neurons) - neurons,
        "use": shares[fullest],
        "fullest": fullest,
        "slices": [
            {"population": part.population, "positions": list(part.patch[:2]), "channels": list(part.patch[2:])}
            for part in core.slices
        ],
    }


def _core_activity(number: int, activity: Activity, cost: Cost) -> Record:
    return {
        "spikes": int(activity.spikes[number]) / activity.clips,
        "synops": int(activity.kernel_synops[number] + activity.sparse_synops[number]) / activity.clips,
        "messages_in": int(activity.messages_in[number]) / activity.clips,
        "messages_out": int(activity.messages_out[number]) / activity.clips,
        "step_us": cost.core_step_us[number].tolist(),
        "dynamic_uj": cost.core_dynamic_uj[number].tolist(),
    }


def _activity(activity: Activity, counts: SpikeCounts, origin: str) -> Record:
    """Counts are means for a clip."""
    clips, loads = activity.clips, activity.link_loads
    return {
        "origin": origin,
        "clips": clips,
        "spikes": int(activity.spikes.sum()) / clips,
        "synops": int(activity.kernel_synops.sum() + activity.sparse_synops.sum()) / clips,
        "routing_synops": activity.routing_synops / clips,
        "messages": int(activity.messages_out.sum()) / clips,
        "messages_from_host": activity.from_host / clips,
        "messages_to_host": activity.to_host / clips,
        "firing_rates": {layer: counts.rate(layer) for layer in counts.graph.layers},
        "links": [
            {"x": x, "y": y, "direction": DIRECTIONS[way], "messages": int(loads[way, x, y]) / clips}
            for way, x, y in np.argwhere(loads).tolist()
        ],
    }
