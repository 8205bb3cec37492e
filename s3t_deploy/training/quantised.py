"""The exporter's own quantiser in the training loop.

Before each forward pass the model is lowered and quantised as `export` would do it. Each layer then gets the
difference between its integer and its float current added, and gradients pass straight through the rounding.
"""

import warnings
from functools import partial

import torch
from torch import Tensor, nn

from s3t_deploy.compiler.passes.precision import bits_by_layer
from s3t_deploy.compiler.passes.quantise import quantise
from s3t_deploy.errors import DeployWarning
from s3t_deploy.frontends.s3t_lowering import lower
from s3t_deploy.hw_profiles.schema import Profile
from s3t_deploy.ir.arithmetic import VOLTAGE_UNIT
from s3t_deploy.ir.chip_ops import FixedLif, Kernel, Lif, Population
from s3t_deploy.models import s3t_former


class QuantiserInLoop:
    def __init__(self, model: s3t_former.S3TFormer, window: int, profile: Profile, bits: int) -> None:
        self.model, self.window, self.profile, self.bits = model, window, profile, bits
        self.spikes: dict[str, Tensor] = {}
        rounded = bits_by_layer(lower(model, window), profile, bits)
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
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeployWarning)
            self.quantised = quantise(self.graph, self.profile, self.bits)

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
            if isinstance(group, Kernel):
                current = current + x @ error.T
            else:
                current = current + torch.einsum("hij,tnjhd->tnihd", error, x.unflatten(3, (len(error), -1))).flatten(3)
        return current
