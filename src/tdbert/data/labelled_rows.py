"""What a table's columns mean: a row for each target, or a row for each text with a list of targets."""

from collections.abc import Iterable, Iterator
from dataclasses import fields
from functools import lru_cache
from typing import NamedTuple

from tdbert.dataset_scripts.records import Annotation, Entry
from tdbert.files.columns import Cells, Needs, Row, find_column, text_needs
from tdbert.files.quoting import quote, quote_all
from tdbert.files.reading_log import ReadingLog
from tdbert.modeling.spans import check_target_count, check_text
from tdbert.options import OptionError, option

from .browser_offsets import mend_browser_offsets
from .cells import as_list, as_name, as_text, cell_of
from .label_studio_exports import NOT_ANNOTATED, task_cells, task_spans, with_chosen_sentiments, without_relations
from .opinion_columns import read_layers, read_opinions, read_row_opinion, with_opinion
from .read_options import ReadOptions
from .target_spans import find_occurrence

_TARGET_COLUMNS = ("target", "targets")
# What datasets on the Hub call the target. Beside offsets, an `aspect` may be a category, so there it is passed over.
_OTHER_TARGET_COLUMNS = ("aspect", "span")
# Where doccano and Label Studio's JSON-MIN and CSV exports keep their spans.
_TOOL_COLUMNS = ("label", "labels", "entities")
# True in a row whose text may have other targets than those that it lists.
PARTIAL_COLUMN = "only_given_targets"
_DEFAULTS = ReadOptions()
_NO_TARGET_KEY = "rows with no key for a target or a label, which were read as texts without targets: {count}."


class Parsed(NamedTuple):
    """A text from a file. Those with the same `merge_key` make one record, and one without is a record by itself."""

    entry: Entry
    merge_key: object = None


class _Columns(NamedTuple):
    texts: list[str | None]
    target: str | None
    label: str | None
    start: str | None
    end: str | None
    id: str | None
    domain: str | None
    ignored: str | None
    tool: str | None
    ordinal: str | None


def needed_columns(options: ReadOptions) -> Needs:
    """Give the columns that mark the header of a labelled table: text, target, and any that the user names."""
    needs = {
        **text_needs(options.text_columns),
        "target_column": [*_TARGET_COLUMNS, *_OTHER_TARGET_COLUMNS, options.start_column, *_TOOL_COLUMNS],
    }
    for name in (field.name for field in fields(options) if field.name.endswith("_column")):
        if name != "text_column" and getattr(options, name) != getattr(_DEFAULTS, name):
            needs[name] = [getattr(options, name)]
    return needs


def parse_rows(rows: Iterable[Row], options: ReadOptions, log: ReadingLog, opinions: bool) -> Iterator[Parsed]:
    """Read the text and targets of each row. The layout is told row by row, since JSON has no header."""
    parser = _RowParser(options, log, opinions)
    for line, row in rows:
        try:
            if parsed := parser.parse(line, row):
                if str((task_cells(row) or row).get(PARTIAL_COLUMN)).lower() == "true":
                    parsed = parsed._replace(entry=parsed.entry._replace(is_partial=True))
                if len(options.text_columns) > 1 and any(span.start is not None for span in parsed.entry.annotations):
                    raise offsets_in_several_columns()
                yield parsed
        except ValueError as error:
            log.bad(line, str(error))


