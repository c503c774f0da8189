"""Measure what int8 changes, on the validation split of `open-feedback`, which no ready model was trained on.

Run `python benchmarks/precision.py tdbert:fast`. To be the default for a ready model, int8 must give 99.5% of texts the
same spans and labels alone as in a batch, and an F1 within half a point of fp32's. The corpus is model-labelled.
"""

import argparse
import json
import time
from pathlib import Path
from statistics import fmean

import numpy as np
import torch

import tdbert
from tdbert.modeling.schema import Prediction, Record
from tdbert.runtime.devices import describe_hardware, describe_versions
from tdbert.scoring.overlap_metrics import overlap_metrics

MIN_SAME_ALONE = 0.995
MAX_F1_CHANGE = 0.005
RESAMPLES = 200

Results = list[list[Prediction]]


def without_scores(answer: object) -> object:
    if isinstance(answer, dict):
        return {name: without_scores(value) for name, value in answer.items() if name != "score"}
    return list(map(without_scores, answer)) if isinstance(answer, list) else answer


def share_unchanged(one: Results, other: Results) -> float:
    """Return the share of texts whose predictions differ in nothing but their scores."""
    return fmean(without_scores(a) == without_scores(b) for a, b in zip(one, other, strict=True))


def f1_of(records: list[Record], results: Results, rows: list[int]) -> float:
    return overlap_metrics([records[row] for row in rows], [results[row] for row in rows])["overlap_f1"]


def measure(model: str, limit: int | None) -> dict[str, object]:
    records = tdbert.load_corpus("open-feedback", opinions=True)["validation"].shuffle(seed=0).to_list()[:limit]
    inputs = [{"text": record["text"], "heading": record["heading"]} for record in records]
    pipelines = {name: tdbert.pipeline(model, precision=name, device="cpu") for name in ("fp32", "int8")}
    results, seconds = {}, {}
    for name, classify in pipelines.items():
        start = time.process_time()
        results[name] = classify(inputs)
        seconds[name] = time.process_time() - start
    same_alone = share_unchanged(results["int8"], [pipelines["int8"](text) for text in inputs])
    f1 = {name: f1_of(records, results[name], list(range(len(records)))) for name in results}
    changes = [
        f1_of(records, results["int8"], rows) - f1_of(records, results["fp32"], rows)
        for rows in np.random.default_rng(0).integers(len(records), size=(RESAMPLES, len(records))).tolist()
    ]
    return {
        "model": model,
        "texts": len(records),
        "same_alone_as_among_others": same_alone,
        "same_as_fp32": share_unchanged(results["int8"], results["fp32"]),
        "overlap_f1": f1,
        "f1_change_95_interval": np.quantile(changes, [0.025, 0.975]).tolist(),
        "holds": same_alone >= MIN_SAME_ALONE and abs(f1["int8"] - f1["fp32"]) <= MAX_F1_CHANGE,
        "processor_seconds": seconds,
        "hardware": describe_hardware(torch.device("cpu"), 1),
        "versions": describe_versions("onnxruntime"),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--texts", type=int, help="Take only this many, at random.")
    parser.add_argument("--output", type=Path, help="A new JSON file for the figures.")
    args = parser.parse_args()
    if args.output and args.output.exists():
        parser.error(f"{args.output} exists.")
    figures = json.dumps(measure(args.model, args.texts), indent=2)
    print(figures)
    if args.output:
        args.output.write_text(figures + "\n", encoding="utf-8")
