"""Process graphs that the Lava benchmarks time. They are built inside Lava's worker."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy import sparse

from s3t_deploy.runtime.engines.lava import compat as lava
from s3t_deploy.runtime.engines.lava.layout import Layout, Link
from s3t_deploy.runtime.engines.lava.processes import Network, Stepped
from s3t_deploy.runtime.engines.lava.synapses import SynapseMachine, ends


class Silence:
    """A machine that only passes messages."""

    def __init__(self, sizes: Sequence[int]) -> None:
        self.messages = [np.zeros(size, np.int32) for size in sizes]

    def outputs(self) -> list[np.ndarray]:
        return self.messages

    def take(self, inputs: Sequence[np.ndarray]) -> None:
        pass


class Relay(lava.AbstractProcess):
    """In a neuron's place: it receives, then sends, within one step."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.a_in, self.s_out = lava.InPort(shape=(size,)), lava.OutPort(shape=(size,))

    def make_model(self) -> type:
        return _RelayModel


@lava.implements(proc=Relay, protocol=lava.LoihiProtocol)
@lava.requires(lava.CPU)
class _RelayModel(lava.PyLoihiProcessModel):
    a_in = lava.LavaPyType(lava.PyInPort.VEC_DENSE, np.int32)
    s_out = lava.LavaPyType(lava.PyOutPort.VEC_DENSE, np.int32)

    def run_spk(self) -> None:
        self.s_out.send(self.a_in.recv())


def only_messages(layout: Layout) -> Network:
    """The processes and channels of `to_lava`, with no arithmetic."""
    size = {name: math.prod(shape) for name, shape in layout.shapes.items()}
    neurons = {bank.name: Relay(size[bank.name]) for bank in layout.banks}
    network = Network(list(neurons.values()), outputs={name: each.s_out for name, each in neurons.items()})
    for depth, links in layout.links.items():
        sources, targets = ends(links)
        sizes = [size[name] for name in targets]
        process = Stepped(f"into {depth}", partial(Silence, sizes), [size[name] for name in sources], sizes)
        network.processes.append(process)
        for index, name in enumerate(sources):
            network.feed(name, process.inlet(index))
        for index, name in enumerate(targets):
            process.outlet(index).connect(neurons[name].a_in)
    return network


def one_projection(kind: str, link: Link, shapes: dict[str, tuple[int, int, int]]) -> Network:
    """The link leads from "x" to "y"."""
    weight, joints = link.group.weight.astype(np.int32), shapes["x"][1]
    if kind == "ours":
        sizes = ([math.prod(shapes[name])] for name in "xy")
        process = Stepped(kind, partial(SynapseMachine, [link], shapes), *sizes)
        return Network([process], {"x": [process.inlet(0)]}, {"y": process.outlet(0)}, np.int32)
    if kind == "stock Conv":
        process = lava.Conv(weight=weight[:, None, None], input_shape=(1, joints, weight.shape[1]), num_message_bits=24)
    else:
        blocks = sparse.csr_matrix(sparse.block_diag([2 * weight] * joints))
        process = lava.Sparse(weights=blocks, weight_exp=-1, num_message_bits=24)
    return Network([process], {"x": [process.s_in]}, {"y": process.a_out}, np.int32)
