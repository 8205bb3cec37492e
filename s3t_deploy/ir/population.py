"""Neurons of one kind, with the synapse groups into them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from s3t_deploy.ir.arithmetic import Array
from s3t_deploy.ir.neurons import Neuron
from s3t_deploy.ir.signals import Shape, Signal
from s3t_deploy.ir.synapses import Synapses


@dataclass(frozen=True, eq=False)
class Population:
    """Each neuron's input is the sum of the groups."""

    name: str
    shape: Shape
    neuron: Neuron
    synapses: tuple[Synapses, ...]
    is_layer: bool = False  # one of the model's own, as against a gate or relay that compiling adds
    host: str = ""  # why it stays in float on the host, if it does

    @property
    def sources(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(source for group in self.synapses for source in group.sources))

    @property
    def signal(self) -> Signal:
        return self.neuron.sends(self.shape)

    def current(self, signals: Mapping[str, Array], frames: int, earlier: Mapping[str, Array] | None = None) -> Array:
        """Its input over some frames. `earlier` has the lagged sources' frames before those; else they are zeros.

        Sums are taken in float64, which is exact for every integer graph.
        """

        def lagged(source: str, lag: int) -> Array:
            if not lag:
                return signals[source]
            before = earlier[source][-lag:] if earlier else np.zeros((lag, *signals[source].shape[1:]))
            return before[:frames] if lag >= frames else np.concatenate([before, signals[source][: frames - lag]])

        currents = [
            self._applied(group, np.add.reduce([lagged(s, group.lag) for s in group.sources], dtype=np.float64))
            for group in self.synapses
        ]
        return sum(currents[1:], currents[0])

    def _applied(self, group: Synapses, x: Array) -> Array:
        """Float sums round by their order, so the host takes each frame and row alone, however many an engine has."""
        if not self.host:
            return group.apply(x)
        return np.array([[group.apply(np.ascontiguousarray(row)) for row in frame] for frame in x])
