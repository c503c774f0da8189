"""The `target-sentiment` pipeline."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Lock
from types import GeneratorType
from typing import Any, NamedTuple

import torch
from transformers import Pipeline

from .batches import Block, Budget, Row, batches_of, blocks_of, budget_for
from .explanations import explain
from .kernels import fast_linear_layers, probabilities_of, run_batches
from .pipeline_inputs import Prediction, is_batch, unscored
from .tags import OUTSIDE, best_tags, spans_of
from .windows import EncodedText, Window, WindowEncoder, target_mask, tokens_of

TASK = "target-sentiment"


class _Tokenised(NamedTuple):
    """A block's rows: for the texts that come with targets, and for those whose targets are to be found."""

    block: Block
    given: list[EncodedText]
    covered: list[EncodedText]


class TargetSentimentPipeline(Pipeline):
    """Labels each target of a text and, if the model extracts, finds the targets of a text that comes without.

    Example:
        >>> classify({"text": "great food but the service was dreadful", "targets": ["food", "service"]})
        [{"target": "food", "start": 6, "end": 10, "label": "positive", "score": 0.99}, {"target": "service", ...}]
    """

    _load_tokenizer: Any = True
    _load_processor: Any = False
    _load_image_processor: Any = False
    _load_video_processor: Any = False
    _load_feature_extractor: Any = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.model.eval()
        config: Any = self.model.config
        self.encoder = WindowEncoder(self.tokenizer, config)
        self.labels: list[str] = config.label_names
        self.extracts: bool = config.extract

    def __call__(  # type: ignore[override]
        self, inputs: Any, *, batch_size: int | None = None, num_workers: int | None = None, **options: Any
    ) -> Any:
        """Score one input or a batch of them.

        Args:
            inputs: `{"text": ..., "targets": [...]}`, each target typed or a `{"start": ..., "end": ...}` span; a
                text alone, for a model that extracts; or any iterable of those.
            batch_size: The most rows that go through the encoder at once. By default, as many as suit the device.
            num_workers: Accepted as in other pipelines, and unused: the tokenizer has its own threads.
            **options: `targets`, for inputs that have none of their own; `top_k=None` to add `scores` for every
                label, or a number for that many of the best; `min_score` to mark predictions below it as `doubtful`;
                `explain=True` to add the words that drove each label, at the cost of a pass for each word.

        Returns:
            A list of predictions for one input. For a batch, one such list per input, in order; a generator gives
            a generator, so that memory stays flat.
        """
        if hasattr(inputs, "iterrows"):  # Iterating over a DataFrame would give its column names.
            inputs = inputs.to_dict("records")
        results = self._stream([inputs if is_batch(inputs) else [inputs]], batch_size, **options)
        if isinstance(inputs, GeneratorType):
            return results
        return list(results) if is_batch(inputs) else next(results)

    def _stream(
        self, groups: Iterable[Iterable[Any]], batch_size: int | None = None, **options: Any
    ) -> Iterator[list[Prediction]]:
        """Give the predictions for each input of each group. Inputs of different groups never share a batch."""
        reading, _, writing = self._sanitize_parameters(**options)
        targets = {**self._preprocess_params, **reading}.get("targets")
        budget = self._budget(self._batch_size if batch_size is None else batch_size)
        blocks = (block for inputs in groups for block in blocks_of(inputs, targets, self.extracts))
        return self._score(blocks, budget, {**self._postprocess_params, **writing})

    def _budget(self, batch_size: int | None) -> Budget:
        return budget_for(self.device, batch_size)

    def _for_each(self, work: Callable[[list[Row]], None], batches: Iterable[list[Row]]) -> None:
        """Do the work on each batch. Several may be done at once, in any order."""
        run_batches(self.model, work, list(batches))

    def save_pretrained(self, save_directory: Any, push_to_hub: bool = False, **options: Any) -> None:
        """Save the model and the tokenizer as a checkpoint, and upload it if asked to."""
        tokenizer: Any = self.tokenizer
        # The inherited method would push the two one after the other, the model first and without its tokenizer.
        tokenizer.save_pretrained(save_directory)
        pushing = {"push_to_hub": True, "tokenizer": tokenizer} if push_to_hub else {}
        self.model.save_pretrained(save_directory, **pushing, **options)

    def push_to_hub(self, repo_id: str, **options: Any) -> Any:
        """Upload the model with this pipeline's tokenizer. The options are those of `model.push_to_hub`."""
        return self.model.push_to_hub(repo_id, **{"tokenizer": self.tokenizer, **options})

    def _sanitize_parameters(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        if unknown := options.keys() - {"targets", "top_k", "min_score", "explain", "local_files_only"}:
            raise TypeError(
                f"Unknown option {', '.join(sorted(unknown))}. "
                "There are batch_size, targets, top_k, min_score and explain."
            )
        top_k = options.get("top_k")
        if top_k is not None and top_k < 1:
            raise ValueError(f"`top_k` is {top_k}. Make it 1 or more, or None for every label.")
        if not 0 <= (options.get("min_score") or 0) <= 1:
            raise ValueError(f"`min_score` is {options['min_score']}. Give a probability from 0 to 1, such as 0.8.")
        if is_batch(options.get("targets")):
            options["targets"] = list(options["targets"])  # Every input reads it, so an iterator would run dry.
        reading = {key: value for key, value in options.items() if key == "targets"}
        writing = {key: value for key, value in options.items() if key in ("top_k", "min_score", "explain")}
        return reading, {}, writing

    def _score(self, blocks: Iterator[Block], budget: Budget, writing: dict[str, Any]) -> Iterator[list[Prediction]]:
        """Give each input's predictions. While the model runs on one block, another thread tokenises the next."""
        current = self._tokenise(next(blocks, []))
        while current.block:
            try:
                # In this thread: the caller's iterator may be tied to it, as SQLite's is.
                following, failure = next(blocks, []), None
            except Exception as error:  # It waits until the inputs before it have their answers.
                following, failure = [], error
            # The thread ends within the `with`, because a tokenizer that is in use cannot have its settings changed.
            with ThreadPoolExecutor(1) as pool:
                upcoming = pool.submit(self._tokenise, following) if following else None
                self._label_pending([given for _, given in current.block], current.given, budget, writing)
                bare = [text for text, given in current.block if given is None]
                found = self._extract(bare, current.covered, budget, writing)
            self._label_pending(found, self._encode_pending(bare, found), budget, writing)
            extracted = iter(found)
            results = [next(extracted) if given is None else given for _, given in current.block]
            if writing.get("explain"):
                self._explain([text for text, _ in current.block], results, budget)
            yield from results
            if failure is not None:
                raise failure
            current = upcoming.result() if upcoming else _Tokenised([], [], [])

    def _tokenise(self, block: Block) -> _Tokenised:
        bare = [text for text, given in block if given is None]
        encoded = self._encode_pending([text for text, _ in block], [given for _, given in block])
        return _Tokenised(block, encoded, self.encoder.encode(bare, [()] * len(bare), cover=True))

    def _encode_pending(self, texts: list[str], results: Sequence[list[Prediction] | None]) -> list[EncodedText]:
        return self.encoder.encode(texts, [[(item["start"], item["end"]) for item in _pending(own)] for own in results])

    def _label_pending(
        self, results: Sequence[list[Prediction] | None], encoded: list[EncodedText], budget: Budget, writing: Any
    ) -> None:
        pending = list(map(_pending, results))
        rows: list[Row] = []
        for number, own in enumerate(encoded):
            for target, reason in own.refused.items():
                pending[number][target]["reason"] = reason
            rows += [(window, number) for window in own.windows]
        self._for_each(lambda batch: self._label(batch, pending, writing), batches_of(rows, budget))

    def _extract(
        self, texts: list[str], encoded: list[EncodedText], budget: Budget, writing: dict[str, Any]
    ) -> list[list[Prediction]]:
        """Find each text's targets, and label them in the same pass if the text fits in one window.

        A longer text's spans are known only once all its windows are tagged, since one may lie across a seam. They
        come back without labels, because keeping every window's vectors until then would take too much memory.
        """
        tags = [[OUTSIDE] * len(own.offsets) for own in encoded]
        untagged = [len(own.windows) for own in encoded]
        found: list[list[Prediction]] = [[] for _ in texts]
        counting = Lock()

        def locate(batch: list[Row], tag_logits: torch.Tensor) -> torch.Tensor:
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

        rows = [(window, number) for number, own in enumerate(encoded) for window in own.windows]
        self._for_each(
            lambda batch: self._label(batch, found, writing, locate=partial(locate, batch)), batches_of(rows, budget)
        )
        return found

    def _explain(self, texts: list[str], results: list[list[Prediction]], budget: Budget) -> None:
        def score(rows: list[Row]) -> dict[int, list[list[float]]]:
            scores: dict[int, list[list[float]]] = {}

            def run(batch: list[Row]) -> None:
                logits = self.forward(self.preprocess([window for window, _ in batch]))["logits"]
                scores.update(zip((number for _, number in batch), probabilities_of(logits).tolist(), strict=True))

            self._for_each(run, batches_of(rows, budget))
            return scores

        scored = [[item for item in own if item["label"] is not None] for own in results]
        encoded = self.encoder.encode(texts, [[(item["start"], item["end"]) for item in own] for own in scored])
        explain(texts, encoded, scored, self.labels, score)

    def _label(self, batch: list[Row], predictions: list[list[Prediction]], writing: Any, **forward: Any) -> None:
        outputs = self.forward(self.preprocess([window for window, _ in batch]), **forward)
        for (window, number), results in zip(batch, self.postprocess(outputs, **writing), strict=True):
            for target, result in zip(window.targets, results, strict=False):  # The rest is padding.
                predictions[number][target].update(result)
                if window.extent:
                    predictions[number][target]["window"] = {"start": window.extent[0], "end": window.extent[1]}

    def preprocess(self, input_: list[Window], **_: Any) -> dict[str, Any]:
        return self.encoder.pad(input_)

    def _forward(  # type: ignore[override]
        self, input_tensors: dict[str, Any], locate: Callable[[torch.Tensor], torch.Tensor] | None = None, **_: Any
    ) -> Any:
        model: Any = self.model
        with fast_linear_layers(model):
            if locate is None:
                return {"logits": model(**input_tensors).logits}
            tagged = model(**{**input_tensors, "target_mask": None})
        _check_finite(tagged.tag_logits)  # Or it would pass for a text without targets.
        return {"logits": model.classify(tagged.last_hidden_state, locate(tagged.tag_logits).to(self.device))}

    def postprocess(  # type: ignore[override]
        self, model_outputs: Any, top_k: Any = 1, min_score: float | None = None, **_: Any
    ) -> list[list[Prediction]]:
        """Turn logits of shape `[rows, targets, classes]` into a label and score for each."""
        _check_finite(model_outputs["logits"])
        scores, ids = torch.sort(probabilities_of(model_outputs["logits"]), descending=True, stable=True)

        def describe(ranking: list[int], values: list[float]) -> Prediction:
            result: Prediction = {"label": self.labels[ranking[0]], "score": values[0]}
            if top_k != 1:
                result["scores"] = {self.labels[i]: value for i, value in zip(ranking, values[:top_k], strict=False)}
            if min_score is not None:
                result["doubtful"] = values[0] < min_score
            return result

        return [list(map(describe, *row)) for row in zip(ids.tolist(), scores.tolist(), strict=True)]


def _check_finite(logits: torch.Tensor) -> None:
    if not logits.isfinite().all():
        raise ValueError(
            "The model's output is not a number. If it runs in float16, use float32. "
            "Otherwise its training diverged: train it again with a lower learning rate."
        )


def _pending(predictions: list[Prediction] | None) -> list[Prediction]:
    return [item for item in predictions or () if item["label"] is None and "reason" not in item]
