"""From blocks of inputs to their predictions: which passes of the model a block needs, and in what order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from threading import Lock
from typing import Any, NamedTuple

import torch

from .batches import NumberedWindow, batches_of, budget_for
from .explanations import explain
from .head_tags import OUTSIDE, best_tags, spans_of
from .kernels import probabilities_of
from .pipeline_inputs import Block, Options, blocks_of, unscored
from .schema import Prediction, span_of
from .threads import one_ahead, run_batches
from .windows import EncodedText, target_mask, tokens_of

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
        blocks = (b for inputs in groups for b in blocks_of(inputs, self.options.targets, self.pipeline.extracts))
        for block, results in one_ahead(blocks, self._tokenise, self._first_pass):
            # What follows tokenises too, so it waits until the other thread is done.
            texts = [text for text, _ in block]
            self._label_pending(results, self._encode_pending(texts, results))
            if self.options.explain:
                self._explain(texts, results)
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

    def _encode_pending(self, texts: list[str], results: Results) -> list[EncodedText]:
        return self.encoder.encode(texts, [list(map(span_of, _pending(own))) for own in results])

    def _label_pending(self, results: Results, encoded: list[EncodedText]) -> None:
        pending = list(map(_pending, results))
        for own, predictions in zip(encoded, pending, strict=True):
            for target, reason in own.refused.items():
                predictions[target]["reason"] = reason
        self._for_each_batch(_numbered(encoded), lambda batch: self._label(batch, self._forward(batch), pending))

    def _extract(self, texts: list[str], encoded: list[EncodedText]) -> list[list[Prediction]]:
        """Find each text's targets, and label them in the same pass if the text fits in one window.

        A longer text's spans are known only once all its windows are tagged, since one may lie across a seam. They
        come back without labels, because keeping every window's vectors until then would take too much memory.
        """
        tags = [[OUTSIDE] * len(own.offsets) for own in encoded]
        untagged = [len(own.windows) for own in encoded]
        found: list[list[Prediction]] = [[] for _ in texts]
        counting = Lock()

        def locate(batch: Batch, tag_logits: torch.Tensor) -> torch.Tensor:
            for (window, number), row in zip(batch, best_tags(tag_logits).tolist(), strict=True):
                first, stop, shift = window.tagged.start, window.tagged.stop, window.shift
                tags[number][first:stop] = row[first + shift : stop + shift]
                with counting:
                    untagged[number] -= 1
                    if untagged[number]:
                        continue
                text, offsets = texts[number], encoded[number].offsets
                spans = spans_of(text, offsets, tags[number])
                found[number] = unscored(text, spans)
                if window.extent is None:
                    for target, span in enumerate(spans):
                        window.targets[target] = [token + shift for token in tokens_of(span, text, offsets)]
            return target_mask([window for window, _ in batch])

        def work(batch: Batch) -> None:
            self._label(batch, self._forward(batch, locate=lambda tag_logits: locate(batch, tag_logits)), found)

        self._for_each_batch(_numbered(encoded), work)
        return found

    def _explain(self, texts: list[str], results: list[list[Prediction]]) -> None:
        def score(windows: list[NumberedWindow]) -> dict[int, list[list[float]]]:
            scores: dict[int, list[list[float]]] = {}

            def work(batch: Batch) -> None:
                probabilities = probabilities_of(self._forward(batch)["logits"]).tolist()
                scores.update(zip((number for _, number in batch), probabilities, strict=True))

            self._for_each_batch(windows, work)
            return scores

        scored = [[item for item in own if item["label"] is not None] for own in results]
        encoded = self.encoder.encode(texts, [list(map(span_of, own)) for own in scored])
        explain(texts, encoded, scored, self.pipeline.labels, score)

    def _for_each_batch(self, windows: Iterable[NumberedWindow], work: Callable[[Batch], None]) -> None:
        run_batches(self.pipeline.model, work, list(batches_of(windows, self.budget)))

    def _forward(self, batch: Batch, **options: Any) -> Any:
        return self.pipeline.forward(self.pipeline.preprocess([window for window, _ in batch]), **options)

    def _label(self, batch: Batch, outputs: Any, predictions: list[list[Prediction]]) -> None:
        rows = self.pipeline.postprocess(outputs, top_k=self.options.top_k, min_score=self.options.min_score)
        for (window, number), results in zip(batch, rows, strict=True):
            for target, result in zip(window.targets, results, strict=False):  # The rest is padding.
                predictions[number][target].update(result)
                if window.extent:
                    predictions[number][target]["window"] = {"start": window.extent[0], "end": window.extent[1]}


def _numbered(encoded: list[EncodedText]) -> list[NumberedWindow]:
    return [(window, number) for number, own in enumerate(encoded) for window in own.windows]


def _pending(predictions: list[Prediction] | None) -> list[Prediction]:
    return [item for item in predictions or () if item["label"] is None and "reason" not in item]
