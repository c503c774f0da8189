"""How long the runs will take on this machine."""

import time
from collections import Counter
from collections.abc import Sequence

import torch

from tdbert.research.baselines.method import Setup
from tdbert.runtime.devices import choose_device, has_native_bf16

from .run_files import PlannedRun

# Of a bare matrix product's speed, as measured in training BERT-base on a CPU.
_EFFICIENCY = 0.7
_SECONDS_PER_STEP = 0.02
_SECONDS_PER_RUN = 10


def describe_estimate(runs: Sequence[PlannedRun], setup: Setup) -> str:
    """Give a line for each method, and the total."""
    speed = _EFFICIENCY * _operations_per_second()
    counts = Counter((run.method.key, run.task.name) for run in runs)
    seconds: dict[str, float] = {}
    for (key, name), run in {(run.method.key, run.task.name): run for run in runs}.items():
        cost = run.method.cost(run.task, setup)
        each = cost.operations / speed + cost.steps * _SECONDS_PER_STEP + _SECONDS_PER_RUN
        seconds[key] = seconds.get(key, 0) + counts[key, name] * each
    per_method = Counter(run.method.key for run in runs)
    lines = [
        f"  {key:<16}{per_method[key]:>4} × {_duration(total / per_method[key])}" for key, total in seconds.items()
    ]
    return "\n".join([*lines, f"Estimated time on this machine: {_duration(sum(seconds.values()))}, roughly."])


def _operations_per_second() -> float:
    """Time the product that an encoder spends most of its time on. The best of several, since the first is slow."""
    device = choose_device(None, "fp32", is_export=False)
    dtype = torch.bfloat16 if has_native_bf16(device.type == "cpu") else torch.float32
    tokens, weights = (torch.ones(size, dtype=dtype, device=device) for size in ((512, 768), (768, 3072)))
    times = []
    for _ in range(4):
        started = time.perf_counter()
        (tokens @ weights)[0, 0].item()  # Reading a number waits for a GPU.
        times.append(time.perf_counter() - started)
    return 2 * len(tokens) * weights.numel() / min(times)


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.1f} {unit}"
    return f"{seconds:.0f} seconds"
