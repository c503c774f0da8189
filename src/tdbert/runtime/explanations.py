"""The words that drove a label, found by occlusion: each is taken out in turn, and the text is scored again."""

import heapq
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import torch

from tdbert.modeling.decoding import probabilities_of
from tdbert.modeling.inference import Inference
from tdbert.modeling.schema import Prediction, Span, WordEffect, named, span_of
from tdbert.modeling.spans import is_symbol, is_word_edge
from tdbert.modeling.windows import EncodedText, Window

MAX_WORDS = 5
# Words tried on each side of a target. Without a limit, the work would grow with the square of a window's length.
REACH = 30
_ROWS_AT_ONCE = 1024
_APOSTROPHES = ("'", "’")


class Word(NamedTuple):
    """A word's characters, and its tokens' numbers in the text."""

    start: int
    end: int
    tokens: range


class _Trial(NamedTuple):
    """A window with one word deleted, and the predictions to score again in it."""

    window: Window
    word: WordEffect
    predictions: list[Prediction]


def words_of(text: str, offsets: Sequence[Span]) -> list[Word]:
    """Group a text's tokens into words. "didn't" is one, and so is an emoji. Punctuation is none."""
    words: list[Word] = []
    unused = 0  # A token that is only a space, as XLM-R has before a rare word, goes with that word.
    for token, (start, end) in enumerate(offsets):
        if not (piece := text[start:end].strip()):
            continue
        start = text.index(piece, start)
        if words and (start < words[-1].end or not is_word_edge(text, start) or _is_contraction(text, start)):
            first, _, tokens = words.pop()
            words.append(Word(first, start + len(piece), range(tokens.start, token + 1)))
        else:
            words.append(Word(start, start + len(piece), range(unused, token + 1)))
        unused = token + 1
    return [word for word in words if any(c.isalnum() or is_symbol(c) for c in text[word.start : word.end])]


def explain(inference: Inference) -> None:
    """Give each scored prediction an `explanation`: the words without which its score falls most, strongest first."""
    texts = [passage.text for passage in inference.passages]
    labelled = [[item for item in passage.predictions if item["label"] is not None] for passage in inference.passages]
    for prediction in chain(*labelled):
        prediction["explanation"] = []  # It stays empty for an unnamed target, which its opinion's words explain.
    scored = list(map(named, labelled))
    encoded = inference.encode(inference.passages, [list(map(span_of, items)) for items in scored], cover=False)
    trials = chain.from_iterable(map(_trials, texts, encoded, scored))
    labels = inference.config.label_names
    results: dict[int, list[list[float]]] = {}  # For each trial: the probability of every label, for each target.

    @torch.no_grad()
    def score(batch: list[tuple[Window, int]]) -> None:
        logits = inference.run_model(inference.encoder.pad([window for window, _ in batch]))["logits"]
        results.update(zip((number for _, number in batch), probabilities_of(logits.cpu()).tolist(), strict=True))

    while chunk := list(islice(trials, _ROWS_AT_ONCE)):
        inference.for_each_batch([(trial.window, number) for number, trial in enumerate(chunk)], score)
        for number, trial in enumerate(chunk):
            for prediction, probabilities in zip(trial.predictions, results[number], strict=False):  # Skip padding.
                effect = (prediction["score"] or 0) - probabilities[labels.index(str(prediction["label"]))]
                if effect > 0:
                    words = [*prediction["explanation"], trial.word | {"effect": effect}]
                    prediction["explanation"] = heapq.nlargest(MAX_WORDS, words, key=lambda word: word["effect"])


def _trials(text: str, encoded: EncodedText, predictions: list[Prediction]) -> Iterator[_Trial]:
    """Yield a row for each word near a target. The targets of one window share it."""
    words = words_of(text, encoded.offsets)
    starts, stops = [word.tokens.start for word in words], [word.tokens.stop for word in words]
    for window in encoded.windows:
        first, stop = window.extent or (0, len(text))
        near: dict[int, list[int]] = {}
        for target, positions in window.targets.items():
            before = bisect_left(stops, positions[0] - window.shift + 1)
            after = bisect_left(starts, positions[-1] - window.shift + 1)
            for number in (*range(max(before - REACH, 0), before), *range(after, min(after + REACH, len(words)))):
                if first <= words[number].start and words[number].end <= stop:
                    near.setdefault(number, []).append(target)
        for number, targets in sorted(near.items()):
            start, end, tokens = words[number]
            without = _without(window, tokens.start + window.shift, tokens.stop + window.shift, targets)
            word = WordEffect(word=text[start:end], start=start, end=end, effect=0)
            yield _Trial(without, word, [predictions[target] for target in targets])


def _without(window: Window, first: int, stop: int, targets: list[int]) -> Window:
    """Delete some tokens. A mask token in their place works less well: the encoder guesses the word back."""
    return Window(
        {name: values[:first] + values[stop:] for name, values in window.inputs.items()},
        {target: [n if n < first else n - (stop - first) for n in window.targets[target]] for target in targets},
    )


def _is_contraction(text: str, offset: int) -> bool:
    """Whether this offset is just before or after an apostrophe that stands between two letters."""
    return any(
        mark > 0 and text[mark] in _APOSTROPHES and text[mark - 1].isalpha() and text[mark + 1 : mark + 2].isalpha()
        for mark in (offset - 1, offset)
    )
