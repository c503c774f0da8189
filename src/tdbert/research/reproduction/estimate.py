"""How long the runs will take on this machine."""

import timeit
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

import torch

from tdbert.research.baselines.method import Setup
from tdbert.runtime.devices import choose_device, fastest_dtype

from .run_files import PlannedRun

# The share of a bare matrix product's speed that training BERT-base reaches on a CPU.
_EFFICIENCY = 0.7
_SECONDS_PER_STEP = 0.02
_SECONDS_PER_RUN = 10


def describe_estimate(runs: Sequence[PlannedRun], setup: Setup) -> str:
    """Return a line for each method, and the total."""
    speed = _EFFICIENCY * _operations_per_second()
    run_seconds: dict[tuple[str, str], float] = {}  # Seeds cost the same.
    by_method = defaultdict(list)
    for run in runs:
        key = run.method.key, run.task.name
        if key not in run_seconds:
            cost = run.method.cost(run.task, setup)
            run_seconds[key] = cost.operations / speed + cost.steps * _SECONDS_PER_STEP + _SECONDS_PER_RUN
        by_method[run.method.key].append(run_seconds[key])
    lines = [f"  {method:<16}{len(seconds):>4} × {_duration(fmean(seconds))}" for method, seconds in by_method.items()]
    total = sum(map(sum, by_method.values()))
    return "\n".join([*lines, f"Estimated time on this machine: {_duration(total)}, roughly."])


def _operations_per_second() -> float:
    """Time the product that an encoder spends most of its time on. The best of several, since the first is slow."""
    device = choose_device(None, "fp32", is_export=False)
    dtype = fastest_dtype(device)
    tokens, weights = (torch.ones(size, dtype=dtype, device=device) for size in ((512, 768), (768, 3072)))
    # Reading a number waits for a GPU.
    seconds = min(timeit.repeat(lambda: (tokens @ weights)[0, 0].item(), number=1, repeat=4))
    return 2 * len(tokens) * weights.numel() / seconds


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.1f} {unit}"
    return f"{seconds:.0f} seconds"
