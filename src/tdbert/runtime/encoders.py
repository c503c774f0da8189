"""Loading a pretrained encoder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn
from transformers import AutoModel, PreTrainedModel
from transformers.utils import logging

from tdbert.modeling.configuration_tdbert import TargetDependentConfig

from .downloads import cached_if_unreachable, download_errors


@contextmanager
def quietly() -> Iterator[None]:
    """Hide the warnings of transformers, such as its list of the weights that a bare encoder does not use."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)


def position_limit(encoder: nn.Module) -> int | None:
    """The most tokens that the encoder has positions for."""
    limit = getattr(encoder.config, "max_position_embeddings", None)
    table = getattr(getattr(encoder, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    # RoBERTa-style models number positions from just after the padding id: 514 positions hold 512 tokens.
    return limit if limit is None or padding is None else limit - padding - 1


def load_quietly(auto: Any, name: str | os.PathLike[str], **options: object) -> tuple[Any, list[str]]:
    """Return a model in float32, and the weights that its files lack."""
    options = cached_if_unreachable(name, options)
    with quietly(), download_errors(name):
        model, info = auto.from_pretrained(
            name, dtype=torch.float32, output_loading_info=True, trust_remote_code=False, **options
        )
    return model, sorted(info["missing_keys"])


def load_encoder(
    name: str | os.PathLike[str], **options: object
) -> tuple[PreTrainedModel, nn.Linear | None, str | None]:
    """Return a pretrained encoder without its pooler, that pooler's trained dense layer, and the encoder's Hub id."""
    encoder, missing = load_quietly(AutoModel, name, **options)
    if encoder.config.model_type == TargetDependentConfig.model_type:
        return encoder.encoder, None, encoder.config.encoder_name
    if getattr(encoder.config, "is_encoder_decoder", False):
        raise ValueError(f"{name} is an encoder-decoder model. Choose an encoder, such as BERT or RoBERTa.")
    if lacking := [key for key in missing if not key.startswith("pooler")]:
        raise ValueError(f"{name} lacks {len(lacking)} of its encoder's weights, such as {lacking[0]}. Choose another.")

    pooler = getattr(encoder, "pooler", None)
    if pooler is not None:
        encoder.pooler = None
    dense = getattr(pooler, "dense", pooler)
    trained_dense = dense if isinstance(dense, nn.Linear) and not missing else None
    hub_id = None if os.path.exists(name) else str(name)
    return encoder, trained_dense, hub_id
