"""A checkpoint in int8. Its graphs are made once, and kept in the cache."""

import json
from pathlib import Path

from transformers import PreTrainedTokenizerBase

from tdbert.files.outputs import write_json
from tdbert.files.tables import PathLike
from tdbert.files.terminal import logger
from tdbert.modeling.network import TargetDependentNetwork
from tdbert.modeling.windows import WindowEncoder
from tdbert.runtime.caches import make_once
from tdbert.runtime.identity import digest_model

from .agreement import Agreement, measure_agreement
from .encoder import has_bert_layers, int8_folder, write_int8_layers
from .model import MODEL_FILES, ExportedModel, Int8Model, OnnxModel
from .writing import write_graphs

_AGREEMENT_FILE = "agreement.json"


def to_int8(
    model: TargetDependentNetwork,
    tokenizer: PreTrainedTokenizerBase,
    cache_dir: PathLike | None = None,
    ready_key: str | None = None,
) -> tuple[OnnxModel, Agreement | None]:
    """Return a float32 model in int8, and how well the two agree.

    The cache key is the model's hash, so a retrained model never gets an older one's graphs. A ready model uses its
    `ready_key` instead, and skips the agreement check, which `benchmarks/precision.py` covers.
    """
    config = model.config
    is_traced = not has_bert_layers(config.encoder_config)

    def open_model(folder: Path) -> OnnxModel:
        return ExportedModel.load(str(folder), config, "int8") if is_traced else Int8Model(model, folder)

    def fill(folder: Path) -> None:
        logger.info("Preparing the model for int8, once.")
        if is_traced:
            write_graphs(model, tokenizer, folder)
            (folder / MODEL_FILES["fp32"]).unlink()
        else:
            write_int8_layers(model.encoder, tokenizer, WindowEncoder(tokenizer, config).limit, folder)
        if not ready_key:
            write_json(folder / _AGREEMENT_FILE, measure_agreement(model, open_model(folder), tokenizer).counts)

    folder = int8_folder(ready_key or digest_model(model, tokenizer), cache_dir)
    make_once(folder, "the model in int8", fill)
    agreement = None if ready_key else Agreement(json.loads((folder / _AGREEMENT_FILE).read_bytes()))
    return open_model(folder), agreement
