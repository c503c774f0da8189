"""How much `--preset correct` gains on a corpus that a model has not seen, with its true labels as the corrections.

    tdbert train --preset ready-fast --leave_out_domain books --num_train_epochs 3 --seed 1 --output_dir runs/no-books
    python benchmarks/few_shot/run.py runs/no-books --setfit_python setfit-venv/bin/python --output few-shot.jsonl

Each run appends a line to the output. Runs that are already there are skipped, so use a new file for each model.
See docs/results.md for the method.
"""

import argparse
import json
import os
import random
import subprocess
import time
from functools import cache
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

import tdbert
from tdbert.data.picking import Picked, pick_texts
from tdbert.modeling import schema
from tdbert.modeling.schema import Record
from tdbert.runtime.devices import describe_hardware, has_native_bf16, keep_freed_memory
from tdbert.scoring.evaluation import predict_records, score_records
from tdbert.scoring.metrics import extraction_metrics

LABELS = schema.LABELS[:3]  # Without conflict.
METHODS = ("picked", "random", "setfit")
SETFIT_COUNTS = (25, 100)
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**40)}


@cache
def load_split(corpus: str, split: str) -> list[Record]:
    return tdbert.load_corpus(corpus, opinions=True)[split].to_list()


@cache
def predictions_before_correction(model: str, corpus: str) -> list[Picked]:
    texts = [record["text"] for record in load_split(corpus, "train")]
    return list(map(Picked, range(len(texts)), texts, tdbert.pipeline(model)(texts)))


def choose(model: str, corpus: str, method: str, count: int, seed: int) -> list[Record]:
    """Choose the training texts to correct. SetFit gets the same texts as `random`."""
    pool = load_split(corpus, "train")
    if method == "picked":
        return [pool[picked.row] for picked in pick_texts(predictions_before_correction(model, corpus), count, seed)]
    return random.Random(seed).sample(pool, count)


def score(model: str | Path, corpus: str) -> dict[str, float]:
    """Score extraction on the new corpus, and macro-F1 on `restaurant` to measure forgetting."""
    classify = tdbert.pipeline(model)
    test, restaurant = load_split(corpus, "test"), load_split("restaurant", "test")
    predictions = predict_records(classify, restaurant, find=False)
    metrics = extraction_metrics(test, classify([record["text"] for record in test]), LABELS)
    return metrics | {"restaurant_macro_f1": score_records(classify, restaurant, predictions)["macro_f1"]}


def correct(model: str, corpus: str, records: list[Record], seed: int, folder: Path) -> dict[str, float]:
    """Fine-tune and score. The time covers all of `train`, including loading, saving and its own evaluation."""
    file = folder / "checked.jsonl"
    file.write_text("\n".join(map(json.dumps, records)), encoding="utf-8")
    started = time.perf_counter()
    tdbert.train(folder / "model", preset="correct", model_name_or_path=model, train_file=file, seed=seed)
    return {"seconds": time.perf_counter() - started} | score(folder / "model", corpus)


def setfit(python: str, corpus: str, records: list[Record], seed: int, folder: Path) -> dict[str, float]:
    """Train and score SetFit, with the precision and the allocator setting that `tdbert train` uses."""
    test, file = load_split(corpus, "test"), folder / "job.json"
    job = {"train": records, "test": [record["text"] for record in test], "seed": seed}
    file.write_text(json.dumps(job), encoding="utf-8")
    settings = _KEEP_FREED_MEMORY | {"ACCELERATE_MIXED_PRECISION": "bf16" if has_native_bf16(on_cpu=True) else "no"}
    command = [Path(python).absolute(), Path(__file__).absolute().with_name("peer.py")]
    subprocess.run(command, cwd=folder, env=os.environ | settings, check=True)
    done = json.loads((folder / "done.json").read_bytes())
    return {"seconds": done["seconds"]} | extraction_metrics(test, done["found"], LABELS)


def main(args: argparse.Namespace) -> None:
    for method, count, seed in product(args.methods, args.counts, args.seeds):
        if method == "setfit" and not (args.setfit_python and count in SETFIT_COUNTS):
            continue
        if not count:
            method, seed = "none", None
        name = {"corpus": args.corpus, "method": method, "texts": count, "seed": seed}
        lines = args.output.read_bytes().splitlines() if args.output.exists() else []
        if any(name.items() <= json.loads(line).items() for line in lines):
            continue
        with TemporaryDirectory() as folder:
            job = args.corpus, choose(args.model, args.corpus, method, count, seed), seed, Path(folder)
            if method == "setfit":
                figures = setfit(args.setfit_python, *job)
            elif method == "none":
                figures = score(args.model, args.corpus)
            else:
                figures = correct(args.model, *job)
        with args.output.open("a", encoding="utf-8") as stream:
            print(json.dumps(name | figures | {"hardware": describe_hardware(torch.device("cpu"), 1)}), file=stream)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--corpus", default="books")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--counts", nargs="+", type=int, default=[0, 25, 100, 400])
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--setfit_python", help="The Python of a venv with setfit[absa] and en_core_web_lg.")
    keep_freed_memory()
    main(parser.parse_args())
