"""Reading one labelled file, of any format, as far as can be done before the label set is known."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tdbert.dataset_scripts.links import ACOS_ROW, Link, parse_acos, parse_aste
from tdbert.dataset_scripts.records import Annotation, Entry, StatedOpinion
from tdbert.dataset_scripts.semeval import parse_semeval
from tdbert.dataset_scripts.three_lines import MARKER, parse_three_lines
from tdbert.files.columns import check_columns, text_needs
from tdbert.files.reading_log import ReadingLog
from tdbert.files.tables import Files, Table, as_names
from tdbert.files.text_files import open_bytes
from tdbert.options import option

from .correction_workbook import checked_rows
from .kinds_and_statements import drop_unrelated_columns
from .label_studio_exports import one_row_per_task, task_cells
from .labelled_rows import Parsed, needed_columns, parse_rows
from .opinion_spans import infer_annotated
from .read_options import ReadOptions
from .same_text import heading_key
from .target_spans import RawRecord, Repeats, locate_targets

LineParser = Callable[[str], tuple[str, list[Link]]]
_SPLITS = {"train", "test", "validation", "valid", "val", "dev"}
_ASTE_END = re.compile(r"####\[\s*(?:\]\s*$|[(\[]\s*\[)")


class LabelledFile(NamedTuple):
    """The records of a file or a corpus, and what reading them turned up."""

    records: list[RawRecord]
    log: ReadingLog


def read_files(source: Files, options: ReadOptions, opinions: bool | None) -> list[LabelledFile]:
    """Read a file, several, a folder of them, or standard input."""
    table = Table(source, options.encoding, options.sheet)
    splits = {re.split("[^a-z]", path.name.lower())[0] for path in table.paths} & _SPLITS
    if len(splits) > 1 and len(as_names(source)) == 1:
        cure = f"Name a file in it, or give it as {option('dataset_name')}."
        raise IsADirectoryError(f"{table.name} is a folder of splits. {cure}")
    return [read_file(part.paths[0], options, part.name, opinions) for part in table.parts or [table]]


def read_file(path: Path, options: ReadOptions, name: str, opinions: bool | None) -> LabelledFile:
    """Read a file in the format that its extension or first line shows. `name` is what messages call it.

    If `opinions` is `None`, they are read only from ASTE and ACOS files.
    """
    table = Table(path, options.encoding, options.sheet, name)
    log = ReadingLog(table.name)
    if not path.stat().st_size:
        raise ValueError(f"{table.name} is empty. Check that it was saved or copied in full.")
    entries: Iterable[tuple[Entry, Repeats]]
    if path.name.lower().removesuffix(".gz").endswith((".xml", ".xml.gold")):
        with table.open_text() if options.encoding else open_bytes(path, table.name) as xml:
            entries = [(entry, "opinions") for entry in parse_semeval(xml, table.name, bool(opinions))]
        if not entries:
            raise ValueError(f"{table.name} has no <sentence> elements. Only the XML of SemEval 2014 to 2016 is read.")
    elif parse_line := _line_format(first := _first_line(table)):
        opinions = opinions is not False
        with table.open_text() as stream:
            entries = [(entry, "opinions") for entry in _parse_lines(stream, parse_line, log)]
    elif table.suffix in (".raw", ".seg") or (table.suffix in (".txt", "") and MARKER in first):
        with table.open_text() as stream:
            merged = _merge(Parsed(entry, entry.text) for entry in parse_three_lines(stream, log.bad))
            entries = [(entry, "targets") for entry, _ in merged]
    else:
        table.check_format(other_endings=" (.raw for the three-line $T$ format)")
        rows = list(checked_rows(list(table.rows(needed_columns(options), log)), log))
        rows = list(one_row_per_task(rows, log))
        if len(options.text_columns) > 1 and rows:  # JSON has no header.
            keys = {key: None for _, row in rows for key in task_cells(row) or row}
            check_columns(table.name, list(keys), text_needs(options.text_columns))
        merged = _merge(parse_rows(rows, options, log, bool(opinions)))
        kept: Sequence[Entry] = [entry for entry, _ in merged]
        if opinions:
            kept = drop_unrelated_columns(kept, log)
        entries = zip(kept, (repeats for _, repeats in merged), strict=True)
    records = list(filter(None, (locate_targets(entry, repeats, log, bool(opinions)) for entry, repeats in entries)))
    if opinions:
        infer_annotated(raw.record for raw in records)
    return LabelledFile(records, log)


def _first_line(table: Table) -> str:
    """Return the first non-blank line, if the extension could be a table's or a line format's. Otherwise return ""."""
    if table.suffix not in (".txt", ".tsv", ""):
        return ""
    with table.open_text() as stream:
        return next((line for line in stream if not line.isspace()), "")


def _line_format(line: str) -> LineParser | None:
    if _ASTE_END.search(line):
        return parse_aste
    cells = line.split("\t")
    return parse_acos if len(cells) > 1 and ACOS_ROW.fullmatch(cells[1].strip()) else None


def _parse_lines(lines: Iterable[str], parse: LineParser, log: ReadingLog) -> Iterator[Entry]:
    for number, line in enumerate(lines, 1):
        try:
            text, links = parse(line.rstrip()) if line.strip() else (None, [])
        except ValueError as error:
            log.bad(number, str(error))
            continue
        if text and not links and parse is parse_acos:
            log.note(number, "lines with no rows after a tab, which were read as texts without opinions: {count}.")
        annotations = []
        for target, words, label, category in links:
            (start, end), (first, stop) = target or (None, None), words or (None, None)
            opinion = StatedOpinion(None, label, first, stop, category)
            annotations.append(Annotation(number, None, label, start, end, opinions=[opinion]))
        yield Entry(number, text, annotations)


def _merge(rows: Iterable[Parsed]) -> list[tuple[Entry, Repeats]]:
    """Merge the rows that share a text and heading, wherever they are in the file, in order of first appearance."""
    entries: list[tuple[Entry, Repeats]] = []
    annotations: dict[object, list[Annotation]] = {}
    above = None
    for entry, merge_key in rows:
        # A heading may be written on only the first of a text's rows.
        if above and merge_key is not None and merge_key == above.merge_key and entry.heading is None:
            entry = entry._replace(heading=above.entry.heading)
        above = Parsed(entry, merge_key)
        key = merge_key, heading_key(entry.heading)
        if merge_key is None:
            entries.append((entry, "targets"))
        elif key in annotations:
            annotations[key] += entry.annotations
        else:
            annotations[key] = list(entry.annotations)
            entries.append((entry._replace(annotations=annotations[key]), "rows"))
    return entries
