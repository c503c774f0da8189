"""Measure a report's size, and how long it takes to make and to open.

Run `python benchmarks/report_size.py` for synthetic predictions with long reviews, a long tail of targets and many
groups, or give it a file of your own. Opening needs `chromium` on PATH and the `dev` extra.
"""

import argparse
import json
import random
import resource
import shutil
import statistics
import string
import tempfile
import time
from datetime import datetime, timedelta
from itertools import accumulate
from pathlib import Path

from playwright.sync_api import sync_playwright

import tdbert


def write_predictions(path: Path, rows: int) -> None:
    """Write reviews of about 1,000 characters, drawing on 100,000 targets and 2,000 products by Zipf's law."""
    rng = random.Random(0)
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(3, 9))) for _ in range(100_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    sentences = [f" {' '.join(rng.choices(words, k=30))}. " for _ in range(1000)]
    with path.open("w", encoding="utf-8") as stream:
        for _ in range(rows):
            text, predictions = rng.choice(sentences), []
            for target in rng.choices(words, cum_weights=weights, k=rng.randint(0, 8)):
                label = rng.choices(["positive", "neutral", "negative"], [len(target), 2, 4])[0]
                span = {"start": len(text), "end": len(text) + len(target)}
                predictions.append({"target": target, **span, "label": label, "score": 0.9})
                text += target + rng.choice(sentences)
            product = f"Product {rng.choices(range(2000), cum_weights=weights[:2000])[0]}"
            date = datetime(2022, 1, 1) + timedelta(seconds=rng.randrange(3 * 365 * 86_400))
            row = {"text": text, "product": product, "date": str(date), "predictions": predictions}
            print(json.dumps(row), file=stream)


def seconds_to_open(page: Path, chromium: str) -> float:
    """Give the time from asking a fresh browser for the page until its last chart is drawn."""
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=chromium).new_page()
        started = time.perf_counter()
        tab.goto(page.as_uri())
        tab.wait_for_selector("[aria-busy]", state="detached")
        return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("predictions", nargs="?", type=Path, help="By default, synthetic ones.")
    parser.add_argument("--rows", type=int, default=100_000, help="How many synthetic reviews.")
    parser.add_argument("--group_by")
    parser.add_argument("--date_column")
    parser.add_argument("--rating_column")
    parser.add_argument("--opens", type=int, default=3, help="How many times to open the page.")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.predictions is None:
            args.predictions, args.group_by, args.date_column = Path(folder) / "synthetic.jsonl", "product", "date"
            write_predictions(args.predictions, args.rows)
        page = Path(folder) / "report.html"
        columns = {name: getattr(args, name) for name in ("group_by", "date_column", "rating_column")}
        started = time.perf_counter()
        targets = tdbert.report(args.predictions, output=page, **columns)
        seconds, memory = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(f"\n{len(targets):,} targets from {args.predictions.stat().st_size / 1e6:.0f} MB of predictions")
        print(f"page: {page.stat().st_size / 1e6:.2f} MB")
        print(f"made in {seconds:.1f} s, with a peak of {memory / 1024:.0f} MiB")
        if args.opens and (chromium := shutil.which("chromium")):
            times = [seconds_to_open(page, chromium) for _ in range(args.opens)]
            print(f"opens in {statistics.median(times):.2f} s (median of {', '.join(f'{t:.2f}' for t in times)})")
        elif args.opens:
            print("not opened: there is no chromium on PATH")


if __name__ == "__main__":
    main()
