"""The `target-sentiment` pipeline."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from os import PathLike
from types import GeneratorType
from typing import Any

import torch
from torch.utils.data import Dataset, IterableDataset
from transformers import Pipeline

from .inference import Inference
from .pipeline_inputs import Block, Options, blocks_of, is_batch
from .predictions import Prediction
from .windows import WindowEncoder

TASK = "target-sentiment"


class TargetSentimentPipeline(Pipeline):
    """Labels each target of a text and, if the model extracts, finds the targets of a text that comes without.

    A model with opinions adds them to each prediction. In extraction, an opinion with no target is a prediction too.

    Example:
        >>> classify({"text": "great food but the service was dreadful", "targets": ["food", "service"]})
        [{"target": "food", "start": 6, "end": 10, "label": "positive", "score": 0.99}, {"target": "service", ...}]
    """

    model: Any  # A `TargetDependentModel` or, in tdbert, an ONNX export.
    tokenizer: Any
    _load_tokenizer = True  # type: ignore[assignment]
    _load_processor = _load_image_processor = _load_video_processor = _load_feature_extractor = False  # type: ignore[assignment]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Under a launcher, `Pipeline` ignores `device` and stays where the model was loaded.
        if isinstance(device := kwargs.get("device"), str | torch.device) and torch.device(device) != self.device:
            self.model.to(device)
        self.device = self.model.device
        self.model.eval()
        self.encoder = WindowEncoder(self.tokenizer, self.model.config)

    def __call__(self, inputs: Any, *, num_workers: int | None = None, **options: object) -> Any:  # type: ignore[override]
        """Score one input or a batch of them.

        Args:
            inputs: `{"text": ..., "targets": [...]}`, each target typed or a `{"start": ..., "end": ...}` span; a
                text alone, for a model that extracts; or any iterable or torch dataset of those. An input may have the
                `heading` that its text answers.
            num_workers: Accepted as in other pipelines, and unused: the tokenizer has its own threads.
            **options: `targets` or a `heading`, for inputs that have none of their own; `top_k=None` to add `scores`
                for every label, or a number for that many of the best; `min_score` to mark those below as `doubtful`;
                `batch_size`, the most rows that go through the encoder at once, by default as suits the device; and,
                with `tdbert.pipeline`, `explain=True` to add the words that drove each label.

        Returns:
            A list of predictions for one input. For a batch, one such list per input, in order; a generator gives
            a generator, and a torch dataset such as `KeyDataset` a lazy iterable, so that memory stays flat.
        """
        if hasattr(inputs, "iterrows"):  # Iterating over a DataFrame would give its column names.
            inputs = inputs.to_dict("records")
        run = partial(self.run, options=self._options(options))
        if isinstance(inputs, Dataset):
            return DatasetResults(inputs, run)
        results = run([inputs if is_batch(inputs) else [inputs]])
        if isinstance(inputs, GeneratorType):
            return results
        return list(results) if is_batch(inputs) else next(results)

    def run(self, groups: Iterable[Iterable[object]], options: Options) -> Iterator[list[Prediction]]:
        """Yield the predictions for each input of each group. Inputs of different groups never share a batch."""
        if options.explain:
            raise ValueError(
                "`explain` needs the tdbert package. Install it, and load the model with `tdbert.pipeline`."
            )
        for inputs in groups:
            for block in blocks_of(inputs, options, self.model.config):
                yield from self.postprocess(self._forward(self.preprocess(block, options)))

    def preprocess(self, block: Block, options: Options) -> Inference:  # type: ignore[override]
        return Inference(self.model, self.encoder, block, options)

    def _forward(self, inference: Inference) -> Inference:  # type: ignore[override]
        inference.first_pass()
        inference.second_pass()
        return inference

    def postprocess(self, inference: Inference) -> list[list[Prediction]]:  # type: ignore[override]
        return [document.predictions() for document in inference.documents]

    def save_pretrained(
        self, save_directory: str | PathLike[str], push_to_hub: bool = False, **options: object
    ) -> None:
        """Save the model and the tokenizer as a checkpoint, and upload it in one commit if asked to."""
        self.tokenizer.save_pretrained(save_directory)
        pushing = {"push_to_hub": True, "tokenizer": self.tokenizer} if push_to_hub else {}
        self.model.save_pretrained(save_directory, **pushing, **options)

    def push_to_hub(self, repo_id: str, **options: object) -> str:
        """Upload the model with this pipeline's tokenizer. The options are those of `model.push_to_hub`."""
        return self.model.push_to_hub(repo_id, **{"tokenizer": self.tokenizer, **options})

    def _sanitize_parameters(self, **options: Any) -> tuple[dict, dict, dict]:
        options.pop("local_files_only", None)  # `transformers.pipeline` passes it on.
        if unknown := options.keys() - vars(Options()).keys():
            raise TypeError(f"Unknown option {', '.join(sorted(unknown))}. There are {', '.join(vars(Options()))}.")
        return {}, {}, {name: value for name, value in vars(Options(**options)).items() if name in options}

    def _options(self, options: dict[str, object]) -> Options:
        """Put a call's options over those that the pipeline was made with."""
        chosen = self._postprocess_params | self._sanitize_parameters(**options)[2]
        return Options(**chosen | {"batch_size": chosen.get("batch_size") or self._batch_size})


@dataclass
class DatasetResults:
    """The predictions for each item of a torch dataset, made as they are read. Its length serves a progress bar."""

    dataset: Dataset
    run: Callable[[list[Iterable[object]]], Iterator[list[Prediction]]]

    def __iter__(self) -> Iterator[list[Prediction]]:
        dataset = self.dataset
        # A map-style dataset need not raise IndexError at its end, so it is read by its length.
        return self.run([dataset if isinstance(dataset, IterableDataset) else (dataset[n] for n in range(len(self)))])

    def __len__(self) -> int:
        return len(self.dataset)  # type: ignore[arg-type]
