"""Running a NIR file in nirtorch, with a handler for each stock node that follows NIR's published equations."""

from collections import defaultdict

import nir
import nirtorch
import numpy as np
import torch

DT = 1e-4


class Step(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def t(array):
    return torch.tensor(np.asarray(array, np.float64))


def integrator(node):
    v = torch.zeros(node.tau.shape, dtype=torch.float64)

    def step(current):
        v.add_(DT / t(node.tau) * (t(node.v_leak) - v + t(node.r) * current))
        if isinstance(node, nir.LI):
            return v.clone()
        fired = v > t(node.v_threshold)
        v.copy_(torch.where(fired, t(node.v_reset), v))
        return fired.double()

    return step


def delay(node):
    line = [torch.zeros(node.delay.shape)] * round(node.delay.item(0) / DT)
    return lambda x: line.append(x) or line.pop(0)


EQUATIONS = {
    nir.LIF: integrator,
    nir.LI: integrator,
    nir.Delay: delay,
    nir.Threshold: lambda node: lambda x: (x > t(node.threshold)).double(),
    nir.Scale: lambda node: lambda x: x * t(node.scale),
    nir.Linear: lambda node: lambda x: (t(node.weight) @ x[..., None])[..., 0],
    nir.Conv1d: lambda node: lambda x: torch.nn.functional.conv1d(x, t(node.weight), t(node.bias)),
}


def flattened(graph):
    """nirtorch takes one Input and one Output, so ports become Scales of 1, and nested graphs are inlined."""
    nodes, edges = {}, []
    for name, node in graph.nodes.items():
        if isinstance(node, nir.NIRGraph):
            inner, links = flattened(node)

            def renamed(key, name=name):
                return name if key == "output" else f"{name}.{key}"

            nodes |= {renamed(key): each for key, each in inner.items()}
            edges += [(renamed(a), renamed(b)) for a, b in links]
        else:
            is_port = isinstance(node, nir.Input | nir.Output)
            nodes[name] = nir.Scale(np.ones(node.input_type["input"])) if is_port else node
    return nodes, edges + [(a, f"{b}.input" if f"{b}.input" in nodes else b) for a, b in graph.edges]


def run_nir(path, signals):
    """Every node's output (frames, joints, channels), given the stage's inputs in that layout."""
    nodes, edges = flattened(nir.read(path))
    names, sent = {id(node): name for name, node in nodes.items()}, defaultdict(list)

    def handler(node):
        name, equation = names[id(node)], EQUATIONS[type(node)](node)

        def step(x):
            output = t(signals[name[3:]][int(x)].T) if name.startswith("in.") else equation(x)
            sent[name].append(output.numpy().T)
            return output

        return Step(step)

    edges += [("frame", name) for name in nodes if name.startswith("in.")]
    edges += [(next(name for name in nodes if name.startswith("out.")), "end")]
    ends = {"frame": nir.Input(np.array([1])), "end": nir.Output(np.array([1]))}
    module = nirtorch.nir_to_torch(
        nir.NIRGraph(nodes | ends, edges, type_check=False), dict.fromkeys(EQUATIONS, handler)
    )
    for frame in range(len(signals["start"])):
        module(torch.tensor(frame))
    return {name: np.array(values) for name, values in sent.items()}
