"""Faster linear layers on a CPU, through oneDNN: with the weights repacked, or on 8-bit integers."""

from contextlib import suppress
from functools import cache, partial
from typing import Any

import torch
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

from icds_core.base.errors import IcdsError

_FEWEST_WEIGHTS = 100_000  # below this, repacking gains nothing
_FIRST_UNTRIED = (2, 15)  # of PyTorch's releases


def _linear_layers(model: torch.nn.Module) -> list[tuple[Any, torch.Tensor, torch.Tensor]]:
    layers = [module for module in model.modules() if type(module) is torch.nn.Linear]
    return [
        (each, each.weight.detach(), torch.zeros(len(each.weight)) if each.bias is None else each.bias.detach())
        for each in layers
    ]


def speed_up(model: torch.nn.Module) -> None:
    """The model then gives the same numbers, but for rounding."""
    for module in model.modules():
        if type(module) is NewGELUActivation:  # the same formula, in one step and not eight
            module.forward = partial(torch.nn.functional.gelu, approximate="tanh")
    # With AVX-512, oneDNN multiplies up to 2.7 times as fast as PyTorch's default on AMD's processors, and a tenth
    # faster on Intel's. With AVX2 alone it is an eighth slower.
    if torch.backends.cpu.get_cpu_capability() == "AVX512" and _repacking_works():
        turned = [
            (each, each.weight.detach().T, each.bias.detach()) for each in model.modules() if type(each) is Conv1D
        ]
        for layer, weight, bias in (*_linear_layers(model), *turned):
            if weight.numel() >= _FEWEST_WEIGHTS:
                layer.forward = partial(_repacked, _repack(weight), bias)


def _repacking_works() -> bool:
    """Its operators are private, so they are used only in the releases that they were tried in, and tried again."""
    if torch.__version__ >= _FIRST_UNTRIED:
        return False
    weight, x = torch.arange(12.0).reshape(3, 4), torch.arange(8.0).reshape(2, 4)
    try:
        return bool(torch.equal(_repacked(_repack(weight), torch.ones(3), x), x @ weight.T + 1))
    except (AttributeError, RuntimeError, TypeError):
        return False


def _repack(weight: torch.Tensor) -> Any:
    return torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), 1024)


def _repacked(packed: Any, bias: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    return torch.ops.mkldnn._linear_pointwise(x.contiguous(), packed, bias, "none", [], "")


def quantise(model: torch.nn.Module, bits: int | None = None) -> int:
    """Gives the number of layers that were changed. Weights of more bits than this processor takes go in two halves."""
    layers, bits = _linear_layers(model), bits or weight_bits()
    for layer, weight, bias in layers:
        scales = weight.abs().amax(1).clamp(min=1e-12) / (2 ** (bits - 1) - 1)
        steps = (weight / scales[:, None]).round()
        parts = [steps] if bits <= weight_bits() else [(steps / 2).floor(), (steps / 2).ceil()]
        layer.forward = partial(_quantised, list(map(_packed, parts)), scales, steps.sum(1) * scales, bias)
    return len(layers)


def _packed(steps: torch.Tensor) -> Any:
    return torch.ops.onednn.qlinear_prepack(steps.to(torch.int8), None)


def _product(steps: torch.Tensor, packed: Any, scales: torch.Tensor) -> torch.Tensor:
    settings: Any = (None, 1.0, 0, torch.float32, "none", [], "")  # no bias, output scale or activation
    zeros = torch.zeros(len(scales), dtype=torch.long)
    return torch.ops.onednn.qlinear_pointwise(steps.to(torch.uint8), 1.0, 0, packed, scales, zeros, *settings)


@cache
def weight_bits() -> int:
    """Processors that lack VNNI add two products in 16 bits, and so can take only weights of 7."""
    with suppress(AttributeError, RuntimeError, TypeError):  # these operators too are private
        for bits in (8, 7):
            largest = 2 ** (bits - 1) - 1
            found = _product(torch.full((64, 256), 255), _packed(torch.full((64, 256), largest)), torch.ones(64))
            if (found == 256 * 255 * largest).all():
                return bits
    raise IcdsError(f"`precision: int8` does not work in PyTorch {torch.__version__} on this processor. Use float32.")


def _quantised(
    parts: list[Any], scales: torch.Tensor, sums: torch.Tensor, bias: torch.Tensor, x: torch.Tensor
) -> torch.Tensor:
    """Each token has a range of its own. With one for the batch, a few huge values would drown all the others."""
    lowest = x.amin(-1, keepdim=True)
    step = (x.amax(-1, keepdim=True) - lowest).clamp_(min=1e-12).div_(255)
    steps = torch.addcdiv(0.5 - lowest / step, x, step)
    product, *others = (_product(steps, packed, scales) for packed in parts)
    product = sum(others, product)
    return torch.addcmul(bias, product, step, out=product).addcmul_(lowest, sums)
