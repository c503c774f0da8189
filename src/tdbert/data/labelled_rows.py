"""What a table's columns mean: a row for each target, or a row for each text with a list of targets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

from tdbert.dataset_scripts.records import Annotation, Entry
from tdbert.files.columns import Cells, Needs, Row, find_column, fold_name, text_needs
from tdbert.files.quoting import quote, quote_all
from tdbert.files.reading_log import ReadingLog
from tdbert.modeling.spans import check_target_count, check_text
from tdbert.options import OptionError, option

from .browser_offsets import convert_browser_offsets
from .cells import as_list, as_name, as_text, find_cell
from .heading_column import find_heading_column, heading_in
from .label_studio_exports import NOT_ANNOTATED, task_cells, task_spans, with_chosen_sentiments, without_relations
from .opinion_columns import read_layers, read_opinions, read_row_opinion, with_opinion
from .read_options import ReadOptions
from .target_spans import find_occurrence

_TARGET_COLUMNS = ("target", "targets")
# What datasets on the Hub call the target. They are ignored in a table with offsets, where `aspect` may be a category.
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


def needed_columns(options: ReadOptions) -> Needs:
    """Return the columns that mark the header of a labelled table: text, target, and any that the user names."""
    needs = text_needs(options.text_columns)
    needs["target_column"] = [*_TARGET_COLUMNS, *_OTHER_TARGET_COLUMNS, options.start_column, *_TOOL_COLUMNS]
    for name in (field.name for field in fields(options) if field.name.endswith("_column")):
        if name != "text_column" and getattr(options, name) not in (getattr(_DEFAULTS, name), ""):
            needs[name] = [getattr(options, name)]
    return needs


def parse_rows(rows: Sequence[Row], options: ReadOptions, log: ReadingLog, opinions: bool) -> Iterator[Parsed]:
    """Read the text and targets of each row. The layout is detected row by row, since JSON has no header."""
    parser = _RowParser(options, options.text_columns, log, opinions, find_heading_column(rows, options, log))
    for line, row in rows:
        try:
            if parsed := parser.parse(line, row):
                if str((task_cells(row) or row).get(PARTIAL_COLUMN)).lower() == "true":
                    parsed = parsed._replace(entry=parsed.entry._replace(is_partial=True))
                if len(parser.text_names) > 1 and any(span.start is not None for span in parsed.entry.annotations):
                    raise offsets_in_several_columns()
                yield parsed
        except ValueError as error:
            log.bad(line, str(error))


@dataclass
class _RowParser:
    options: ReadOptions
    text_names: list[str]
    log: ReadingLog
    opinions: bool
    heading_column: str | None

    def parse(self, line: int, row: Cells) -> Parsed | None:
        options, task = self.options, task_cells(row)
        cells = row if task is None else task
        text = "\n".join(filter(None, [as_text(find_cell(cells, name), "text") for name in self.text_names]))
        if not (text or find_column(cells, *self.text_names)):
            raise ValueError(_missing(self.text_names[0], "text_column", cells))
        heading = heading_in(cells, self.heading_column)
        entry = Entry(line, text or None, [], as_name(find_cell(cells, "domain")), heading=heading)
        target_names = self._target_names(cells)
        if task is None and find_column(row, *target_names, options.start_column):
            return self._parse_targets(entry, row, target_names)
        spans = self._tool_spans(line, row) if task is None else task_spans(row, self.opinions, options.labels)
        if spans is None:
            self.log.note(line, NOT_ANNOTATED)
            return None
        check_text(text)
        annotations = convert_browser_offsets(text, self._annotations(line, spans), line, self.log)
        return Parsed(entry._replace(annotations=annotations))

    def _target_names(self, row: Cells) -> Sequence[str]:
        if self.options.target_column:
            return [self.options.target_column]
        return ["targets", "target", *(() if find_column(row, self.options.start_column) else _OTHER_TARGET_COLUMNS)]

    def _parse_targets(self, entry: Entry, row: Cells, target_names: Sequence[str]) -> Parsed:
        """Read a row that has a list of targets, or else one target."""
        options, line, text = self.options, entry.line, entry.text
        target, label = find_cell(row, *target_names), find_cell(row, options.label_column)
        start, end = find_cell(row, options.start_column), find_cell(row, options.end_column)
        has_labels = find_column(row, options.label_column) is not None
        # Beside a label column, "[sic]" is a target like any other.
        spans = None if has_labels and isinstance(target, str) else as_list(target)
        if spans is not None:
            annotations = self._annotations(line, spans)
            ignored = self._annotations(line, as_list(find_cell(row, "ignored")) or [])
            annotations += [annotation._replace(ignored=True) for annotation in ignored]
            layers = read_layers(row, spans, options) if self.opinions else None
            return Parsed(entry._replace(annotations=annotations, layers=layers))

        opinion = read_row_opinion(row, options) if self.opinions else None
        if (target, label, start, end) != (None, None, None, None) or (opinion and opinion.words):
            if not has_labels:
                raise ValueError(_missing(options.label_column, "label_column", row))
            target = as_text(target, "target")
            # SetFit has an `ordinal` beside a `span`, and no offsets.
            ordinal, place_names = find_cell(row, "ordinal"), (options.start_column, *target_names)
            if ordinal is not None and text and target and fold_name(find_column(row, *place_names)) == "span":
                start, end = find_occurrence(text, target, ordinal)
            annotation = with_opinion(Annotation(line, target, label, start, end), opinion, self.log)
            entry = entry._replace(annotations=[annotation])
        if options.id_column is None:
            return Parsed(entry, text)
        if not find_column(row, options.id_column):
            raise ValueError(_missing(options.id_column, "id_column", row))
        return Parsed(entry, (as_name(find_cell(row, options.id_column)), text))

    def _tool_spans(self, line: int, row: Cells) -> list[Cells]:
        """Return the spans of a row that has no target column."""
        names = self.options.label_column, *_TOOL_COLUMNS
        cell = find_cell(row, *names)
        if (spans := as_list(cell)) is not None:
            spans = without_relations(spans, self.opinions, self.options.labels)
            return with_chosen_sentiments(spans, row, self.options.labels)
        # Exports leave the key out for a text with no spans. But if the spans seem to be under another key, raise.
        nested = any(isinstance(value, list) and value and isinstance(value[0], dict | list) for value in row.values())
        if cell is not None or nested:
            raise ValueError(_missing("target", "target_column", row))
        if not find_column(row, *names):
            self.log.note(line, _NO_TARGET_KEY)
        return []

    def _annotations(self, line: int, spans: list[Cells]) -> list[Annotation]:
        check_target_count(len(spans))
        return [read_span(line, span, self.options, self.opinions) for span in spans]


def read_span(line: int, span: object, options: ReadOptions = _DEFAULTS, opinions: bool = False) -> Annotation:
    """Read one item of a list of targets, under any of the names that tools give its parts."""
    if isinstance(span, list) and len(span) == 3:
        return Annotation(line, None, span[2], span[0], span[1])
    if not isinstance(span, dict):
        raise ValueError(
            f'{quote(span)} is not a labelled target. Write each as {{"target": ..., "label": ...}} or '
            '{"start": ..., "end": ..., "label": ...}.'
        )
    target, label = find_cell(span, "target", "term", "text"), find_cell(span, options.label_column, "labels")
    start = find_cell(span, options.start_column, "start_offset", "from")
    end, group = find_cell(span, options.end_column, "end_offset", "to"), find_cell(span, "group")
    if isinstance(label, list) and len(label) <= 1:  # Label Studio allows a span several labels.
        label = label[0] if label else None
    annotation = Annotation(line, as_text(target, "target"), label, start, end, as_text(group, "group"))
    # Only its opinions tell an unnamed target from a bad row, so they are read for it even if they are not wanted.
    if opinions or (target is None and start is None and end is None):
        return annotation._replace(opinions=read_opinions(span, options))
    return annotation


def _missing(name: str, option_name: str, row: Cells) -> str:
    return f"no column is named {name!r}. Found: {quote_all(row)}. Say which to use with {option(option_name)}."


def offsets_in_several_columns() -> OptionError:
    cure = f"Give one {option('text_column')}, or leave the offsets out."
    return OptionError("text_column", f"offsets count in one text, and several columns are named. {cure}")
