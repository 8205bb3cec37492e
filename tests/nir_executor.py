"""Running a NIR file in nirtorch, with a handler for each stock node that follows NIR's published equations."""

from collections import defaultdict

import nir
import nirtorch
import numpy as np
import torch
from torch.nn import functional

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
    v, i = torch.zeros((2, *node.r.shape), dtype=torch.float64)

    def step(current):
        if hasattr(node, "tau_syn"):
            current = i.add_(DT / t(node.tau_syn) * (t(node.w_in) * current - i))
        tau = getattr(node, "tau", getattr(node, "tau_mem", None))
        v.add_(DT * t(node.r) * current if tau is None else DT / t(tau) * (t(node.v_leak) - v + t(node.r) * current))
        if not hasattr(node, "v_threshold"):
            return v.clone()
        fired = v > t(node.v_threshold)
        v.copy_(torch.where(fired, t(node.v_reset), v))
        return fired.double()

    return step


def delay(node):
    steps = t(node.delay / DT).round().long()
    line = [t(0 * node.delay)] * steps.max()
    return lambda x: line.insert(0, x) or torch.stack(line[: steps.max() + 1]).gather(0, steps[None])[0]


def convolution(node):
    sizes = (v if isinstance(v, str) else np.ravel(v).tolist() for v in (node.stride, node.padding, node.dilation))
    function = functional.conv1d if isinstance(node, nir.Conv1d) else functional.conv2d
    arguments = t(node.weight), t(node.bias), *sizes, int(node.groups)
    return lambda x: function(x, *arguments)


def pool(node):
    sizes = [v.tolist() for v in (node.kernel_size, node.stride, node.padding)]
    return lambda x: functional.avg_pool2d(x, *sizes, divisor_override=1 if isinstance(node, nir.SumPool2d) else None)


EQUATIONS = {
    **dict.fromkeys((nir.I, nir.IF, nir.LI, nir.LIF, nir.CubaLI, nir.CubaLIF), integrator),
    **dict.fromkeys((nir.Conv1d, nir.Conv2d), convolution),
    **dict.fromkeys((nir.SumPool2d, nir.AvgPool2d), pool),
    nir.Delay: delay,
    nir.Flatten: lambda node: torch.flatten,
    nir.Threshold: lambda node: lambda x: (x > t(node.threshold)).double(),
    nir.Scale: lambda node: lambda x: x * t(node.scale),
    nir.Linear: lambda node: lambda x: (t(node.weight) @ x[..., None])[..., 0],
    nir.Affine: lambda node: lambda x: t(node.weight) @ x + t(node.bias),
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


def run_graph(graph, frames):
    """Each node's output (time, ...) for a graph with one Input and one Output."""
    names, sent = {id(node): name for name, node in graph.nodes.items()}, defaultdict(list)

    def handler(node):
        equation = EQUATIONS[type(node)](node)
        return Step(lambda x: sent[names[id(node)]].append(equation(x)) or sent[names[id(node)]][-1])

    module, state = nirtorch.nir_to_torch(graph, dict.fromkeys(EQUATIONS, handler)), None
    for frame in frames:
        output, state = module(t(frame), state)
        sent["output"].append(output)
    return {name: torch.stack(values).numpy() for name, values in sent.items()}
