"""What the ready models learn from: every review corpus, with a loss only on what it marks."""

import random
import re
from collections.abc import Iterable
from typing import Any

from tdbert.modeling.clauses import STOPS
from tdbert.modeling.schema import EXACT_CLAUSES, OPINION_LAYERS, Record, all_targets, move_spans, named, span_of

from .mixture import as_reviews, detokenise, load_records
from .records import letter_offsets, text_key

# Of a text that several have, the first gives the opinions.
ENGLISH_CORPORA = (
    *("products", "everyday", "hotels", "dining", "books", "clothing", "restaurant-acos", "laptop-acos"),
    *("restaurant-aste", "laptop-aste", "restaurant16-aste", "restaurant15-aste"),
    *("restaurant16", "restaurant", "laptop", "mams", "open-domain"),
)
# French is left out, to show how the model does in a language that it was not trained on.
TRANSLATED_CORPORA = tuple(f"mabsa-{language}" for language in ("ar", "de", "es", "ja", "ru", "tr", "zh"))
_SOLE_IN_DOMAIN = ("hotels", "books", "clothing")
VALIDATED_ON = ("products", "everyday", "hotels", "dining")
_WHOLE_TEXTS = ("products", "everyday")
_AS_TYPED = ("everyday", "restaurant16", "restaurant", "laptop", "mams", "open-domain")
# These mark words that the others would not call targets, or miss some that they would.
_LABELS_ONLY = ("mams", "open-domain")
# Restaurants would otherwise take most of the time. Each translated sentence comes in about three languages.
_MOST_TEXTS = {"mams": 2000} | dict.fromkeys(TRANSLATED_CORPORA, 1000)
# Many people write the same short sentence, such as "I would highly recommend this".
_COMMON_LETTERS = 30
# The spaces of ACOS and MEMD-ABSA, as in "i ' m" and "do n't".
_SPLIT_WORD = re.compile(r"(?<=\w ') (?=(?:s|t|d|m|ll|re|ve)\b)|(?<=\w) (?=n't\b)|(?<=\w -) (?=\w)")


def ready_corpora(translated: bool, leave_out: str | None = None) -> list[str]:
    if leave_out not in (None, *_SOLE_IN_DOMAIN):
        choices = ", ".join(_SOLE_IN_DOMAIN)
        raise ValueError(f"{leave_out!r} is no corpus with a domain of its own. Choose from: {choices}.")
    names = ENGLISH_CORPORA + TRANSLATED_CORPORA if translated else ENGLISH_CORPORA
    return [name for name in names if name != leave_out]


def load_ready_mixture(
    names: list[str], tested_on: str | None, conflict: bool = False, excluded: Iterable[Record] = ()
) -> dict[str, list[Record]]:
    """Give the train, validation and test splits. The last is that of `products`, as published, or of `tested_on`.

    No corpus's test text or `excluded` text is trained on, in any spelling or translation, nor a long sentence of one.
    """
    needed = dict.fromkeys((*ENGLISH_CORPORA, "mabsa-en", *names))
    corpora = {name: load_records(name, conflict, opinions=True) for name in needed}
    validated = [name for name in VALIDATED_ON if name in names]
    validation = [_retyped(name, record) for name in validated for record in corpora[name]["validation"]]
    tests = [record for splits in corpora.values() for record in splits.get("test", ())]
    held_out = {key for record in (*tests, *validation, *excluded) for key in _keys(record)}

    copies: dict[str, list[tuple[str, Record]]] = {}
    for name in (name for name in names if name in ENGLISH_CORPORA):
        for record in corpora[name]["train"]:
            if held_out.isdisjoint(_keys(record)):
                copies.setdefault(text_key(record["text"]), []).append((name, record))
    texts: dict[str, list[Record]] = {name: [] for name in names}
    for same_text in copies.values():
        first_corpus, _ = same_text[0]
        record = _with_unknown_spans(first_corpus, _merged(same_text))
        if all_targets(record) or record["annotated"]:  # The rest would teach only that a word is no target.
            texts[first_corpus].append(record)
    for name in (name for name in names if name in TRANSLATED_CORPORA):
        for record, english in zip(corpora[name]["train"], corpora["mabsa-en"]["train"], strict=True):
            if held_out.isdisjoint(_keys(record) | _keys(english)):
                texts[name].append(_with_unknown_spans(name, record))

    shuffler, train = random.Random(0), list[Record]()  # The same data whatever the run's seed.
    for name, records in texts.items():
        if len(records) > _MOST_TEXTS.get(name, len(records)):
            records = shuffler.sample(records, _MOST_TEXTS[name])
        train += records if name in _WHOLE_TEXTS else as_reviews(records, shuffler)
    return {"train": train, "validation": validation, "test": corpora[tested_on or "products"]["test"]}


def _keys(record: Record) -> set[str]:
    """Give what tells a text and its long sentences: one corpus has sentences of reviews that another has whole."""
    sentences = map(text_key, re.split(f"[{STOPS}]", record["text"]))
    return {text_key(record["text"]), *(key for key in sentences if len(key) > _COMMON_LETTERS)}


def _merged(copies: list[tuple[str, Record]]) -> Record:
    """Give a text's first record, spelt as it was typed, with the targets that only its other records have."""
    typed = next((record["text"] for name, record in copies if name in _AS_TYPED), None)
    first, *others = (_retyped(name, record) for name, record in copies)
    merged = respell(first, typed or first["text"])
    for target in (target for other in others for target in named(respell(other, merged["text"])["targets"])):
        start, end = span_of(target)
        if not any(a < end and start < b for a, b in map(span_of, named(all_targets(merged)))):
            merged["targets"].append({**target, "opinions": []})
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


def _with_unknown_spans(name: str, record: Record) -> Record:
    """Mark the spans that are masked out of the extraction losses, because the corpora disagree on them."""
    layers = list(record.get("annotated") or ())
    if name in _WHOLE_TEXTS:
        # `products` marks events as opinion words, so its other clauses are narration, which the rest lacks.
        layers = [*OPINION_LAYERS, EXACT_CLAUSES]
    record = record | {"annotated": layers}
    if name in _LABELS_ONLY:
        return record | {"unknown": [{"start": 0, "end": len(record["text"]), "of": "targets"}]}
    record["unknown"] = []
    for target in all_targets(record):
        # Only some corpora mark neutral mentions. They train the classifier, but not the extraction.
        if target["label"] == "neutral" and target["start"] is not None and not target.get("opinions"):
            start, end = span_of(target)
            record["unknown"].append({"start": start, "end": end, "of": "targets"})
        # What one corpus calls implied, another marks as words. `everyday` alone teaches that an event has no such
        # words: left free to tag one, a model gives the "shut" of "the pool was shut" in place of the clause.
        for opinion in target.get("opinions") or ():
            if opinion.get("implied") and name != "everyday":
                record["unknown"].append({"start": opinion["start"], "end": opinion["end"], "of": "words"})
    return record
