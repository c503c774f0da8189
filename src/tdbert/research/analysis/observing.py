"""One pass of a frozen encoder over the sample, keeping some vectors and the sums of its attention."""

import random
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from tdbert.files.terminal import progress
from tdbert.modeling.configuration_tdbert import TargetDependentConfig
from tdbert.modeling.schema import Record, Target, span_of
from tdbert.modeling.windows import EncodedText, Window, WindowEncoder, tokens_of
from tdbert.runtime.batches import batches_of, budget_for
from tdbert.runtime.encoders import load_encoder, position_limit
from tdbert.runtime.explanations import Word, words_of
from tdbert.runtime.kernels import fast_linear_layers
from tdbert.runtime.loading import ModelSource

from .heads import Example, Link, measure_kinds

# The characters of context on each side of an item, in its hover text.
_CONTEXT = 100
# Words that often introduce a target, as in "has a big screen" and "quality of service".
CONTEXT_WORDS = ("has", "have", "had", "having", "of", "with")
CONTEXT_REACH = 3
MAX_VECTORS = 8000  # Of each sort, in each split.
_MAX_WINDOW = 256  # Every head's attention is held at once, and grows with the square of this.
_MAX_BATCH_TOKENS = 2048
_EXAMPLES = 2
_EXAMPLE_WORDS = range(7, 17)


class _Text(NamedTuple):
    number: int
    record: Record
    encoded: EncodedText
    words: list[Word]


class _Item(NamedTuple):
    """`sort` is "word", "target" or "opinion". A word's label is "target" or "other". An opinion has its target's."""

    sort: str
    text: int
    words: str
    sentence: str
    label: str
    domain: str
    window: int
    positions: list[int]


@dataclass
class Observations:
    """What the encoder did on one split.

    Attributes:
        items: A row for each vector, with its `sort`, `text`, `words`, `label` and `domain`.
        vectors: The mean of each item's tokens, shape `[layers + 1, items, hidden]`, from the embeddings on.
        kinds: The mean of `measure_kinds` over the rows.
        links: The attention from targets to "opinion" words and "context" words.
        unplaced: The targets that fit in no window, or have no tokens.
    """

    items: pd.DataFrame
    vectors: np.ndarray
    kinds: torch.Tensor
    links: dict[str, Link]
    unplaced: int


class Observer:
    """A plain encoder, or the one in a checkpoint. It reads the text alone, without a QA variant's question."""

    def __init__(self, source: ModelSource, device: torch.device, batch_size: int | None) -> None:
        self.model = load_encoder(source.location, attn_implementation="eager")[0].to(device).eval()
        limits = (_MAX_WINDOW, position_limit(self.model), getattr(source.config, "max_seq_length", None))
        config = TargetDependentConfig(max_seq_length=min(filter(None, limits)))
        self.encoder = WindowEncoder(source.tokenizer(), config)
        budget = budget_for(device, batch_size)
        self.budget = budget._replace(tokens=min(budget.tokens, _MAX_BATCH_TOKENS))

    def observe(self, records: Sequence[Record], seed: int) -> Observations:
        spans = [list(map(span_of, record["targets"])) for record in records]
        encodings = self.encoder.encode([record["text"] for record in records], spans, cover=True)
        texts = [
            _Text(number, record, encoded, words_of(record["text"], encoded.offsets))
            for number, (record, encoded) in enumerate(zip(records, encodings, strict=True))
        ]
        items = _subsample([item for text in texts for item in _items(*text)], seed)
        wanted = defaultdict(list)
        for slot, item in enumerate(items):
            wanted[item.window].append((slot, item.positions))

        rows = [(window, text.number) for text in texts for window in text.encoded.windows]
        if not items:
            raise ValueError("The tokenizer finds no word in the texts. Check the model and the data.")
        vectors, kinds, links = np.empty(0), torch.zeros(1), {"opinion": Link(), "context": Link()}
        for window, number, states, attention in progress("Encoding", self._run(rows), total=len(rows), brief=True):
            if not vectors.size:
                vectors = np.empty((len(states), len(items), states.shape[-1]), np.float32)
            for slot, positions in wanted[id(window)]:
                vectors[:, slot] = states[:, positions].mean(1).numpy()
            kinds = kinds + measure_kinds(attention, self._is_text(window)) / len(rows)
            _add_links(links, attention, window, texts[number])
        if not kinds.isfinite().all():
            raise ValueError("The encoder's output is not a number. Its training diverged: use a lower learning rate.")
        table = pd.DataFrame(items).drop(columns=["window", "positions"])
        return Observations(table, vectors, kinds, links, sum(len(encoded.refused) for encoded in encodings))

    def _is_text(self, window: Window) -> torch.Tensor:
        """Mark the text's own tokens among the special ones."""
        frame, positions = self.encoder.plain_frame, torch.arange(len(window))
        return (positions >= len(frame.before["input_ids"])) & (positions < len(window) - len(frame.after["input_ids"]))

    def _run(self, rows: list[tuple[Window, int]]) -> Iterator[tuple[Window, int, torch.Tensor, torch.Tensor]]:
        """Yield each row with its `[layers + 1, tokens, hidden]` and `[layers, heads, tokens, tokens]`, unpadded."""
        for batch in batches_of(rows, self.budget):
            inputs = self.encoder.pad([window for window, _ in batch])
            inputs = {name: value.to(self.model.device) for name, value in inputs.items() if name != "target_mask"}
            with torch.inference_mode(), fast_linear_layers(self.model):
                output = self.model(**inputs, output_hidden_states=True, output_attentions=True)
            # Some encoders normalise their last layer only in `last_hidden_state`.
            states = torch.stack([*output.hidden_states[:-1], output.last_hidden_state], dim=1).cpu()
            attention = torch.stack(output.attentions, dim=1).cpu()
            for row, (window, number) in enumerate(batch):
                length = len(window)
                yield window, number, states[row, :, :length], attention[row, :, :, :length, :length]


