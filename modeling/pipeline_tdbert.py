"""The `target-sentiment` pipeline."""

from collections.abc import Iterable, Iterator
from types import GeneratorType
from typing import Any

import torch
from transformers import Pipeline

from .pipeline_inputs import Prediction, is_batch, read_input
from .windows import Window, WindowEncoder

TASK = "target-sentiment"

_BATCH_SIZE = 32
# Caps a batch of long rows, so that memory does not grow with the length of the texts.
_TOKENS_PER_ROW = 128
# How far to read ahead, to find rows of like length.
_BLOCK_TEXTS = 1024
_BLOCK_CHARACTERS = 1_000_000
_BLOCK_TARGETS = 10_000

Block = list[tuple[str, list[Prediction]]]


class TargetSentimentPipeline(Pipeline):
    """Labels each target of a text.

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

    def __call__(  # type: ignore[override]
        self, inputs: Any, *, batch_size: int | None = None, num_workers: int | None = None, **options: Any
    ) -> Any:
        """Score one input or a batch of them.

        Args:
            inputs: `{"text": ..., "targets": [...]}`, each target typed or a `{"start": ..., "end": ...}` span; or
                any iterable of those.
            batch_size: The most rows that go through the encoder at once.
            num_workers: Accepted as in other pipelines, and unused: the tokenizer has its own threads.
            **options: `targets`, for inputs that have none of their own; `top_k=None` to add `scores` for every
                label, or a number for that many of the best.

        Returns:
            A list of predictions for one input. For a batch, one such list per input, in order; a generator gives
            a generator, so that memory stays flat.
        """
        reading, _, writing = self._sanitize_parameters(**options)
        targets = {**self._preprocess_params, **reading}.get("targets")
        writing = {**self._postprocess_params, **writing}
        batch_size = next(size for size in (batch_size, self._batch_size, _BATCH_SIZE) if size is not None)
        if batch_size < 1:
            raise ValueError(f"`batch_size` is {batch_size}. Make it 1 or more.")

        if hasattr(inputs, "iterrows"):  # Iterating over a DataFrame would give its column names.
            inputs = inputs.to_dict("records")
        results = (
            predictions
            for block in _blocks(inputs if is_batch(inputs) else [inputs], targets)
            for predictions in self._score(block, batch_size, writing)
        )
        if isinstance(inputs, GeneratorType):
            return results
        return list(results) if is_batch(inputs) else next(results)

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
        if unknown := options.keys() - {"targets", "top_k", "local_files_only"}:
            raise TypeError(f"Unknown option {', '.join(sorted(unknown))}. There are batch_size, targets and top_k.")
        top_k = options.get("top_k")
        if top_k is not None and top_k < 1:
            raise ValueError(f"`top_k` is {top_k}. Make it 1 or more, or None for every label.")
        if is_batch(options.get("targets")):
            options["targets"] = list(options["targets"])  # Every input reads it, so an iterator would run dry.
        reading = {key: value for key, value in options.items() if key == "targets"}
        writing = {key: value for key, value in options.items() if key == "top_k"}
        return reading, {}, writing

    def _score(self, block: Block, batch_size: int, writing: dict[str, Any]) -> Iterator[list[Prediction]]:
        pending = [[item for item in predictions if "reason" not in item] for _, predictions in block]
        spans = [[(item["start"], item["end"]) for item in own] for own in pending]
        rows: list[tuple[Window, list[Prediction]]] = []
        for own, encoded in zip(pending, self.encoder.encode([text for text, _ in block], spans), strict=True):
            for target, reason in encoded.refused.items():
                own[target]["reason"] = reason
            rows += [(window, own) for window in encoded.windows]

        rows.sort(key=lambda row: len(row[0]))
        while rows:
            size = max(1, min(batch_size, batch_size * _TOKENS_PER_ROW // len(rows[-1][0])))
            batch = rows[-size:]
            del rows[-size:]
            outputs = self.forward(self.preprocess([window for window, _ in batch]))
            for (window, own), results in zip(batch, self.postprocess(outputs, **writing), strict=True):
                for target, result in zip(window.targets, results, strict=False):  # The rest is padding.
                    own[target].update(result)
                    if window.extent:
                        own[target]["window"] = {"start": window.extent[0], "end": window.extent[1]}
        return (predictions for _, predictions in block)

    def preprocess(self, input_: list[Window], **_: Any) -> dict[str, Any]:
        return self.encoder.pad(input_)

    def _forward(self, input_tensors: dict[str, Any], **_: Any) -> Any:
        return {"logits": self.model(**input_tensors).logits}

    def postprocess(self, model_outputs: Any, top_k: Any = 1, **_: Any) -> list[list[Prediction]]:
        """Turn logits of shape `[rows, targets, classes]` into a label and score for each."""
        if not model_outputs["logits"].isfinite().all():
            raise ValueError(
                "The model's output is not a number. If it runs in float16, use float32. "
                "Otherwise its training diverged: train it again with a lower learning rate."
            )
        scores, ids = torch.sort(model_outputs["logits"].float().softmax(-1), descending=True, stable=True)

        def describe(ranking: list[int], values: list[float]) -> Prediction:
            result: Prediction = {"label": self.labels[ranking[0]], "score": values[0]}
            if top_k != 1:
                result["scores"] = {self.labels[i]: value for i, value in zip(ranking, values[:top_k], strict=False)}
            return result

        return [list(map(describe, *row)) for row in zip(ids.tolist(), scores.tolist(), strict=True)]


def _blocks(inputs: Iterable[Any], targets: Any) -> Iterator[Block]:
    block: Block = []
    characters = mentions = 0
    for number, item in enumerate(inputs):
        try:
            text, predictions = read_input(item, targets)
        except ValueError as error:
            raise ValueError(f"Input {number} (counting from 0): {error}") from None
        block.append((text, predictions))
        characters += len(text)
        mentions += len(predictions)
        if len(block) >= _BLOCK_TEXTS or characters >= _BLOCK_CHARACTERS or mentions >= _BLOCK_TARGETS:
            yield block
            block, characters, mentions = [], 0, 0
    if block:
        yield block
