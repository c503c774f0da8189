"""Trading time for memory in the rare batch that needs it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from transformers import PreTrainedModel

# Padded tokens times the encoder's width and depth: 4,096 tokens of BERT-base, which take 3 to 7 GB.
MAX_ACTIVATIONS = 4096 * 768 * 12


@contextmanager
def recomputing_if_large(model: torch.nn.Module, input_ids: torch.Tensor) -> Iterator[None]:
    """For one step on a CPU, work activations out again in the backward pass. The gradients are the same.

    One long text pads its whole batch, and 16 rows of 512 tokens would take BERT-base over 18 GB. A GPU raises an
    error when it is full, but a process on a CPU is killed without a word.
    """
    encoder: Any = [module for module in model.modules() if isinstance(module, PreTrainedModel)][-1]  # The innermost.
    config = encoder.config
    size = input_ids.numel() * config.hidden_size * getattr(config, "num_hidden_layers", 1)
    is_on = any(getattr(module, "gradient_checkpointing", False) for module in encoder.modules())
    is_large = size > MAX_ACTIVATIONS and input_ids.device.type == "cpu"
    if not is_large or is_on or not encoder.supports_gradient_checkpointing:
        yield
        return
    # Later versions of transformers have the first name, and warn about the second.
    name = "activation" if hasattr(encoder, "activation_checkpointing_enable") else "gradient"
    getattr(encoder, f"{name}_checkpointing_enable")({"use_reentrant": False})
    try:
        yield
    finally:
        getattr(encoder, f"{name}_checkpointing_disable")()
        encoder.disable_input_require_grads()
