"""The cases that `held_out.py` scores: each labelled target unchanged, and with rule-based edits to test robustness."""

import random
import re
from collections.abc import Iterator
from typing import NamedTuple

from tdbert.modeling.schema import Record, Target

OPPOSITE = {"positive": "negative", "negative": "positive"}
# What stands before a word that can be negated or swapped with no parser: "is", "was very".
VERB = re.compile(r"\b(?:is|are|was|were) (?=(?:very |really |so |too |quite )?$)")
NEGATION = re.compile(r"\b(?:not|no|never|nothing)\b|n't", re.IGNORECASE)


class Case(NamedTuple):
    """A target in a text. `check` names the edit, and is "plain" for none."""

    check: str
    text: str
    start: int
    end: int
    label: str

    def edited(self, check: str, start: int, end: int, words: str, flips: bool = False) -> "Case":
        """Replace `text[start:end]`, which lies outside the target, with `words`. `flips` reverses the label."""
        shift = len(words) - end + start if end <= self.start else 0
        text = self.text[:start] + words + self.text[end:]
        label = OPPOSITE[self.label] if flips else self.label
        return Case(check, text, self.start + shift, self.end + shift, label)


class Predicate(NamedTuple):
    """The offsets of an opinion word that follows a verb, as in "was very good"."""

    verb_end: int
    start: int
    end: int


def uncapitalised(text: str) -> str:
    return re.sub(r"^[A-Z](?=[a-z])", lambda letter: letter[0].lower(), text)


def find_predicate(text: str, target: Target) -> Predicate | None:
    """Find the target's opinion, if it has only one, and that is a single word after a verb such as "is"."""
    if len(target.get("opinions", ())) != 1 or target["label"] not in OPPOSITE or NEGATION.search(text):
        return None
    start, end = target["opinions"][0]["start"], target["opinions"][0]["end"]
    verb = VERB.search(text[:start])
    if verb and re.match(r"[a-z]+(?:[.,!]| and | but |$)", text[start:]):
        return Predicate(verb.end(), start, end)
    return None


def make_cases(records: list[Record]) -> Iterator[Case]:
    """Yield each target unchanged, with its own or a neighbour's opinion reversed, and beside an opposite clause."""
    rng = random.Random(0)
    words: dict[str, list[str]] = {label: [] for label in OPPOSITE}
    clauses: dict[str, list[str]] = {label: [] for label in OPPOSITE}
    for record in records:
        text, targets = record["text"], record["targets"]
        for target in targets:
            if predicate := find_predicate(text, target):
                words[target["label"]].append(text[predicate.start : predicate.end])
        if len(targets) == 1 and targets[0]["label"] in OPPOSITE and len(text.split()) <= 12 and "?" not in text:
            clauses[targets[0]["label"]].append(text.rstrip(" .!"))
    for record in records:
        text = record["text"]
        for target in record["targets"]:
            case = Case("plain", text, target["start"], target["end"], target["label"])
            yield case
            for other in record["targets"]:
                is_same = other is target
                predicate = find_predicate(text, other)
                if predicate is None or (predicate.verb_end < case.end and case.start < predicate.end):
                    continue
                if is_same or (target.get("opinions") and other["opinions"][0] not in target["opinions"]):
                    whose = "own" if is_same else "neighbour"
                    word = rng.choice(words[OPPOSITE[other["label"]]])
                    yield case.edited(f"{whose}_negated", predicate.verb_end, predicate.verb_end, "not ", is_same)
                    yield case.edited(f"{whose}_swapped", predicate.start, predicate.end, word, is_same)
            name = text[case.start : case.end].lower()
            label = OPPOSITE.get(case.label) or rng.choice(list(OPPOSITE))
            if unrelated := [clause for clause in clauses[label] if name not in clause.lower()]:
                clause, end = rng.choice(unrelated), max(len(text.rstrip(" .!")), case.end)
                lowered = case._replace(text=uncapitalised(text))
                yield lowered.edited("clause_before", 0, 0, f"{clause}, and ")
                yield case.edited("clause_after", end, end, f", and {uncapitalised(clause)}")
