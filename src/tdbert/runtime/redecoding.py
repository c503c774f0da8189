"""Decoding opinions again after a change of settings, with no further pass of the model."""

from collections.abc import Callable, Iterable
from copy import deepcopy

import torch

from tdbert.modeling.inference import Rows
from tdbert.modeling.pairs import Pair
from tdbert.modeling.pipeline_inputs import blocks_of
from tdbert.modeling.schema import Prediction

from .tuned_pipeline import TargetSentimentPipeline, TunedInference


class _RedecodingInference(TunedInference):
    """Keeps the logits of its pairs, and decodes them when asked."""

    def run(self) -> None:
        self._link_logits: list[tuple[Rows, list[Pair], torch.Tensor]] = []
        self.first_pass()
        self.second_pass()

    def keep_links(self, batch: Rows, pairs: list[Pair], logits: torch.Tensor) -> None:
        self._link_logits.append((batch, pairs, logits))

    def decode(self) -> list[list[Prediction]]:
        for passage in self.passages:
            passage.links = []
        for batch, pairs, logits in self._link_logits:
            super().keep_links(batch, pairs, logits)
        for passage in self.passages:
            self.add_opinions(passage)
        return deepcopy([document.predictions() for document in self.documents])


def encode_once(classify: TargetSentimentPipeline, inputs: Iterable[object]) -> Callable[[], list[list[Prediction]]]:
    """Run a model with opinions, and give a function for what `classify(inputs, top_k=None)` would give.

    Each call uses the config's current thresholds, `opinion_temperature`, `presence_calibration` and `needs_opinion`.
    All the inputs' tokens and logits stay in memory.
    """
    model, encoder, options = classify.model, classify.encoder, classify._options({"top_k": None})
    blocks = [
        _RedecodingInference(model, encoder, block, options) for block in blocks_of(inputs, options, model.config)
    ]
    for block in blocks:
        block.run()
    return lambda: [predictions for block in blocks for predictions in block.decode()]
