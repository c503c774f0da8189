"""Keeping every core busy: tokenising ahead of the model, and running several batches at once."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Event, Semaphore
from typing import TypeVar

import torch
from transformers import PreTrainedModel

Item = TypeVar("Item")
Prepared = TypeVar("Prepared")

# The fewest batches per core for running them in parallel. With fewer, cores wait too long for the last batch.
_BATCHES_PER_CORE = 3
# With more cores than this per int8 batch, one core for each batch would leave too many idle.
_CORES_PER_INT8_BATCH = 4


def one_ahead(
    items: Iterator[Item], prepare: Callable[[Item], Prepared], work: Callable[[Prepared], None]
) -> Iterator[Prepared]:
    """Prepare each item, work on it and give it. During the work on one, another thread prepares the next."""
    current = prepare(first) if (first := next(items, None)) else None
    while current:
        try:
            # In this thread: the caller's iterator may be tied to it, as SQLite's is.
            following, failure = next(items, None), None
        except Exception as error:  # Raised below, once the current item has been yielded.
            following, failure = None, error
        # The thread ends within the `with`, because a tokenizer that is in use cannot have its settings changed.
        with ThreadPoolExecutor(1) as pool:
            upcoming = pool.submit(prepare, following) if following else None
            work(current)
        yield current
        if failure is not None:
            raise failure
        current = upcoming.result() if upcoming else None


def run_batches(model: PreTrainedModel, work: Callable[[Item], None], batches: Sequence[Item]) -> None:
    """Do the work on each batch. In bf16 on a CPU, a batch for each core is faster than all cores on one."""
    threads = torch.get_num_threads()
    suits = model.device.type == "cpu" and model.dtype == torch.bfloat16
    _run(work, batches, threads if suits and len(batches) >= _BATCHES_PER_CORE * threads else 1)


def run_int8_batches(work: Callable[[Item], None], batches: Sequence[Item]) -> None:
    """Do the work on each batch. int8 is so quick that cores which share a batch mostly wait for each other."""
    threads = torch.get_num_threads()
    _run(work, batches, min(threads, len(batches)) if len(batches) * _CORES_PER_INT8_BATCH >= threads else 1)


def _run(work: Callable[[Item], None], batches: Sequence[Item], workers: int) -> None:
    """Run the batches in `workers` threads with one core each or, with one worker, in turn on all cores."""
    if workers <= 1:
        for batch in batches:
            work(batch)
        return
    threads = torch.get_num_threads()
    ready, restored = Semaphore(0), Event()

    def take_one_core() -> None:
        torch.get_num_threads()  # A thread's first call reads the process's setting, which would undo its own.
        torch.set_num_threads(1)
        ready.release()
        restored.wait()

    with ThreadPoolExecutor(workers, initializer=take_one_core) as pool:
        try:
            results = pool.map(work, batches)
            for _ in range(workers):
                ready.acquire()
        finally:
            torch.set_num_threads(threads)  # The workers also changed what any new thread starts with.
            restored.set()
        list(results)
