"""A bundle's chip stages as Lava processes, for a caller who connects and runs them."""

from dataclasses import dataclass
from typing import Any

from s3t_deploy.files import PathLike
from s3t_deploy.mapping.schedule import schedule
from s3t_deploy.runtime.bundle import load_bundle
from s3t_deploy.runtime.defaults import DEFAULT_BUNDLE
from s3t_deploy.runtime.engines.lava.install import require_lava
from s3t_deploy.runtime.engines.lava.layout import lay_out


@dataclass(frozen=True, eq=False)
class Inlet:
    """Send `signal` to each of `ports`, a frame every period, from `first_step` on. Steps count from 0."""

    signal: str  # a host stage's output, or "start": 1 at every joint in a clip's first frame
    ports: list[Any]
    channels: int
    first_step: int


@dataclass(frozen=True, eq=False)
class Outlet:
    """`port` carries a population's first frame at `first_step`, in these of its channels."""

    port: Any
    channels: slice
    first_step: int


@dataclass(frozen=True, eq=False)
class LavaNetwork:
    """A port's values are in the order (persons, joints, channels)."""

    processes: list[Any]
    inlets: list[Inlet]
    outlets: dict[str, Outlet]  # for every population
    persons: int
    joints: int
    window: int | None  # frames of a clip; None if it never resets
    needs_microcode: list[str]  # the names of the processes that are not stock Lava
    run_config: Any  # Lava's fixed-point simulation; a hardware back end takes its own
    reset_steps: int | None  # from the first frame of a clip to that of the next, with the idle steps between
    period: int  # steps a frame


def lava_network(bundle: PathLike = DEFAULT_BUNDLE) -> LavaNetwork:
    """Build and connect the processes, with stock Conv, Sparse and DelaySparse synapses. Nothing is started."""
    require_lava()
    from s3t_deploy.runtime.engines.lava.build import to_lava

    loaded = load_bundle(bundle)
    graph, plan = loaded.graph, schedule(loaded.graph, loaded.profile)
    network = to_lava(lay_out(plan, loaded.profile, stock=True))
    inlets = [
        Inlet(tap.source, network.inputs[name], plan.shape(name).channels, plan.depth[tap.source] + tap.delay)
        for name, tap in plan.taps.items()
    ]
    outlets = {
        p.name: Outlet(network.outputs[p.name], slice(0, p.shape.channels), plan.depth[p.name])
        for p in plan.populations
    }
    ours = [process.name for process in network.processes if hasattr(process, "make_model")]
    sizes = graph.copies, graph.inputs[0].signal.shape.positions, graph.reset
    return LavaNetwork(
        network.processes, inlets, outlets, *sizes, ours, network.run_config(), plan.reset_steps, plan.period
    )
