"""Activation checkpointing for the rare batch that would not fit in memory without it."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from transformers import PreTrainedModel

# Padded tokens times the encoder's width and depth: 4,096 tokens of BERT-base, which take 3 to 7 GB.
MAX_ACTIVATIONS = 4096 * 768 * 12


@contextmanager
def checkpointing_if_large(model: torch.nn.Module, input_ids: torch.Tensor) -> Iterator[None]:
    """For one step on a CPU, recompute activations in the backward pass. The gradients are the same.

    One long text pads its whole batch, and 16 rows of 512 tokens would take BERT-base over 18 GB. A GPU raises an
    error when it is full, but a process on a CPU is killed without a word.
    """
    # The innermost one is the encoder. A baseline on word vectors has none.
    encoder = next((module for module in reversed([*model.modules()]) if isinstance(module, PreTrainedModel)), None)
    if encoder is None or not _needs_recomputing(encoder, input_ids):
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


def _needs_recomputing(encoder: PreTrainedModel, input_ids: torch.Tensor) -> bool:
    size = input_ids.numel() * encoder.config.hidden_size * getattr(encoder.config, "num_hidden_layers", 1)
    if size <= MAX_ACTIVATIONS or input_ids.device.type != "cpu" or not encoder.supports_gradient_checkpointing:
        return False
    return not any(getattr(module, "gradient_checkpointing", False) for module in encoder.modules())  # Already on.
