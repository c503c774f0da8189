"""Measure a ready model on test splits, and on the fields of `everyday` that it was not trained on.

Run `python benchmarks/ready_models.py tdbert:fast --output fast.json`. Add `--languages` for M-ABSA's.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import tdbert
from tdbert.dataset_scripts import CORPORA
from tdbert.dataset_scripts.builders import lines_of
from tdbert.dataset_scripts.everyday_builder import parse_line
from tdbert.dataset_scripts.sources import locate
from tdbert.modeling.schema import Opinion, Prediction
from tdbert.runtime.devices import describe_hardware
from tdbert.scoring.evaluation import score_records


def characters(span: Opinion | Prediction) -> set[int]:
    return set(range(span["start"] or 0, span["end"] or 0))


def on_everyday(classify: tdbert.TargetSentimentPipeline, split: str) -> dict[str, dict[str, float]]:
    """A complaint holds an event if its words, with its target, cover half of the words that tell of that.

    It touches the event if they cover any, as "froze" does in "froze during the final".
    """
    lines = [parse_line(line) for name in CORPORA["everyday"].files[split] for line in lines_of(locate(name))]
    outcomes = defaultdict(list)
    for line, targets in zip(lines, classify([line.text for line in lines]), strict=True):
        complaints = [
            characters(target) | characters(opinion)
            for target in targets
            for opinion in target["opinions"]
            if opinion["label"] == "negative"
        ]
        labels = {target["label"] for target in targets}
        judged = [row for row in line.rows if row["opinions"]]
        if "event" in line.kinds and judged and judged[0]["label"] == "negative":
            event = characters(judged[0]["opinions"][0])
            outcomes["events_found"].append(any(2 * len(event & complaint) >= len(event) for complaint in complaints))
            outcomes["events_touched"].append(any(event & complaint for complaint in complaints))
        elif judged and all(row["label"] == "positive" for row in judged):
            outcomes["happy_with_a_complaint"].append(bool(complaints) or "negative" in labels)
        elif not line.rows:
            outcomes["empty_with_an_opinion"].append(bool(labels - {"neutral"}))
    return {name: {"share": sum(hits) / len(hits), "texts": len(hits)} for name, hits in outcomes.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--precision", default="fp32")
    parser.add_argument("--corpora", nargs="*", default=["products", "restaurant", "laptop", "everyday"])
    parser.add_argument("--languages", action="store_true")
    args = parser.parse_args()
    classify = tdbert.pipeline(args.model, precision=args.precision)
    results = {"precision": args.precision, "hardware": describe_hardware(classify.device, 1)}
    for name in [*args.corpora, *(name for name in CORPORA if name.startswith("mabsa") and args.languages)]:
        results[name] = score_records(classify, tdbert.load_corpus(name, opinions=True)["test"].to_list())
    results["held_out_fields"] = on_everyday(classify, "test")
    with args.output.open("x") as stream:
        print(json.dumps(results, indent=2), file=stream)
