"""Texts as words, and a vector for each: from the user's file, or else from the encoder's embedding table."""

import math
import re
from collections.abc import Collection, Sequence
from pathlib import Path

import torch
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from tdbert.files.terminal import summary
from tdbert.modeling.collator import DataCollatorForTargetClassification
from tdbert.modeling.configuration_tdbert import TargetDependentConfig
from tdbert.modeling.schema import Record
from tdbert.options import OptionError, option
from tdbert.runtime.encoders import load_encoder
from tdbert.runtime.loading import find_model

from .method import Setup

# The size of GloVe's usual vectors, and about the size of their numbers.
TABLE_SIZE = 300
_SCALE = 0.4
_FORMAT = "Each line must be a word and its numbers, with spaces between them, as in `good 0.25 -0.1 0.7`."
# Not any white space: GloVe has words that are a no-break space.
_GAP = re.compile(r"[ \t]+")
_COUNT_HEADER = re.compile(r"[0-9]+[ \t]+[0-9]+")
_LINES_TO_CHECK = 100
# As GloVe's texts were split: "isn't" is "is" and "n't".
_WORD = r"\w+(?=n't)|n't|'(?:s|re|ve|ll|d|m)\b|\w+|[^\w\s]"
# The vocabulary has every word of the texts, so this token, with id 0, only serves as padding.
_UNKNOWN = "[UNK]"


def load_vectors(words: Sequence[str], setup: Setup) -> torch.Tensor:
    """Return `[words, size]`. A word that the file lacks gets zeros."""
    if setup.word_vectors is None:
        return from_embedding_table(words, setup.encoder)
    vectors = read_glove(setup.word_vectors, set(words))
    if not vectors:
        message = f"{setup.word_vectors} has none of the corpus's words. Give {option('word_vectors')} English vectors."
        raise OptionError("word_vectors", message)
    summary.info(f"{setup.word_vectors.name} has {len(vectors):,} of the {len(words):,} words")
    zeros = [0.0] * len(next(iter(vectors.values())))
    return torch.tensor([vectors.get(word, zeros) for word in words])


def from_embedding_table(words: Sequence[str], encoder: str, size: int = TABLE_SIZE) -> torch.Tensor:
    """Average each word's pieces, and keep the table's `size` principal components, which makes training cheap."""
    table = load_encoder(encoder)[0].get_input_embeddings().get_parameter("weight").detach()
    table = table - table.mean(0)
    components = torch.linalg.eigh(table.T @ table).eigenvectors[:, -size:]
    # An eigenvector's sign is up to the library that finds it.
    components = components * components.gather(0, components.abs().argmax(0, keepdim=True)).sign()
    table = table @ components
    table *= _SCALE / table.square().mean().sqrt()
    # With the space, RoBERTa gives the pieces that a word has within a sentence.
    tokenizer = find_model(encoder, "encoder").tokenizer()
    pieces = tokenizer([f" {word}" for word in words], add_special_tokens=False)["input_ids"]
    return torch.stack([table[ids].sum(0) / max(1, len(ids)) for ids in pieces])


def check_glove(path: Path) -> None:
    """Refuse now a file whose first lines show that it is something else."""
    if not path.is_file():
        message = f"There is no file {path}. Give {option('word_vectors')} a text file of vectors, such as GloVe's."
        raise OptionError("word_vectors", message)
    read_glove(path, (), stop=_LINES_TO_CHECK)


def read_glove(path: Path, words: Collection[str], stop: int | None = None) -> dict[str, list[float]]:
    """Return the vectors of these lower-case words. One that the file lacks takes that of its first cased spelling."""
    exact: dict[str, list[float]] = {}
    other_case: dict[str, list[float]] = {}
    size = 0
    try:
        with path.open(encoding="utf-8-sig") as stream:
            for number, raw in enumerate(stream, 1):
                if number == stop:
                    break
                line = raw.strip(" \t\n")
                if not line or (not size and _COUNT_HEADER.fullmatch(line)):
                    continue
                word = _GAP.split(line, maxsplit=1)[0]
                if size and number > _LINES_TO_CHECK and word.lower() not in words:
                    continue
                vector = _parse(line, size, f"{path}, line {number}")
                size = size or len(vector)
                if vector and word.lower() in words:
                    (exact if word in words else other_case).setdefault(word.lower(), vector)
    except UnicodeError:
        raise ValueError(
            f"{path} is not UTF-8 text. Unpack it if it is an archive, or save the vectors as UTF-8 text."
        ) from None
    if not size:
        raise ValueError(f"{path} holds no vectors. {_FORMAT}")
    return other_case | exact


def _parse(line: str, size: int, place: str) -> list[float]:
    """Return a line's numbers, or none if its word has spaces in it, as ". . ." has in GloVe's largest file."""
    fields = _GAP.split(line)[1:]
    numbers = [_number(field) for field in fields]
    if 0 < size < len(fields) and math.isnan(numbers[0]) and all(map(math.isfinite, numbers[-size:])):
        return []
    for field, value in zip(fields, numbers, strict=True):
        if not math.isfinite(value):
            raise ValueError(f"{place}: {field[:30]!r} is not a number. {_FORMAT}")
    if not numbers:
        raise ValueError(f"{place}: {line[:30]!r} has no numbers after it. {_FORMAT}")
    if size and len(numbers) != size:
        raise ValueError(f"{place} has {len(numbers)} numbers, but the first vector has {size}. {_FORMAT}")
    return numbers


def _number(field: str) -> float:
    try:
        return float(field)
    except ValueError:
        return math.nan


def word_collator(
    records: Sequence[Record], labels: Sequence[str], extra_words: Sequence[str] = ()
) -> tuple[DataCollatorForTargetClassification, list[str]]:
    """Return a collator whose tokens are the records' lower-case words, and the word that each id stands for."""
    normalizer = normalizers.Sequence([normalizers.Replace("’", "'"), normalizers.Lowercase()])
    splitter = pre_tokenizers.Split(Regex(_WORD), "removed", invert=True)
    texts = (normalizer.normalize_str(record["text"]) for record in records)
    vocabulary = {word for text in texts for word, _ in splitter.pre_tokenize_str(text)}
    words = [_UNKNOWN, *sorted(vocabulary.union(extra_words))]
    backend = Tokenizer(models.WordLevel({word: number for number, word in enumerate(words)}, _UNKNOWN))
    backend.normalizer, backend.pre_tokenizer = normalizer, splitter
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, unk_token=_UNKNOWN, model_input_names=["input_ids"])
    config = TargetDependentConfig(id2label=dict(enumerate(labels)), max_seq_length=512)
    return DataCollatorForTargetClassification(tokenizer, config), words
