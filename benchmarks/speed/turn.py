"""Time one tool in a process of its own. `python turn.py JOB.json` overwrites the file with the figures."""

import json
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from contenders import LOADERS, Records, Scorer, spans_of

ONE_TEXT = [
    {"text": "great food but the service was dreadful", "targets": [{"start": 6, "end": 10}, {"start": 19, "end": 26}]}
]
BATCH_SIZES = (1, 2, 4, 8, 16, 32, 64)
GPU_BATCH_SIZES = (16, 32, 64, 128, 256)


def seconds_of(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def peak_mib() -> float:
    """Return this process's peak memory. `ru_maxrss` would not do, since it starts at the parent process's peak."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def try_batch_sizes(score: Scorer, records: Records, sizes: Sequence[int]) -> dict[int, float]:
    """Try every size on as many targets as the largest, then the best three on twice that. Give their rates."""
    single = [{"text": text, "targets": [{"start": start, "end": end}]} for text, start, end in spans_of(records)]
    for trial in (single[: max(sizes)], single[: 2 * max(sizes)]):
        rates = {size: len(trial) / seconds_of(partial(score, trial, size)) for size in sizes}
        sizes = sorted(rates, key=rates.get)[-3:]
    return rates


def predict_seconds(job: dict[str, Any], records: Records) -> float:
    """Time a whole `tdbert.predict`, from a file to a file, less its loading and hashing of the model."""
    import tdbert
    from tdbert.runtime import predicting

    start_up, loaded = [], []

    def timed(function: Callable[..., object], *args: object, **kwargs: object) -> object:
        started = time.perf_counter()
        result = function(*args, **kwargs)
        start_up.append(time.perf_counter() - started)
        loaded.append(result)  # Keep the model alive, so that freeing it is not timed.
        return result

    steps = {name: partial(timed, getattr(predicting, name)) for name in ("pipeline", "digest_model")}
    with tempfile.TemporaryDirectory() as folder, patch.multiple(predicting, **steps):
        file = Path(folder, "in.jsonl")
        file.write_text("".join(f"{json.dumps(record)}\n" for record in records), encoding="utf-8")
        options = {"output": Path(folder, "out.jsonl"), "precision": job["precision"], "device": job["device"]}
        return seconds_of(partial(tdbert.predict, job["model"], file, **options)) - sum(start_up)


def take_turn(job: dict[str, Any]) -> dict[str, Any]:
    """Return the contender's figures. Each workload's is in targets a second."""
    score = LOADERS[job["tool"]](job)
    score(ONE_TEXT, 2)
    figures = {"start_up_seconds": time.time() - job["started"]}
    figures["latency_ms"] = 1000 * statistics.median(seconds_of(partial(score, ONE_TEXT, 2)) for _ in range(21))

    workloads = job["workloads"]
    if job["tool"] == "stock" and not job["batch_sizes"]:
        sizes = BATCH_SIZES if job["device"] == "cpu" else GPU_BATCH_SIZES
        return {name: try_batch_sizes(score, records, sizes) for name, records in workloads.items()}
    for name, records in workloads.items():
        figures[name] = len(spans_of(records)) / seconds_of(partial(score, records, job["batch_sizes"].get(name)))
        figures.setdefault("peak_mib", peak_mib())
        if job["tool"] == "tdbert":
            # tdbert's figures are those of `predict`, below. One workload is enough to compare the pipeline with it.
            figures["on_a_list"] = figures[name]
            break
    if job["tool"] == "tdbert":
        del score
        for name, records in workloads.items():
            figures[name] = len(spans_of(records)) / predict_seconds(job, records)
    return figures


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(json.dumps(take_turn(json.loads(path.read_bytes()))), encoding="utf-8")
