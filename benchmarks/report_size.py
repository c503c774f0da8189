"""Measure a report's size, its memory, and how long it takes to make and to open.

Give it the predictions of some real reviews, as `python benchmarks/report_size.py a.jsonl b.jsonl`. It joins them two
at a time into 100,000 distinct reviews, each with a random date and product, and a rating that follows its opinions.
Opening needs `chromium` on PATH and the `dev` extra.
"""

import argparse
import json
import os
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta
from functools import partial
from operator import add
from pathlib import Path

from playwright.sync_api import sync_playwright

from tdbert.data.reading_predictions import read_facts, read_predictions
from tdbert.modeling.schema import move_spans

SIGNS = {"positive": 1, "negative": -1}


def write_joined(sources: list[Path], path: Path, rows: int) -> None:
    """Write distinct reviews that are each two real ones, for 200 products whose sizes follow Zipf's law."""
    real = []
    for source in sources:
        column = (read_facts(source) or {}).get("text_column", "text")
        real += [(row[column], row["predictions"]) for row in read_predictions(source) if row[column]]
    rng = random.Random(0)
    products = rng.choices(range(200), [1 / rank for rank in range(1, 201)], k=rows)
    with path.open("w", encoding="utf-8") as stream:
        for pair, product in zip(rng.sample(range(len(real) ** 2), rows), products, strict=True):
            (first, predictions), (second, more) = (real[number] for number in divmod(pair, len(real)))
            predictions = predictions + move_spans(more, partial(add, len(first) + 1))
            sentiment = sum(SIGNS.get(prediction["label"], 0) for prediction in predictions)
            row = {
                "text": f"{first}\n{second}",
                "product": f"Product {product}",
                "date": str(datetime(2022, 1, 1) + timedelta(seconds=rng.randrange(3 * 365 * 86_400))),
                "stars": min(5, max(1, round(rng.gauss(3 + sentiment / 3, 1)))),
            }
            print(json.dumps(row | {"predictions": predictions}), file=stream)


def seconds_to_open(page: Path, chromium: str) -> float:
    """Return the time from asking a fresh browser for the page until it is drawn."""
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=chromium).new_page()
        started = time.perf_counter()
        tab.goto(page.as_uri())
        tab.wait_for_selector("[aria-busy]", state="detached")
        return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("predictions", nargs="+", type=Path, help="What `tdbert predict` wrote, from one text column.")
    parser.add_argument("--rows", type=int, default=100_000, help="How many reviews to make.")
    parser.add_argument("--opens", type=int, default=3, help="How many times to open the page.")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        joined, page = Path(folder) / "joined.jsonl", Path(folder) / "report.html"
        write_joined(args.predictions, joined, args.rows)
        flags = ["--output", page, "--group_by", "product", "--date_column", "date", "--rating_column", "stars"]
        empty_cache = os.environ | {"HF_ASSETS_CACHE": str(Path(folder) / "cache")}  # No cached embeddings.
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "tdbert", "report", joined, *flags], check=True, env=empty_cache)
        seconds, memory = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
        print(f"\n{args.rows:,} reviews, in {joined.stat().st_size / 1e6:.0f} MB of predictions")
        print(f"page: {page.stat().st_size / 1e6:.2f} MB")
        print(f"made in {seconds:.1f} s, with a peak of {memory / 1024:.0f} MiB")
        if args.opens and (chromium := shutil.which("chromium")):
            times = [seconds_to_open(page, chromium) for _ in range(args.opens)]
            print(f"opens in {statistics.median(times):.2f} s (median of {', '.join(f'{t:.2f}' for t in times)})")
        elif args.opens:
            print("not opened: there is no chromium on PATH")


if __name__ == "__main__":
    main()
