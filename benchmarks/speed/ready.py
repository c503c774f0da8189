"""Time a ready model that extracts its own targets in int8, beside the stock pipeline on given (text, target) pairs.

    python benchmarks/speed/ready.py tdbert:fast --output ready-speed.json

It needs a machine that is doing nothing else. See docs/results.md for the method.
"""

import argparse
import json
import random
import statistics
from functools import partial

import torch
from contenders import load_stock, spans_of
from limits import operations_per_target, product_rate
from run import load_workloads, new_file
from turn import BATCH_SIZES, seconds_of, try_batch_sizes

import tdbert
from tdbert.runtime.devices import describe_hardware, describe_versions, has_native_bf16, keep_freed_memory

STOCK_TEXTS = 40
WORDS = 30_000


def measure(model: str, repeats: int) -> dict[str, object]:
    """Return targets a second on `products`, and words a second when the same words make short and long reviews."""
    records = load_workloads(["products"], whole=True)["products"]
    texts, sample = [record["text"] for record in records], random.Random(0).sample(records, STOCK_TEXTS)
    words = " ".join(texts).split()[:WORDS]
    reviews_by_size = {
        size: [" ".join(words[first : first + size]) for first in range(0, WORDS, size)] for size in (50, 1000)
    }
    classify = tdbert.pipeline(model, precision="int8", device="cpu")
    classify(texts[:50])
    operations, shapes = operations_per_target(model, {"all": records})
    jobs = {"tdbert": (len(spans_of(records)), partial(classify, texts))}
    jobs |= {f"words_in_{size}": (WORDS, partial(classify, reviews)) for size, reviews in reviews_by_size.items()}
    # The stock pipeline is timed on a sample. It encodes a text once for each target, so convert the characters that
    # it reads there into a number of targets in texts of average length.
    sample_length = sum(len(text) for text, *_ in spans_of(sample))
    stock_targets = sample_length / statistics.mean(len(text) for text, *_ in spans_of(records))
    for precision in ["fp32", "bf16"] if has_native_bf16(on_cpu=True) else ["fp32"]:
        stock = load_stock({"encoder": "google-bert/bert-base-uncased", "precision": precision, "device": "cpu"})
        trial = try_batch_sizes(stock, sample, BATCH_SIZES[:4])
        jobs[f"stock {precision}"] = stock_targets, partial(stock, sample, max(trial, key=trial.get))
    turns = []
    for _ in range(repeats):
        turns.append({name: count / seconds_of(job) for name, (count, job) in jobs.items()})
        turns[-1]["limit"] = product_rate(shapes, "int8", "cpu") / operations["all"]
    median = {name: statistics.median(turn[name] for turn in turns) for name in turns[0]}
    return {
        "times_stock": {name: median["tdbert"] / median[name] for name in median if name.startswith("stock")},
        "share_of_limit": median["tdbert"] / median["limit"],
        "cost_of_a_word_in_a_long_review": median["words_in_50"] / median["words_in_1000"],
        "reviews_a_second": median["tdbert"] * len(records) / len(spans_of(records)),
        "turns": turns,
        "hardware": describe_hardware(torch.device("cpu"), 1),
        "versions": describe_versions("onnxruntime"),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--output", type=new_file, help="A new JSON file for every figure.")
    args = parser.parse_args()
    keep_freed_memory()
    result = json.dumps(measure(args.model, args.repeats), indent=2)
    print(result)
    if args.output:
        args.output.write_text(result + "\n", encoding="utf-8")
