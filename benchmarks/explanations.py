"""Check explanations against the opinion words that Fan et al. (2019) labelled, and by deleting what they name."""

import argparse
import json
import random
import re
from collections.abc import Callable
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import tdbert
from tdbert.dataset_scripts.towe import OPINION_FOLDERS, add_opinions
from tdbert.modeling.schema import Extent, Prediction, Record, Target
from tdbert.runtime.devices import describe_hardware, describe_versions
from tdbert.runtime.identity import name_model

WORDS_DELETED = (1, 3)


class Case(NamedTuple):
    text: str
    target: Target
    prediction: Prediction
    words: list[Extent]


def is_opinion(word: Extent, target: Target) -> bool:
    return any(word["start"] < span["end"] and span["start"] < word["end"] for span in target["opinions"])


def other_words(text: str, target: Target) -> list[Extent]:
    """The words outside the target, nearest first. Of two that are as near, the one before it comes first."""
    words = [{"start": match.start(), "end": match.end()} for match in re.finditer(r"\w+(?:['’]\w+)*", text)]
    before = [word for word in words if word["end"] <= target["start"]][::-1]
    after = [word for word in words if word["start"] >= target["end"]]
    return [word for _, word in sorted([*enumerate(before), *enumerate(after)], key=lambda pair: pair[0])]


def delete_words(text: str, target: Target, words: list[Extent]) -> dict[str, object]:
    """The pipeline's input, with these words deleted from the text itself."""
    shift = sum(word["end"] - word["start"] for word in words if word["end"] <= target["start"])
    for word in sorted(words, key=lambda word: -word["start"]):
        text = text[: word["start"]] + text[word["end"] :]
    return {"text": text, "targets": [{"start": target["start"] - shift, "end": target["end"] - shift}]}


def measure(classify: tdbert.TargetSentimentPipeline, records: list[Record], seed: int) -> dict[str, object]:
    inputs = []
    for record in records:
        polar = [target for target in record["targets"] if target["label"] in ("positive", "negative")]
        if targets := [target for target in polar if "opinions" in target]:
            inputs.append({"text": record["text"], "targets": targets})
    cases = [
        Case(item["text"], target, prediction, other_words(item["text"], target))
        for item, predictions in zip(inputs, classify(inputs, explain=True), strict=True)
        for target, prediction in zip(item["targets"], predictions, strict=True)
    ]

    def hit_rate(choose: Callable[[Case], list[Extent]]) -> float:
        """The mean share of the chosen words that are opinion words of the target. Choosing none is a miss."""
        return mean(mean([is_opinion(word, case.target) for word in choose(case)] or [0]) for case in cases)

    def score_drop(choose: Callable[[Case], list[Extent]]) -> float:
        """The mean drop in the predicted label's score when the chosen words are deleted."""
        answers = classify([delete_words(case.text, case.target, choose(case)) for case in cases], top_k=None)
        return mean(
            case.prediction["score"] - after["scores"][case.prediction["label"]]
            for case, (after,) in zip(cases, answers, strict=True)
        )

    rng = random.Random(seed)
    return {
        "targets": len(cases),
        "is_opinion_word": {
            "top_word": hit_rate(lambda case: case.prediction["explanation"][:1]),
            "nearest_word": hit_rate(lambda case: case.words[:1]),
            "random_word": hit_rate(lambda case: case.words),
        },
        "fall_in_score": {
            f"deleting_{count}": {
                "top": score_drop(lambda case, n=count: case.prediction["explanation"][:n]),
                "random": score_drop(lambda case, n=count: rng.sample(case.words, min(n, len(case.words)))),
            }
            for count in WORDS_DELETED
        },
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("corpus", choices=OPINION_FOLDERS)
    parser.add_argument("--split", default="test", help="Use train when comparing explanation methods.")
    parser.add_argument("--texts", type=int, help="Use only the first TEXTS records.")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--output", type=Path)
    args = parser.parse_args()
    records = add_opinions(tdbert.load_corpus(args.corpus)[args.split].to_list(), args.corpus, args.split)
    classify = tdbert.pipeline(args.model)
    result = {"model": name_model(args.model), "corpus": args.corpus, "split": args.split, "seed": args.seed}
    result |= measure(classify, records[: args.texts], args.seed)
    result |= {"hardware": describe_hardware(classify.device, 1), "versions": describe_versions()}
    print(json.dumps(result, indent=2))
    if args.output:
        with args.output.open("x") as stream:
            stream.write(json.dumps(result, indent=2) + "\n")
