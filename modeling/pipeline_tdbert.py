"""The `target-sentiment` pipeline."""

from collections.abc import Callable
from types import GeneratorType
from typing import Any

import torch
from transformers import Pipeline

from .head_labels import best_labels
from .inference import Inference
from .inference_opinions import OpinionInference
from .kernels import fast_linear_layers
from .pipeline_inputs import DatasetResults, Options, is_batch
from .schema import MODEL_OPTIONS, feature_of, prediction_fields
from .windows import Window, WindowEncoder

TASK = "target-sentiment"


class TargetSentimentPipeline(Pipeline):
    """Labels each target of a text and, if the model extracts, finds the targets of a text that comes without.

    A model with opinions adds them to each prediction and, finding targets, gives one for each opinion that names none.

    Example:
        >>> classify({"text": "great food but the service was dreadful", "targets": ["food", "service"]})
        [{"target": "food", "start": 6, "end": 10, "label": "positive", "score": 0.99}, {"target": "service", ...}]
    """

    # Is shown the texts of each block that is read.
    watch: Callable[[list[str]], None] | None = None

    _load_tokenizer: Any = True
    _load_processor: Any = False
    _load_image_processor: Any = False
    _load_video_processor: Any = False
    _load_feature_extractor: Any = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Under a launcher, `Pipeline` ignores `device` and stays where the model was loaded.
        if isinstance(device := kwargs.get("device"), str | torch.device) and torch.device(device) != self.device:
            self.model.to(device)
        if getattr(self.model, "hf_device_map", None) is None:
            self.device = self.model.device
        self.model.eval()
        config: Any = self.model.config
        self.encoder = WindowEncoder(self.tokenizer, config)
        self.labels: list[str] = config.label_names
        self.extracts: bool = config.extract
        self._model_options = {name for name in MODEL_OPTIONS if getattr(config, name, None)}
        self.finds_opinions = "opinions" in self._model_options

    def __call__(  # type: ignore[override]
        self, inputs: Any, *, batch_size: int | None = None, num_workers: int | None = None, **options: Any
    ) -> Any:
        """Score one input or a batch of them.

        Args:
            inputs: `{"text": ..., "targets": [...]}`, each target typed or a `{"start": ..., "end": ...}` span; a
                text alone, for a model that extracts; or any iterable or torch dataset of those.
            batch_size: The most rows that go through the encoder at once. By default, as many as suit the device.
            num_workers: Accepted as in other pipelines, and unused: the tokenizer has its own threads.
            **options: `targets`, for inputs that have none of their own; `top_k=None` to add `scores` for every
                label, or a number for that many of the best; `min_score` to mark predictions below it as `doubtful`;
                `explain=True` to add the words that drove each label, at the cost of a pass for each word.

        Returns:
            A list of predictions for one input. For a batch, one such list per input, in order; a generator gives
            a generator, and a torch dataset such as `KeyDataset` a lazy iterable, so that memory stays flat.
        """
        if hasattr(inputs, "iterrows"):  # Iterating over a DataFrame would give its column names.
            inputs = inputs.to_dict("records")
        inference = inference_for(self, self._options(options), self._batch_size if batch_size is None else batch_size)
        if isinstance(inputs, torch.utils.data.Dataset):
            return DatasetResults(inputs, inference.run)
        results = inference.run([inputs if is_batch(inputs) else [inputs]])
        if isinstance(inputs, GeneratorType):
            return results
        return list(results) if is_batch(inputs) else next(results)

    def feature(self, **options: Any) -> Any:
        """Give the `datasets` feature of one text's predictions, in a call with these options.

        `Dataset.map` needs it: by itself it takes a column's type from the first 1,000 rows, and fails on a later one
        that has the first prediction, `reason` or `window`.
        """
        return feature_of([fields_for(self, self._options(options))])

    def save_pretrained(self, save_directory: Any, push_to_hub: bool = False, **options: Any) -> None:
        """Save the model and the tokenizer as a checkpoint, and upload it if asked to."""
        model, tokenizer = self._checkpoint()
        # The inherited method would push the two one after the other, the model first and without its tokenizer.
        tokenizer.save_pretrained(save_directory)
        pushing = {"push_to_hub": True, "tokenizer": tokenizer} if push_to_hub else {}
        model.save_pretrained(save_directory, **pushing, **options)

    def push_to_hub(self, repo_id: str, **options: Any) -> Any:
        """Upload the model with this pipeline's tokenizer. The options are those of `model.push_to_hub`."""
        model, tokenizer = self._checkpoint()
        return model.push_to_hub(repo_id, **{"tokenizer": tokenizer, **options})

    def _checkpoint(self) -> tuple[Any, Any]:
        if not hasattr(self.model, "save_pretrained"):
            raise ValueError("This pipeline runs an ONNX export. To save or push a model, load its checkpoint in fp32.")
        return self.model, self.tokenizer

    def _sanitize_parameters(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        options.pop("local_files_only", None)  # `transformers.pipeline` passes it on.
        if unknown := options.keys() - (known := vars(Options()).keys()):
            raise TypeError(f"Unknown option {', '.join(sorted(unknown))}. There are batch_size, {', '.join(known)}.")
        return {}, {}, {name: value for name, value in vars(Options(**options)).items() if name in options}

    def _options(self, given: dict[str, Any]) -> Options:
        return Options(**self._postprocess_params | self._sanitize_parameters(**given)[2])

    def preprocess(self, input_: list[Window], **_: Any) -> dict[str, Any]:
        return self.encoder.pad(input_)

    def _forward(  # type: ignore[override]
        self, input_tensors: dict[str, Any], locate: Callable[[Any], Any] | None = None, **_: Any
    ) -> Any:
        model: Any = self.model
        with fast_linear_layers(model):
            if locate is None:
                return {"logits": model(**input_tensors).logits}
            tagged = model(**{**input_tensors, "target_mask": None})
        _check_finite(tagged.tag_logits)  # Or it would pass for a text without targets.
        mask, pairs = locate(tagged)
        outputs = {"logits": model.classify(tagged.last_hidden_state, mask.to(self.device))}
        if pairs is not None:
            outputs["link_logits"] = model.link(tagged.last_hidden_state, pairs.to(self.device))
        return outputs

    def postprocess(  # type: ignore[override]
        self, model_outputs: Any, top_k: Any = 1, min_score: float | None = None, **_: Any
    ) -> list[list[dict[str, Any]]]:
        """Turn logits of shape `[rows, targets, classes]` into a label and score for each."""
        _check_finite(model_outputs["logits"])
        return best_labels(model_outputs["logits"], self.labels, top_k, min_score)


def inference_for(pipeline: Any, options: Options, batch_size: int | None) -> Inference:
    """Start a call of a pipeline."""
    return (OpinionInference if pipeline.finds_opinions else Inference)(pipeline, options, batch_size)


def fields_for(pipeline: Any, options: Options, *others: str) -> dict[str, Any]:
    """Give the type of each field that a pipeline's predictions can have with these options."""
    return prediction_fields(options.chosen() | pipeline._model_options | set(others), pipeline.labels)


def _check_finite(logits: torch.Tensor) -> None:
    if not logits.isfinite().all():
        raise ValueError(
            "The model's output is not a number. If it runs in float16, use float32. "
            "Otherwise its training diverged: train it again with a lower learning rate."
        )
