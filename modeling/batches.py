"""How the pipeline groups its work: inputs into blocks that are tokenised together, and their rows into batches."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import torch

from .pipeline_inputs import Prediction, read_input
from .windows import Window

# How far to read ahead, to find rows of like length.
_BLOCK_TEXTS = 1024
_BLOCK_CHARACTERS = 1_000_000
_BLOCK_TARGETS = 10_000
# With a `batch_size`, this caps a batch of long rows, so that memory does not grow with the length of the texts.
_TOKENS_PER_ROW = 128

# Each text with its unscored predictions, or with `None` if the model is to find its targets.
Block = list[tuple[str, list[Prediction] | None]]
# A window, and the number of its text in the block.
Row = tuple[Window, int]


class Budget(NamedTuple):
    """The most that one batch may hold.

    Attributes:
        tokens: Padding included. A longer row goes alone.
        padding: About the tokens that cost as much as starting another batch.
    """

    rows: int
    tokens: int
    padding: int


def budget_for(device: torch.device, batch_size: int | None) -> Budget:
    """A CPU is fastest while a batch's activations fit in its cache. A GPU needs large batches to be kept busy."""
    tokens, padding = (512, 16) if device.type == "cpu" else (16_384, 4096)
    if batch_size is None:
        return Budget(tokens, tokens, padding)
    if batch_size < 1:
        raise ValueError(f"`batch_size` is {batch_size}. Make it 1 or more.")
    return Budget(batch_size, batch_size * _TOKENS_PER_ROW, padding)


def batches_of(rows: Iterable[Row], budget: Budget) -> Iterator[list[Row]]:
    """Group rows of like length, the longest first."""
    batch: list[Row] = []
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


def blocks_of(inputs: Iterable[Any], targets: Any, extract: bool) -> Iterator[Block]:
    """Read the inputs, a bounded number at a time."""
    block: Block = []
    characters = mentions = 0
    for number, item in enumerate(inputs):
        try:
            text, predictions = read_input(item, targets, extract)
        except ValueError as error:
            raise ValueError(f"Input {number} (counting from 0): {error}") from None
        block.append((text, predictions))
        characters += len(text)
        mentions += len(predictions or ())
        if len(block) >= _BLOCK_TEXTS or characters >= _BLOCK_CHARACTERS or mentions >= _BLOCK_TARGETS:
            yield block
            block, characters, mentions = [], 0, 0
    if block:
        yield block
