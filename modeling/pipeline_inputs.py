"""What a caller gives the pipeline: options, and inputs that become a text and an unscored prediction per mention."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeGuard, cast

from .configuration_tdbert import TargetDependentConfig
from .headings import read_heading
from .predictions import Prediction, Span, is_unnamed
from .spans import check_span, check_target_count, check_text, find_mentions

# How far to read ahead, to find rows of similar length.
_BLOCK_TEXTS = 1024
_BLOCK_CHARACTERS = 1_000_000
_BLOCK_TARGETS = 10_000
_EXAMPLE = '{"text": "great food", "targets": ["food"]}'


class Input(NamedTuple):
    """A text with its unscored predictions, or with `None` if the model is to find its targets."""

    text: str
    given: list[Prediction] | None
    heading: str | None = None


Block = list[Input]


@dataclass
class Options:
    """What a call asks for. `TargetSentimentPipeline.__call__` describes each."""

    targets: object = None
    top_k: int | None = 1
    min_score: float | None = None
    explain: bool = False
    batch_size: int | None = None
    heading: str | None = None

    def __post_init__(self) -> None:
        if self.top_k is not None and self.top_k < 1:
            raise ValueError(f"`top_k` is {self.top_k}. Make it 1 or more, or None for every label.")
        if not 0 <= (self.min_score or 0) <= 1:
            raise ValueError(f"`min_score` is {self.min_score}. Give a probability from 0 to 1, such as 0.8.")
        if self.batch_size is not None and self.batch_size < 1:
            raise ValueError(f"`batch_size` is {self.batch_size}. Make it 1 or more.")
        if is_batch(self.targets):
            self.targets = list(self.targets)  # Every input reads it, so an iterator would run dry.


def is_batch(value: object) -> TypeGuard[Iterable[object]]:
    """Whether this is a collection of things rather than one."""
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def blocks_of(inputs: Iterable[object], options: Options, config: TargetDependentConfig) -> Iterator[Block]:
    """Read the inputs, a bounded number at a time."""
    block: Block = []
    characters = mentions = 0
    for number, item in enumerate(inputs):
        try:
            text, predictions = read_input(item, options.targets, config.extract)
            heading = _heading_of(item, options.heading) if config.headings else None
        except ValueError as error:
            raise ValueError(f"Input {number} (counting from 0): {error}") from None
        block.append(Input(text, predictions, heading))
        characters += len(text)
        mentions += len(predictions or ())
        if len(block) >= _BLOCK_TEXTS or characters >= _BLOCK_CHARACTERS or mentions >= _BLOCK_TARGETS:
            yield block
            block, characters, mentions = [], 0, 0
    if block:
        yield block


def read_input(
    item: object, default_targets: object = None, extract: bool = False
) -> tuple[str, list[Prediction] | None]:
    """Return an input's text and its predictions, in the order of its targets, with no label yet.

    A prediction that has a `reason` is finished; each of the others has a span to score. With `extract`, a text that
    comes without targets has `None`.
    """
    text, targets = item, default_targets
    if isinstance(item, Mapping):
        if "text" not in item:
            raise ValueError(f"it has no `text`, only the keys {list(item)}. Pass, for example, {_EXAMPLE}.")
        text = item["text"]
        # A row of a table may hold one target itself, with or without its offsets.
        target = {key: item[key] for key in ("target", "start", "end") if not _is_missing(item.get(key))}
        if not _is_missing(item.get("targets")):
            targets = item["targets"]
        elif "target" in target:
            targets = target if len(target) > 1 else target["target"]
        elif not _is_missing(item.get("text_pair")):  # As `KeyPairDataset` names its second column.
            targets = item["text_pair"]
    if _is_missing(text):
        text = ""
    if not isinstance(text, str):
        raise ValueError(
            f"the text is of type {type(text).__name__}. Pass a string, as in {_EXAMPLE}, or a list of such inputs."
        )
    check_text(text)

    if targets is None and text.strip():
        if extract:
            return text, None
        raise ValueError(
            f"it has no targets, and this model cannot find them itself. Name them, as in {_EXAMPLE}, or train a "
            "model with `extract=True`."
        )
    predictions: list[Prediction] = []
    if targets is not None:
        for wanted in targets if is_batch(targets) else [targets]:
            predictions += _mentions(text, wanted)
            check_target_count(len(predictions))
    return text, predictions


def unscored(text: str, spans: Iterable[Span]) -> list[Prediction]:
    """Return a prediction without a label for each span."""
    return [{"target": text[a:b], "start": a, "end": b, "label": None, "score": None} for a, b in spans]


def _heading_of(item: object, default: str | None) -> str | None:
    heading = item.get("heading") if isinstance(item, Mapping) else None
    return read_heading(default if _is_missing(heading) else heading)


def _mentions(text: str, target: object) -> list[Prediction]:
    typed, start, end = target, None, None
    if isinstance(target, Mapping):
        if _is_missing(target.get("target")) and is_unnamed(target):  # It only holds opinions: nothing to score.
            return []
        typed, start, end = (target.get(key) for key in ("target", "start", "end"))
    if start is not None or end is not None:
        spans = [check_span(text, start, end, typed)] if text else []
    elif isinstance(typed, str):
        spans = find_mentions(text, typed)
    else:
        raise ValueError(f'{target!r} is not a target. Pass its words, or a span such as {{"start": 6, "end": 10}}.')
    absent = {"target": typed, "start": None, "end": None, "label": None, "score": None, "reason": "not in the text"}
    return unscored(text, spans) or [cast(Prediction, absent)]


def _is_missing(value: object) -> bool:
    """Whether this is None, NaN or `pd.NA`. That is checked by its type's name, as checkpoints run without pandas."""
    return value is None or (isinstance(value, float) and value != value) or type(value).__name__ == "NAType"
