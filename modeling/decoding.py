"""From logits to labels, and from each token's tag to the spans of targets and of opinion words."""

import re
from collections.abc import Sequence
from typing import NotRequired, TypedDict

import torch

from .heads import BEGIN, INSIDE, OUTSIDE
from .predictions import Extent, Span
from .spans import is_symbol, is_word_edge

_SPACES = re.compile(r"[^\S\r\n]*")
_HYPHENS = "-\u2010\u2011"


class LabelFields(TypedDict):
    """The predicted fields of a target or an opinion, other than its span."""

    label: str
    score: float
    scores: NotRequired[dict[str, float]]
    doubtful: NotRequired[bool]
    category: NotRequired[str]
    implied: NotRequired[bool]
    kind: NotRequired[str]
    statement: NotRequired[Extent]


def probabilities_of(logits: torch.Tensor) -> torch.Tensor:
    """Softmax over the last axis, by hand: `torch.softmax` wakes threads that spin on cores ONNX Runtime needs."""
    logits = logits.float()
    weights = (logits - logits.amax(-1, keepdim=True)).exp()
    if weights.isnan().any():
        raise ValueError(
            "The model's output is not a number. If it runs in float16, use float32. "
            "Otherwise its training diverged: train it again with a lower learning rate."
        )
    return weights / weights.sum(-1, keepdim=True)


def best_labels(
    probabilities: torch.Tensor, names: list[str], top_k: int | None, min_score: float | None
) -> list[list[LabelFields]]:
    """From `[rows, targets, classes]`, give each target's label and score."""
    scores, ids = torch.sort(probabilities, descending=True, stable=True)

    def describe(ranking: list[int], values: list[float]) -> LabelFields:
        fields: LabelFields = {"label": names[ranking[0]], "score": values[0]}
        if top_k != 1:
            fields["scores"] = {names[label]: value for label, value in zip(ranking, values[:top_k], strict=False)}
        if min_score is not None:
            fields["doubtful"] = values[0] < min_score
        return fields

    return [list(map(describe, *row)) for row in zip(ids.tolist(), scores.tolist(), strict=True)]


def best_tags(tag_logits: torch.Tensor, threshold: float = 0.5) -> torch.Tensor:
    """From `[rows, tokens, 3]` to a tag for each token.

    Not a plain argmax, which would lose a likely token whose probability is split between BEGIN and INSIDE.
    """
    probabilities = probabilities_of(tag_logits)
    within = torch.where(probabilities[..., BEGIN] >= probabilities[..., INSIDE], BEGIN, INSIDE)
    return torch.where(probabilities[..., OUTSIDE] < 1 - threshold, within, OUTSIDE)


def spans_of(text: str, offsets: list[Span], tags: Sequence[int], opinions: bool = False) -> list[Span]:
    """Return the tagged spans, in order: whole words, within one line. A word takes the tag of its first token."""
    spans: list[Span] = []
    for (start, end), tag in zip(offsets, tags, strict=True):
        if tag == OUTSIDE or not (piece := text[start:end].lstrip()):
            continue
        start = end - len(piece)
        end = start + len(piece.rstrip())
        if spans and start < spans[-1][1]:  # A later token of a word that is already in.
            spans[-1] = spans[-1][0], word_edge(text, max(end, spans[-1][1]), 1)
        elif is_word_edge(text, start):
            if tag == INSIDE and spans and _SPACES.fullmatch(text, spans[-1][1], start):
                start = spans.pop()[0]
            spans.append((start, word_edge(text, end, 1)))
    # Stray punctuation is dropped. Emoji alone can be an opinion, but no target.
    kept = [span for span in spans if any(c.isalnum() or (opinions and is_symbol(c)) for c in text[slice(*span)])]
    return _mend_hyphens(text, [whole_contractions(text, *span) for span in kept] if opinions else kept)


def whole_contractions(text: str, start: int, end: int) -> Span:
    """Widen a span that cuts a contraction. Corpora that were split into words mark the "'t like" of "don't like"."""
    apostrophe = start - 1 if text[start] == "t" else start
    if apostrophe > 0 and text[apostrophe - 1 : apostrophe + 2].lower() in ("n't", "n’t"):
        start = word_edge(text, apostrophe - 1, -1)
    return start, end + 2 if text[end - 1 : end + 2].lower() in ("n't", "n’t") else end


def _mend_hyphens(text: str, spans: list[Span]) -> list[Span]:
    """Make "check-in" of "check-", of "-in", and of "check" and "in". The "food" of "food-wise" stays as it is."""
    mended: list[Span] = []
    for start, end in spans:
        if _joins_words(text, start):
            start = word_edge(text, start - 1, -1)
        if _joins_words(text, end - 1):
            end = word_edge(text, end + 1, 1)
        if mended and (start < mended[-1][1] or (start == mended[-1][1] + 1 and _joins_words(text, start - 1))):
            start = mended.pop()[0]
        mended.append((start, end))
    return mended


def _joins_words(text: str, offset: int) -> bool:
    return 0 < offset < len(text) - 1 and text[offset] in _HYPHENS and (text[offset - 1] + text[offset + 1]).isalnum()


def word_edge(text: str, offset: int, direction: int) -> int:
    """Move an offset that is within a word to the word's start (`direction` -1) or its end (1)."""
    while not is_word_edge(text, offset):
        offset += direction
    return offset
