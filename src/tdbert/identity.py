"""The model of a run: its precision, its name, and a hash that tells it from any other."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import torch

from tdbert.hardware import has_native_bf16
from tdbert.modeling.pipeline_tdbert import TargetSentimentPipeline

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}
PRECISIONS = ("auto", *DTYPES)


def choose_precision(precision: str, device: torch.device) -> str:
    """Settle what "auto" means on this device."""
    if precision not in PRECISIONS:
        raise ValueError(f"--precision cannot be {precision!r}. Choose from {', '.join(PRECISIONS)}.")
    if precision != "auto":
        return precision
    return "bf16" if has_native_bf16(device.type == "cpu") else "fp32"


def name_model(model: str | os.PathLike[str]) -> str:
    """Give a Hub id, or a folder's last name: the facts are passed on, and a path would say where the user works."""
    folder = Path(model).expanduser()
    return Path(os.path.abspath(folder)).name if folder.exists() else str(model)


def digest_model(classify: TargetSentimentPipeline) -> str:
    """Hash the weights, config and tokenizer, wherever they were loaded from."""
    tokenizer: Any = classify.tokenizer
    described = [_without_origin(classify.model.config.to_dict()), tokenizer.backend_tokenizer.to_str()]
    digest = hashlib.sha256(json.dumps(described, sort_keys=True, default=str).encode())
    for _, weights in sorted(classify.model.state_dict().items()):
        digest.update(weights.cpu().reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def _without_origin(config: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _without_origin(value) if isinstance(value, dict) else value
        for key, value in config.items()
        if not str(key).startswith("_") and key != "transformers_version"
    }
