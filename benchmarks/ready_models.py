"""Measure a ready model on the test splits of corpora that people labelled. `feedback.py` measures its opinions.

Run `python benchmarks/ready_models.py tdbert:fast --output fast.json`. `--languages` adds the M-ABSA corpora.
"""

import argparse
import json
from pathlib import Path

import tdbert
from tdbert.dataset_scripts.corpora import CORPORA
from tdbert.runtime.devices import describe_hardware
from tdbert.scoring.evaluation import score_records

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--precision", default="fp32")
    parser.add_argument("--corpora", nargs="*", default=["products", "restaurant", "laptop"])
    parser.add_argument("--languages", action="store_true")
    args = parser.parse_args()
    classify = tdbert.pipeline(args.model, precision=args.precision)
    results = {"precision": args.precision, "hardware": describe_hardware(classify.device, 1)}
    corpora = list(args.corpora)
    if args.languages:
        corpora += [name for name in CORPORA if name.startswith("mabsa")]
    for name in corpora:
        results[name] = score_records(classify, tdbert.load_corpus(name, opinions=True)["test"].to_list())
    with args.output.open("x") as stream:
        print(json.dumps(results, indent=2), file=stream)
