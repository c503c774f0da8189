"""A LoRA layer's forward and backward passes as one step each, for a CPU in bf16."""

from typing import Any

import torch

# oneDNN lays a weight out for about this many tokens. Other numbers are as fast.
TOKENS = 512


def fuse(layer: Any) -> None:
    """Speed up one of PEFT's linear layers, whose alpha equals its rank. The frozen weight must not change after.

    PEFT's own pass casts that weight, and oneDNN lays it out, at every step. It also casts the input twice.
    """
    frozen, down, up = layer.base_layer, layer.lora_A["default"], layer.lora_B["default"]
    weight, plain = frozen.weight.detach().bfloat16(), layer.forward
    packed = [torch.ops.mkldnn._reorder_linear_weight(own.contiguous(), TOKENS) for own in (weight, weight.T)]
    bias = None if frozen.bias is None else frozen.bias.detach().bfloat16()

    def forward(inputs: torch.Tensor) -> torch.Tensor:
        if not torch.is_autocast_enabled("cpu"):
            return plain(inputs)
        rows = inputs.bfloat16().flatten(0, -2)
        outputs = _Linear.apply(rows, down.weight.bfloat16(), up.weight.bfloat16(), bias, *packed)
        return outputs.unflatten(0, inputs.shape[:-1])

    layer.forward = forward


def _product(rows: torch.Tensor, packed: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    return torch.ops.mkldnn._linear_pointwise(rows.contiguous(), packed, bias, "none", [], "")


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Any, down: Any, up: Any, bias: Any, weight: Any, transposed: Any) -> torch.Tensor:
        low = rows @ down.T
        ctx.save_for_backward(rows, low, down, up)
        ctx.transposed = transposed
        return _product(rows, weight, bias).addmm_(low, up.T)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        (gradient,), (rows, low, down, up) = gradients, ctx.saved_tensors
        of_low = gradient @ up
        of_rows = _product(gradient, ctx.transposed).addmm_(of_low, down) if ctx.needs_input_grad[0] else None
        return of_rows, of_low.T @ rows, gradient.T @ low, None, None, None
