"""Data augmentation: copies of English texts in which one opinion is negated, or its negation is removed."""

import random
import re
from collections.abc import Iterator, Sequence

from tdbert.modeling.clauses import STOPS
from tdbert.modeling.schema import Record, Target, all_targets, layers_of, move_spans, span_of
from tdbert.scoring.evaluation import overlap

# In a longer text, one changed word is not worth a second pass over the rest.
_LONGEST = 1000
_OPPOSITE = {"positive": "negative", "negative": "positive"}
_VERB = "(?:is|are|was|were)"
_NEXT_VERB = re.compile(rf" {_VERB}(?:n't)?\b")
# Negating removes these, since "not pretty good" and "is that good" say something else.
_DROPPED_ADVERB = "(?:quite|that|always|extremely|pretty|just|also|a bit|a little) "
_OPINION_WORD = "(?:(?:very|really|so|too) )?[a-z]{3,}"
_CLAUSE_END = r"\s*(?:[.!;]|$)|,? but\b|(?:,? and|,) (?:the|our|my|their|its?|they|I|we)\b"
# A verb and a one-word opinion that ends its clause, as in "is very good." and "wasn't slow, but".
_PREDICATE = re.compile(
    rf"\b(?P<verb>{_VERB})(?P<not>n't| not)? (?:{_DROPPED_ADVERB})?(?!not\b)"
    rf"(?P<opinion>{_OPINION_WORD})(?={_CLAUSE_END})"
)
_BREAK = re.compile(rf"[{STOPS},;:()]|\s-+\s|\b(?:but|though|although|however|while)\b", re.IGNORECASE)
# With one of these, a clause does not simply state its predicate.
_INDIRECT = re.compile(
    rf"n['’]t|\b(?:no[rt]?|never|nothing|none|neither|if|wish|when|because|{_VERB})\b", re.IGNORECASE
)
_ENTITY = re.compile(r"&#?\w+;")
_NEGATIONS = (" not", " not", " not", "n't", " never")


def negated_copies(records: Sequence[Record], seed: str) -> list[Record]:
    """Return one copy of each text that allows it."""
    rng = random.Random(seed)
    copies = []
    for record in filter(_is_plain, records):
        if statements := list(_statements(record)):
            copies.append(_negate(record, *rng.choice(statements), rng.choice(_NEGATIONS)))
    return copies


def _is_plain(record: Record) -> bool:
    """Marked opinions would be wrong in a copy, and an HTML entity can hide a negation or pass for a clause's end."""
    has_opinions = layers_of(record) or any(target.get("opinions") for target in all_targets(record))
    return not has_opinions and len(record["text"]) <= _LONGEST and not _ENTITY.search(record["text"])


def _statements(record: Record) -> Iterator[tuple[re.Match[str], list[Target]]]:
    """Yield each predicate with its subjects: the targets before it in its clause, if they share a label."""
    text, start = record["text"], 0
    for predicate in _PREDICATE.finditer(text):
        start = max([start, *(cut.end() for cut in _BREAK.finditer(text, start, predicate.start()))])
        subjects = [target for target in all_targets(record) if overlap(span_of(target), (start, predicate.end()))]
        are_before = all(span_of(target)[1] <= predicate.start() and target in record["targets"] for target in subjects)
        labels = {target["label"] for target in subjects}
        is_direct = not _INDIRECT.search(text, start, predicate.start())
        if is_direct and are_before and len(labels) == 1 and labels <= _OPPOSITE.keys():
            yield predicate, subjects
        start = predicate.end()


def _negate(record: Record, predicate: re.Match[str], subjects: list[Target], negation: str) -> Record:
    text, label = record["text"], subjects[0]["label"]
    copy: Record = {**record, "targets": [], "ignored": list(record["ignored"])}
    for target in record["targets"]:
        if target in subjects:
            copy["targets"].append({**target, "label": _OPPOSITE[label]})
        elif target["label"] != label or _NEXT_VERB.match(text, span_of(target)[1]):
            copy["targets"].append(target)
        else:  # It may owe its label to the same words: "the food is good, the soup above all".
            copy["ignored"].append(target)
    start, end = predicate.end("verb"), predicate.start("opinion")
    words = " " if predicate["not"] else f"{negation} "
    moved: Record = move_spans(copy, lambda offset: offset + start + len(words) - end if offset > start else offset)
    return {**moved, "text": text[:start] + words + text[end:]}
