"""The collator that turns records into a batch for `Trainer`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from .configuration_tdbert import TargetDependentConfig
from .head_labels import label_id
from .head_opinions import add_true_links
from .head_tags import tags_of
from .markup import SeenText
from .schema import LABELS, NO_LABEL, Span, all_targets, named, unknown_spans
from .spans import check_span, check_target_count, check_text
from .windows import EncodedText, Window, WindowEncoder, pad_rows, tokens_of


class DataCollatorForTargetClassification:
    """Batches records of the form `{"text": ..., "targets": [{"start": ..., "end": ..., "label": ...}]}`.

    The encoder's inputs have a row per window or QA pair. `labels` and `target_index` have a row per record, shape
    `[texts, targets]`. A label is a name or an id. For a model that extracts, every other word counts as no target,
    except in the spans that a record lists under `ignored`.

    A model with opinions learns them from each target's `opinions`. Unnamed targets have no place in `labels`.

    It also batches the windows that `windows_of` gives. `labels` then has a row per window.

    Args:
        tokenizer: The encoder's fast tokenizer.
        config: The model's `config`, for its variant, labels and window length. Without it, batches suit a TD-BERT
            with the standard labels, and any other model refuses them.
    """

    def __init__(self, tokenizer: Any, config: TargetDependentConfig | None = None) -> None:
        self.tokenizer = tokenizer  # `Trainer` saves it with each checkpoint.
        self.assumes_defaults = config is None
        self.config = config or TargetDependentConfig(id2label=dict(enumerate(LABELS)))
        self.encoder = WindowEncoder(tokenizer, self.config)

    def __call__(self, records: Sequence[Any]) -> dict[str, torch.Tensor]:
        if records and isinstance(records[0], Window):
            return self.encoder.pad(records)
        windows = self.windows_of(records)
        labels = list(map(self.label_ids, records))
        batch = self.encoder.pad([window for own in windows for window in own])
        batch.pop("labels", None)
        slots = batch["target_mask"].shape[1]

        index = [[-1] * len(own) for own in labels]
        rows = ((number, window) for number, own in enumerate(windows) for window in own)
        for row, (number, window) in enumerate(rows):
            for slot, target in enumerate(window.targets):
                index[number][target] = row * slots + slot
        if self.assumes_defaults:
            batch["assumes_defaults"] = torch.ones(len(batch["input_ids"]), dtype=torch.bool)
        return {
            # First, because `Trainer` reads the batch size off the first tensor.
            "labels": pad_rows(labels, NO_LABEL),
            "target_index": pad_rows(index, -1),
            **batch,
        }

    def windows_of(self, records: Sequence[Mapping[str, Any]]) -> list[list[Window]]:
        """Give each record's windows with their true labels, and refuse a target that cannot be put in one."""
        records = list(map(_as_seen, records))
        spans = [_spans_of(record) for record in records]
        texts = [record["text"] for record in records]
        encoded = self.encoder.encode(texts, spans, cover=self.config.extract)
        for record, text, own, result in zip(records, texts, spans, encoded, strict=True):
            for target, reason in result.refused.items():
                raise ValueError(
                    f"{_name(text)}, characters {own[target][0]} to {own[target][1]}: {reason}. "
                    "Correct or remove the target or, if it is too long, raise max_seq_length."
                )
            labels = self.label_ids(record)
            for window in result.windows:
                window.labels = [labels[target] for target in window.targets]
            if self.config.extract:
                self._add_tags(record, own, result)
        return [result.windows for result in encoded]

    def _add_tags(self, record: Mapping[str, Any], spans: list[Span], encoded: EncodedText) -> None:
        text, has_opinions = record["text"], getattr(self.config, "opinions", False)
        ignored = _spans_of({"text": text, "targets": record.get("ignored") or []})
        # A target with both praise and blame has no label to learn, but must be found for its opinions to be.
        tags = tags_of(text, encoded.offsets, spans + ignored * has_opinions, ignored)
        for span in unknown_spans(record, "targets"):
            for token in tokens_of(span, text, encoded.offsets):
                tags[token] = NO_LABEL
        for window in encoded.windows:
            window.tags = tags[window.tagged.start : window.tagged.stop]
        if has_opinions:
            with _naming(text):
                add_true_links(record, encoded, self.config)

    def label_ids(self, record: Mapping[str, Any]) -> list[int]:
        """Give the id of each named target's label, or -100 for a target without one."""
        with _naming(record["text"]):
            return [label_id(target, self.config.label_names) for target in named(record["targets"])]


def _as_seen(record: Mapping[str, Any]) -> Mapping[str, Any]:
    """Give a record without its markup, unless that is where a target lies."""
    if not isinstance(record.get("text"), str) or not (seen := SeenText(record["text"])).is_changed:
        return record
    _spans_of(record)
    spans = {key: seen.reveal(list(record[key])) for key in ("targets", "ignored", "unknown") if record.get(key)}
    marked = [own for t in all_targets({"targets": [], **spans}) for own in (t, *(t.get("opinions") or ()))]
    is_lost = any(not seen.text[own["start"] : own["end"]].strip() for own in marked if own.get("start") is not None)
    return record if is_lost else {**record, **spans, "text": seen.text}


def _spans_of(record: Mapping[str, Any]) -> list[Span]:
    if "text" not in record or "targets" not in record:
        raise ValueError(
            f"The collator needs records with `text` and `targets`, but got the keys {list(record)}. "
            "`Trainer` removes both unless you pass `remove_unused_columns=False` to `TrainingArguments`."
        )
    text = record["text"]
    if not isinstance(text, str):
        raise ValueError(f"A record's text is {text!r}. Make it a string, or remove the record.")
    with _naming(text):
        check_text(text)
        check_target_count(len(record["targets"]))
        if not all(isinstance(target, Mapping) for target in record["targets"]):
            raise ValueError('each target must be a span, as in {"start": 6, "end": 10, "label": "positive"}.')
        return [check_span(text, t.get("start"), t.get("end"), t.get("target")) for t in named(record["targets"])]


@contextmanager
def _naming(text: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{_name(text)}: {error}") from None


def _name(text: str) -> str:
    return f"In the text {text[:60]!r}{'...' if len(text) > 60 else ''}"
