"""One contender's turn, in a process of its own: `python turn.py JOB.json` replaces the job by its figures."""

import json
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from contenders import LOADERS, Records, Scorer, spans_of

ONE_TEXT = [
    {"text": "great food but the service was dreadful", "targets": [{"start": 6, "end": 10}, {"start": 19, "end": 26}]}
]
BATCH_SIZES = (1, 2, 4, 8, 16, 32, 64)
GPU_BATCH_SIZES = (16, 32, 64, 128, 256)
# Batch sizes are compared on this much of a workload, or on two of the largest batches on a GPU.
TRIAL_TARGETS = 64


def seconds_of(call: Callable[[], Any]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def try_batch_sizes(score: Scorer, records: Records, on_cpu: bool) -> dict[int, float]:
    """Give the targets a second at each batch size."""
    sizes = BATCH_SIZES if on_cpu else GPU_BATCH_SIZES
    single = [{"text": text, "targets": [{"start": start, "end": end}]} for text, start, end in spans_of(records)]
    trial = single[: TRIAL_TARGETS if on_cpu else 2 * sizes[-1]]
    return {size: len(trial) / seconds_of(partial(score, trial, size)) for size in sizes}


def predict_seconds(job: dict[str, Any], records: Records) -> float:
    """Time a whole `tdbert.predict`, from a file to a file, the loading of the model included."""
    import tdbert

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "in.jsonl")
        file.write_text("".join(f"{json.dumps(record)}\n" for record in records), encoding="utf-8")
        options = {"output": Path(folder, "out.jsonl"), "precision": job["precision"], "device": job["device"]}
        return seconds_of(partial(tdbert.predict, job["model"], file, **options))


def take_turn(job: dict[str, Any]) -> dict[str, Any]:
    """Give the contender's figures. Each workload's is in targets a second."""
    score = LOADERS[job["tool"]](job)
    score(ONE_TEXT, 2)
    figures: dict[str, Any] = {"start_up_seconds": time.time() - job["started"]}
    figures["latency_ms"] = 1000 * statistics.median(seconds_of(partial(score, ONE_TEXT, 2)) for _ in range(21))

    workloads = job["workloads"]
    if job["tool"] == "stock" and not job["batch_sizes"]:
        return {name: try_batch_sizes(score, records, job["device"] == "cpu") for name, records in workloads.items()}
    for name, records in workloads.items():
        figures[name] = len(spans_of(records)) / seconds_of(partial(score, records, job["batch_sizes"].get(name)))
        figures.setdefault("peak_mib", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
        if job["tool"] == "tdbert":  # The list is there to compare with `predict`, for which one workload is enough.
            figures["on_a_list"] = figures[name]
            break
    if job["tool"] == "tdbert":
        del score
        # The least of several, so that noise does not count in our favour.
        start_up = min(predict_seconds(job, ONE_TEXT) for _ in range(3))
        for name, records in workloads.items():
            figures[name] = len(spans_of(records)) / (predict_seconds(job, records) - start_up)
    return figures


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(json.dumps(take_turn(json.loads(path.read_bytes()))), encoding="utf-8")
