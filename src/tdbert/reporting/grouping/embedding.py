"""Vectors of statements, from a sentence encoder that suits their language.

The default encoders have an adapter, which `benchmarks/reasons/train_encoder.py` trains. It brings together the
statements that make the same point, and adds a projection for topics and two scores.
"""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from safetensors.torch import load_file
from torch.nn.functional import linear, normalize
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from tdbert.files.quoting import first_line
from tdbert.files.tables import PathLike
from tdbert.files.terminal import logger, progress
from tdbert.modeling.windows import pad_rows
from tdbert.options import option
from tdbert.runtime.adapters import ENCODER_FILE, merge_adapter
from tdbert.runtime.caches import checksum, make_once
from tdbert.runtime.encoders import load_encoder
from tdbert.runtime.identity import digest_model
from tdbert.runtime.kernels import fast_linear_layers
from tdbert.runtime.languages import language_of
from tdbert.runtime.loading import find_model
from tdbert.runtime.onnx.encoder import Int8Encoder, gains_from_int8, int8_folder, write_int8_layers
from tdbert.runtime.pinned import PINS_FILE, pinned_encoders
from tdbert.runtime.threads import run_batches, run_int8_batches

from .business_names import pattern_of
from .vector_cache import cached_array

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ADAPTERS = {
    ENGLISH: PINS_FILE.with_name("reasons-english.safetensors"),
    MULTILINGUAL: PINS_FILE.with_name("reasons-multilingual.safetensors"),
}
_MAX_TOKENS, _BATCH, _BLOCK = 48, 64, 8192
_LANGUAGE_SAMPLE, _LEAST_ENGLISH_SHARE = 200, 0.8


