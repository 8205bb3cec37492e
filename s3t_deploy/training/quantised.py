"""The exporter's own quantiser in the training loop.

Before each forward pass the model is lowered and quantised as `export` would do it. Each layer then gets the
difference between its integer and its float current added, and gradients pass straight through the rounding.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from s3t_deploy.compiler.pipeline import Choices, compile_graph
from s3t_deploy.frontends.s3t_lowering import lower
from s3t_deploy.hw_profiles.schema import Profile
from s3t_deploy.ir.arithmetic import VOLTAGE_UNIT
from s3t_deploy.ir.graph import by_kind
from s3t_deploy.ir.neurons import FixedLif, Lif
from s3t_deploy.ir.population import Population
from s3t_deploy.ir.synapses import Kernel, Routing
from s3t_deploy.models import s3t_former

_APPLIED: dict[type, Callable[[Any, Any], Any]] = {
    Kernel: lambda weight, x: x @ weight.T,
    Routing: lambda weight, x: torch.einsum("hij,tnjhd->tnihd", weight, x.unflatten(3, (len(weight), -1))).flatten(3),
}


class QuantiserInLoop:
    def __init__(self, model: s3t_former.S3TFormer, window: int, profile: Profile, bits: int) -> None:
        self.model, self.window, self.profile, self.bits = model, window, profile, bits
        self.spikes: dict[str, Tensor] = {}
        rounded = compile_graph(lower(model, window), profile, Choices(bits)).bits
        model.data_bn.register_forward_pre_hook(self._quantise)  # the first module to run
        for name, module in model.named_modules():
            if isinstance(module, s3t_former.Lif):
                module.register_forward_hook(partial(self._keep, name))
            if name in rounded:
                module.register_forward_pre_hook(partial(self._add_error, name))

    def _quantise(self, _module: nn.Module, _inputs: object) -> None:
        for module in self.model.modules():  # the export folds running statistics, so training must use them too
            if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d):
                module.eval()
        self.graph = lower(self.model, self.window)
        self.quantised = compile_graph(self.graph, self.profile, Choices(self.bits))

    def _keep(self, name: str, _module: nn.Module, _inputs: object, spikes: Tensor) -> None:
        self.spikes[name] = spikes

    def _signal(self, name: str) -> Tensor:
        """A layer's spikes, or those of a gate that lowering added."""
        if name in self.spikes:
            return self.spikes[name]
        first, second = self.graph.by_name[name].sources
        if name.endswith("k_and_v"):
            return self.spikes[first] * self.spikes[second]
        change = s3t_former.frame_difference(self.spikes[first])
        return (change if name.endswith("rise") else -change).relu()

    def _add_error(self, name: str, _module: nn.Module, inputs: tuple[Tensor]) -> Tensor:
        exact, whole, scale = self.graph.by_name[name], self.quantised.graph.by_name[name], self.quantised.scales[name]
        assert isinstance(exact, Population) and isinstance(exact.neuron, Lif)
        assert isinstance(whole, Population) and isinstance(whole.neuron, FixedLif)
        (current,) = inputs
        bias = (whole.neuron.bias - 0.5) / VOLTAGE_UNIT / scale  # the model fires on a tie, and the chip does not
        current = current + current.new_tensor(bias - exact.neuron.bias)
        for group, rounded in zip(exact.synapses, whole.synapses, strict=True):
            first, *others = map(self._signal, group.sources)
            x, error = sum(others, first), current.new_tensor(rounded.weight / scale - group.weight)
            current = current + by_kind(_APPLIED, group, "Fine-tuning")(error, x)
        return current
