"""Measure how the time to read and merge a labelled CSV grows with its rows.

Run `python benchmarks/read_scaling.py`. Ten times the rows should take about ten times as long.
"""

import argparse
import csv
import tempfile
import time
from pathlib import Path

from tdbert import read_records


def write_rows(path: Path, rows: int) -> None:
    """Write two targets without offsets for each text, half a file apart, so that every record has to be merged."""
    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(["text", "target", "label"])
        for target, label in (("soup", "positive"), ("service", "negative")):
            for number in range(rows // 2):
                writer.writerow([f"On visit {number} the soup was rich, but the service was slow.", target, label])


def measure(rows: int) -> float:
    """Return the CPU seconds that reading a file of this many rows takes."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.csv"
        write_rows(path, rows)
        started = time.process_time()
        records = read_records(path)
        seconds = time.process_time() - started
    assert len(records) == rows // 2
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    baseline = None
    for rows in parser.parse_args().rows:
        seconds = measure(rows)
        baseline = baseline or seconds
        print(f"{rows:>10,} rows  {seconds:6.2f} CPU seconds  {seconds / baseline:5.1f} times the first", flush=True)


if __name__ == "__main__":
    main()