def encoder_for(texts: Sequence[str]) -> str:
    """Name the encoder that suits these texts."""
    languages = list(filter(None, map(language_of, texts[:: len(texts) // _LANGUAGE_SAMPLE + 1])))
    return ENGLISH if languages.count("en") >= _LEAST_ENGLISH_SHARE * len(languages) else MULTILINGUAL


class Embeddings(NamedTuple):
    """The encoder's outputs for each text, in float16.

    Attributes:
        vectors: Shape `[texts, width]`, L2-normalised.
        makes_point: The probability that it says something that could be acted on, unlike a verdict or a fragment.
        is_headline: The probability that it is short, whole and general enough to name its point.
    """

    vectors: np.ndarray
    makes_point: np.ndarray
    is_headline: np.ndarray


class Embedder:
    """A sentence encoder, which runs on the CPU and ignores letter case.

    A default encoder runs in int8 if `precision` is "auto" or "int8". In all other cases, encoders run in float32.
    """

    ignored_names: Sequence[str] = ()  # Removed from each text before it is embedded, unless nothing would remain.

    def __init__(self, name: PathLike, precision: str = "auto") -> None:
        try:
            self.name, model, self._tokenizer, adapter = _load(name)
        except OSError as error:
            raise OSError(
                f"Topics need a sentence encoder. {first_line(error)} Connect to the Hub once, name the "
                f"encoder's folder with {option('topic_model')}, or pass {option('topics', 'none')}."
            ) from error
        self._width = model.config.hidden_size
        self._mean_vector = torch.zeros(self._width)
        self._remembered = pd.Index([], dtype=object), np.zeros((0, self._width + 2), np.float16)
        # Without an adapter, every statement is taken to make a point, and to be a headline.
        heads = {"topics": torch.eye(self._width), "scores.weight": torch.zeros(2, self._width)}
        heads["scores.bias"] = torch.full((2,), torch.inf)
        weights = merge_adapter(model.state_dict() | heads, load_file(adapter) if adapter else {})
        self._heads = {name: weights.pop(name) for name in heads}
        model.eval().load_state_dict(weights, assign=True)
        # The cache key: all that the vectors depend on, besides their texts.
        self._identity = [digest_model(model, self._tokenizer), *map(_as_hex, self._heads.values())]
        self._model: Any = model
        self.precision = "fp32"
        if adapter and precision in ("auto", "int8") and gains_from_int8(model.config):
            self._switch_to_int8()
        if not adapter:
            # Some encoders give any two texts a cosine of 0.8. So centre the vectors on the mean of random texts.
            tokens = np.random.default_rng(0).integers(len(self._tokenizer), size=(_BATCH, 4))
            unrelated = self._encode(self._tokenizer.batch_decode(tokens.tolist(), skip_special_tokens=True))
            self._mean_vector = torch.from_numpy(unrelated[:, :-2]).float().mean(0)

    def __call__(self, texts: Sequence[str]) -> Embeddings:
        """Embed a few texts, such as names. Those that `remember` was given are looked up."""
        (known, table), texts = self._remembered, self._normalise_texts(texts)
        places = known.get_indexer(texts)
        rows = np.empty((len(texts), self._width + 2), np.float16)
        rows[places >= 0] = table[places[places >= 0]]
        rows[places < 0] = self._encode([text for text, place in zip(texts, places, strict=True) if place < 0])
        return _split(rows)

    def remember(self, texts: Sequence[str]) -> tuple[np.ndarray, Embeddings]:
        """Embed each distinct text once, or read that from the cache. Give each text's row, and the rows."""
        rows, distinct = pd.factorize(np.array(self._normalise_texts(texts), object), sort=True)
        table = cached_array([*self._identity, *distinct], lambda: self._encode(distinct.tolist()))
        self._remembered = pd.Index(distinct, dtype=object), table
        return rows, _split(table)

    def _normalise_texts(self, texts: Sequence[str]) -> list[str]:
        lowered = [text.lower() for text in texts]
        if not self.ignored_names:
            return lowered
        names = pattern_of(self.ignored_names)
        return [" ".join(names.sub("", text).split()) or text for text in lowered]

    def for_topics(self, vectors: np.ndarray) -> np.ndarray:
        """Project vectors into a space where statements on one subject are close, whether they praise or complain."""
        return normalize(torch.from_numpy(vectors).float() @ self._heads["topics"]).numpy()

    def _switch_to_int8(self) -> None:
        folder = int8_folder(self._identity[0])
        write = partial(write_int8_layers, self._model, self._tokenizer, _MAX_TOKENS)
        try:
            make_once(folder, f"{self.name} in int8", write)
        except OSError as error:
            logger.warning(f"Running without int8, so more slowly: {error}")
            return
        self._model, self.precision = Int8Encoder(self._model, folder), "int8"
        self._identity.append(checksum(self._model.layers.file))

    def _encode(self, texts: Sequence[str]) -> np.ndarray:
        """Return `[texts, width + 2]`: the mean of each text's token vectors, and the two scores."""
        table = np.empty((len(texts), self._width + 2), np.float16)
        run = run_int8_batches if self.precision == "int8" else partial(run_batches, self._model)

        def work(batch: list[tuple[int, list[int]]]) -> None:
            table[[row for row, _ in batch]] = self._embed([ids for _, ids in batch])
            bar.update(len(batch))

        bar = progress("Reading statements", texts, brief=True, unit=" statements")
        with bar:
            for start in range(0, len(texts), _BLOCK):
                block = self._tokenizer(list(texts[start : start + _BLOCK]), truncation=True, max_length=_MAX_TOKENS)
                # Longest first, so that later batches fit in the memory that earlier ones have freed.
                rows = sorted(enumerate(block["input_ids"], start), key=lambda row: -len(row[1]))
                run(work, [rows[first : first + _BATCH] for first in range(0, len(rows), _BATCH)])
        return table

    @torch.inference_mode()
    def _embed(self, token_ids: list[list[int]]) -> np.ndarray:
        input_ids = pad_rows(token_ids, self._tokenizer.pad_token_id or 0)
        mask = pad_rows([[1] * len(ids) for ids in token_ids], 0)
        with nullcontext() if self.precision == "int8" else fast_linear_layers(self._model):
            states = self._model(input_ids=input_ids, attention_mask=mask).last_hidden_state
        vectors = normalize(normalize((states * mask[..., None]).sum(1)) - self._mean_vector)
        scores = linear(states[:, 0], self._heads["scores.weight"], self._heads["scores.bias"]).sigmoid()
        return torch.hstack([vectors, scores]).numpy()


def _as_hex(weight: torch.Tensor) -> str:
    return weight.numpy().tobytes().hex()


def _split(table: np.ndarray) -> Embeddings:
    return Embeddings(table[:, :-2], table[:, -2], table[:, -1])


def _load(name: PathLike) -> tuple[str, PreTrainedModel, PreTrainedTokenizerBase, Path | None]:
    """Return an encoder's name, model, tokenizer and adapter. A folder with a default encoder's weights has one too."""
    pins = pinned_encoders()
    if not os.path.exists(name) and (pinned := pins.get(str(name))):
        return pinned.name, *pinned.load("Finding topics", quick_check=True), ADAPTERS.get(pinned.name)
    source = find_model(name, "encoder")
    weights = Path(source.location, ENCODER_FILE)
    adapters = {pin.files[ENCODER_FILE]["xxh3_128"]: ADAPTERS.get(pin.name) for pin in pins.values()}
    adapter = adapters.get(checksum(weights)) if weights.is_file() else None
    return source.name, load_encoder(source.location, **source.hub)[0], source.tokenizer(), adapter
