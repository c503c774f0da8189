"""Vectors of short texts, from a sentence encoder that suits their language."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from tdbert.files.tables import PathLike
from tdbert.files.terminal import progress
from tdbert.options import option
from tdbert.runtime.encoders import load_encoder
from tdbert.runtime.kernels import fast_linear_layers
from tdbert.runtime.languages import language_of
from tdbert.runtime.loading import find_model
from tdbert.runtime.pinned import pinned_encoders

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_MAX_TOKENS, _BATCH = 48, 64
_SAMPLE, _LEAST_ENGLISH_SHARE = 200, 0.8


def encoder_for(texts: Sequence[str]) -> str:
    """Name the encoder that suits these texts."""
    languages = list(filter(None, map(language_of, texts[:: len(texts) // _SAMPLE + 1])))
    return ENGLISH if languages.count("en") >= _LEAST_ENGLISH_SHARE * len(languages) else MULTILINGUAL


class Embedder:
    """Gives the mean of each text's token vectors, at length 1. It runs in float32 on the CPU, so that runs agree."""

    def __init__(self, name: PathLike) -> None:
        try:
            if not os.path.exists(name) and (pinned := pinned_encoders().get(str(name))):
                model, tokenizer = pinned.load("Finding topics", quick_check=True)
                self.name = pinned.name
            else:
                source = find_model(name, "encoder")
                tokenizer, model = source.tokenizer(), load_encoder(source.location, **source.hub)[0]
                self.name = source.name
        except OSError as error:
            raise OSError(
                f"Topics need a sentence encoder. {str(error).splitlines()[0]} Connect to the Hub once, name the "
                f"encoder's folder with {option('topic_model')}, or pass {option('topics', 'none')}."
            ) from error
        self._tokenizer, self._model = tokenizer, model.eval()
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
