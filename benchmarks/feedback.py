"""Measure a model on real feedback from domains that no ready model was trained on.

Run `python benchmarks/feedback.py tdbert:fast --part test --output fast.json`. Tune only on `--part development`.

FABSA's labels (Kontonatsios et al. 2023) and the tweets' reasons (CrowdFlower) are by people. The opinions in
`feedback_labels/` are model-labelled under the guideline of `open-feedback`, before any model's output was seen. They
are stored in that corpus's format. The `nothing` files list texts and sentences that hold no opinion.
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
CONFIDENT_SCORE = 0.9

Classify = Callable[[list[str]], list[list[Prediction]]]


@cache
def read_source(name: str) -> pd.DataFrame:
    return pd.read_csv(locate(f"feedback/{name}.csv"))


def read_labels(name: str) -> list[Record]:
    """Join a file of `feedback_labels/` to its texts."""
    records: list[Record] = []
    for stored in map(json.loads, (LABELS / f"{name}.jsonl").read_text().splitlines()):
        texts = read_source(stored["source"])[TEXT_COLUMNS[stored["source"]]]
        start, end = stored["passage"]
        text = texts[stored["row"]][start:end]
        records.append({"text": text, "targets": targets_of(stored), "ignored": [], "annotated": list(OPINION_LAYERS)})
    return records


def opinion_labels(classify: Classify, texts: Iterable[str]) -> list[set[str | None]]:
    return [{opinion.label for opinion in stated_opinions(items)} for items in classify(list(texts))]


def score_fabsa(classify: Classify, part: str) -> dict[str, float]:
    """Return the F1 of "has a complaint" and of "has praise". A complaint is any negative opinion."""
    reviews = read_source("fabsa")
    reviews = reviews[reviews.org_index.isin(DEVELOPMENT_ORGANISATIONS) == (part == "development")]
    found = opinion_labels(classify, reviews.text)
    figures = {"texts": len(reviews)}
    # FABSA's `labels` is a Python list, written out, of strings that end in `.-1`, `.0` or `.1`.
    for name, label, ending in (("complaint_f1", "negative", ".-1'"), ("praise_f1", "positive", ".1'")):
        figures[name] = f1_score(
            reviews.labels.str.contains(ending, regex=False), [label in labels for labels in found]
        )
    return figures


def score_tweets(classify: Classify, part: str) -> dict[str, float]:
    """Return how often a complaint is found in negative tweets that have a labelled reason, and in positive tweets."""
    tweets = read_source("airline_tweets")
    tweets = tweets[tweets.airline.isin(DEVELOPMENT_AIRLINES) == (part == "development")]
    unhappy = tweets.text[tweets.negativereason.notna() & (tweets.negativereason != "Can't Tell")]
    happy = tweets.text[tweets.airline_sentiment == "positive"]
    return {
        "texts": len(unhappy),
        "with_a_complaint": fmean("negative" in labels for labels in opinion_labels(classify, unhappy)),
        "happy_with_a_complaint": fmean("negative" in labels for labels in opinion_labels(classify, happy)),
    }


def score_opinions(classify: Classify, part: str) -> dict[str, float | None]:
    """Score opinions by overlap, and give the share of those with a score of 0.9 or more that are right."""
    records = read_labels(part)
    extracted = classify([record["text"] for record in records])
    sure = right = 0
    for record, predictions in zip(records, extracted, strict=True):
        predicted = stated_opinions(predictions)
        sure += sum(opinion.score >= CONFIDENT_SCORE for opinion in predicted)
        matches = match_opinions(stated_opinions(all_targets(record)), predicted)
        right += sum(hit.score >= CONFIDENT_SCORE for _, hit in matches)
    precision = right / sure if sure else None
    return {"texts": len(records), **overlap_metrics(records, extracted), "sure": sure, "sure_and_right": precision}


def score_texts_without_opinions(classify: Classify, part: str) -> dict[str, float]:
    """Return the false positive rate on texts that hold no opinion."""
    texts = [record["text"] for record in read_labels(f"{part}-nothing")]
    return {"texts": len(texts), "with_an_opinion": fmean(map(bool, opinion_labels(classify, texts)))}


def measure(classify: Classify, part: str) -> dict[str, object]:
    measures = {
        "fabsa": score_fabsa,
        "tweets": score_tweets,
        "labelled": score_opinions,
        "nothing": score_texts_without_opinions,
    }
    return {name: function(classify, part) for name, function in measures.items()}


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
