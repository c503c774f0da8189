"""Labelled targets as they are, and with edits that test a model's robustness. The edits are made by rule."""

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
    check: str
    text: str
    start: int
    end: int
    label: str

    def edited(self, check: str, start: int, end: int, words: str, flips: bool = False) -> "Case":
        """With these words in place of a span that lies outside the target."""
        shift = len(words) - end + start if end <= self.start else 0
        text, label = self.text[:start] + words + self.text[end:], OPPOSITE[self.label] if flips else self.label
        return Case(check, text, self.start + shift, self.end + shift, label)


def uncapitalised(text: str) -> str:
    return re.sub(r"^[A-Z](?=[a-z])", lambda letter: letter[0].lower(), text)


def predicate(text: str, target: Target) -> tuple[int, int, int] | None:
    """If a target's one opinion is a word after a verb such as "is": the verb's end, and the word's span."""
    if len(target.get("opinions", ())) != 1 or target["label"] not in OPPOSITE or NEGATION.search(text):
        return None
    start, end = target["opinions"][0]["start"], target["opinions"][0]["end"]
    verb = VERB.search(text[:start])
    return (verb.end(), start, end) if verb and re.match(r"[a-z]+(?:[.,!]| and | but |$)", text[start:]) else None


def make_cases(records: list[Record]) -> Iterator[Case]:
    """Each target as it is; with its own or a neighbour's opinion reversed; and beside an opposite clause."""
    shuffler = random.Random(0)
    words: dict[str, list[str]] = {label: [] for label in OPPOSITE}
    clauses: dict[str, list[str]] = {label: [] for label in OPPOSITE}
    for record in records:
        text, targets = record["text"], record["targets"]
        for target in targets:
            if found := predicate(text, target):
                words[target["label"]].append(text[found[1] : found[2]])
        if len(targets) == 1 and targets[0]["label"] in OPPOSITE and len(text.split()) <= 12 and "?" not in text:
            clauses[targets[0]["label"]].append(text.rstrip(" .!"))
    for record in records:
        text = record["text"]
        for target in record["targets"]:
            case = Case("plain", text, target["start"], target["end"], target["label"])
            yield case
            for other in record["targets"]:
                is_same = other is target
                if not (found := predicate(text, other)) or (found[0] < case.end and case.start < found[2]):
                    continue
                if is_same or (target.get("opinions") and other["opinions"][0] not in target["opinions"]):
                    whose, word = "own" if is_same else "neighbour", shuffler.choice(words[OPPOSITE[other["label"]]])
                    yield case.edited(f"{whose}_negated", found[0], found[0], "not ", is_same)
                    yield case.edited(f"{whose}_swapped", found[1], found[2], word, is_same)
            name = text[case.start : case.end].lower()
            label = OPPOSITE.get(case.label) or shuffler.choice(list(OPPOSITE))
            if unlike := [clause for clause in clauses[label] if name not in clause.lower()]:
                clause, end = shuffler.choice(unlike), max(len(text.rstrip(" .!")), case.end)
                lowered = case._replace(text=uncapitalised(text))
                yield lowered.edited("clause_before", 0, 0, f"{clause}, and ")
                yield case.edited("clause_after", end, end, f", and {uncapitalised(clause)}")
