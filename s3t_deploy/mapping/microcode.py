"""What of a schedule no stock process of Lava can run."""

from s3t_deploy.mapping.schedule import Schedule


def needs_microcode(plan: Schedule) -> dict[str, str]:
    """For each such population, why."""
    found = {}
    for each in plan.populations:
        causes = {
            each.neuron.reason: "programmable_neurons" in each.neuron.needs,
            f"it holds its state through {plan.period} steps a frame": plan.period > 1,
            "it drops what was sent before a reset": bool(plan.reset_steps) and any(g.deaf for g in each.synapses),
        }
        if any(causes.values()):
            found[each.name] = "; ".join(filter(causes.get, causes))
    return found
