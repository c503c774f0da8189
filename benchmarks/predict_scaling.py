"""Measure how the time and peak memory of `tdbert predict` grow with the file.

Run `python benchmarks/predict_scaling.py MODEL FOLDER` on Linux, with a model that extracts. The reviews are those of
the `products` corpus, shuffled and repeated, with made-up dates and stars. They and their predictions stay in FOLDER.
"""

import argparse
import csv
import os
import random
import sys
import time
from datetime import date, timedelta
from pathlib import Path

import tdbert
from tdbert.dataset_scripts.mixture import detokenise


def write_reviews(path: Path, rows: int) -> None:
    """Write whole reviews. Each sentence gets a word at random, so that hardly two are the same."""
    records = [detokenise(record) for split in tdbert.load_corpus("products").values() for record in split]
    rng = random.Random(0)
    words = [word for record in records for word in record["text"].split() if word.isalpha()]

    def vary(sentence: str) -> str:
        parts = sentence.split()
        parts.insert(rng.randint(0, len(parts)), rng.choice(words))
        return " ".join(parts)

    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(["id", "product", "date", "stars", "text"])
        for number, record in enumerate(rng.choices(records, k=rows)):
            day = date(2023, 1, 1) + timedelta(days=rng.randrange(730))
            stars = max(1, rng.randint(4, 5) - sum(target["label"] == "negative" for target in record["targets"]))
            writer.writerow([number, record["domain"], day, stars, ". ".join(map(vary, record["text"].split(". ")))])


def measure(*arguments: object) -> tuple[float, float]:
    """Give the seconds and the peak MiB of the command, start-up included."""
    command = [sys.executable, "-m", "tdbert", "predict", *map(str, arguments)]
    started = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, os.environ), 0)
    if status:
        sys.exit("predict failed")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--precision", default="auto")
    args = parser.parse_args()
    args.folder.mkdir(parents=True)
    for rows in args.rows:
        file = args.folder / f"{rows}.csv"
        write_reviews(file, rows)
        seconds, peak = measure(args.model, file, "--output", file.with_suffix(".jsonl"), "--precision", args.precision)
        print(f"{rows:>10,} reviews  {seconds:7.1f} s  {rows / seconds:6.0f} a second  {peak:6.0f} MiB", flush=True)


if __name__ == "__main__":
    main()
