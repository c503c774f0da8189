"""Measure how `predict`'s time and peak memory grow with the rows, in each format that is streamed.

Run `python benchmarks/format_scaling.py MODEL` on Linux. The target is in no text, so that the model does not hide the
reading and writing. Each run is a fork of this process: its time is without the imports, and its memory with them.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from tdbert import predict

WRITERS: dict[str, Callable[[pd.DataFrame, Path], object]] = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "csv.gz": lambda table, path: table.to_csv(path, index=False),
    "jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    "parquet": lambda table, path: table.to_parquet(path),
    "xlsx": lambda table, path: table.to_excel(path, index=False),
    "txt": lambda table, path: path.write_text("\n".join(table.text)),
    "folder": lambda table, path: [path.mkdir(), *(table[n::10].to_csv(path / f"{n}.csv") for n in range(10))],
    "pipe": lambda table, path: table.to_csv(path, index=False),
}


def in_fork(work: Callable[[], object]) -> tuple[float, float]:
    """Give the CPU seconds and the peak MiB of some work."""
    if not (child := os.fork()):
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        try:
            work()
            os._exit(0)
        finally:
            os._exit(1)
    _, status, usage = os.wait4(child, 0)
    if status:
        sys.exit("A run failed.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def measure(model: str, kind: str, rows: int) -> tuple[float, float]:
    def write() -> None:
        texts = [f"Visit {n}: " + "the soup was rich &amp; hot, but the service was slow. " * 4 for n in range(rows)]
        WRITERS[kind](pd.DataFrame({"id": range(rows), "text": texts}), path)

    def run() -> None:
        if kind == "pipe":
            os.dup2(subprocess.Popen(["cat", path], stdout=subprocess.PIPE).stdout.fileno(), 0)  # type: ignore[union-attr]
        predict(model, "-" if kind == "pipe" else path, targets="lid", output=Path(folder, "out.jsonl"))

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"in.{kind}")
        in_fork(write)
        return in_fork(run)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--formats", nargs="+", default=list(WRITERS))
    args = parser.parse_args()
    for kind in args.formats:
        (seconds, peak), (more, higher) = (measure(args.model, kind, args.rows * times) for times in (1, 10))
        time, memory = f"{seconds:5.1f} s, {more:5.1f} s ({more / seconds:.1f}x)", f"({higher / peak:.2f}x)"
        print(f"{kind:8} {time}   {peak:4.0f} MiB, {higher:4.0f} MiB {memory}", flush=True)
