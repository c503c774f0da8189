"""Measure how often an opinion that a model finds is put under its top-level category, in `hotels` and `dining`.

Run `python benchmarks/topics.py --output topics.json`. With BERTopic installed, it is run on the same opinions.
A found opinion takes the category of a labelled one that has its target or, where that does not tell, its words.
"""

import argparse
import csv
import json
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

import tdbert
from tdbert.modeling.schema import FoundOpinion, Opinion, Prediction, Record, Target, all_targets
from tdbert.reporting.embedding import ENGLISH, Embedder


def plain_name(category: str) -> str:
    return category.partition("#")[0].lower().replace("_", " ").replace("food drinks", "food and drinks")


def overlaps(one: Target | Opinion, other: Prediction | FoundOpinion) -> bool:
    return None not in (one["start"], other["start"]) and one["start"] < other["end"] and other["start"] < one["end"]


def true_category(record: Record, found: Prediction, opinion: FoundOpinion | None) -> str | None:
    """Give the category of the labelled opinions that match best, or `None` if there are none or they disagree."""
    matches: dict[int, set[str]] = {}
    for target in all_targets(record):
        same_target = overlaps(target, found) or target["start"] is found["start"] is None
        for labelled in target["opinions"]:
            if overlaps(labelled, opinion or found) or overlaps(target, found):
                merit = 2 * same_target + overlaps(labelled, opinion or found)
                matches.setdefault(merit, set()).add(plain_name(labelled["category"]))
    best = matches[max(matches)] if matches else set()
    return best.pop() if len(best) == 1 else None


def agreement(truth: np.ndarray, topics: np.ndarray) -> dict[str, float]:
    """Purity is the share that would be right if each topic stood for its commonest category."""
    purity = contingency_matrix(truth, topics).max(0).sum() / len(truth)
    return {"ami": adjusted_mutual_info_score(truth, topics), "purity": float(purity), "topics": len(set(topics))}


def with_bertopic(clauses: list[str]) -> np.ndarray:
    """Its defaults, with a seed, on the same encoder's vectors."""
    from bertopic import BERTopic
    from umap import UMAP

    reducer = UMAP(n_neighbors=15, n_components=5, min_dist=0.0, metric="cosine", random_state=0)
    return np.array(BERTopic(umap_model=reducer).fit_transform(clauses, Embedder(ENGLISH)(clauses))[0])


def measure(model: str, corpus: str, split: str, folder: Path) -> dict[str, object]:
    records = tdbert.load_corpus(corpus)[split].to_list()
    opinions = [opinion for record in records for target in all_targets(record) for opinion in target["opinions"]]
    names = sorted({plain_name(opinion["category"]) for opinion in opinions})
    answers = tdbert.pipeline(model, precision="auto")([record["text"] for record in records])
    file, categories, unnamed = folder / f"{corpus}.jsonl", [], []
    with file.open("w") as stream:
        for record, predictions in zip(records, answers, strict=True):
            print(json.dumps({"text": record["text"], "predictions": predictions}), file=stream)
            for prediction in predictions:
                for opinion in prediction["opinions"] or [None]:
                    categories.append(true_category(record, prediction, opinion))
                    unnamed.append(prediction["start"] is None)
    truth, is_unnamed, is_known = np.array(categories), np.array(unnamed), np.not_equal(categories, None)

    def placed(topics: str | list[str]) -> list[dict[str, str]]:
        tdbert.report(file, output=folder / "report.html", topics=topics, overwrite=True)
        with (folder / "report.opinions.csv").open(encoding="utf-8-sig", newline="") as stream:
            return list(csv.DictReader(stream))

    by_name, automatic = placed(names), placed("auto")
    is_right = np.array([row["topic"] for row in by_name]) == truth
    topics = np.array([row["topic"] for row in automatic])
    result = {"names": names, "found": len(truth), "with_a_category": int(is_known.sum())}
    result |= {"right": is_right[is_known].mean(), "right_unnamed": is_right[is_known & is_unnamed].mean()}
    result |= {"auto": agreement(truth[is_known], topics[is_known]) | {"other": (topics == "Other").mean()}}
    if find_spec("bertopic"):
        theirs = with_bertopic([row["quote"] for row in automatic])
        result["bertopic"] = agreement(truth[is_known], theirs[is_known]) | {"other": (theirs == -1).mean()}
    return result


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="tdbert:fast")
    parser.add_argument("--split", default="test")
    parser.add_argument("--output", type=Path, required=True)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        results = {name: measure(args.model, name, args.split, Path(scratch)) for name in ("hotels", "dining")}
    with args.output.open("x") as stream:
        print(json.dumps({"model": args.model, "split": args.split, **results}, indent=2), file=stream)
