"""A model's name, and the hashes that identify a model and the code that runs it."""

import hashlib
import json
import os
from functools import cache
from pathlib import Path
from typing import Any

import torch
from transformers import PreTrainedModel

from tdbert import data, files, modeling, runtime
from tdbert.files.tables import PathLike
from tdbert.model_cards.card_files import settings_to_hash
from tdbert.runtime.onnx.model import OnnxModel


def name_model(model: PathLike) -> str:
    """Return a Hub id, or a folder's base name. Outputs get shared, so they must not hold the user's paths."""
    folder = Path(model).expanduser()
    return Path(os.path.abspath(folder)).name if folder.exists() else str(model)


def digest_model(model: PreTrainedModel | OnnxModel, tokenizer: Any) -> str:
    """Hash the weights, config and tokenizer, wherever they were loaded from."""
    described = [_without_origin(settings_to_hash(model.config.to_dict())), tokenizer.backend_tokenizer.to_str()]
    digest = hashlib.sha256(json.dumps(described, sort_keys=True, default=str).encode())
    for _, weights in sorted(model.state_dict().items()):
        digest.update(weights.cpu().reshape(-1).view(torch.uint8).numpy().data)
    for graph in model.graphs if isinstance(model, OnnxModel) else ():
        with graph.file.open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()


@cache
def digest_code() -> str:
    """Hash the code that turns a file into predictions. With other code, the same weights may give other answers."""
    digest = hashlib.sha256()
    for package in (files, data, modeling, runtime):
        for file in sorted(Path(str(package.__file__)).parent.rglob("*.py")):
            digest.update(file.read_bytes())
    return digest.hexdigest()


def _without_origin(config: dict[str, object]) -> dict[str, object]:
    return {
        key: _without_origin(value) if isinstance(value, dict) else value
        for key, value in config.items()
        if not str(key).startswith("_") and key != "transformers_version"
    }
