"""Emoji that a vocabulary lacks, read by their Unicode names. As `[UNK]`, a happy one and an angry one are the same."""

import unicodedata
from collections.abc import Callable
from functools import lru_cache
from itertools import groupby
from typing import Any

from .schema import Span


def is_symbol(character: str) -> bool:
    """Whether this is an emoji or the like."""
    return unicodedata.category(character) == "So"


class SymbolNames:
    """Replaces unknown tokens. An emoji also makes the word that it touches unknown, and that word is got back."""

    def __init__(self, tokenize: Callable[..., Any], unknown: int | None) -> None:
        self._tokenize, self._unknown = tokenize, unknown
        self._tokens = lru_cache(maxsize=4096)(self._read)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._tokenize, self._unknown)  # For a data loader's workers, without the cache.

    def __call__(self, text: str, ids: list[int], offsets: list[Span]) -> tuple[list[int], list[Span]]:
        """Give a text's tokens and their offsets. Every token of a name has those of its symbol."""
        if self._unknown is None or self._unknown not in ids:
            return ids, offsets
        tokens: list[tuple[int, Span]] = []
        for token, (start, end) in zip(ids, offsets, strict=True):
            if token != self._unknown or not any(map(is_symbol, text[start:end])):
                tokens.append((token, (start, end)))
                continue
            for are_symbols, run in groupby(range(start, end), key=lambda at: is_symbol(text[at])):
                places = list(run)
                for at in places if are_symbols else ():
                    tokens += [(own, (at, at + 1)) for own, _ in self._tokens(unicodedata.name(text[at], "").lower())]
                if not are_symbols:
                    # A skin tone is not a symbol, and says nothing.
                    word = "".join(" " if unicodedata.category(text[at]) == "Sk" else text[at] for at in places)
                    tokens += [(own, (places[0] + a, places[0] + b)) for own, (a, b) in self._tokens(word)]
        return [token for token, _ in tokens], [span for _, span in tokens]

    def _read(self, words: str) -> list[tuple[int, Span]]:
        tokens = self._tokenize([words], add_special_tokens=False, return_offsets_mapping=True)
        return list(zip(tokens["input_ids"][0], tokens["offset_mapping"][0], strict=True))
