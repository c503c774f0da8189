"""Giving the targets of a file or a corpus their classes, once the label set is known."""

from collections.abc import Collection
from functools import cache
from typing import Any

from tdbert.dataset_scripts.records import make_record, merge_opinions
from tdbert.files.reading_log import ReadingLog
from tdbert.modeling.schema import CONFLICT, Record, Span, Target, all_targets, is_unnamed, span_of
from tdbert.options import option

from .label_set import LabelSet
from .labelled_files import LabelledFile
from .target_spans import Repeats


def make_records(source: LabelledFile, labels: LabelSet, trained: Collection[str] | None) -> list[Record]:
    """Return the records, and add bad labels to the log. `trained` has the training data's classes, if known."""
    conflict = CONFLICT in labels.names

    @cache
    def class_or_error(label: str) -> tuple[str | None, str]:
        try:
            name = labels.name(label)
        except ValueError as error:
            return None, str(error)
        if trained is not None and name in labels.names and name not in trained:
            return None, f"no training target has the label {name!r}, so a model cannot learn it. Add some that do."
        return name, ""

    def with_class(item: Any) -> Any:
        """Return a target, or an opinion, with its class in place of its label."""
        name, cause = class_or_error(item["label"])
        if name is None:
            raise ValueError(cause)
        # Arrow fills in the keys that an opinion lacks with `None`.
        stated = ({key: part[key] for key in part if part[key] is not None} for part in item.get("opinions") or ())
        opinions = list(map(with_class, stated))
        if any(opinion["label"] == CONFLICT for opinion in opinions):
            raise ValueError("an opinion cannot be conflict. Mark the praise and the blame as an opinion each.")
        return {**item, "label": name, "opinions": opinions} if opinions else {**item, "label": name}

    records = []
    for record, lines, repeats in source.records:
        # A record that was saved for a 3-way task has its conflict spans in `ignored`. A 4-way task wants them back.
        ignored = [target for target in record["ignored"] if target["label"] != CONFLICT]
        classed: list[tuple[int, Target]] = []
        for number, (line, target) in enumerate(zip(lines, all_targets(record), strict=True)):
            opinions = target.get("opinions")
            try:
                if number < len(record["targets"]) or target["label"] == CONFLICT:
                    classed.append((line, with_class(target)))
                elif opinions:  # An ignored target keeps its label, and loses its opinions if any is bad.
                    target["opinions"] = []
                    target["opinions"] = with_class({"label": CONFLICT, "opinions": opinions})["opinions"]
            except ValueError as error:
                source.log.bad(line, str(error))
        targets = _resolve_repeats(classed, repeats, source.log)
        if targets or ignored or not lines:
            text, domain, layers = record["text"], record.get("domain"), record.get("annotated")
            made = make_record(text, targets, conflict=conflict, ignored=ignored, domain=domain, layers=layers)
            if heading := record.get("heading"):
                made["heading"] = heading
            if "unknown" in record:
                made["unknown"] = record["unknown"]
            records.append(made)
    return records


def _merge_rows(rows: list[tuple[int, Target]], log: ReadingLog) -> list[Target]:
    """Merge a span's rows into one target with all their opinions. Repeated rows and rows without one are dropped."""
    distinct: dict[str, Target] = {}
    for line, target in rows:
        if not target.get("opinions"):
            continue
        key = repr(target)
        if key in distinct:
            _note_repeated_row(line, log)
        else:
            distinct[key] = target
    return merge_opinions(distinct.values())


def _resolve_repeats(classed: list[tuple[int, Target]], repeats: Repeats, log: ReadingLog) -> list[Target]:
    if repeats == "opinions":
        return merge_opinions(target for _, target in classed)
    by_span: dict[Span | None, list[tuple[int, Target]]] = {None: []}  # Unnamed targets have no span.
    for line, target in classed:
        by_span.setdefault(None if is_unnamed(target) else span_of(target), []).append((line, target))
    targets = []
    for span, mentions in by_span.items():
        lines, stated = [line for line, _ in mentions], [target for _, target in mentions]
        labels = sorted({target["label"] for target in stated})
        if repeats == "targets":
            targets += stated
            if span is not None:
                for line in lines[1:]:
                    log.note(line, "targets that are given again in the same text, and were kept: {count}.")
        elif span is None or any(target.get("opinions") for target in stated):
            targets += _merge_rows(mentions, log)
        elif len(labels) > 1:
            cause = f"rows with this text label characters {span[0]} to {span[1]} as {' and as '.join(labels)}."
            cure = f"Keep one row or, if they are different texts, tell them apart with {option('id_column')}."
            for line in lines:
                log.bad(line, f"{cause} {cure}")
        else:
            targets.append(stated[0])
            for line in lines[1:]:
                _note_repeated_row(line, log)
    return targets


def _note_repeated_row(line: int, log: ReadingLog) -> None:
    advice = f"{option('id_column')} keeps equal texts apart."
    log.note(line, f"rows left out because they repeat a target and its label: {{count}}. {advice}")
