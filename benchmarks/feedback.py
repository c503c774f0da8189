"""Measure a model on real feedback from fields that no ready model has learnt from.

Run `python benchmarks/feedback.py tdbert:fast --part test --output fast.json`. Choose on `--part development` alone.

FABSA's labels (Kontonatsios et al. 2023) and the tweets' reasons (CrowdFlower) are by people. The opinions in
`feedback_labels/` are model-labelled under the guideline of `open-feedback`, before any model's output was seen. They
are stored as that corpus is. The `nothing` files list texts and sentences that hold no opinion.
"""

import argparse
import json
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from statistics import fmean

import pandas as pd
from sklearn.metrics import f1_score

import tdbert
from tdbert.dataset_scripts.open_feedback_builder import targets_of
from tdbert.dataset_scripts.sources import locate
from tdbert.modeling.schema import OPINION_LAYERS, Prediction, Record, all_targets
from tdbert.runtime.devices import describe_hardware
from tdbert.scoring.overlap_metrics import match_opinions, overlap_metrics, stated_opinions

LABELS = Path(__file__).with_name("feedback_labels")
TEXT_COLUMNS = {
    "fabsa": "text",
    "airline_tweets": "text",
    "aware_social": "review",
    "bank_apps": "review",
    "energy": "Review",
}
DEVELOPMENT_ORGANISATIONS, DEVELOPMENT_AIRLINES = (727, 411, 514), ("United", "Virgin America")
SURE = 0.9

Classify = Callable[[list[str]], list[list[Prediction]]]


@cache
def read_source(name: str) -> pd.DataFrame:
    return pd.read_csv(locate(f"feedback/{name}.csv"))


def read_labels(name: str) -> list[Record]:
    """Join a file of `feedback_labels/` to its texts."""
    records: list[Record] = []
    for stored in map(json.loads, (LABELS / f"{name}.jsonl").read_text().splitlines()):
        text = read_source(stored["source"])[TEXT_COLUMNS[stored["source"]]][stored["row"]][slice(*stored["passage"])]
        records.append({"text": text, "targets": targets_of(stored), "ignored": [], "annotated": list(OPINION_LAYERS)})
    return records


def opinion_labels(classify: Classify, texts: Iterable[str]) -> list[set[str | None]]:
    return [{opinion.label for opinion in stated_opinions(items)} for items in classify(list(texts))]


def on_fabsa(classify: Classify, part: str) -> dict[str, float]:
    """Give the F1 of "has a complaint" and of "has praise". A complaint is any negative opinion."""
    reviews = read_source("fabsa")
    reviews = reviews[reviews.org_index.isin(DEVELOPMENT_ORGANISATIONS) == (part == "development")]
    found = opinion_labels(classify, reviews.text)
    figures = {"texts": len(reviews)}
    for name, label, ending in (("complaint_f1", "negative", ".-1'"), ("praise_f1", "positive", ".1'")):
        figures[name] = f1_score(
            reviews.labels.str.contains(ending, regex=False), [label in labels for labels in found]
        )
    return figures


def on_tweets(classify: Classify, part: str) -> dict[str, float]:
    """Give the share of the unhappy tweets with a reason that yield a complaint, and of the happy ones that do."""
    tweets = read_source("airline_tweets")
    tweets = tweets[tweets.airline.isin(DEVELOPMENT_AIRLINES) == (part == "development")]
    unhappy = tweets.text[tweets.negativereason.notna() & (tweets.negativereason != "Can't Tell")]
    happy = tweets.text[tweets.airline_sentiment == "positive"]
    return {
        "texts": len(unhappy),
        "with_a_complaint": fmean("negative" in labels for labels in opinion_labels(classify, unhappy)),
        "happy_with_a_complaint": fmean("negative" in labels for labels in opinion_labels(classify, happy)),
    }


def on_labelled(classify: Classify, part: str) -> dict[str, float | None]:
    """Score opinions by overlap, and give the share of those with a score of 0.9 or more that are right."""
    records = read_labels(part)
    extracted = classify([record["text"] for record in records])
    sure = right = 0
    for record, predictions in zip(records, extracted, strict=True):
        predicted = stated_opinions(predictions)
        sure += sum(opinion.score >= SURE for opinion in predicted)
        right += sum(hit.score >= SURE for _, hit in match_opinions(stated_opinions(all_targets(record)), predicted))
    return {"texts": len(records), **overlap_metrics(records, extracted), "sure": sure, "sure_and_right": right / sure}


def on_nothing(classify: Classify, part: str) -> dict[str, float]:
    texts = [record["text"] for record in read_labels(f"{part}-nothing")]
    return {"texts": len(texts), "with_an_opinion": fmean(map(bool, opinion_labels(classify, texts)))}


def measure(classify: Classify, part: str) -> dict[str, object]:
    measures = {"fabsa": on_fabsa, "tweets": on_tweets, "labelled": on_labelled, "nothing": on_nothing}
    return {name: on(classify, part) for name, on in measures.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--part", choices=["development", "test"], default="development")
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--precision", default="fp32")
    args = parser.parse_args()
    pipeline = tdbert.pipeline(args.model, precision=args.precision)
    facts = {"part": args.part, "precision": args.precision, "hardware": describe_hardware(pipeline.device, 1)}
    with args.output.open("x") as stream:
        print(json.dumps(facts | measure(pipeline, args.part), indent=2), file=stream)
