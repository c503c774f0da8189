"""The collator that turns records into a batch for `Trainer`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

import torch
from transformers import PreTrainedTokenizerBase

from .collator_labels import LabelledWindow, add_true_links, add_true_statements, label_id, tags_of
from .configuration_tdbert import TargetDependentConfig
from .headings import read_heading
from .markup import SeenText
from .pairs import LINK_WIDTH
from .schema import LABELS, NO_LABEL, Span, all_targets, named, span_of, unknown_spans
from .spans import check_span, check_target_count, check_text
from .windows import Window, WindowEncoder, pad_rows, tokens_of


class DataCollatorForTargetClassification:
    """Batches records of the form `{"text": ..., "targets": [{"start": ..., "end": ..., "label": ...}]}`.

    The encoder's inputs have a row per window or QA pair. `labels` and `target_index` have a row per record, shape
    `[texts, targets]`. A label is a name or an id. For a model that extracts, every other word counts as no target,
    except in the spans that a record lists under `ignored`.

    A model with opinions learns them from each target's `opinions`. Unnamed targets have no place in `labels`.
    An opinion's `kind` and `statement`, and a record's `heading`, may be left out.

    It also batches the windows that `windows_of` gives. `labels` then has a row per window.

    Args:
        tokenizer: The encoder's fast tokenizer.
        config: The model's `config`, for its variant, labels and window length. Without it, batches suit a TD-BERT
            with the standard labels, and any other model refuses them.
    """

    def __init__(self, tokenizer: PreTrainedTokenizerBase, config: TargetDependentConfig | None = None) -> None:
        self.tokenizer = tokenizer  # `Trainer` saves it with each checkpoint.
        self.assumes_defaults = config is None
        self.config = config or TargetDependentConfig(id2label=dict(enumerate(LABELS)))
        self.encoder = WindowEncoder(tokenizer, self.config)

    def __call__(self, records: Sequence[Any]) -> dict[str, torch.Tensor]:
        if records and isinstance(records[0], LabelledWindow):
            return self._pad(records)
        rows = [(number, window) for number, windows in enumerate(self.windows_of(records)) for window in windows]
        # With no windows there is one row without targets, so that the loss still has a gradient.
        batch = self._pad([window for _, window in rows] or [LabelledWindow(self.encoder.plain_frame.around([]))])
        del batch["labels"]

        labels = list(map(self.label_ids, records))
        index, slots = [[-1] * len(ids) for ids in labels], batch["target_mask"].shape[1]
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

    def windows_of(self, records: Sequence[Mapping[str, Any]]) -> list[list[LabelledWindow]]:
        """Return each record's windows with their true labels, and refuse a target that cannot be put in one."""
        records = list(map(_without_markup, records))
        all_spans = list(map(_checked_spans, records))
        headings = [read_heading(record.get("heading")) for record in records] if self.config.headings else []
        texts = self.encoder.encode([record["text"] for record in records], all_spans, self.config.extract, headings)
        all_windows = []
        for record, spans, encoded in zip(records, all_spans, texts, strict=True):
            for target, reason in encoded.refused.items():
                raise ValueError(
                    f"{_error_prefix(record['text'])}, characters {spans[target][0]} to {spans[target][1]}: {reason}. "
                    "Correct or remove the target or, if it is too long, raise max_seq_length."
                )
            labels = self.label_ids(record)
            windows = [_labelled(window, labels) for window in encoded.windows]
            if self.config.extract:
                self._add_tags(record, spans, encoded.offsets, windows)
            all_windows.append(windows)
        return all_windows

    def _add_tags(
        self, record: Mapping[str, Any], spans: list[Span], offsets: list[Span], windows: list[LabelledWindow]
    ) -> None:
        text = record["text"]
        ignored = _checked_spans({"text": text, "targets": record.get("ignored") or []})
        # An ignored target has no label to learn. A model with opinions still tags it, to link its opinions to it.
        tags = tags_of(text, offsets, spans + ignored if self.config.opinions else spans, ignored)
        for span in unknown_spans(record, "targets"):
            for token in tokens_of(span, text, offsets):
                tags[token] = NO_LABEL
        for window in windows:
            window.tags = tags[window.tagged.start : window.tagged.stop]
        if self.config.opinions:
            add_links = add_true_statements if self.config.statements else add_true_links
            with _errors_in(text):
                add_links(record, offsets, windows, self.config)

    def _pad(self, windows: Sequence[LabelledWindow]) -> dict[str, torch.Tensor]:
        batch = self.encoder.pad(windows)
        batch["labels"] = pad_rows([window.labels or [] for window in windows], NO_LABEL)
        for name in ("tags", "opinion_tags"):
            if getattr(windows[0], name) is not None:
                batch[name] = torch.full_like(batch["input_ids"], NO_LABEL)
                for tags, window in zip(batch[name], windows, strict=True):
                    first = window.tagged.start + window.shift if window.tagged else 0
                    tags[first : first + len(window.tagged)] = torch.tensor(getattr(window, name))
        if windows[0].links is not None:
            links = [
                (*pair._replace(row=row), *truth)
                for row, window in enumerate(windows)
                for pair, truth in window.links or ()
            ]
            batch["links"] = torch.tensor(links, dtype=torch.long).view(-1, LINK_WIDTH)
        return batch

    def label_ids(self, record: Mapping[str, Any]) -> list[int]:
        """Return the id of each named target's label, or -100 for a target without one."""
        with _errors_in(record["text"]):
            return [label_id(target, self.config.label_names) for target in named(record["targets"])]


def _labelled(window: Window, labels: list[int]) -> LabelledWindow:
    parts = {part.name: getattr(window, part.name) for part in fields(window)}
    return LabelledWindow(**parts, labels=[labels[number] for number in window.targets])


def _without_markup(record: Mapping[str, Any]) -> Mapping[str, Any]:
    """Strip a record's markup. If a target or an opinion lies wholly within markup, keep the record as it is."""
    if not isinstance(record.get("text"), str) or not (seen := SeenText(record["text"])).is_changed:
        return record
    _checked_spans(record)  # Check the offsets before they are moved.
    spans = {key: seen.reveal(list(record[key])) for key in ("targets", "ignored", "unknown") if record.get(key)}
    targets = all_targets({"targets": [], **spans})
    marked = [item for target in targets for item in (target, *(target.get("opinions") or ()))]
    is_lost = any(item.get("start") is not None and not seen.text[slice(*span_of(item))].strip() for item in marked)
    return record if is_lost else {**record, **spans, "text": seen.text}


def _checked_spans(record: Mapping[str, Any]) -> list[Span]:
    if "text" not in record or "targets" not in record:
        raise ValueError(
            f"The collator needs records with `text` and `targets`, but got the keys {list(record)}. "
            "`Trainer` removes both unless you pass `remove_unused_columns=False` to `TrainingArguments`."
        )
    text = record["text"]
    if not isinstance(text, str):
        raise ValueError(f"A record's text is {text!r}. Make it a string, or remove the record.")
    with _errors_in(text):
        check_text(text)
        check_target_count(len(record["targets"]))
        if not all(isinstance(target, Mapping) for target in record["targets"]):
            raise ValueError('each target must be a span, as in {"start": 6, "end": 10, "label": "positive"}.')
        return [check_span(text, t.get("start"), t.get("end"), t.get("target")) for t in named(record["targets"])]


@contextmanager
def _errors_in(text: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{_error_prefix(text)}: {error}") from None


def _error_prefix(text: str) -> str:
    return f"In the text {text[:60]!r}{'...' if len(text) > 60 else ''}"
