"""Learning rates that fall from the head down to the embeddings."""

from typing import Any

from torch import nn

from tdbert.options import OptionError, option


def layers_above(model: Any) -> dict[nn.Parameter, int]:
    """Count, for each weight, the encoder layers that come after it. The head has none, and the embeddings all."""
    count = getattr(model.encoder.config, "num_hidden_layers", None)
    stack = next((m for m in model.encoder.modules() if isinstance(m, nn.ModuleList) and len(m) == count), None)
    if stack is None:
        cause = "This encoder's layers share their weights, or cannot be told apart."
        raise OptionError("layer_decay", f"{cause} Use {option('layer_decay', 1)}.")
    above = dict.fromkeys(model.parameters(), 0)
    above |= {weight: len(stack) for name, weight in model.encoder.named_parameters() if "embed" in name}
    for number, layer in enumerate(reversed(stack)):
        above |= dict.fromkeys(layer.parameters(), number)
    return above


def scale_head_rate(groups: list[dict[str, Any]], model: Any, factor: float) -> list[dict[str, Any]]:
    """Give the weights outside the encoder groups of their own, last, with this many times the rate."""
    encoder = set(model.encoder.parameters())
    return [
        {**group, "params": weights, "lr": group["lr"] * scale}
        for is_encoder, scale in ((True, 1), (False, factor))
        for group in groups
        if (weights := [weight for weight in group["params"] if (weight in encoder) is is_encoder])
    ]


def split_by_layer(groups: list[dict[str, Any]], above: dict[nn.Parameter, int], decay: float) -> list[dict[str, Any]]:
    """Split an optimizer's groups by layer. The top comes first, since `Trainer` logs the first group's rate."""
    return [
        {**group, "params": weights, "lr": group["lr"] * decay**depth}
        for depth in sorted(set(above.values()))
        for group in groups
        if (weights := [weight for weight in group["params"] if above[weight] == depth])
    ]
