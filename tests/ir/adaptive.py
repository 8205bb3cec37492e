"""A kind of neuron that the product does not have, with all that a kind must state."""

from dataclasses import dataclass

import nir
import numpy as np

from s3t_deploy.ir.neurons import Neuron
from s3t_deploy.ir.nir_names import by_channel, facts_of, full, nested, whole
from s3t_deploy.runtime.engines.native.rules import Code


@dataclass(frozen=True, eq=False)
class Adaptive(Neuron):
    """An integrator whose threshold rises by `rise` with each spike, and then sinks by 1 a frame."""

    threshold: int
    rise: np.ndarray

    reason = "a test"
    needs = ("programmable_neurons",)
    state_words = 2

    def step(self, state, current):
        voltage = state[0] + current.astype(np.int64)
        fired = voltage > self.threshold + state[1]
        extra = np.maximum(state[1] - 1, 0) + fired * self.rise
        return fired.astype(np.uint8), np.stack([np.where(fired, 0, voltage), extra])

    def to_nir(self, shape):
        node = nir.IF(full(self.rise, shape), full(self.threshold, shape))
        return nested({"cell": node}, [("input", "cell"), ("cell", "output")], shape, neuron="adaptive")

    @classmethod
    def from_nir(cls, node, name):
        if facts_of(node).get("neuron") == "adaptive":
            cell = node.nodes["cell"]
            return cls(int(cell.v_threshold.max()), whole(by_channel(cell.r, name), name))


def _write(n, current):
    voltage, extra = n.state
    charged = voltage.value + current.to(32)
    fired = charged > extra.value + n.f["threshold"]
    voltage.value = charged.like(0).where(fired, charged)
    extra.value = (extra.value - 1).at_least(0) + n.array("rise").where(fired, 0)
    return fired


NATIVE = Code(_write)
