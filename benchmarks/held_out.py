"""Judge a recipe on a fifth of each corpus's training texts, as they are and with edits that test its robustness.

Run `python benchmarks/held_out.py runs/held-out/best --output held-out.jsonl --preset best`. Flags that it does not
know go to `tdbert train`. It resumes, and leaves each model's mistakes in its folder. No test split is scored.
"""

import argparse
import json
import random
import re
import subprocess
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import tdbert
from tdbert.data.splits import hold_out
from tdbert.dataset_scripts.towe import OPINION_FOLDERS, add_opinions

SHARE, SPLIT_SEED = 0.2, 0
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
        shift = (len(words) - end + start) * (end <= self.start)
        text, label = self.text[:start] + words + self.text[end:], OPPOSITE[self.label] if flips else self.label
        return Case(check, text, self.start + shift, self.end + shift, label)


def uncapitalised(text: str) -> str:
    return re.sub(r"^[A-Z](?=[a-z])", lambda letter: letter[0].lower(), text)


def predicate(text: str, target: Any) -> tuple[int, int, int] | None:
    """If a target's one opinion is a word after a verb such as "is": the verb's end, and the word's span."""
    if len(target.get("opinions", ())) != 1 or target["label"] not in OPPOSITE or NEGATION.search(text):
        return None
    start, end = target["opinions"][0]["start"], target["opinions"][0]["end"]
    verb = VERB.search(text[:start])
    return (verb.end(), start, end) if verb and re.match(r"[a-z]+(?:[.,!]| and | but |$)", text[start:]) else None


def make_cases(records: list[Any]) -> Iterator[Case]:
    """Each target as it is; with its own or a neighbour's opinion reversed; and beside an opposite clause."""
    shuffler = random.Random(SPLIT_SEED)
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
                is_own = other is target
                if not (found := predicate(text, other)) or (found[0] < case.end and case.start < found[2]):
                    continue
                if is_own or (target.get("opinions") and other["opinions"][0] not in target["opinions"]):
                    whose, word = "own" if is_own else "neighbour", shuffler.choice(words[OPPOSITE[other["label"]]])
                    yield case.edited(f"{whose}_negated", found[0], found[0], "not ", is_own)
                    yield case.edited(f"{whose}_swapped", found[1], found[2], word, is_own)
            name = text[case.start : case.end].lower()
            label = OPPOSITE.get(case.label) or shuffler.choice(list(OPPOSITE))
            if unlike := [clause for clause in clauses[label] if name not in clause.lower()]:
                clause, end = shuffler.choice(unlike), max(len(text.rstrip(" .!")), case.end)
                lowered = case._replace(text=uncapitalised(text))
                yield lowered.edited("clause_before", 0, 0, f"{clause}, and ")
                yield case.edited("clause_after", end, end, f", and {uncapitalised(clause)}")


def judge(folder: Path, corpus: str) -> dict[str, Any]:
    records = tdbert.load_corpus(corpus)["train"].to_list()
    records = add_opinions(records, corpus, "train") if corpus in OPINION_FOLDERS else records
    cases = list(make_cases(hold_out(records, SHARE, SPLIT_SEED)[1]))
    inputs = [{"text": case.text, "targets": [{"start": case.start, "end": case.end}]} for case in cases]
    answers = [found["label"] for (found,) in tdbert.pipeline(folder)(inputs)]
    wrong = [(case, answer) for case, answer in zip(cases, answers, strict=True) if answer != case.label]
    lines = (json.dumps(case._asdict() | {"answer": answer}) + "\n" for case, answer in wrong)
    (folder / "mistakes.jsonl").write_text("".join(lines))
    counts, missed = Counter(case.check for case in cases), Counter(case.check for case, _ in wrong)
    return {check: {"targets": count, "right": count - missed[check]} for check, count in sorted(counts.items())}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("folder", type=Path, help="For the models, one for each corpus.")
    parser.add_argument("--output", type=Path, required=True, help="It gets one more line for each corpus.")
    parser.add_argument("--corpora", nargs="+", default=["laptop", "restaurant", "mams", "twitter"])
    args, flags = parser.parse_known_args()
    for corpus in args.corpora:
        folder = args.folder / corpus
        if (folder / "mistakes.jsonl").exists():
            continue
        if not (folder / "run.json").exists():
            kept = hold_out(tdbert.load_corpus(corpus)["train"].to_list(), SHARE, SPLIT_SEED)[0]
            args.folder.mkdir(parents=True, exist_ok=True)
            (file := folder.with_suffix(".jsonl")).write_text("".join(json.dumps(record) + "\n" for record in kept))
            command = ["tdbert", "train", "--train_file", file, "--output_dir", folder, "--resume_from_checkpoint"]
            subprocess.run([*command, *flags], check=True)
        run = json.loads((folder / "run.json").read_bytes())
        result = {"corpus": corpus, "flags": flags, "checks": judge(folder, corpus)}
        with args.output.open("a") as stream:
            print(json.dumps(result | {key: run[key] for key in ("seed", "recipe", "hardware")}), file=stream)