def _items(number: int, record: Record, encoded: EncodedText, words: list[Word]) -> Iterator[_Item]:
    text = record["text"]
    labels = np.full(len(text), "other", dtype=object)
    for spans, label in ((record["ignored"], "ignored"), (record["targets"], "target")):
        for start, end in map(span_of, spans):
            labels[start:end] = label

    def item(sort: str, start: int, end: int, label: str, window: Window, positions: list[int]) -> _Item:
        before = f"…{text[start - _CONTEXT : start]}" if start > _CONTEXT else text[:start]
        after = f"{text[end : end + _CONTEXT]}…" if end + _CONTEXT < len(text) else text[end:]
        sentence = f"{before}[{text[start:end][:80]}]{after}"
        return _Item(sort, number, text[start:end], sentence, label, record["domain"], id(window), positions)

    firsts = [word.tokens.start for word in words]
    opinions = set()
    for window in encoded.windows:
        for word in words[bisect_left(firsts, window.tagged.start) : bisect_left(firsts, window.tagged.stop)]:
            marks, positions = set(labels[word.start : word.end]), _positions(word.tokens, window, encoded)
            if positions and "ignored" not in marks:
                yield item("word", word.start, word.end, "target" if "target" in marks else "other", window, positions)
        for index, positions in window.targets.items():
            target = record["targets"][index]
            yield item("target", *span_of(target), target["label"], window, positions)
            for span in _opinions(target):
                opinion_positions = _positions(tokens_of(span, text, encoded.offsets), window, encoded)
                if opinion_positions and span not in opinions:
                    opinions.add(span)
                    yield item("opinion", *span, target["label"], window, opinion_positions)


def _opinions(target: Target) -> list[tuple[int, int]]:
    return list(map(span_of, target.get("opinions", ())))


def _positions(tokens: Sequence[int], window: Window, encoded: EncodedText) -> list[int]:
    """Return the places in a row of those tokens that it holds."""
    first, stop = window.extent or (0, encoded.offsets[-1][1])
    inside = (token for token in tokens if first <= encoded.offsets[token][0] and encoded.offsets[token][1] <= stop)
    return [token + window.shift for token in inside if 0 <= token + window.shift < len(window)]


def _subsample(items: list[_Item], seed: int) -> list[_Item]:
    sorts = defaultdict(list)
    for item in random.Random(seed).sample(items, len(items)):
        sorts[item.sort].append(item)
    return [item for sort in sorted(sorts) for item in sorts[sort][:MAX_VECTORS]]


def _add_links(links: dict[str, Link], attention: torch.Tensor, window: Window, source: _Text) -> None:
    number, record, encoded, words = source
    text = record["text"]
    for index, positions in window.targets.items():
        target = record["targets"][index]
        from_target = attention[:, :, positions].mean(2)
        first, stop = (bisect_left(words, edge, key=lambda word: word.start) for edge in span_of(target))
        near = words[max(first - CONTEXT_REACH, 0) : first] + words[stop : stop + CONTEXT_REACH]
        context = [(start, end) for start, end, _ in near if text[start:end].lower() in CONTEXT_WORDS]
        for link, spans in zip(links.values(), (_opinions(target), context), strict=True):
            tokens = sorted({token for span in spans for token in tokens_of(span, text, encoded.offsets)})
            linked = [position for position in _positions(tokens, window, encoded) if position not in positions]
            if not linked:
                continue
            link.add(from_target, linked)
            if len(words) in _EXAMPLE_WORDS and window.extent is None and number not in link.examples:
                places = [[token + window.shift for token in word.tokens] for word in words]
                roles = [_role(set(word), positions, linked) for word in places]
                example = Example(words=[text[word.start : word.end] for word in words], roles=roles)
                link.examples[number] = example, torch.stack([from_target[..., word].sum(-1) for word in places], -1)
                link.examples = dict(sorted(link.examples.items())[:_EXAMPLES])  # The first drawn, not the best.


def _role(word: set[int], target: list[int], linked: list[int]) -> str:
    if word.intersection(target):
        return "target"
    return "linked" if word.intersection(linked) else "other"
