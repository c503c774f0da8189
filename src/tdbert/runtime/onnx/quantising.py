"""A copy of a model whose encoder's linear layers trace to int8 operators.

Weights have a scale for each output. Inputs get one scale for the whole batch, when it runs. Stock dynamic quantisation
does the same, but changed 8% of a fine-tuned BERT-base's labels: see `Int8Linear` for why, and for the cure.
"""

import copy
from collections.abc import Iterable

import torch
from torch import nn

from tdbert.modeling.network import TargetDependentNetwork

# A layer's ordinary range is the peak of its input channel of this rank.
_ORDINARY_RANK = 16
# Splitting costs two passes over the input, so it is kept for layers that have a peak this many times the ordinary.
_OUTLIER = 4.0
_MOST_PARTS = 64


class Int8Linear(nn.Module):
    """A linear layer for tracing only: outside the exporter it gives no real values.

    A few input channels of a trained encoder have `peaks` 20 times the others', which leaves those only a few of the
    256 levels. So each such channel is split into equal parts of ordinary size, and its weights are repeated to match.
    """

    shares: torch.Tensor
    repeated: torch.Tensor
    weight: torch.Tensor
    scale: torch.Tensor

    def __init__(self, layer: nn.Linear, peaks: torch.Tensor) -> None:
        super().__init__()
        parts = count_parts(peaks)
        self.register_buffer("shares", 1 / parts)
        self.register_buffer("repeated", torch.repeat_interleave(parts - 1))
        weight = layer.weight.detach()
        levels, scale = quantise(torch.cat([weight, weight[:, self.repeated]], dim=1))
        self.register_buffer("weight", levels.T.contiguous())
        self.register_buffer("scale", scale)
        self.bias = layer.bias

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        if len(self.repeated):
            inputs = inputs * self.shares
        levels, step, zero = torch.onnx.ops.symbolic_multi_out(
            "DynamicQuantizeLinear",
            (inputs,),
            dtypes=(torch.uint8, torch.float32, torch.uint8),
            shapes=(inputs.shape, (), ()),
        )
        if len(self.repeated):  # After quantising, when there is a quarter as much to copy.
            levels = torch.cat([levels, levels.index_select(-1, self.repeated)], dim=-1)
        shape = (*inputs.shape[:-1], len(self.scale))
        sums = torch.onnx.ops.symbolic("MatMulInteger", (levels, self.weight, zero), dtype=torch.int32, shape=shape)
        outputs = sums.float() * (step * self.scale)
        return outputs if self.bias is None else outputs + self.bias


def count_parts(peaks: torch.Tensor) -> torch.Tensor:
    """Give the number of parts to split each input channel into."""
    ordinary = peaks.topk(min(_ORDINARY_RANK, len(peaks))).values[-1]
    if not 0 < _OUTLIER * ordinary < peaks.max():
        return torch.ones_like(peaks, dtype=torch.long)
    return (peaks / ordinary).ceil().clamp(1, _MOST_PARTS).long()


def quantise(weight: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """From `[outputs, inputs]`, give int8 levels and each output's scale.

    Without VNNI, an x86 processor adds each two neighbouring products in 16 bits, and clips the sum. With inputs up to
    255, that is safe while two neighbouring levels add up to 128 at most. The usual cure, 7-bit weights, loses more.
    """
    pairs = nn.functional.pad(weight, (0, weight.shape[1] % 2)).unflatten(1, (-1, 2)).sum(-1)
    scale = (torch.maximum(weight.abs().amax(1), pairs.abs().amax(1)) / 127).clamp(min=1e-12)
    return (weight / scale[:, None]).round().to(torch.int8), scale


@torch.no_grad()
def to_int8(model: TargetDependentNetwork, batches: Iterable[dict[str, torch.Tensor]]) -> TargetDependentNetwork:
    """Copy the model, finding the outlying channels on these batches. The embeddings and heads stay in float32."""
    model = copy.deepcopy(model, {id(weight): weight for weight in model.parameters()})  # The weights are shared.
    layers = {name: layer for name, layer in model.encoder.named_modules() if type(layer) is nn.Linear}
    peaks = {layer: torch.zeros(layer.in_features) for layer in layers.values()}

    def observe(layer: nn.Linear, inputs: tuple[torch.Tensor, ...]) -> None:
        peaks[layer] = torch.maximum(peaks[layer], inputs[0].abs().flatten(0, -2).amax(0))

    for layer in peaks:
        layer.register_forward_pre_hook(observe)
    for batch in batches:
        model(**batch)
    for name, layer in layers.items():
        model.encoder.set_submodule(name, Int8Linear(layer, peaks[layer]))
    return model
