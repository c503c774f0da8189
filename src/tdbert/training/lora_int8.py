"""A LoRA layer whose products with the frozen weight are in int8 while it trains, for an x86 CPU."""

from typing import Any

import torch

from .lora_kernel import TOKENS, FusedLinear

# A few of an encoder's features are far larger than the rest, and would take most of a token's levels. So many
# stay in float32, as in LLM.int8() (Dettmers et al. 2022).
_OUTLIERS = 8
_WEIGHT_LEVELS = 127
# Inputs get seven bits around this level. Without VNNI, products are summed in 16 bits, which eight would overflow.
_ZERO = 64


def round_to_int8(layer: Any) -> None:
    """Speed up one of PEFT's linear layers, whose alpha equals its rank. The frozen weight must not change after."""
    frozen, down, up = layer.base_layer, layer.lora_A["default"], layer.lora_B["default"]
    weight, plain = frozen.weight.detach(), layer.forward
    there, back = _Matrix(weight.T, frozen.bias).after, _Matrix(weight).after

    def forward(inputs: torch.Tensor) -> torch.Tensor:
        if not layer.training:
            return plain(inputs)
        with torch.autocast("cpu", enabled=False):
            outputs = FusedLinear.apply(inputs.float().flatten(0, -2), down.weight, up.weight, there, back)
        return outputs.unflatten(0, inputs.shape[:-1])

    layer.forward = forward


class _Matrix:
    """`[inputs, outputs]`, as it is and as levels times a step for each output."""

    def __init__(self, exact: torch.Tensor, bias: torch.Tensor | None = None) -> None:
        self.exact, self.bias = exact, bias
        steps = _steps(exact.abs(), 0, _WEIGHT_LEVELS)
        levels = (exact / steps).round().to(torch.int8).T.contiguous()
        packed = torch.ops.onednn.qlinear_prepack(levels, [TOKENS, len(exact)])
        self.rounded = packed, steps.flatten(), torch.zeros(len(levels), dtype=torch.long)

    def after(self, rows: torch.Tensor, low: torch.Tensor, factor: torch.Tensor) -> torch.Tensor:
        """Give about `rows @ exact + low @ factor`, plus any bias."""
        sizes = rows.abs()
        large = sizes.amax(0).topk(min(_OUTLIERS, len(self.exact))).indices
        steps = _steps(sizes.index_fill_(1, large, 0), 1, _ZERO - 1)
        # The cast rounds down, hence the half.
        levels = torch.addcdiv(torch.tensor(_ZERO + 0.5), rows, steps, out=sizes).index_fill_(1, large, _ZERO).byte()
        product = torch.ops.onednn.qlinear_pointwise(
            levels.contiguous(), 1.0, _ZERO, *self.rounded, None, 1.0, 0, torch.float32, "none", [], ""
        )
        unrounded = torch.cat([low, rows.index_select(1, large)], 1), torch.cat([factor, self.exact[large]])
        product.mul_(steps).addmm_(*unrounded)
        return product if self.bias is None else product.add_(self.bias)


def _steps(sizes: torch.Tensor, dim: int, levels: int) -> torch.Tensor:
    return sizes.amax(dim, keepdim=True).div_(levels).clamp_min_(1e-20)
