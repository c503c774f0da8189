"""Layer-wise learning rate decay, and a higher rate for the heads."""

from torch import nn
from torch.optim import Optimizer

from tdbert.options import OptionError, option
from tdbert.runtime.models import TargetDependentModel


class RateScaler:
    """Multiplies the rate by `layer_decay` for each layer down the encoder, and by `head_rate` outside the encoder."""

    def __init__(self, model: TargetDependentModel, layer_decay: float, head_rate: float) -> None:
        self.layer_decay, self.head_rate = layer_decay, head_rate
        self.layers_above = layers_above(model) if layer_decay != 1 else {}
        self.is_head = dict.fromkeys(model.parameters(), 1) | dict.fromkeys(model.encoder.parameters(), 0)

    def __call__(self, optimizer: Optimizer) -> None:
        if self.layer_decay != 1:
            _split_groups(optimizer, self.layers_above, self.layer_decay)
        if self.head_rate != 1:
            _split_groups(optimizer, self.is_head, self.head_rate)


def layers_above(model: TargetDependentModel) -> dict[nn.Parameter, int]:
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


def _split_groups(optimizer: Optimizer, powers: dict[nn.Parameter, int], factor: float) -> None:
    """Give each weight its rate times `factor**power`. The unscaled group is first, since `Trainer` logs that rate."""
    groups = []
    for power in sorted(set(powers.values())):
        for group in optimizer.param_groups:
            if weights := [weight for weight in group["params"] if powers[weight] == power]:
                groups.append({**group, "params": weights, "lr": group["lr"] * factor**power})
    optimizer.param_groups[:] = groups
