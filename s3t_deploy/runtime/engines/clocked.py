"""Neurons on a chip's clock, for engines that go step by step."""

import numpy as np

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.neurons import Neuron
from s3t_deploy.mapping.clock import Clock


class ClockedNeurons:
    def __init__(self, neuron: Neuron, shape: tuple[int, ...], clock: Clock) -> None:
        self.neuron, self.shape, self.clock, self.steps = neuron, shape, clock, 0
        self.state, self.gathered = neuron.rest(shape), np.zeros(shape, np.int64)

    def step(self, current: Array) -> Array:
        """What they send, given what arrives in this step."""
        step, self.steps = self.steps, self.steps + 1
        current = self.gathered + current
        if not self.clock.updates(step):
            self.gathered = current
            return np.zeros(self.shape, np.uint8)
        sent, self.state = self.neuron.step(
            self.neuron.rest(self.shape) if self.clock.clears(step) else self.state, current
        )
        self.gathered = np.zeros(self.shape, np.int64)
        return sent
