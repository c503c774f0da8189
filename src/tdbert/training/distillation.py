"""A loss that holds a model's labels to those of the model that it started as, while it learns from few texts."""

import random
from typing import Any

import torch

from tdbert.dataset_scripts import load_corpus
from tdbert.modeling.collator import DataCollatorForTargetClassification as Collator
from tdbert.modeling.schema import named, span_of

_TEXTS, _ROWS, _LONGEST = 900, 6, 200
# Softened, the scores also tell how the unlikely labels rank.
_SOFTENING = 3.0
_WEIGHT = 10 * _SOFTENING**2


class Distillation:
    """Batches of `everyday` in which every token is a target.

    The marked targets alone would not do: a model is sure of those, so they pull it back only once it has forgotten.
    """

    def __init__(self, start: Any, collator: Collator) -> None:
        self.start, self.pad, shuffler = start, collator.encoder.pad, random.Random(0)
        records = load_corpus("everyday")["train"].to_list()
        records = shuffler.sample([r for r in records if named(r["targets"]) and len(r["text"]) < _LONGEST], _TEXTS)
        spans = [[span_of(named(record["targets"])[0])] for record in records]  # A QA variant needs one to ask of.
        encoded = collator.encoder.encode([record["text"] for record in records], spans)
        rows = sorted((window for own in encoded for window in own.windows), key=len)
        self.batches = [rows[first : first + _ROWS] for first in range(0, len(rows), _ROWS)]
        shuffler.shuffle(self.batches)

    def loss(self, model: Any, step: int) -> torch.Tensor:
        """Give the divergence from the start's scores on this step's batch, without dropout."""
        batch = {name: own.to(model.device) for name, own in self.pad(self.batches[step % len(self.batches)]).items()}
        is_token = batch["attention_mask"].bool()
        batch["target_mask"] = is_token.diag_embed()

        def scores(own: Any) -> torch.Tensor:
            return (own(**batch).logits[is_token] * own.config.temperature / _SOFTENING).log_softmax(-1)

        with torch.no_grad():
            before = scores(self.start)
        now = scores(model.eval())
        model.train()
        return _WEIGHT * torch.nn.functional.kl_div(now, before, reduction="batchmean", log_target=True)
