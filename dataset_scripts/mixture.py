"""The review corpora as one, shaped like what users bring: whole reviews, typed in the ordinary way."""

import random
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from tdbert.dataset_scripts.corpora import CORPORA, PRODUCT_DOMAINS, describe_unknown_corpus, load_corpus
from tdbert.dataset_scripts.records import join_records, text_key
from tdbert.modeling.clauses import STOPS
from tdbert.modeling.schema import Record, move_spans

# The first has whole reviews, and gives the validation and test splits. The others have single sentences.
MIXED_CORPORA = ("products", "restaurant", "laptop", "restaurant16", "mams")
# Restaurants would otherwise be most of the sentences, and of the training time.
_MAX_MAMS_TEXTS = 1000
_SENTENCES_PER_REVIEW = (1, 1, 2, 3, 4, 6)
# Many people write the same short sentence, such as "I would highly recommend this".
_COMMON_LETTERS = 30
# The spaces that tokenising put in, as in "it 's small , light and cheap ( 50 % off ) for a car /usb adapter".
_ADDED_SPACE = re.compile(r" (?=[.,!?;:%)\]]|'(?:s|t|d|m|ll|re|ve)\b|[-/]\w)|(?<=[(\[$]) ", re.IGNORECASE)


def load_records(name: str, conflict: bool = False, opinions: bool | None = None) -> dict[str, list[Record]]:
    return {split: rows.to_list() for split, rows in load_corpus(name, conflict, opinions).items()}


def load_mixture(
    *,
    conflict: bool = False,
    leave_out_domain: str | None = None,
    opinions: bool = False,
    excluded: Iterable[Record] = (),
) -> dict[str, list[Record]]:
    """Return the train, validation and test splits. No corpus's validation or test text is trained on.

    Nor is an `excluded` text, or a domain of `products` that is left out, which is alone in validation and test.
    """
    if leave_out_domain not in (None, *PRODUCT_DOMAINS):
        raise ValueError(f"There is no domain {leave_out_domain!r}. Choose one of: {', '.join(PRODUCT_DOMAINS)}.")
    corpora = {name: load_records(name, conflict, opinions) for name in MIXED_CORPORA}
    held_out = [records for splits in corpora.values() for split, records in splits.items() if split != "train"]
    seen = {text_key(record["text"]) for record in chain(*held_out, excluded)}
    fresh = {name: list(unseen(splits["train"], seen)) for name, splits in corpora.items()}
    shuffler = random.Random(0)  # The same data whatever the run's seed.
    fresh["mams"] = shuffler.sample(fresh["mams"], min(_MAX_MAMS_TEXTS, len(fresh["mams"])))

    train = [detokenise(record) for record in fresh.pop("products") if record["domain"] != leave_out_domain]
    for sentences in fresh.values():
        train += as_reviews(sentences, shuffler)
    validation, test = (
        [record for record in corpora["products"][split] if leave_out_domain in (None, record["domain"])]
        for split in ("validation", "test")
    )
    # The test split stays as published, so that its figures can be compared.
    return {"train": train, "validation": list(map(detokenise, validation)), "test": test}


def detokenise(record: Record, added: re.Pattern[str] = _ADDED_SPACE) -> Record:
    """Close the gaps around punctuation, and move the spans along."""
    gaps = [match.start() for match in added.finditer(record["text"])]
    moved = move_spans(record, lambda offset: offset - bisect_left(gaps, offset))
    return moved | {"text": added.sub("", record["text"])}


def as_reviews(sentences: Sequence[Record], shuffler: random.Random) -> Iterator[Record]:
    """Join each few sentences into one text."""
    first = 0
    while first < len(sentences):
        count = shuffler.choice(_SENTENCES_PER_REVIEW)
        yield join_records(sentences[first : first + count])
        first += count


def unseen(records: Iterable[Record], seen: set[str]) -> Iterator[Record]:
    """Yield the records whose `text_key` is not in `seen`, and add it there."""
    for record in records:
        if (key := text_key(record["text"])) not in seen:
            seen.add(key)
            yield record


def text_and_sentence_keys(records: Iterable[Record]) -> set[str]:
    """Return the keys of texts and their long sentences: one corpus may have whole reviews that another has split."""
    keys = set()
    for text in {record["text"] for record in records}:
        sentences = map(text_key, re.split(f"[{STOPS}]", text))
        keys |= {text_key(text), *(key for key in sentences if len(key) > _COMMON_LETTERS)}
    return keys


def mask_extraction(record: Record, spans: Iterable[tuple[int, int]] | None = None) -> Record:
    """Mask these spans, or the whole text, out of the extraction loss. Their targets still train the classifier."""
    spans = [(0, len(record["text"]))] if spans is None else spans
    return record | {"unknown": [{"start": start, "end": end, "of": "targets"} for start, end in spans]}


def mix_corpora(names: Sequence[str], *, conflict: bool, opinions: bool) -> dict[str, list[Record]]:
    """Join each split of some corpora. Of a text that several have, the record that marks most, or the first, is kept.

    No validation or test text is trained on, nor a translation of one, and no test text is validated on.
    """
    if opinions:
        names = sorted(names, key=lambda name: -len(CORPORA[name].builder.layers))
    corpora = {name: load_records(name, conflict, opinions) for name in names}
    originals = {name: load_records(name) for name in {CORPORA[name].translation_of for name in names} if name}
    held_out: set[str] = set()
    mixed: dict[str, list[Record]] = {}
    for split in ("test", "validation", "train"):
        seen, keys = set[str](), set[str]()
        for name in (name for name in names if split in corpora[name]):
            records, original = corpora[name][split], CORPORA[name].translation_of
            english = originals[original][split] if original else records
            meanings = [text_key(record["text"]) for record in english]
            fresh = [record for record, key in zip(records, meanings, strict=True) if key not in held_out]
            mixed.setdefault(split, []).extend(unseen(fresh, seen))
            keys.update(meanings)
        held_out |= keys
    return dict(reversed(mixed.items()))


def mixed_names(name: str) -> list[str]:
    """Return the built-in corpora that a name such as "books+hotels" joins, or none if it is a folder or a Hub id."""
    names = list(dict.fromkeys(part.strip() for part in re.split("[+,]", name)))
    if Path(name).expanduser().exists() or not any(part in CORPORA for part in names):
        return []
    if unknown := [part for part in names if part not in CORPORA]:
        raise ValueError(f"Only built-in corpora can be mixed. {describe_unknown_corpus(unknown[0])}")
    return names if len(names) > 1 else []