class _RowParser:
    def __init__(self, options: ReadOptions, log: ReadingLog, opinions: bool) -> None:
        self._options, self._opinions, self._log = options, opinions, log
        # Nearly every row has the keys of the one before.
        self._row_columns = lru_cache(maxsize=64)(self._find_row_columns)

    def parse(self, line: int, row: Cells) -> Parsed | None:
        task = task_cells(row)
        cells = row if task is None else task
        columns = self._row_columns(tuple(cells))
        if not any(columns.texts):
            raise ValueError(_missing(self._options.text_columns[0], "text_column", cells))
        text = "\n".join(filter(None, (as_text(cell_of(cells, column), "text") for column in columns.texts))) or None
        domain = as_name(cell_of(cells, columns.domain))

        if task is not None:
            if (spans := task_spans(row, self._opinions, self._options.labels)) is None:
                self._log.note(line, NOT_ANNOTATED)
                return None
            return Parsed(Entry(line, text, self._tool_annotations(line, text, spans), domain))
        if columns.target is None and columns.start is None:
            spans = without_relations(_tool_spans(row, columns), self._opinions, self._options.labels)
            spans = with_chosen_sentiments(spans, row, self._options.labels)
            if columns.tool is None:
                self._log.note(line, _NO_TARGET_KEY)
            return Parsed(Entry(line, text, self._tool_annotations(line, text, spans), domain))

        target, label = cell_of(row, columns.target), cell_of(row, columns.label)
        start, end = cell_of(row, columns.start), cell_of(row, columns.end)
        # Beside a label column, "[sic]" is a target like any other.
        spans = as_list(target) if columns.label is None or not isinstance(target, str) else None
        if spans is not None:
            annotations = self._annotations(line, spans)
            ignored = self._annotations(line, as_list(cell_of(row, columns.ignored)) or [])
            annotations += [annotation._replace(ignored=True) for annotation in ignored]
            layers = read_layers(row, spans, self._options) if self._opinions else None
            return Parsed(Entry(line, text, annotations, domain, layers))

        annotations = []
        said = read_row_opinion(row, self._options) if self._opinions else None
        if (target, label, start, end) != (None, None, None, None) or (said and said.words):
            if columns.label is None:
                raise ValueError(_missing(self._options.label_column, "label_column", row))
            target = as_text(target, "target")
            if text and target and (ordinal := cell_of(row, columns.ordinal)) is not None:
                start, end = find_occurrence(text, target, ordinal)
            annotations.append(with_opinion(Annotation(line, target, label, start, end), said, self._log))
        if self._options.id_column is None:
            return Parsed(Entry(line, text, annotations, domain), text)
        if columns.id is None:
            raise ValueError(_missing(self._options.id_column, "id_column", row))
        return Parsed(Entry(line, text, annotations, domain), (as_name(row[columns.id]), text))

    def _find_row_columns(self, keys: tuple[str, ...]) -> _Columns:
        options = self._options
        start = find_column(keys, options.start_column)
        names = [*reversed(_TARGET_COLUMNS), *(() if start else _OTHER_TARGET_COLUMNS)]
        target = find_column(keys, *([options.target_column] if options.target_column else names))
        is_setfit = start is None and target is not None and find_column([target], "span")
        return _Columns(
            texts=[find_column(keys, name) for name in options.text_columns],
            target=target,
            label=find_column(keys, options.label_column),
            start=start,
            end=find_column(keys, options.end_column),
            id=find_column(keys, options.id_column) if options.id_column else None,
            domain=find_column(keys, "domain"),
            ignored=find_column(keys, "ignored"),
            tool=find_column(keys, options.label_column, *_TOOL_COLUMNS),
            ordinal=find_column(keys, "ordinal") if is_setfit else None,
        )

    def _tool_annotations(self, line: int, text: str | None, spans: list[Cells]) -> list[Annotation]:
        check_text(text or "")
        return mend_browser_offsets(text or "", self._annotations(line, spans), line, self._log)

    def _annotations(self, line: int, spans: list[Cells]) -> list[Annotation]:
        check_target_count(len(spans))
        return [read_span(line, span, self._options, self._opinions) for span in spans]


def read_span(line: int, span: object, options: ReadOptions = _DEFAULTS, opinions: bool = False) -> Annotation:
    """Read one item of a list of targets, under any of the names that tools give its parts."""
    if isinstance(span, list) and len(span) == 3:
        return Annotation(line, None, span[2], span[0], span[1])
    if not isinstance(span, dict):
        raise ValueError(
            f'{quote(span)} is not a labelled target. Write each as {{"target": ..., "label": ...}} or '
            '{"start": ..., "end": ..., "label": ...}.'
        )
    keys = _span_keys(tuple(span), options.label_column, options.start_column, options.end_column)
    target, label, start, end, group = (cell_of(span, key) for key in keys)
    if isinstance(label, list) and len(label) <= 1:  # Label Studio allows a span several labels.
        label = label[0] if label else None
    annotation = Annotation(line, as_text(target, "target"), label, start, end, as_text(group, "group"))
    # An unnamed target is known by its opinions, even where those are not wanted.
    if opinions or (target is None and start is None and end is None):
        return annotation._replace(opinions=read_opinions(span, options))
    return annotation


@lru_cache(maxsize=64)
def _span_keys(keys: tuple[str, ...], label: str, start: str, end: str) -> tuple[str | None, ...]:
    return (
        find_column(keys, "target", "term", "text"),
        find_column(keys, label, "labels"),
        find_column(keys, start, "start_offset", "from"),
        find_column(keys, end, "end_offset", "to"),
        find_column(keys, "group"),
    )


def _tool_spans(row: Cells, columns: _Columns) -> list[Cells]:
    """Give the spans of a row that has no target column."""
    value = cell_of(row, columns.tool)
    if (spans := as_list(value)) is not None:
        return spans
    # Exports leave the key out for a text with no spans. But spans under another name must not pass for none.
    nested = any(isinstance(cell, list) and cell and isinstance(cell[0], dict | list) for cell in row.values())
    if value is not None or nested:
        raise ValueError(_missing("target", "target_column", row))
    return []


def _missing(name: str, option_name: str, row: Cells) -> str:
    return f"no column is named {name!r}. Found: {quote_all(row)}. Say which to use with {option(option_name)}."


def offsets_in_several_columns() -> OptionError:
    """Refuse offsets where a text is joined from several columns."""
    cure = f"Give one {option('text_column')}, or leave the offsets out."
    return OptionError("text_column", f"offsets count in one text, and several columns are named. {cure}")
