"""An adapter: what LoRA training has learnt, in one small file that needs no PEFT to be merged into its encoder."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import torch

ADAPTER_FILE = "lora.safetensors"
ENCODER_FILE = "model.safetensors"
# The two factors of a layer's update are stored under its weight's name, with these endings.
DOWN, UP = ".down", ".up"


def merge_adapter(weights: Mapping[str, torch.Tensor], adapter: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Return a model's weights with the adapter's updates added, and the adapter's own heads put in."""
    merged = dict(weights)
    for name, weight in adapter.items():
        if name.endswith(DOWN):
            layer = name.removesuffix(DOWN)
            # Products of float16 are exact in float64, so that every processor comes to the same weights.
            update = adapter[layer + UP].double() @ weight.double()
            merged[layer] = (weights[layer].cpu().double() + update).float()
        elif not name.endswith(UP):
            merged[name] = weight.float()
    return merged


def describe_encoder(file: str | Path) -> dict[str, str]:
    """Return the hash and the size of an encoder's weights, which an adapter stores."""
    with Path(file).open("rb") as stream:
        return {"sha256": hashlib.file_digest(stream, "sha256").hexdigest(), "bytes": str(stream.tell())}
