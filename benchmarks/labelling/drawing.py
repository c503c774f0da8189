"""Drawing seeded batches that mix the sources, and repeat nothing that was drawn or stored before."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice, zip_longest
from random import Random

from tdbert.dataset_scripts.open_labels import read_stored
from tdbert.dataset_scripts.open_texts import OpenText, read_texts
from tdbert.modeling.clauses import STOPS

from .batches import Item, Span, on_one_line

# Each source's percentage of a batch. Austin has the requests, and the titles have the bare verdicts.
SHARES = {
    "austin": 19,
    "pros_cons": 18,
    "cebab": 13,
    "clothing": 9,
    "product_reviews": 9,
    "clothing_titles": 8,
    "cfpb": 7,
    "steam": 7,
    "banking77": 5,
    "dynasent": 5,
}
_LONGEST_PASSAGE = 600
_SHORTEST_PARAGRAPH = 200  # A shorter one is joined to the next.
_SHARE_WITH_EDIT = 0.25
_SHINGLE_WORDS = 4


class SeenTexts:
    """Detects near-duplicates: texts with an earlier text's set of words, or with half of their 4-grams seen."""

    def __init__(self) -> None:
        self._word_sets: set[tuple[str, frozenset[str]]] = set()
        self._shingles: set[tuple[str, ...]] = set()

    def add(self, item: Item) -> None:
        self._word_sets.add((item.heading, frozenset(_words(item.text))))
        self._shingles |= _shingles(item.text)

    def __contains__(self, item: Item) -> bool:
        # The same short answer under the opposite heading is a different example.
        if (item.heading, frozenset(_words(item.text))) in self._word_sets:
            return True
        shingles = _shingles(item.text)
        return len(shingles) > 1 and 2 * len(shingles & self._shingles) >= len(shingles)


def draw_batches(count: int, size: int, seed: int, drawn: list[Item], shares: dict[str, int]) -> list[list[Item]]:
    """Draw `count` batches of `size` passages, none of them like one that is stored or in `drawn`."""
    rng, seen = Random(seed), SeenTexts()
    texts = {source: read_texts(source) for source in shares}
    stored = [
        make_item(source, texts[source], labels["row"], labels["passage"])
        for source in shares
        for labels in read_stored(source)
    ]
    for item in drawn + stored:
        seen.add(item)
    streams = {
        source: _fresh_items(source, texts[source], {i.row for i in drawn + stored if i.source == source}, seen, rng)
        for source in shares
    }
    slots = [source for source, share in shares.items() for _ in range(share)]
    batches = []
    for _ in range(count):
        batch = []
        sources = [slots[index * len(slots) // size] for index in range(size)]
        for source in shares:
            items = list(islice(streams[source], sources.count(source)))
            if len(items) < sources.count(source):
                raise SystemExit(f"{source} has too few texts left. Lower its share with --share {source} N.")
            batch += items
        rng.shuffle(batch)
        batches.append(batch)
    return batches


def split_passages(text: str) -> list[Span]:
    """Return a short text whole, and a long one in runs of whole sentences. A sentence that is too long is left out."""
    passages: list[Span] = []
    for sentence in re.finditer(rf"(?=\S).*?(?:[{STOPS}][\"')]*(?=\s)|\S(?=[^\S\n]*$))", text, re.MULTILINE):
        start, end = sentence.span()
        if passages:
            open_start, open_end = passages[-1]
            ends_paragraph = "\n" in text[open_end:start] and open_end - open_start >= _SHORTEST_PARAGRAPH
            if len(text) <= _LONGEST_PASSAGE or (end - open_start <= _LONGEST_PASSAGE and not ends_paragraph):
                start = passages.pop()[0]
        passages.append((start, end))
    return [(start, end) for start, end in passages if end - start <= _LONGEST_PASSAGE]


def make_item(source: str, texts: list[OpenText], row: int, passage: Span) -> Item:
    start, end = passage
    return Item(source, row, (start, end), texts[row].heading or "", on_one_line(texts[row].text[start:end]))


def _fresh_items(
    source: str, texts: list[OpenText], used_rows: set[int], seen: SeenTexts, rng: Random
) -> Iterator[Item]:
    """Yield happy and unhappy rows in turn, a passage from each. Rows with more passages then have another turn."""
    rows_by_rating, edits = defaultdict(list), defaultdict(list)
    for row, text in enumerate(texts):
        if text.original_row is None:
            rows_by_rating[text.is_happy].append(row)
        else:
            edits[text.original_row].append(row)

    def passages_of(rows: list[int]) -> Iterator[Item]:
        rng.shuffle(rows)
        rows.sort(key=lambda row: row in used_rows)
        while rows:
            rows_with_more = []
            for row in rows:
                items = [make_item(source, texts, row, passage) for passage in split_passages(texts[row].text)]
                items = [item for item in items if _is_readable(item.text) and item not in seen]
                if items:
                    item = rng.choice(items)
                    seen.add(item)
                    yield item
                if len(items) > 1:
                    rows_with_more.append(row)
            rows = rows_with_more

    for turn in zip_longest(*map(passages_of, rows_by_rating.values())):
        for item in filter(None, turn):
            yield item
            # An edit is drawn only here, just after its original, so a review has one pair at most.
            if item.row in edits and rng.random() < _SHARE_WITH_EDIT:
                row = rng.choice(edits.pop(item.row))
                for passage in split_passages(texts[row].text)[:1]:
                    edit = make_item(source, texts, row, passage)
                    if _words(edit.text) != _words(item.text):
                        seen.add(edit)
                        yield edit


def _is_readable(text: str) -> bool:
    """Leave out drawings, lists of numbers, and passages that are mostly redacted."""
    return 2 * len(re.findall("[a-zA-Z]", re.sub("XX+", "", text))) > len(text)


def _words(text: str) -> list[str]:
    return re.findall("[a-z]+", re.sub("XX+", "", text).lower())


def _shingles(text: str) -> set[tuple[str, ...]]:
    words = _words(text)
    return {tuple(words[start : start + _SHINGLE_WORDS]) for start in range(len(words) - _SHINGLE_WORDS + 1)}
