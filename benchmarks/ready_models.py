"""Measure a ready model on test splits, and on the fields of `everyday` that it was not trained on.

Run `python benchmarks/ready_models.py tdbert:fast --output fast.json`. Add `--languages` for M-ABSA's.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import tdbert
from tdbert.dataset_scripts import CORPORA
from tdbert.dataset_scripts.builders import lines_of
from tdbert.dataset_scripts.everyday_builder import parse_line
from tdbert.dataset_scripts.sources import locate
from tdbert.runtime.devices import describe_hardware
from tdbert.scoring.evaluation import score_records


def on_everyday(classify: Any, split: str) -> dict[str, Any]:
    """A complaint holds an event if its words, with its target, cover half of the words that tell of that.

    It touches the event if they cover any, as "froze" does in "froze during the final".
    """
    lines = [parse_line(line) for name in CORPORA["everyday"].files[split] for line in lines_of(locate(name))]
    events, touched, happy, empty = [], [], [], []
    for line, found in zip(lines, classify([line.text for line in lines]), strict=True):
        complaints = [(item, own) for item in found for own in item["opinions"] if own["label"] == "negative"]
        judged = [row for row in line.rows if row["opinions"]]
        if "event" in line.kinds and judged and judged[0]["label"] == "negative":
            told = set(range(judged[0]["opinions"][0]["start"], judged[0]["opinions"][0]["end"]))
            held = [{at for span in pair for at in range(span["start"] or 0, span["end"] or 0)} for pair in complaints]
            touched.append(any(told & own for own in held))
            events.append(any(2 * len(told & own) >= len(told) for own in held))
        elif judged and all(row["label"] == "positive" for row in judged):
            happy.append(bool(complaints) or any(item["label"] == "negative" for item in found))
        elif not line.rows:
            empty.append(any(item["label"] != "neutral" for item in found))
    shares = {
        "events_found": events,
        "events_touched": touched,
        "happy_with_a_complaint": happy,
        "empty_with_an_opinion": empty,
    }
    return {name: {"share": sum(own) / len(own), "texts": len(own)} for name, own in shares.items()}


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
