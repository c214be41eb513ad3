"""Running a model's linear layers on 8-bit integers, on a CPU."""

from functools import partial
from typing import Any

import torch

_WEIGHT_RANGE = 63  # with more, processors that lack VNNI overflow as they add two products
_ZERO = 128


def quantise(model: torch.nn.Module) -> int:
    """Gives the number of layers that were changed."""
    layers = [module for module in model.modules() if type(module) is torch.nn.Linear]
    for layer in layers:
        weight = layer.weight.detach()
        scales = weight.abs().amax(1).clamp(min=1e-12) / _WEIGHT_RANGE
        packed = torch.ops.onednn.qlinear_prepack((weight / scales[:, None]).round().to(torch.int8), None)
        bias = torch.zeros(len(weight)) if layer.bias is None else layer.bias.detach()
        layer.forward = partial(_linear, packed, scales, torch.zeros(len(weight), dtype=torch.long), bias)
    return len(layers)


def _linear(
    packed: Any, scales: torch.Tensor, zeros: torch.Tensor, bias: torch.Tensor, x: torch.Tensor
) -> torch.Tensor:
    """Each token has a scale of its own. With one for the batch, a few huge values would drown all the others."""
    own = x.abs().amax(-1, keepdim=True).clamp_(min=1e-12).div_(_ZERO - 1)
    rounded = torch.addcdiv(x.new_tensor(_ZERO + 0.5), x, own).to(torch.uint8)
    settings: Any = (None, 1.0, 0, torch.float32, "none", [], "")  # no bias, output scale or activation
    product = torch.ops.onednn.qlinear_pointwise(rounded, 1.0, _ZERO, packed, scales, zeros, *settings)
    return torch.addcmul(bias, product, own, out=product)
