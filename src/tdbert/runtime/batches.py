"""Grouping windows into batches of similar length, sized for the device."""

from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple, TypeVar

import torch
from torch.nn.functional import pad

from tdbert.modeling.windows import Window
from tdbert.options import option

# With a `batch_size`, this caps a batch of long rows, so that memory does not grow with the length of the texts.
_TOKENS_PER_ROW = 128
_WIDTH_STEP = 16

# Whatever the caller keeps beside each window.
Owner = TypeVar("Owner")


class Budget(NamedTuple):
    """The limits of one batch.

    Attributes:
        rows: The most rows.
        tokens: The most tokens, padding included.
        padding: The most padding tokens. Beyond this, starting another batch is cheaper.
        rounds_shapes: Whether the batch's size and width are rounded, so that few shapes occur.
    """

    rows: int
    tokens: int
    padding: int
    rounds_shapes: bool = False


def budget_for(device: torch.device, batch_size: int | None) -> Budget:
    """A CPU is fastest while a batch's activations fit in its cache. A GPU needs large batches to be kept busy."""
    tokens, padding = (512, 16) if device.type == "cpu" else (16_384, 4096)
    if batch_size is None:
        return Budget(tokens, tokens, padding, rounds_shapes(device))
    return Budget(batch_size, batch_size * _TOKENS_PER_ROW, padding, rounds_shapes(device))


def advise_smaller(budget: Budget) -> tuple[str, str]:
    """Return the option, and the advice, for batches that did not fit in a GPU."""
    if half := budget.tokens // _TOKENS_PER_ROW // 2:
        return "batch_size", f"Try {option('batch_size', half)} or less, or {option('device', 'cpu')}."
    return "device", f"Try {option('device', 'cpu')}."


def batches_of(rows: Iterable[tuple[Window, Owner]], budget: Budget) -> Iterator[list[tuple[Window, Owner]]]:
    """Group rows of similar length, the longest first."""
    ordered = sorted(rows, key=lambda row: -len(row[0]))
    first = 0
    while first < len(ordered):
        longest = len(ordered[first][0])
        width = round_width(longest) if budget.rounds_shapes else longest
        max_rows = min(budget.rows, budget.tokens // width)
        padding = accumulate(longest - len(window) for window, _ in ordered[first : first + max_rows])
        size = max(1, sum(total <= budget.padding for total in padding))
        if budget.rounds_shapes:
            size -= size % _step(size)
        yield ordered[first : first + size]
        first += size


def rounds_shapes(device: torch.device) -> bool:
    """Whether batches should have few shapes. cuDNN plans its attention anew for each, and MPS keeps memory for it."""
    return device.type != "cpu"


def round_width(tokens: int) -> int:
    """Round up to a multiple of 16 as far as 128, and then to 160, 192, 224, 256, 320 and so on."""
    return tokens + -tokens % max(_WIDTH_STEP, _step(tokens))


def widen(inputs: dict[str, torch.Tensor], limit: int, pad_token_id: int) -> dict[str, torch.Tensor]:
    """Pad the model's inputs, whose last axis is the tokens, to a round width or to the encoder's `limit`."""
    width = inputs["input_ids"].shape[1]
    extra = min(round_width(width), limit) - width
    return {
        name: pad(tensor, (0, extra), value=pad_token_id if name == "input_ids" else 0)
        for name, tensor in inputs.items()
    }


def _step(number: int) -> int:
    """Return the gap between the round numbers near this one. There are four from each power of 2 to the next."""
    return 1 << max(0, number.bit_length() - 3)
