"""Vectors of statements, from a sentence encoder that suits their language.

The default encoders have an adapter, which `benchmarks/reasons/train_encoder.py` trains. It brings together the
statements that make the same point, and adds a projection for topics and two scores.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from safetensors.torch import load_file
from torch.nn.functional import linear, normalize
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from tdbert.files.tables import PathLike
from tdbert.files.terminal import progress
from tdbert.options import option
from tdbert.runtime.adapters import ENCODER_FILE, merge_adapter
from tdbert.runtime.caches import checksum
from tdbert.runtime.encoders import load_encoder
from tdbert.runtime.identity import digest_model
from tdbert.runtime.kernels import fast_linear_layers
from tdbert.runtime.languages import language_of
from tdbert.runtime.loading import find_model
from tdbert.runtime.pinned import PINS_FILE, pinned_encoders

from .own_names import pattern_of
from .vector_cache import cached_array

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ADAPTERS = {
    ENGLISH: PINS_FILE.with_name("reasons-english.safetensors"),
    MULTILINGUAL: PINS_FILE.with_name("reasons-multilingual.safetensors"),
}
_MAX_TOKENS, _BATCH = 48, 64
_LANGUAGE_SAMPLE, _LEAST_ENGLISH_SHARE = 200, 0.8


def encoder_for(texts: Sequence[str]) -> str:
    """Name the encoder that suits these texts."""
    languages = list(filter(None, map(language_of, texts[:: len(texts) // _LANGUAGE_SAMPLE + 1])))
    return ENGLISH if languages.count("en") >= _LEAST_ENGLISH_SHARE * len(languages) else MULTILINGUAL


class Embeddings(NamedTuple):
    """What the encoder makes of each text, in float16.

    Attributes:
        vectors: Shape `[texts, width]`, at length 1.
        makes_point: The probability that it says something that could be acted on, unlike a verdict or a fragment.
        is_headline: The probability that it is short, whole and general enough to name its point.
    """

    vectors: np.ndarray
    makes_point: np.ndarray
    is_headline: np.ndarray


class Embedder:
    """A sentence encoder. It runs in float32 on the CPU, so that runs agree, and ignores letter case."""

    unread_names: Sequence[str] = ()  # These are left out of any longer text.

    def __init__(self, name: PathLike) -> None:
        try:
            self.name, self._model, self._tokenizer, adapter = _load(name)
        except OSError as error:
            raise OSError(
                f"Topics need a sentence encoder. {str(error).splitlines()[0]} Connect to the Hub once, name the "
                f"encoder's folder with {option('topic_model')}, or pass {option('topics', 'none')}."
            ) from error
        self._width = self._model.config.hidden_size
        self._origin = torch.zeros(self._width)
        self._remembered = pd.Index([], dtype=object), np.zeros((0, self._width + 2), np.float16)
        # Without an adapter, every statement is taken to make a point, and to be a headline.
        heads = {"topics": torch.eye(self._width), "scores.weight": torch.zeros(2, self._width)}
        heads["scores.bias"] = torch.full((2,), torch.inf)
        weights = merge_adapter(self._model.state_dict() | heads, load_file(adapter) if adapter else {})
        self._heads = {name: weights.pop(name) for name in heads}
        self._model.eval().load_state_dict(weights)
        if not adapter:
            # Some encoders give any two texts a cosine of 0.8. What unrelated texts share is taken away.
            tokens = np.random.default_rng(0).integers(len(self._tokenizer), size=(_BATCH, 4))
            unrelated = self._encode(self._tokenizer.batch_decode(tokens.tolist(), skip_special_tokens=True))
            self._origin = torch.from_numpy(unrelated[:, :-2]).float().mean(0)

    def __call__(self, texts: Sequence[str]) -> Embeddings:
        """Embed a few texts, such as names. Those that `remember` was given are looked up."""
        (known, table), texts = self._remembered, self._as_read(texts)
        places = known.get_indexer(texts)
        rows = np.empty((len(texts), self._width + 2), np.float16)
        rows[places >= 0] = table[places[places >= 0]]
        rows[places < 0] = self._encode([text for text, place in zip(texts, places, strict=True) if place < 0])
        return _split(rows)

    def remember(self, texts: Sequence[str]) -> tuple[np.ndarray, Embeddings]:
        """Embed each different text once, or read that from the cache. Give each text's row, and the rows."""
        rows, different = pd.factorize(np.array(self._as_read(texts), object), sort=True)
        heads = (head.numpy().tobytes().hex() for head in self._heads.values())
        key = [digest_model(self._model, self._tokenizer), *heads, *different]
        table = cached_array(key, lambda: self._encode(different.tolist()))
        self._remembered = pd.Index(different, dtype=object), table
        return rows, _split(table)

    def _as_read(self, texts: Sequence[str]) -> list[str]:
        lowered = [text.lower() for text in texts]
        if not self.unread_names:
            return lowered
        names = pattern_of(self.unread_names)
        return [" ".join(names.sub("", text).split()) or text for text in lowered]

    def for_topics(self, vectors: np.ndarray) -> np.ndarray:
        """Map vectors to where those with the same subject are near, whether they praise it or complain."""
        return normalize(torch.from_numpy(vectors).float() @ self._heads["topics"]).numpy()

    @torch.inference_mode()
    def _encode(self, texts: Sequence[str]) -> np.ndarray:
        """Give `[texts, width + 2]`: the mean of each text's token vectors, and the two scores."""
        table = np.empty((len(texts), self._width + 2), np.float16)
        # Longest first, so that later batches fit in the memory that earlier ones have freed.
        order = np.argsort([-len(self._tokenizer.tokenize(text, verbose=False)) for text in texts], kind="stable")
        for first in progress("Reading statements", range(0, len(texts), _BATCH), brief=True, unit=" batches"):
            rows = order[first : first + _BATCH]
            inputs = self._tokenizer(
                [texts[at] for at in rows], padding=True, truncation=True, max_length=_MAX_TOKENS, return_tensors="pt"
            )
            with fast_linear_layers(self._model):
                states = self._model(**inputs).last_hidden_state
            vectors = normalize(normalize((states * inputs["attention_mask"][..., None]).sum(1)) - self._origin)
            scores = linear(states[:, 0], self._heads["scores.weight"], self._heads["scores.bias"]).sigmoid()
            table[rows] = torch.hstack([vectors, scores]).numpy()
        return table


def _split(table: np.ndarray) -> Embeddings:
    return Embeddings(table[:, :-2], table[:, -2], table[:, -1])


def _load(name: PathLike) -> tuple[str, PreTrainedModel, PreTrainedTokenizerBase, Path | None]:
    """Give an encoder's name, model, tokenizer and adapter. A folder with a default encoder's weights has one too."""
    pins = pinned_encoders()
    if not os.path.exists(name) and (pinned := pins.get(str(name))):
        return pinned.name, *pinned.load("Finding topics", quick_check=True), ADAPTERS.get(pinned.name)
    source = find_model(name, "encoder")
    weights = Path(source.location, ENCODER_FILE)
    adapters = {pin.files[ENCODER_FILE]["xxh3_128"]: ADAPTERS.get(pin.name) for pin in pins.values()}
    adapter = adapters.get(checksum(weights)) if weights.is_file() else None
    return source.name, load_encoder(source.location, **source.hub)[0], source.tokenizer(), adapter
