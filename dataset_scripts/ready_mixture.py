"""What the ready models learn from. Opinions come from the open corpora alone, which share one guideline."""

import random
import re
from collections.abc import Iterable
from typing import Any

from tdbert.modeling.schema import Record, all_targets, move_spans, named, span_of

from .mixture import as_reviews, detokenise, load_records, mask_extraction, text_and_sentence_keys
from .records import letter_offsets, text_key
from .variations import with_variations

OPEN_CORPORA = ("open-feedback", "everyday")
# These are for research only, or state no terms. Of a text that several have, the first gives the labels.
RESEARCH_CORPORA = (
    *("restaurant", "laptop", "restaurant16", "products", "hotels", "dining", "books", "clothing"),
    *("restaurant-acos", "laptop-acos", "restaurant-aste", "laptop-aste", "restaurant16-aste", "restaurant15-aste"),
    *("mams", "open-domain"),
)
MIXTURES = {
    "ready": OPEN_CORPORA,
    "ready-multilingual": (*OPEN_CORPORA, "everyday-languages"),
    "ready-research": (*OPEN_CORPORA, *RESEARCH_CORPORA),
}
_SOLE_IN_DOMAIN = ("hotels", "books", "clothing")
_AS_TYPED = ("restaurant16", "restaurant", "laptop", "mams", "open-domain")
# These mark words that the others would not call targets, or miss some that they would.
_LABELS_ONLY = ("mams", "open-domain")
# Restaurants would otherwise take most of the time.
_MOST_TEXTS = {"mams": 2000}
_EMPTY_ANSWER_LENGTH = 20
# The spaces of ACOS and MEMD-ABSA, as in "i ' m" and "do n't".
_SPLIT_WORD = re.compile(r"(?<=\w ') (?=(?:s|t|d|m|ll|re|ve)\b)|(?<=\w) (?=n't\b)|(?<=\w -) (?=\w)")


def ready_corpora(mixture: str, leave_out: str | None = None) -> list[str]:
    if leave_out not in (None, *_SOLE_IN_DOMAIN):
        choices = ", ".join(_SOLE_IN_DOMAIN)
        raise ValueError(f"{leave_out!r} is no corpus with a domain of its own. Choose from: {choices}.")
    return [name for name in MIXTURES[mixture] if name != leave_out]


def load_ready_mixture(
    names: list[str], tested_on: str | None, conflict: bool = False, excluded: Iterable[Record] = ()
) -> dict[str, list[Record]]:
    """Return the train and validation splits, and the test split of `tested_on`. It validates on `OPEN_CORPORA`.

    No held-out or `excluded` text is trained on, in any spelling, nor a long sentence of one. The corpora's
    empty answers are trained on all the same.
    """
    corpora = {name: load_records(name, conflict, opinions=name not in RESEARCH_CORPORA) for name in names}
    splits = {"validation": [record for name in OPEN_CORPORA for record in corpora[name]["validation"]]}
    if tested_on:
        splits["test"] = load_records(tested_on, conflict, opinions=True)["test"]
    tests = [record for corpus in corpora.values() for record in corpus.get("test", ())]
    scored = [*tests, *splits["validation"], *splits.get("test", ())]
    # Every field has its "n/a", which would otherwise never be learnt.
    scored = [record for record in scored if all_targets(record) or len(record["text"]) > _EMPTY_ANSWER_LENGTH]
    held_out = text_and_sentence_keys([*scored, *excluded])
    fresh = {
        name: [record for record in corpus["train"] if held_out.isdisjoint(text_and_sentence_keys([record]))]
        for name, corpus in corpora.items()
    }
    rng = random.Random(0)  # The same data whatever the run's seed.
    train = with_variations([record for name in names if name not in RESEARCH_CORPORA for record in fresh[name]], rng)
    train += _research_texts({name: fresh[name] for name in names if name in RESEARCH_CORPORA}, rng)
    return {"train": train, **splits}


def _research_texts(corpora: dict[str, list[Record]], rng: random.Random) -> list[Record]:
    """Keep a text that several corpora have once, with the targets of all, and join sentences into reviews."""
    copies: dict[str, list[tuple[str, Record]]] = {}
    for name, records in corpora.items():
        for record in records:
            copies.setdefault(text_key(record["text"]), []).append((name, record))
    texts: dict[str, list[Record]] = {name: [] for name in corpora}
    for same_text in copies.values():
        first_corpus, _ = same_text[0]
        if (record := _merged(same_text))["targets"]:
            texts[first_corpus].append(_mask_disputed(first_corpus, record))
    train: list[Record] = []
    for name, records in texts.items():
        if len(records) > _MOST_TEXTS.get(name, len(records)):
            records = rng.sample(records, _MOST_TEXTS[name])
        train += records if name == "products" else as_reviews(records, rng)
    return train


def _merged(copies: list[tuple[str, Record]]) -> Record:
    """Return a text's first record, spelt as it was typed, with the targets that only its other records have."""
    typed = next((record["text"] for name, record in copies if name in _AS_TYPED), None)
    first, *others = (_retyped(name, record) for name, record in copies)
    merged = respell(first, typed or first["text"])
    for target in (target for other in others for target in named(respell(other, merged["text"])["targets"])):
        start, end = span_of(target)
        if not any(a < end and start < b for a, b in map(span_of, named(all_targets(merged)))):
            merged["targets"].append(target)
    return merged


def respell(record: Record, text: str) -> Record:
    """Move a record onto a text that has the same letters, with other spaces, marks or case."""
    old, new = letter_offsets(record["text"]), letter_offsets(text)
    if record["text"] == text or len(old) != len(new):
        return move_spans(record, int)
    letters = dict(zip(old, new, strict=True))

    def move(item: Any) -> Any:
        if isinstance(item, list):
            return [part for part in map(move, item) if part is not None]
        if not isinstance(item, dict):
            return item
        moved = {key: move(value) for key, value in item.items()}
        if item.get("start") is None:
            return moved
        offsets = [letters[offset] for offset in range(*span_of(item)) if offset in letters]
        return moved | {"start": offsets[0], "end": offsets[-1] + 1} if offsets else None

    return move(record) | {"text": text}


def _retyped(name: str, record: Record) -> Record:
    """Undo a corpus's splitting into words and, where it is all in lower case, give sentences and "I" a capital."""
    if name in _AS_TYPED:
        return record
    record = detokenise(detokenise(record, _SPLIT_WORD))
    if name.endswith("-acos"):
        record["text"] = re.sub(r"^[a-z]|\bi\b", lambda match: match[0].upper(), record["text"])
    return record


def _mask_disputed(name: str, record: Record) -> Record:
    """Mask the spans that the corpora disagree on out of the extraction loss."""
    neutral = [span_of(target) for target in record["targets"] if target["label"] == "neutral"]
    return mask_extraction(record, None if name in _LABELS_ONLY else neutral) | {"annotated": []}
