"""Vectors of short texts, from a sentence encoder that suits their language."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from huggingface_hub import try_to_load_from_cache

from tdbert.files.tables import PathLike
from tdbert.files.terminal import logger, progress
from tdbert.modeling.encoders import load_encoder
from tdbert.modeling.kernels import fast_linear_layers
from tdbert.runtime.languages import language_of
from tdbert.runtime.loading import find_model

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_MEGABYTES = {ENGLISH: 91, MULTILINGUAL: 471}
_MAX_TOKENS, _BATCH = 48, 64
_SAMPLE, _LEAST_ENGLISH_SHARE = 200, 0.8


def encoder_for(texts: Sequence[str]) -> str:
    """Name the encoder that suits these texts."""
    languages = list(filter(None, map(language_of, texts[:: len(texts) // _SAMPLE + 1])))
    return ENGLISH if languages.count("en") >= _LEAST_ENGLISH_SHARE * len(languages) else MULTILINGUAL


class Embedder:
    """Gives the mean of each text's token vectors, at length 1. It runs in float32 on the CPU, so that runs agree."""

    def __init__(self, name: PathLike) -> None:
        if name in _MEGABYTES and not try_to_load_from_cache(str(name), "model.safetensors"):
            logger.warning(
                f"Topics need the sentence encoder {name} ({_MEGABYTES[str(name)]} MB). Downloading it, once."
            )
        try:
            source = find_model(name, "encoder")
            self._tokenizer, self._model = source.tokenizer(), load_encoder(source.location)[0].eval()
        except OSError as error:
            raise OSError(
                f"Topics need the sentence encoder {name}, which could not be loaded. Connect once, name its folder "
                f"with --topic_model, or pass --topics=none. ({str(error).splitlines()[0]})"
            ) from error
        self.name = source.name
        self._known: dict[str, np.ndarray] = {}

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """Give `[texts, width]`. An empty text has the vector 0."""
        width = self._model.config.hidden_size
        new = sorted(set(texts) - self._known.keys() - {""}, key=lambda text: (len(text), text))
        for first in progress("Reading for topics", range(0, len(new), _BATCH), brief=True, unit=" batches"):
            batch = new[first : first + _BATCH]
            self._known.update(zip(batch, self._embed(batch), strict=True))
        return np.array([self._known.get(text, np.zeros(width, np.float32)) for text in texts]).reshape(-1, width)

    @torch.inference_mode()
    def _embed(self, texts: list[str]) -> Any:
        inputs = self._tokenizer(texts, padding=True, truncation=True, max_length=_MAX_TOKENS, return_tensors="pt")
        with fast_linear_layers(self._model):
            states = self._model(**inputs).last_hidden_state
        return torch.nn.functional.normalize((states * inputs["attention_mask"][..., None]).sum(1)).numpy()
