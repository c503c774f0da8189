"""Check explanations against the opinion words that Fan et al. (2019) labelled, and by deleting what they name."""

import argparse
import json
import random
import re
from pathlib import Path
from statistics import mean
from typing import Any

import tdbert
from tdbert.dataset_scripts.towe import OPINION_FOLDERS, add_opinions
from tdbert.runtime.devices import describe_hardware, describe_versions
from tdbert.runtime.identity import name_model

DELETED = (1, 3)


def overlaps(first: Any, second: Any) -> bool:
    return first["start"] < second["end"] and second["start"] < first["end"]


def other_words(text: str, target: Any) -> list[dict[str, int]]:
    """The words outside the target, nearest first. Of two that are as near, the one before it comes first."""
    words = [{"start": match.start(), "end": match.end()} for match in re.finditer(r"\w+(?:['’]\w+)*", text)]
    before = [word for word in words if word["end"] <= target["start"]][::-1]
    after = [word for word in words if word["start"] >= target["end"]]
    return [word for _, word in sorted([*enumerate(before), *enumerate(after)], key=lambda pair: pair[0])]


def without(text: str, target: Any, words: list[Any]) -> dict[str, Any]:
    """The pipeline's input, with these words deleted from the text itself."""
    shift = sum(word["end"] - word["start"] for word in words if word["end"] <= target["start"])
    for word in sorted(words, key=lambda word: -word["start"]):
        text = text[: word["start"]] + text[word["end"] :]
    return {"text": text, "targets": [{"start": target["start"] - shift, "end": target["end"] - shift}]}


def measure(classify: Any, records: list[Any], seed: int) -> dict[str, Any]:
    polar = ("positive", "negative")
    inputs = [
        {"text": record["text"], "targets": targets}
        for record in records
        if (targets := [target for target in record["targets"] if "opinions" in target and target["label"] in polar])
    ]
    cases = [
        (item["text"], target, prediction, other_words(item["text"], target))
        for item, predictions in zip(inputs, classify(inputs, explain=True), strict=True)
        for target, prediction in zip(item["targets"], predictions, strict=True)
    ]

    def hits(choose: Any) -> float:
        """The mean share of the chosen words that are opinion words of the target. Choosing none is a miss."""
        return mean(
            mean(
                [any(overlaps(word, span) for span in target["opinions"]) for word in choose(prediction, words)] or [0]
            )
            for _, target, prediction, words in cases
        )

    def fall(choose: Any) -> float:
        cut = [without(text, target, choose(prediction, words)) for text, target, prediction, words in cases]
        return mean(
            prediction["score"] - after["scores"][prediction["label"]]
            for (_, _, prediction, _), (after,) in zip(cases, classify(cut, top_k=None), strict=True)
        )

    shuffler = random.Random(seed)
    return {
        "targets": len(cases),
        "is_opinion_word": {
            "top_word": hits(lambda prediction, _: prediction["explanation"][:1]),
            "nearest_word": hits(lambda _, words: words[:1]),
            "random_word": hits(lambda _, words: words),
        },
        "fall_in_score": {
            f"deleting_{count}": {
                "top": fall(lambda prediction, _, n=count: prediction["explanation"][:n]),
                "random": fall(lambda _, words, n=count: shuffler.sample(words, min(n, len(words)))),
            }
            for count in DELETED
        },
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("corpus", choices=OPINION_FOLDERS)
    parser.add_argument("--split", default="test", help="Choose between methods on train.")
    parser.add_argument("--texts", type=int, help="Use only the first so many.")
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
