"""A LoRA layer's forward and backward passes as one step each, for a CPU in bf16."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

# oneDNN lays a weight out for about this many tokens. Other numbers are as fast.
TOKENS = 512
# From `rows, low, factor` to `rows @ matrix + low @ factor`, for a frozen matrix.
Product = Callable[[torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]


def fuse(layer: Any) -> None:
    """Speed up one of PEFT's linear layers, whose alpha equals its rank. The frozen weight must not change after.

    PEFT's own pass casts that weight, and oneDNN lays it out, at every step. It also casts the input twice.
    """
    frozen, down, up = layer.base_layer, layer.lora_A["default"], layer.lora_B["default"]
    weight, plain = frozen.weight.detach().bfloat16(), layer.forward
    packed = [torch.ops.mkldnn._reorder_linear_weight(own.contiguous(), TOKENS) for own in (weight, weight.T)]
    bias = None if frozen.bias is None else frozen.bias.detach().bfloat16()
    there, back = partial(_product, packed[0], bias), partial(_product, packed[1], None)

    def forward(inputs: torch.Tensor) -> torch.Tensor:
        if not torch.is_autocast_enabled("cpu"):
            return plain(inputs)
        rows = inputs.bfloat16().flatten(0, -2)
        outputs = FusedLinear.apply(rows, down.weight.bfloat16(), up.weight.bfloat16(), there, back)
        return outputs.unflatten(0, inputs.shape[:-1])

    layer.forward = forward


def _product(
    packed: torch.Tensor, bias: torch.Tensor | None, rows: torch.Tensor, low: torch.Tensor, factor: torch.Tensor
) -> torch.Tensor:
    return torch.ops.mkldnn._linear_pointwise(rows.contiguous(), packed, bias, "none", [], "").addmm_(low, factor)


class FusedLinear(torch.autograd.Function):
    """A LoRA layer, given a `Product` for its frozen weight and bias, and one for the way back through that weight."""

    @staticmethod
    def forward(ctx: Any, rows: Any, down: Any, up: Any, there: Product, back: Product) -> torch.Tensor:
        low = rows @ down.T
        ctx.save_for_backward(rows, low, down, up)
        ctx.back = back
        return there(rows, low, up.T)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        (gradient,), (rows, low, down, up) = gradients, ctx.saved_tensors
        of_low = gradient @ up
        of_rows = ctx.back(gradient, of_low, down) if ctx.needs_input_grad[0] else None
        return of_rows, of_low.T @ rows, gradient.T @ low, None, None
