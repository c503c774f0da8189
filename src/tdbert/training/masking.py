"""From reviews to rows of tokens, and from those to batches with some tokens masked."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import torch
from transformers import PreTrainedTokenizerBase as Tokenizer
from transformers import TrainerCallback, TrainerState

from tdbert.data.rated_texts import Review
from tdbert.dataset_scripts.records import text_key
from tdbert.modeling.schema import NO_LABEL
from tdbert.modeling.windows import pad_rows

MASKED_SHARE = 0.15
DEFAULT_HELD_OUT = 0.05
MAX_DEFAULT_HELD_OUT = 2000
_TEXTS_PER_BLOCK = 256


@dataclass(slots=True)
class TokenRow:
    """A window of token ids, with the rating and a hash of the text that it is cut from."""

    tokens: np.ndarray
    rating: float
    text_hash: int
    number: int
    held_out: bool = False

    def __len__(self) -> int:
        return len(self.tokens)


def tokenize_reviews(reviews: Iterable[Review], tokenizer: Tokenizer, limit: int) -> tuple[list[TokenRow], int]:
    """Cut each text into windows that follow one another, and count those left out for having no known word."""
    rows: list[TokenRow] = []
    unknown = 0
    special, stream = set(tokenizer.all_special_ids), iter(reviews)
    while block := list(islice(stream, _TEXTS_PER_BLOCK)):
        texts = [review.text for review in block]
        tokens = tokenizer(
            texts, truncation=True, max_length=limit, return_overflowing_tokens=True, split_special_tokens=True
        )
        hashes = [int.from_bytes(hashlib.sha256(text_key(text).encode()).digest()[:8]) for text in texts]
        for ids, index in zip(tokens["input_ids"], tokens["overflow_to_sample_mapping"], strict=True):
            if special.issuperset(ids):
                unknown += 1
            else:
                rows.append(TokenRow(np.array(ids, np.int32), block[index].rating, hashes[index], len(rows)))
    return rows, unknown


def hold_out(rows: Sequence[TokenRow], fraction: float | None, seed: int) -> tuple[list[TokenRow], list[TokenRow]]:
    """Split rows into training and held-out ones. A text is never on both sides, even if it is repeated."""
    texts = sorted({row.text_hash for row in rows})
    if len(texts) < 2:
        raise ValueError("Adapting needs at least two different texts with words that the encoder knows.")
    count = fraction * len(texts) if fraction else min(DEFAULT_HELD_OUT * len(texts), MAX_DEFAULT_HELD_OUT)
    order = np.random.default_rng(seed).permutation(len(texts))
    held = {texts[index] for index in order[: min(max(1, round(count)), len(texts) - 1)]}
    kept = [row for row in rows if row.text_hash not in held]
    return kept, [replace(row, held_out=True) for row in rows if row.text_hash in held]


class MaskingCollator(TrainerCallback):
    """Masks tokens as BERT's pre-training does: of those chosen, 80% are masked, 10% swapped and 10% kept.

    The stock collator draws on one generator for all rows. Here the choice follows from the seed, the row and the
    epoch, so a resumed run sees the same masks, and a held-out row has the same ones before and after training.
    """

    def __init__(self, tokenizer: Tokenizer, seed: int) -> None:
        self.tokenizer = tokenizer
        self.seed = seed
        self.epoch = 0
        self._special = np.array(tokenizer.all_special_ids)
        self._ordinary = np.setdiff1d(np.arange(len(tokenizer)), self._special)

    def on_epoch_begin(self, args: object, state: TrainerState, control: object, **_: object) -> None:
        self.epoch = int(state.epoch or 0)

    def __call__(self, rows: Sequence[TokenRow]) -> dict[str, torch.Tensor]:
        inputs, labels = zip(*map(self._mask, rows), strict=True)
        return {
            "input_ids": pad_rows(inputs, self.tokenizer.pad_token_id or 0),
            "attention_mask": pad_rows([[1] * len(ids) for ids in inputs], 0),
            "labels": pad_rows(labels, NO_LABEL),
            "ratings": torch.tensor([row.rating for row in rows]),
        }

    def _mask(self, row: TokenRow) -> tuple[list[int], list[int]]:
        rng = np.random.default_rng([self.seed, row.number, 0 if row.held_out else self.epoch])
        words = np.flatnonzero(~np.isin(row.tokens, self._special))
        chosen = rng.choice(words, max(1, round(MASKED_SHARE * len(words))), replace=False)
        inputs, labels = row.tokens.copy(), np.full(len(row.tokens), NO_LABEL)
        labels[chosen] = inputs[chosen]
        roll, others = rng.random(len(chosen)), rng.choice(self._ordinary, len(chosen))
        inputs[chosen] = np.select([roll < 0.8, roll < 0.9], [self.tokenizer.mask_token_id, others], inputs[chosen])
        return inputs.tolist(), labels.tolist()
