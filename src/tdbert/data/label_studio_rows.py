"""Label Studio's JSON-MIN and CSV exports, which have a row for each annotation of a task."""

from collections.abc import Iterable, Iterator
from typing import Any

from tdbert.files.columns import Row, find_column, is_blank
from tdbert.files.reading_log import ReadingLog

from .annotation_tools import NOT_ANNOTATED, describe_disagreement
from .cells import as_list
from .label_studio_regions import is_sentiment

_ANNOTATION = "annotation_id"


def one_row_per_task(rows: Iterable[Row], log: ReadingLog) -> Iterator[Row]:
    """Leave out the tasks that nobody has annotated, and those that people disagree on. Other tables pass unchanged."""
    rows = list(rows)
    is_export = any(_ANNOTATION in row and "annotator" in row and _spans(row) for _, row in rows)
    if not is_export or any(find_column(row, "target", "targets") for _, row in rows[:1]):
        yield from rows
        return
    tasks: dict[str, list[Row]] = {}
    for line, row in rows:
        if is_blank(row.get(_ANNOTATION)) and not _spans(row):
            log.note(line, NOT_ANNOTATED)
        elif str(row.get("was_cancelled")).lower() != "true":
            tasks.setdefault(f"line {line}" if is_blank(row.get("id")) else str(row["id"]), []).append((line, row))
    for versions in tasks.values():
        if all(_spans(row) == _spans(versions[0][1]) for _, row in versions):
            yield versions[0]
        else:
            for line, _ in versions:
                log.bad(line, describe_disagreement(len(versions)))


def _spans(row: dict[str, Any]) -> set[str]:
    """Give what a row marks, in any order."""
    spans: set[str] = set()
    for name, cell in row.items():
        try:
            listed = as_list(cell) or ()
        except ValueError:
            continue
        spans |= {f"{name}: {cell}".lower()} if isinstance(cell, str) and is_sentiment(cell, None) else set()
        marked = (own for own in listed if isinstance(own, dict) and "start" in own)
        spans |= {repr((name, own["start"], own.get("end"), own.get("labels"), own.get("choices"))) for own in marked}
    return spans
