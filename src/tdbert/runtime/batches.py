"""Grouping windows into batches of like length, which suit the device."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

import torch

from tdbert.modeling.windows import Window
from tdbert.options import option

# With a `batch_size`, this caps a batch of long rows, so that memory does not grow with the length of the texts.
_TOKENS_PER_ROW = 128

# Whatever the caller keeps beside each window.
Owner = TypeVar("Owner")


class Budget(NamedTuple):
    """The most in one batch: rows, tokens with their padding, and padding that costs as much as another batch."""

    rows: int
    tokens: int
    padding: int


def budget_for(device: torch.device, batch_size: int | None) -> Budget:
    """A CPU is fastest while a batch's activations fit in its cache. A GPU needs large batches to be kept busy."""
    tokens, padding = (512, 16) if device.type == "cpu" else (16_384, 4096)
    if batch_size is None:
        return Budget(tokens, tokens, padding)
    return Budget(batch_size, batch_size * _TOKENS_PER_ROW, padding)


def advise_smaller(budget: Budget) -> tuple[str, str]:
    """Give the option, and the advice, for batches that did not fit in a GPU."""
    if half := budget.tokens // _TOKENS_PER_ROW // 2:
        return "batch_size", f"Try {option('batch_size', half)} or less, or {option('device', 'cpu')}."
    return "device", f"Try {option('device', 'cpu')}."


def batches_of(rows: Iterable[tuple[Window, Owner]], budget: Budget) -> Iterator[list[tuple[Window, Owner]]]:
    """Group rows of like length, the longest first."""
    batch: list[tuple[Window, Owner]] = []
    width = padding = 0
    for row in sorted(rows, key=lambda row: -len(row[0])):
        padding += width - len(row[0])
        if batch and (
            len(batch) == budget.rows or width * (len(batch) + 1) > budget.tokens or padding > budget.padding
        ):
            yield batch
            batch = []
        if not batch:
            width, padding = len(row[0]), 0
        batch.append(row)
    if batch:
        yield batch
