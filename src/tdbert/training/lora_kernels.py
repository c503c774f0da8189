"""Faster training passes for LoRA layers on a CPU, with the frozen weight in bf16 or int8.

They need LoRA's alpha to equal its rank, and the frozen weight must not change afterwards.
"""

from typing import Any

import torch
from torch import Tensor

# oneDNN packs a weight for about this many tokens. Other numbers are as fast.
_TOKENS = 512
# A few of an encoder's features are far larger than the rest, and would take most of a token's quantisation levels.
# This many stay in float32, as in LLM.int8() (Dettmers et al. 2022).
_OUTLIERS = 8
_WEIGHT_LEVELS = 127
# Inputs get seven bits around this zero point. Without VNNI, products are summed in 16 bits, and eight would overflow.
_ZERO = 64


def fuse(layer: Any, int8: bool) -> None:
    """Replace the forward pass of one of PEFT's linear layers, which casts and packs the frozen weight at each step."""
    frozen, down, up = layer.base_layer, layer.lora_A["default"], layer.lora_B["default"]
    matrix, dtype = (_Int8Matrix, torch.float32) if int8 else (_Bf16Matrix, torch.bfloat16)
    weight, plain_forward = frozen.weight.detach(), layer.forward
    matrices = matrix(weight.T, frozen.bias), matrix(weight)

    def forward(inputs: Tensor) -> Tensor:
        if not (layer.training if int8 else torch.is_autocast_enabled("cpu")):
            return plain_forward(inputs)
        with torch.autocast("cpu", enabled=False):
            rows = inputs.to(dtype).flatten(0, -2)
            outputs = _FusedLinear.apply(rows, down.weight.to(dtype), up.weight.to(dtype), *matrices)
        return outputs.unflatten(0, inputs.shape[:-1])

    layer.forward = forward


class _Bf16Matrix:
    """A frozen `[inputs, outputs]` matrix, packed once."""

    def __init__(self, exact: Tensor, bias: Tensor | None = None) -> None:
        self.packed = torch.ops.mkldnn._reorder_linear_weight(exact.T.bfloat16().contiguous(), _TOKENS)
        self.bias = None if bias is None else bias.detach().bfloat16()

    def multiply(self, rows: Tensor, low: Tensor, factor: Tensor) -> Tensor:
        """Return `rows @ matrix + low @ factor`, plus any bias."""
        product = torch.ops.mkldnn._linear_pointwise(rows.contiguous(), self.packed, self.bias, "none", [], "")
        return product.addmm_(low, factor)


class _Int8Matrix:
    """The same, quantised with a scale for each output."""

    def __init__(self, exact: Tensor, bias: Tensor | None = None) -> None:
        self.exact, self.bias = exact, bias
        scales = _scales(exact.abs(), 0, _WEIGHT_LEVELS)
        levels = (exact / scales).round().to(torch.int8).T.contiguous()
        packed = torch.ops.onednn.qlinear_prepack(levels, [_TOKENS, len(exact)])
        self.quantised = packed, scales.flatten(), torch.zeros(len(levels), dtype=torch.long)

    def multiply(self, rows: Tensor, low: Tensor, factor: Tensor) -> Tensor:
        sizes = rows.abs()
        large = sizes.amax(0).topk(min(_OUTLIERS, len(self.exact))).indices
        scales = _scales(sizes.index_fill_(1, large, 0), 1, _ZERO - 1)
        # The cast rounds down, hence the half.
        levels = torch.addcdiv(torch.tensor(_ZERO + 0.5), rows, scales, out=sizes).index_fill_(1, large, _ZERO).byte()
        product = torch.ops.onednn.qlinear_pointwise(
            levels.contiguous(), 1.0, _ZERO, *self.quantised, None, 1.0, 0, torch.float32, "none", [], ""
        )
        in_float32 = torch.cat([low, rows.index_select(1, large)], 1), torch.cat([factor, self.exact[large]])
        product.mul_(scales).addmm_(*in_float32)
        return product if self.bias is None else product.add_(self.bias)


_Matrix = _Bf16Matrix | _Int8Matrix


def _scales(sizes: Tensor, dim: int, levels: int) -> Tensor:
    return sizes.amax(dim, keepdim=True).div_(levels).clamp_min_(1e-20)


class _FusedLinear(torch.autograd.Function):
    """A LoRA layer as one step of autograd. The backward pass multiplies by the `transposed` frozen matrix."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, down: Tensor, up: Tensor, frozen: _Matrix, transposed: _Matrix) -> Tensor:
        low = rows @ down.T
        ctx.save_for_backward(rows, low, down, up)
        ctx.transposed = transposed
        return frozen.multiply(rows, low, up.T)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (gradient,), (rows, low, down, up) = gradients, ctx.saved_tensors
        low_gradient = gradient @ up
        rows_gradient = ctx.transposed.multiply(gradient, low_gradient, down) if ctx.needs_input_grad[0] else None
        return rows_gradient, low_gradient.T @ rows, gradient.T @ low, None, None
