"""The installed package's pipeline. It extends the one in `modeling/` with speed optimisations and `explain`."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import torch

from tdbert.modeling import pipeline_tdbert
from tdbert.modeling.inference import Inference, Rows
from tdbert.modeling.network import TargetClassifierOutput
from tdbert.modeling.pairs import REACH
from tdbert.modeling.passages import Passage
from tdbert.modeling.pipeline_inputs import Block, Options, blocks_of
from tdbert.modeling.schema import (
    MODEL_OPTIONS,
    Fields,
    Prediction,
    Span,
    feature_of,
    prediction_fields,
    span_of,
)
from tdbert.modeling.windows import Window

from .attention import without_cudnn_attention
from .batches import advise_smaller, batches_of, budget_for, rounds_shapes, widen
from .explanations import explain
from .kernels import fast_linear_layers
from .memory import explaining_full_gpu
from .onnx.model import OnnxModel
from .repeats import DeduplicatedBlock, deduplicate
from .threads import one_ahead, run_batches

if TYPE_CHECKING:
    import datasets


class TunedInference(Inference):
    """Gives the same predictions as `Inference`, with faster batching, threading and kernels."""

    def for_each_batch(self, rows: list[tuple], work: Callable[[list], None]) -> None:
        model = self.model
        budget = budget_for(model.device, self.options.batch_size)
        if isinstance(model, OnnxModel):
            budget = budget._replace(padding=budget.tokens // 4)  # Padding is cheap: only the heads see it.
            model.run_batches(work, list(batches_of(rows, budget)))
        else:
            with explaining_full_gpu(partial(advise_smaller, budget)), without_cudnn_attention():
                run_batches(model, work, list(batches_of(rows, budget)))

    def rows_to_tag(self, passages: list[Passage]) -> Rows:
        """Leave out the windows of a long passage that are far from all its given targets."""
        starts = {id(passage): sorted(span_of(target)[0] for target in passage.targets) for passage in passages}
        return [
            (window, passage)
            for window, passage in super().rows_to_tag(passages)
            if not (passage.is_long and passage.targets) or _is_near(window, passage.offsets, starts[id(passage)])
        ]

    def run_model(self, inputs: dict[str, torch.Tensor]) -> TargetClassifierOutput:
        width = inputs["input_ids"].shape[1]
        if rounds_shapes(self.model.device):
            inputs = widen(inputs, self.encoder.limit, self.encoder.tokenizer.pad_token_id or 0)
        with fast_linear_layers(self.model):
            outputs = super().run_model(inputs)
        if outputs.last_hidden_state is not None:  # The heads get masks of the batch's own width.
            outputs.last_hidden_state = outputs.last_hidden_state[:, :width]
        return outputs


def _is_near(window: Window, offsets: list[Span], starts: list[int]) -> bool:
    """Whether a window's tags could bear on a given target that starts at one of these characters."""
    first, last = max(window.tagged.start - 2 * REACH, 0), min(window.tagged.stop + 2 * REACH, len(offsets)) - 1
    return bisect_left(starts, offsets[first][0] if first else 0) < bisect_left(starts, offsets[last][1])


class TargetSentimentPipeline(pipeline_tdbert.TargetSentimentPipeline):
    """Labels each target of a text and, if the model extracts, finds the targets. `__call__` has the options."""

    # A callback that gets the texts of each block, such as `LanguageWatch`.
    watch: Callable[[list[str]], None] | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.labels: list[str] = self.model.config.label_names
        self.extracts: bool = self.model.config.extract
        self.finds_opinions: bool = self.model.config.opinions

    @property
    def precision(self) -> str:
        """What the encoder computes in, such as "fp32", "bf16" or "int8"."""
        if isinstance(self.model, OnnxModel):
            return self.model.precision
        return str(self.model.dtype).removeprefix("torch.").replace("bfloat", "bf").replace("float", "fp")

    def run(self, groups: Iterable[Iterable[object]], options: Options) -> Iterator[list[Prediction]]:
        blocks = (block for inputs in groups for block in blocks_of(inputs, options, self.model.config))

        def prepare(block: DeduplicatedBlock) -> tuple[DeduplicatedBlock, TunedInference]:
            return block, self.preprocess(block.fresh, options)

        for block, inference in one_ahead(deduplicate(blocks), prepare, lambda prepared: prepared[1].first_pass()):
            # What follows tokenises too, so it waits until the other thread is done.
            inference.second_pass()
            if self.watch:
                self.watch([passage.text for passage in inference.passages])
            if options.explain:
                explain(inference)
            yield from block.predictions(self.postprocess(inference))

    def preprocess(self, block: Block, options: Options) -> TunedInference:  # type: ignore[override]
        return TunedInference(self.model, self.encoder, block, options)

    def fields(self, options: Options, *others: str) -> Fields:
        """Return the type of each field that predictions can have with these options, and with any `others` by name."""
        chosen = {name for name, value in vars(options).items() if value != getattr(Options, name)}
        trained = {name for name in MODEL_OPTIONS if getattr(self.model.config, name)}
        return prediction_fields({*chosen, *trained, *others}, self.labels)

    def feature(self, **options: object) -> "datasets.List":
        """Return the `datasets` feature of one text's predictions, in a call with these options.

        `Dataset.map` needs it. Otherwise it infers the type from the first 1,000 rows, and fails if a prediction, a
        `reason` or a `window` first appears after them.
        """
        return feature_of([self.fields(self._options(options))])

    def save_pretrained(self, *args: Any, **options: Any) -> None:
        if isinstance(self.model, OnnxModel):  # This raises, and must do so before the tokenizer is written.
            self.model.save_pretrained()
        super().save_pretrained(*args, **options)
