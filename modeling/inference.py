"""From blocks of inputs to their predictions: which passes of the model a block needs, and in what order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import torch

from .batches import NumberedWindow, batches_of, budget_for
from .explanations import explain
from .head_tags import TagCollector, spans_of
from .kernels import probabilities_of
from .markup import SeenTexts
from .passages import Passages
from .pipeline_inputs import Block, Options, blocks_of, unscored
from .schema import Prediction, Span, is_unnamed, named, span_of
from .threads import one_ahead, run_batches
from .windows import EncodedText, Window, target_mask, tokens_of

Batch = list[NumberedWindow]
# For each text of a block, its predictions, or `None` while its targets are still to be found.
Results = Sequence[list[Prediction] | None]


class _Tokenised(NamedTuple):
    """A block's windows: for the texts that come with targets, and for those whose targets are to be found."""

    block: Block
    given: list[EncodedText]
    covered: list[EncodedText]


class Inference:
    """One call of a pipeline.

    Without tdbert installed, the model may run an earlier checkpoint's code. So this uses no more of it than its
    config, `forward` and `classify`.
    """

    def __init__(self, pipeline: Any, options: Options, batch_size: int | None) -> None:
        self.pipeline, self.encoder, self.options = pipeline, pipeline.encoder, options
        self.budget = budget_for(pipeline.device, batch_size, getattr(pipeline.model, "batch_tokens", None))

    def run(self, groups: Iterable[Iterable[Any]]) -> Iterator[list[Prediction]]:
        """Give the predictions for each input of each group. Inputs of different groups never share a batch."""
        blocks: Any = (b for inputs in groups for b in blocks_of(inputs, self.options.targets, self.pipeline.extracts))
        blocks = (SeenTexts(block) for block in blocks)
        if length := getattr(self.pipeline.model.config, "passage_length", None):
            blocks = (Passages(block, length) for block in blocks)
        for block, state in one_ahead(blocks, self._tokenise, self._first_pass):
            # What follows tokenises too, so it waits until the other thread is done.
            results = self._second_pass(block, state)
            if watch := getattr(self.pipeline, "watch", None):
                watch([text for text, _ in block])
            if self.options.explain:
                self._explain([text for text, _ in block], results)
            while isinstance(block, Passages | SeenTexts):
                results, block = list(block.join(results)), block.source
            yield from results

    def _tokenise(self, block: Block) -> _Tokenised:
        bare = [text for text, given in block if given is None]
        encoded = self._encode_pending([text for text, _ in block], [given for _, given in block])
        return _Tokenised(block, encoded, self.encoder.encode(bare, [()] * len(bare), cover=True))

    def _first_pass(self, tokenised: _Tokenised) -> tuple[Block, list[list[Prediction]]]:
        block = tokenised.block
        self._label_pending([given for _, given in block], tokenised.given)
        found = iter(self._extract([text for text, given in block if given is None], tokenised.covered))
        return block, [next(found) if given is None else given for _, given in block]

    def _second_pass(self, block: Block, results: Any) -> list[list[Prediction]]:
        self._label_pending(results, self._encode_pending([text for text, _ in block], results))
        return results

    def _encode_pending(self, texts: list[str], results: Results) -> list[EncodedText]:
        return self.encoder.encode(texts, [list(map(span_of, pending(own))) for own in results])

    def _label_pending(self, results: Results, encoded: list[EncodedText]) -> None:
        left = list(map(pending, results))
        for own, predictions in zip(encoded, left, strict=True):
            for target, reason in own.refused.items():
                predictions[target]["reason"] = reason
        self._for_each_batch(numbered(encoded), lambda batch: self._label(batch, self._forward(batch), left))

    def _extract(self, texts: list[str], encoded: list[EncodedText]) -> list[list[Prediction]]:
        """Find each text's targets, and label them in the same pass if the text fits in one window.

        A longer text's spans are known only once all its windows are tagged, since one may lie across a seam. They
        come back without labels, because keeping every window's vectors until then would take too much memory.
        """
        collector = TagCollector(encoded)
        found: list[list[Prediction]] = [[] for _ in texts]

        def work(batch: Batch) -> None:
            def locate(outputs: Any) -> tuple[torch.Tensor, None]:
                for number, tags in collector.add(batch, outputs.tag_logits).items():
                    text, offsets, (window, *_) = texts[number], encoded[number].offsets, encoded[number].windows
                    spans = spans_of(text, offsets, tags)
                    found[number] = unscored(text, spans)
                    if window.extent is None:
                        place_targets(window, text, offsets, spans)
                return target_mask([window for window, _ in batch]), None

            self._label(batch, self._forward(batch, locate=locate), found)

        self._for_each_batch(numbered(encoded), work)
        return found

    def _explain(self, texts: list[str], results: list[list[Prediction]]) -> None:
        def score(windows: list[NumberedWindow]) -> dict[int, list[list[float]]]:
            scores: dict[int, list[list[float]]] = {}

            def work(batch: Batch) -> None:
                probabilities = probabilities_of(self._forward(batch)["logits"]).tolist()
                scores.update(zip((number for _, number in batch), probabilities, strict=True))

            self._for_each_batch(windows, work)
            return scores

        for item in filter(is_unnamed, chain(*results)):
            item["explanation"] = []  # Its opinion's own words are the explanation.
        scored = [[item for item in named(own) if item["label"] is not None] for own in results]
        encoded = self.encoder.encode(texts, [list(map(span_of, own)) for own in scored])
        explain(texts, encoded, scored, self.pipeline.labels, score)

    def _for_each_batch(self, windows: Iterable[NumberedWindow], work: Callable[[Batch], None]) -> None:
        run_batches(self.pipeline.model, work, list(batches_of(windows, self.budget)))

    def _forward(self, batch: Batch, **options: Any) -> Any:
        return self.pipeline.forward(self.pipeline.preprocess([window for window, _ in batch]), **options)

    def _label(self, batch: Batch, outputs: Any, predictions: Any) -> None:
        rows = self.pipeline.postprocess(outputs, top_k=self.options.top_k, min_score=self.options.min_score)
        for (window, number), results in zip(batch, rows, strict=True):
            for target, result in zip(window.targets, results, strict=False):  # The rest is padding.
                predictions[number][target].update(result)
                if window.extent:
                    predictions[number][target]["window"] = {"start": window.extent[0], "end": window.extent[1]}


def place_targets(window: Window, text: str, offsets: list[Span], spans: list[Span]) -> None:
    """Put targets into the one window of a short text. One that has no tokens is left out."""
    for target, span in enumerate(spans):
        if tokens := tokens_of(span, text, offsets):
            window.targets[target] = [token + window.shift for token in tokens]


def numbered(encoded: list[EncodedText]) -> list[NumberedWindow]:
    """Give every window, with the number of its text."""
    return [(window, number) for number, own in enumerate(encoded) for window in own.windows]


def pending(predictions: list[Prediction] | None) -> list[Prediction]:
    """Give those that are yet to be labelled or refused."""
    return [item for item in predictions or () if item["label"] is None and "reason" not in item]
