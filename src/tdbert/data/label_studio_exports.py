"""Label Studio's exports: full JSON, with a task to an item, and JSON-MIN and CSV, with an annotation to a row."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from tdbert.files.columns import Cells, Row, find_column, is_blank
from tdbert.files.reading_log import ReadingLog

from .cells import as_list
from .label_studio_regions import is_opinion_label, is_sentiment, read_regions, without_role

NOT_ANNOTATED = "tasks left out because nobody has annotated them: {count}."
_DISAGREEMENT = "its {} annotations disagree. Delete all but one, or mark one as ground truth and export as JSON."


def task_cells(row: Cells) -> Cells | None:
    """Return the `data` of a task of the full export, or `None` for any other row. Old ones have `completions`."""
    data, annotations = row.get("data"), row.get("annotations", row.get("completions"))
    return data if isinstance(data, dict) and isinstance(annotations, list) else None


def task_spans(task: dict[str, Any], opinions: bool, declared: str | None) -> list[Cells] | None:
    """Return the spans of a task as the JSON-MIN export has them, or `None` if nobody has annotated it."""
    try:
        annotations = task["annotations" if "annotations" in task else "completions"]
        done = [version for version in annotations if not (version.get("was_cancelled") or version.get("skipped"))]
        trusted = [version for version in done if version.get("ground_truth")] or done
        versions = [read_regions(version["result"], opinions, declared) for version in trusted]
    except (AttributeError, KeyError, TypeError):
        raise ValueError("its `annotations` are not as Label Studio writes them. Export again as JSON.") from None
    if any(_comparison_key(version) != _comparison_key(versions[0]) for version in versions[1:]):
        raise ValueError(_DISAGREEMENT.format(len(versions)))
    return versions[0] if versions else None


def _comparison_key(spans: list[Cells]) -> list[str]:
    """Return a key for comparing annotations, which ignores the order and the ids of their regions."""
    return sorted(repr((span.get("start"), span.get("end"), span["labels"], span.get("opinions"))) for span in spans)


def one_row_per_task(rows: list[Row], log: ReadingLog) -> Iterator[Row]:
    """Leave out the tasks that nobody has annotated, and those that people disagree on. Other tables pass unchanged."""
    is_export = any("annotation_id" in row and "annotator" in row and _marks(row) for _, row in rows)
    if not is_export or find_column(rows[0][1], "target", "targets"):
        yield from rows
        return
    tasks: dict[str, list[Row]] = {}
    for line, row in rows:
        if is_blank(row.get("annotation_id")) and not _marks(row):
            log.note(line, NOT_ANNOTATED)
        elif str(row.get("was_cancelled")).lower() != "true":
            tasks.setdefault(f"line {line}" if is_blank(row.get("id")) else str(row["id"]), []).append((line, row))
    for versions in tasks.values():
        if len({frozenset(_marks(row)) for _, row in versions}) == 1:
            yield versions[0]
        else:
            for line, _ in versions:
                log.bad(line, _DISAGREEMENT.format(len(versions)))


def _marks(row: Cells) -> set[str]:
    """Return the spans and sentiments that a row marks, in any order."""
    marks = set()
    for name, cell in row.items():
        with suppress(ValueError):
            for span in as_list(cell) or ():
                if isinstance(span, dict) and "start" in span:
                    marks.add(repr((name, span["start"], span.get("end"), span.get("labels"), span.get("choices"))))
            if isinstance(cell, str) and is_sentiment(cell, None):
                marks.add(f"{name}: {cell}".lower())
    return marks


def without_relations(spans: list[Any], opinions: bool, declared: str | None) -> list[Any]:
    """Read the spans of a JSON-MIN or CSV export. These drop relations, so raise if the spans depend on them."""
    labels = [_label_names(span) or [] for span in spans]
    targets = [names for names in labels if not any(map(is_opinion_label, names))]
    if len(targets) == len(spans):
        return spans
    if targets and (opinions or not all(any(map(without_role, names)) for names in targets)):
        raise ValueError(
            "it marks targets and opinions, but JSON-MIN and CSV exports drop the relations that join them. "
            "In Label Studio, export as JSON."
        )
    if not (targets or any(without_role(name) for names in labels for name in names)):
        return spans  # Their sentiments can only be choices, in a field of their own.
    try:
        results = [{"id": str(number), "value": span} for number, span in enumerate(spans)]
        return read_regions(results, opinions, declared)
    except (AttributeError, KeyError, TypeError):
        raise ValueError("its spans are not as Label Studio writes them. Export again as JSON.") from None


def with_chosen_sentiments(spans: list[Cells], row: Cells, declared: str | None) -> list[Cells]:
    """If the spans' labels are not sentiments, use their choices, which JSON-MIN and CSV keep in a separate field."""
    labels = map(_label_names, spans)
    if not spans or any(names is None or any(is_sentiment(name, declared) for name in names) for names in labels):
        return spans
    for field, cell in row.items():
        answers = [cell]
        with suppress(ValueError):
            answers = as_list(cell) or answers
        choices = list(map(_choice, answers))
        if field != "text" and all(isinstance(choice, str) and is_sentiment(choice, declared) for choice in choices):
            places = list(map(_place, answers))
            chosen = [
                {choice for choice, place in zip(choices, places, strict=True) if place in (None, _place(span))}
                for span in spans
            ]
            if (None in places and len(choices) != len(spans)) or any(len(names) != 1 for names in chosen):
                raise ValueError(f"the sentiments are in {field!r}, which does not say whose each is. Export as JSON.")
            return [span | {"labels": list(names)} for span, names in zip(spans, chosen, strict=True)]
    return spans


def _label_names(span: object) -> list[str] | None:
    labels = span.get("labels") if isinstance(span, dict) else None
    return list(map(str, labels)) if isinstance(labels, list) else None


def _choice(answer: object) -> object:
    choice = answer.get("choices") if isinstance(answer, dict) else answer
    return choice[0] if isinstance(choice, list) and len(choice) == 1 else choice


def _place(span: object) -> tuple[object, object] | None:
    return (span.get("start"), span.get("end")) if isinstance(span, dict) else None
