"""Seeded NIR graphs with every kind of node, for a step of 1e-4 s."""

import itertools

import nir
import numpy as np

DT = 1e-4
SPIKING = ["IF", "LIF", "CubaLIF", "Threshold"]


def chain(*nodes, shape):
    named = {"input": nir.Input(np.array(shape))} | {f"n{index}": node for index, node in enumerate(nodes)}
    named["output"] = nir.Output(np.array([1]))
    return nir.NIRGraph(named, list(itertools.pairwise(named)), type_check=False)


def lif(size, steps=5.0, threshold=1.0):
    ones = np.ones(size)
    return nir.LIF(ones * steps * DT, ones * steps, 0 * ones, ones * threshold)


class Builder:
    def __init__(self, seed):
        self.random, self.nodes, self.edges = np.random.default_rng(seed), {}, []

    def add(self, node, *sources):
        self.nodes[name := f"n{len(self.nodes)}"] = node
        self.edges += [(source, name) for source in sources]
        return name

    def maybe(self, chance=0.5):
        return self.random.random() < chance

    def between(self, low, high, shape):
        """One value for all, for each channel or for each neuron."""
        axes = self.random.choice([0, 0, 1, len(shape)])
        return self.random.uniform(low, high, (*shape[:axes], *[1] * (len(shape) - axes))) + np.zeros(shape)

    def neurons(self, kind, shape):
        steps, synapse, threshold = (self.between(*ends, shape) for ends in ((2, 8), (1.2, 3), (0.6, 1.2)))
        firing = {"v_threshold": threshold, "v_reset": self.between(-0.3, 0.2, shape) * self.maybe(0.3)}
        leaky = {"r": steps * self.random.uniform(0.7, 1.2), "v_leak": self.between(-0.1, 0.3, shape) * self.maybe()}
        if kind == "Threshold":
            return nir.Threshold(threshold / 2)
        fields = {"r": 0.9 / DT + np.zeros(shape)} if kind in ("I", "IF") else leaky | {"tau": steps * DT}
        if kind.startswith("Cuba"):
            fields = leaky | {"tau_mem": steps * DT, "tau_syn": synapse * DT, "w_in": self.between(0.8, 1.5, shape)}
        return getattr(nir, kind)(**fields, **(firing if kind in SPIKING else {}))

    def weights(self, *shape, gain=1.0):
        fan_in = np.prod(shape[1:])
        return gain * self.random.normal(1 / fan_in, 1.3 / fan_in**0.5, shape)

    def matrix(self, outputs, inputs, gain=1.0, bias=True):
        weight = self.weights(outputs, inputs, gain=gain)
        return nir.Affine(weight, self.random.normal(0, 0.1, outputs)) if bias and self.maybe() else nir.Linear(weight)

    def images(self, source, shape):
        rank, groups = len(shape) - 1, self.random.choice([1, 2])
        kernel, stride, dilation, padding = (self.random.integers(low, low + 2, rank) for low in (2, 1, 1, 0))
        space = (np.array(shape[1:]) + 2 * padding - dilation * (kernel - 1) - 1) // stride + 1
        if self.maybe(0.25):
            stride, padding, space = stride * 0 + 1, "same", np.array(shape[1:])
        sizes = [v if isinstance(v, str) else v.item() if rank == 1 else v for v in (stride, padding, dilation)]
        weights, bias = self.weights(4, shape[0] // groups, *kernel), self.random.normal(0, 0.1, 4)
        kind, stated = (nir.Conv1d, shape[1]) if rank == 1 else (nir.Conv2d, shape[1:])
        name = self.add(kind(stated, weights, *sizes, groups, bias), source)
        name = self.add(self.neurons(self.random.choice(SPIKING), (4, *space)), name)
        if rank == 2 and self.maybe(0.7):
            size, step, pad = np.array([2, 2]), self.random.integers(1, 3, 2), self.random.integers(0, 2, 2)
            name = self.add((nir.SumPool2d if self.maybe() else nir.AvgPool2d)(size, step, pad), name)
            space = (space + 2 * pad - size) // step + 1
        return self.add(nir.Flatten(np.array([4, *space]), 0), name), 4 * int(np.prod(space))


def random_graph(seed, real=True):
    """(the graph, its input (samples, time, ...)). With `real`, some neurons send real numbers."""
    b = Builder(seed)
    shape = [(10,), (2, 11), (2, 8, 9)][seed % 3]
    name = b.add(nir.Input(np.array(shape)))
    name, size = (name, 10) if len(shape) == 1 else b.images(name, shape)
    into = [b.add(b.matrix(12, size), name)]
    if b.maybe():
        late = b.add(b.matrix(12, size, 0.5), name)
        into.append(b.add(nir.Delay(np.rint(b.between(0, 3, (12,))) * DT), late))
    first = b.add(b.neurons(b.random.choice(SPIKING[:3]), (12,)), *into)
    name = b.add(nir.Scale(b.between(0.5, 1.5, (12,))), first) if b.maybe() else first
    kind = b.random.choice([*SPIKING, *["LI", "CubaLI"] * real])
    second = b.add(b.neurons(kind, (8,)), b.add(b.matrix(8, 12), name))
    for source, width in ((first, 12), (second, 8)):
        if b.maybe(0.4):  # nirtorch gives a cycle's bias one step later than snnTorch and we do
            b.edges.append((b.add(b.matrix(12, width, 0.3, bias=False), source), first))
    into = b.add(b.matrix(5, 8), second), b.add(b.matrix(5, 12, 0.5), first)
    last = b.add(b.neurons(b.random.choice([*SPIKING, *["I", "LI", "CubaLI"] * real]), (5,)), *into)
    b.add(nir.Output(np.array([5])), last)
    counts = b.random.poisson(0.3, (3, 30, *shape)).clip(0, 3).astype(np.uint8)
    return nir.NIRGraph(b.nodes, b.edges, type_check=False), counts
