"""Our counts and energy for one block on `loihi1`, against SANA-FE running the same cores.

SANA-FE has no periodic reset, so each population is let run only while the clip passes through it.
The host's spikes come from input neurons on spare cores.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import sanafe
import torch
import yaml

import s3t_deploy
from benchmarks.common import SCRATCH, checkpoint, first_clip
from s3t_deploy.ir.chip_ops import FixedLif
from s3t_deploy.mapping.activity import SpikeCounts, count_activity
from s3t_deploy.mapping.cost import estimate
from s3t_deploy.mapping.mapped import Mapped, map_graph
from s3t_deploy.mapping.tables import SliceTable, SynapseTable
from s3t_deploy.runtime.bundle import load_bundle
from s3t_deploy.runtime.engines.backends import open_engine
from s3t_deploy.runtime.engines.base import input_signals
from s3t_deploy.skeletons.sources import read_clip
from s3t_deploy.workflows.inputs import prepare_one, read_options

NEURONS_A_CORE = 1024
SILENT = {"bias": 0.0, "threshold": 1e12}


def one_block() -> Path:
    weights = torch.load(checkpoint("ucla-small"), weights_only=True)["model_state_dict"]
    torch.save({key: value for key, value in weights.items() if "blocks.1." not in key}, SCRATCH / "block.pt")
    config = yaml.safe_load(checkpoint("ucla-small").with_name("config.yaml").read_text())
    config["model_args"]["depth"] = 1
    (SCRATCH / "config.yaml").write_text(yaml.safe_dump(config))
    return s3t_deploy.export(SCRATCH / "block.pt", "loihi1", out=SCRATCH / "block").bundle


def synapses(table: SynapseTable, part: SliceTable) -> Iterator[tuple[int, int, int, int, float]]:
    """(source position, source channel, position, channel, weight) of each non-zero synapse."""
    p0, p1, c0, c1 = part.patch
    if table.kind == "routing":
        for c, i, j in np.argwhere(table.weight).tolist():
            yield table.heard.first_position + j, c0 + c, p0 + i, c0 + c, float(table.weight[c, i, j])
    elif table.kind == "kernel":
        entries = [(i, c0 + o, float(table.weight[i, o])) for i, o in np.argwhere(table.weight).tolist()]
        yield from ((p, i, p, o, weight) for p in range(p0, p1) for i, o, weight in entries)
    else:
        yield from ((p, c, p, c, float(table.weight)) for p in range(p0, p1) for c in range(c0, c1))


def build(mapped: Mapped, signals: dict[str, np.ndarray]) -> Any:
    schedule, positions = mapped.tiling.schedule, mapped.tiling.positions
    architecture, network = sanafe.load_loihi(), sanafe.Network()
    cores, neurons = architecture.cores(), {}
    spare = (core for slot, core in enumerate(cores) if slot not in mapped.placement.slots)
    for name in (*schedule.by_name, *schedule.taps):
        group = network.create_neuron_group(name, positions * schedule.channels(name), soma_hw_name="loihi_lif")
        neurons[name] = np.array(list(group.neurons), object).reshape(positions, -1)
    for name, tap in schedule.taps.items():
        wait = [False] * (schedule.depth[tap.source] + tap.delay)
        trains = signals[tap.source].reshape(schedule.graph.window, -1).T.astype(bool).tolist()
        for index, (neuron, train) in enumerate(zip(neurons[name].flat, trains, strict=True)):
            if index % NEURONS_A_CORE == 0:
                core = next(spare)
            unit = f"loihi_inputs[{index % NEURONS_A_CORE}]"
            neuron.set_attributes(soma_hw_name=unit, model_attributes={"spikes": wait + train})
            neuron.map_to_core(core)
    for number, slot in enumerate(mapped.placement.slots):
        for part in mapped.tables[number].slices:
            leak = part.neuron.keep / 4096 if isinstance(part.neuron, FixedLif) else 0.0
            for neuron in neurons[part.population][part.patch.where].flat:
                neuron.set_attributes(model_attributes=SILENT | {"leak_decay": leak, "force_update": True})
                neuron.map_to_core(cores[slot])
            connect(part, neurons)
    chip = sanafe.SpikingChip(architecture)
    chip.load(network)
    return chip


def connect(part: SliceTable, neurons: dict[str, np.ndarray]) -> None:
    if any(table.delay for table in part.synapses):
        for neuron in neurons[part.population][part.patch.where].flat:
            neuron.set_attributes(dendrite_hw_name="loihi_dendrites_delay")
    for table in part.synapses:
        unit = "loihi_sparse_synapse" if table.kind == "routing" or table.delay else "loihi_conv_synapse"
        delay = {"delay": table.delay} if any(other.delay for other in part.synapses) else {}
        for p, c, position, channel, weight in synapses(table, part):
            for source in table.sources:
                target = neurons[part.population][position, channel]
                neurons[source][p, c].connect_to_neuron(target, {"weight": weight} | delay, unit)


def run(chip: Any, mapped: Mapped) -> dict[str, float]:
    schedule, totals = mapped.tiling.schedule, defaultdict(float)
    groups, window = chip.mapped_neuron_groups, schedule.graph.window
    for step in range(window + schedule.latency):
        for population in schedule.populations:
            frame, cell = step - schedule.depth[population.name], population.neuron
            for index, neuron in enumerate(groups[population.name] if frame in (0, window) else ()):
                if isinstance(cell, FixedLif):
                    live = {
                        "bias": float(cell.bias[index % population.channels]) / 64,
                        "threshold": float(cell.threshold),
                    }
                else:
                    live = {"threshold": float(cell.level)}
                neuron.set_attributes(model_attributes=SILENT if frame else live)
        with redirect_stdout(None):
            result = chip.sim(1, timing_model="simple")
        totals["spikes"] += result["neurons_fired"]
        totals["synaptic operations"] += result["spikes"]
        totals["dynamic energy (uJ)"] += result["energy"]["total"] * 1e6
    return totals


def main() -> None:
    bundle = load_bundle(one_block())
    clip = prepare_one(read_clip(first_clip(), read_options(bundle.manifest, None, None)), bundle.manifest)
    with open_engine(bundle, "native") as engine:
        simulated = engine.run(clip[None], record=True)
    mapped, counts = map_graph(bundle.graph, bundle.manifest.profile), SpikeCounts(bundle.graph)
    counts.add(simulated)
    activity = count_activity(mapped, counts)
    ours = {
        "spikes": activity.spikes.sum(),
        "synaptic operations": activity.kernel_synops.sum() + activity.sparse_synops.sum(),
        "dynamic energy (uJ)": estimate(mapped, activity, 0).energy_mj["dynamic"][0] * 1e3,
    }
    signals = simulated.signals | input_signals(clip[:, None])
    theirs = run(build(mapped, signals), mapped)
    theirs["spikes"] -= sum(signals[tap.source].sum() for tap in mapped.tiling.schedule.taps.values())  # the host's
    print(f"One block of ucla-small on {len(mapped.tiling.cores)} loihi1 cores, one clip (both simulated)")
    for name, value in ours.items():
        print(f"  {name:<22} ours {value:>13,.1f}   SANA-FE {theirs[name]:>13,.1f}   ratio {value / theirs[name]:.4f}")


if __name__ == "__main__":
    main()
