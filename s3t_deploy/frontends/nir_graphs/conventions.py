"""What a NIR file does not say: its time step, and how its framework decays, fires and resets."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from s3t_deploy.errors import DeployError, listing, warn
from s3t_deploy.formats.bundle_v2 import Conventions
from s3t_deploy.frontends.nir_graphs.linear import Axes, each_element
from s3t_deploy.frontends.nir_graphs.reading import NirGraph, NirNode
from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.neurons.cuba import Cuba, Reset
from s3t_deploy.ir.signals import MAX_GRADED_PEAK

SPIKING = ("IF", "LIF", "CubaLIF", "Threshold")
NEURONS = (*SPIKING, "I", "LI", "CubaLI")
_SLOWEST_SHARE = 1e-3  # of a voltage that leaks a step; if every neuron leaks less, dt is probably too small


@dataclass(frozen=True)
class Framework:
    dt: float | None
    rules: str
    subtracts: bool = False
    exponential: bool = False
    several_spikes: bool = False
    on_ties: bool = False


FRAMEWORKS = {
    None: Framework(None, "NIR's own equations, by forward Euler; a neuron fires above its threshold"),
    "snntorch": Framework(1e-4, "snnTorch's rules: forward Euler", subtracts=True),
    "norse": Framework(1e-6, "Norse's rules: forward Euler, and a spike adds its whole weight to the current"),
    "sinabs": Framework(
        1,
        "Sinabs's rules: exponential decay, several spikes a step, and no IF voltage below -1",
        True,
        True,
        True,
        True,
    ),
    "spikingjelly": Framework(1e-4, "SpikingJelly's rules: a tie fires, and v starts at v_reset", on_ties=True),
    "rockpool": Framework(
        1e-3,
        "Rockpool's rules: exponential decay, several spikes a step, and r and w_in unused",
        True,
        True,
        True,
        True,
    ),
}


def settle(graph: NirGraph, asked: Conventions) -> tuple[Conventions, list[str]]:
    """(the conventions with nothing left open, each assumption in words)."""
    framework, kinds = FRAMEWORKS[asked.framework], {node.kind for node in graph.nodes.values()}
    dt, basis = _time_step(graph, asked)
    reset = asked.reset or ("subtract" if framework.subtracts else "zero")
    assumed = [framework.rules, f"dt = {dt:g} s, {basis}"] if dt else [framework.rules]
    # The graphs of the NIR paper, which an early NIR wrote, were trained without snnTorch's delay.
    is_early = graph.version.startswith("0.")
    late = asked.framework == "snntorch" and not is_early if asked.reset_delay is None else asked.reset_delay
    if kinds & set(SPIKING[:3]):
        how = "by subtracting the threshold" if reset == "subtract" else "to v_reset"
        why = "as given" if asked.reset else f"the default of {asked.framework or 'NIR'}; --reset changes it"
        assumed.append(f"reset {how}, {why}")
        if asked.framework == "snntorch" or late:
            assumed.append(f"reset_delay={late}, which the file does not say; --{'no-' * late}reset-delay changes it")
        if not asked.framework and not asked.reset:
            warn(
                "A NIR file does not say how its neurons reset, so they reset to v_reset. snnTorch, Sinabs and "
                "Rockpool subtract by default: name the framework with --from, or pass --reset zero or subtract."
            )
    return Conventions(framework=asked.framework, dt=dt, reset=reset, reset_delay=late), assumed


def _taus(graph: NirGraph) -> Iterator[tuple[NirNode, Array]]:
    for node in graph.nodes.values():
        for key in ("tau", "tau_mem", "tau_syn") if node.kind in NEURONS else ():
            if key in node.values:
                if (node[key] <= 0).any():
                    raise node.fault(f"has a {key} of {node[key].min():g}, and a time constant is positive")
                yield node, node[key]


def _time_step(graph: NirGraph, asked: Conventions) -> tuple[float | None, str]:
    framework, taus = FRAMEWORKS[asked.framework], list(_taus(graph))
    dt, basis = asked.dt, "as given"
    if dt is None and (hint := _hint(graph, asked.framework)):
        dt, basis = hint, "as the file's r and tau imply; --dt changes it"
    elif dt is None:
        dt, basis = framework.dt, f"the default of {asked.framework}'s exporter; --dt changes it"
    if dt is None:
        if timed := [node.name for node in graph.nodes.values() if node.kind in {*NEURONS, "Delay"} - {"Threshold"}]:
            raise DeployError(
                f"A NIR file does not say how long a step is, and {listing(timed, 3)} depend on it. Name the "
                "framework that wrote it with --from, or pass --dt SECONDS."
            )
        return None, ""
    node, shortest = min(((node, tau.min()) for node, tau in taus), key=lambda pair: pair[1], default=(None, np.inf))
    if asked.framework == "norse" and dt > 1.001 * shortest >= dt**2:
        dt, basis = dt**2, f"the square of {dt:g}, since Norse's exporter multiplies each tau by its dt"
    if node and dt > 1.001 * shortest and not framework.exponential:
        raise node.fault(
            f"has a tau of {shortest:g} s, shorter than a step of {dt:g} s", "Pass the right --dt or --from"
        )
    if np.isfinite(shortest) and dt < _SLOWEST_SHARE * shortest and asked.dt is None:
        warn(f"At dt = {dt:g} s, no time constant is under {shortest / dt:,.0f} steps. If that is wrong, pass --dt.")
    return dt, basis


def _hint(graph: NirGraph, framework: str | None) -> float | None:
    """Exporters that let an input count whole put dt into r or w_in. All such nodes must agree on it."""
    hints = []
    for node in (node for node in graph.nodes.values() if node.kind in NEURONS and "r" in node.values):
        tau, r = node.values.get("tau", node.values.get("tau_mem")), node["r"]
        if (r > 1.001).all() and (tau is None or tau.shape == r.shape):
            if framework == "rockpool" and tau is not None:
                from scipy.special import lambertw

                hints.append(tau * lambertw(1 / r).real)  # r = exp(-dt / tau) * tau / dt
            elif framework in (None, "snntorch", "spikingjelly"):
                hints.append((1 if tau is None else tau) / r)
    steps = np.concatenate([np.ravel(hint) for hint in hints]) if hints else np.zeros(0)
    if not steps.size or not np.allclose(steps, dt := float(f"{steps[0]:.3g}"), rtol=1e-4, atol=0):
        return None
    # With no framework named, r may be a real resistance; only a power of ten is then taken for a step.
    return dt if framework or (np.log10(dt) % 1 == 0 and dt <= 1e-3) else None


def dynamics(node: NirNode, axes: Axes, rules: Conventions, feeds_itself: bool) -> Cuba:
    """With each constant at the full shape."""
    name, framework, dt = rules.framework, FRAMEWORKS[rules.framework], rules.dt or 1

    def value(key: str, default: float | None = None) -> Array:
        return each_element(node, key, axes, default)

    def leak(key: str) -> Array:
        return -np.expm1(-dt / value(key)) if framework.exponential else np.minimum(dt / value(key), 1)

    zero = np.zeros(axes)
    keep_current, keep, bias, gain = zero, zero, zero, zero + 1
    if node.kind in ("I", "IF"):
        keep, gain = zero + 1, value("r") * (1 if name in ("sinabs", "norse", "rockpool") else dt)
    elif node.kind != "Threshold":
        share = leak("tau_mem" if node.kind.startswith("Cuba") else "tau")
        keep, bias, gain = 1 - share, share * value("v_leak", 0), gain if name == "rockpool" else share * value("r")
    if node.kind.startswith("Cuba"):
        keep_current = 1 - leak("tau_syn")
        if name != "norse":
            gain = gain * (keep_current if name == "rockpool" else leak("tau_syn") * value("w_in", 1))
    if node.kind not in SPIKING[:3]:
        threshold = value("threshold") if node.kind == "Threshold" else zero
        kind: Reset = "zero" if node.kind == "Threshold" else "none"
        return Cuba(keep_current, keep, zero, bias, threshold, zero, zero, zero - np.inf, kind, False, 1, gain)
    threshold, v_reset = value("v_threshold"), value("v_reset", 0)
    if framework.several_spikes and (threshold <= 0).any():
        raise node.fault(f"has a threshold that is not positive, which {name} cannot divide by", "Check --from")
    floor = zero - (1 if (name, node.kind) == ("sinabs", "IF") else np.inf)
    voltages = threshold, v_reset * (rules.reset == "zero"), v_reset * (name == "spikingjelly"), floor
    firing = _reset(rules, node.kind == "CubaLIF" or feeds_itself), framework.on_ties
    return Cuba(
        keep_current, keep, zero, bias, *voltages, *firing, MAX_GRADED_PEAK if framework.several_spikes else 1, gain
    )


def _reset(rules: Conventions, blanks: bool) -> Reset:
    """With its delay, snnTorch's reset to zero is the plain one for `Leaky` alone."""
    if rules.reset == "zero":
        return "zero-late" if rules.reset_delay and blanks else "zero"
    return "subtract-late" if rules.reset_delay else "subtract-both" if rules.framework == "snntorch" else "subtract"
