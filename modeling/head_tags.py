"""The head that finds spans, by a tag for each token: from spans to tags in training, and back in prediction."""

from collections.abc import Sequence
from threading import Lock

import torch
from torch import nn

from .kernels import probabilities_of
from .schema import NO_LABEL, Span
from .spans import is_word_edge
from .symbols import is_symbol
from .windows import EncodedText, Window, tokens_of

TAGS = OUTSIDE, BEGIN, INSIDE = range(3)
_HYPHENS = "-\u2010\u2011"


class TagHead(nn.Linear):
    """From each token's vector to the logits of its tags. The vectors are an output too, to label what is found."""

    outputs = ("tag_logits", "last_hidden_state")

    def __init__(self, hidden_size: int) -> None:
        super().__init__(hidden_size, len(TAGS))


def tags_of(text: str, offsets: list[Span], targets: Sequence[Span], ignored: Sequence[Span]) -> list[int]:
    """Tag every token. Tags cannot nest, so of targets that overlap only the longest is tagged."""
    tags = [OUTSIDE] * len(offsets)
    for span in ignored:
        for token in tokens_of(span, text, offsets):
            tags[token] = NO_LABEL
    for span in sorted(targets, key=lambda span: span[0] - span[1]):
        tokens = tokens_of(span, text, offsets)
        if not any(tags[token] in (BEGIN, INSIDE) for token in tokens):
            for token in tokens:
                tags[token] = BEGIN if token == tokens[0] else INSIDE
    return tags


def best_tags(tag_logits: torch.Tensor) -> torch.Tensor:
    """From `[rows, tokens, 3]` to a tag for each token.

    Not a plain argmax: a token that is probably in a target must not be lost because it may or may not be the first.
    """
    probabilities = probabilities_of(tag_logits)
    within = torch.where(probabilities[..., BEGIN] >= probabilities[..., INSIDE], BEGIN, INSIDE)
    return torch.where(probabilities[..., OUTSIDE] < 0.5, within, OUTSIDE)


class TagCollector:
    """Gathers each text's tags from its windows, in whatever order and thread they come."""

    def __init__(self, encoded: Sequence[EncodedText]) -> None:
        self._tags = [[OUTSIDE] * len(own.offsets) for own in encoded]
        self._untagged = [len(own.windows) for own in encoded]
        self._counting = Lock()

    def add(self, batch: Sequence[tuple[Window, int]], tag_logits: torch.Tensor) -> dict[int, list[int]]:
        """Take a batch's logits, and give the tags of each text whose last window it holds, by the text's number."""
        whole = {}
        for (window, number), row in zip(batch, best_tags(tag_logits).tolist(), strict=True):
            first, stop, shift = window.tagged.start, window.tagged.stop, window.shift
            self._tags[number][first:stop] = row[first + shift : stop + shift]
            with self._counting:
                self._untagged[number] -= 1
                if not self._untagged[number]:
                    whole[number] = self._tags[number]
        return whole


def spans_of(text: str, offsets: list[Span], tags: Sequence[int], opinions: bool = False) -> list[Span]:
    """Give the tagged spans, in order. They hold whole words, each word going by its first token, on one line.

    Emoji alone can be `opinions`.
    """
    spans: list[Span] = []
    for (start, end), tag in zip(offsets, tags, strict=True):
        if tag == OUTSIDE or not (piece := text[start:end].lstrip()):
            continue
        start = end - len(piece)
        end = start + len(piece.rstrip())
        if spans and start < spans[-1][1]:  # A later token of a word that is already in.
            spans[-1] = spans[-1][0], _word_end(text, max(end, spans[-1][1]))
        elif is_word_edge(text, start):
            if tag == INSIDE and spans and _only_spaces(text, spans[-1][1], start):
                start = spans.pop()[0]
            spans.append((start, _word_end(text, end)))
    # Stray punctuation is no target.
    kept = [(a, b) for a, b in spans if any(own.isalnum() or (opinions and is_symbol(own)) for own in text[a:b])]
    return _mend_hyphens(text, [whole_contractions(text, *span) for span in kept] if opinions else kept)


def whole_contractions(text: str, start: int, end: int) -> Span:
    """Corpora that were split into words mark the "'t like" of "don't like"."""
    opening = start - (text[start] == "t" and start > 0 and text[start - 1] in "'’")
    if opening > 0 and text[opening : opening + 2].lower() in ("'t", "’t") and text[opening - 1] in "nN":
        start = next(at for at in range(opening - 1, -1, -1) if is_word_edge(text, at))
    return start, end + 2 * (text[end - 1 : end + 2].lower() in ("n't", "n’t"))


def _mend_hyphens(text: str, spans: list[Span]) -> list[Span]:
    """Make "check-in" of "check-", of "-in", and of "check" and "in". The "food" of "food-wise" stays as it is."""
    mended: list[Span] = []
    for start, end in spans:
        if _joins_words(text, start):
            start -= 1
            while not is_word_edge(text, start):
                start -= 1
        if _joins_words(text, end - 1):
            end = _word_end(text, end + 1)
        if mended and (start < mended[-1][1] or (start == mended[-1][1] + 1 and _joins_words(text, start - 1))):
            start = mended.pop()[0]
        mended.append((start, end))
    return mended


def _joins_words(text: str, offset: int) -> bool:
    return 0 < offset < len(text) - 1 and text[offset] in _HYPHENS and (text[offset - 1] + text[offset + 1]).isalnum()


def _word_end(text: str, offset: int) -> int:
    while not is_word_edge(text, offset):
        offset += 1
    return offset


def _only_spaces(text: str, start: int, end: int) -> bool:
    return all(text[offset].isspace() and text[offset] not in "\r\n" for offset in range(start, end))
