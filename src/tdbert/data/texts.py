"""A table to predict or adapt on, as a stream of rows with their texts and targets."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from tdbert.files.columns import HEADER_SEARCH_ROWS, Cells, Row, check_columns, find_column, fold_name, text_needs
from tdbert.files.quoting import quote_all
from tdbert.files.reading_log import ReadingLog
from tdbert.files.tables import Table, as_names
from tdbert.files.terminal import advise
from tdbert.files.text_files import read_lines
from tdbert.files.value_types import Shape
from tdbert.modeling.headings import read_heading
from tdbert.modeling.pipeline_inputs import read_input
from tdbert.modeling.spans import MAX_TARGETS, check_text, find_mentions
from tdbert.options import OptionError, option

from .cells import as_list, as_text, find_cell
from .labelled_rows import offsets_in_several_columns, read_span
from .target_spans import as_number

# Rows are predicted and saved in blocks: a process takes one at a time, and a killed run loses only unfinished ones.
# These limits decide which rows a saved block holds, so a resumed run must have the same.
BLOCK_LIMITS = {"rows": 512, "characters": 1_000_000}


class InputRow(NamedTuple):
    """A row of the input, with its text, which may be empty, and what to label in it."""

    line: int
    cells: Cells
    text: str
    targets: Sequence[str | Cells]
    # With several text columns, each one's name and text. `text` then joins them with line breaks.
    parts: Sequence[tuple[str, str]] = ()
    # The heading of each text column, or `None` where it has only a plain name.
    headings: Sequence[str | None] = ()


@dataclass
class Texts:
    """A table of texts, and where their targets come from. Each pass over it gives the same rows.

    `heading` overrides the heading of a single text column. With "", the column has none.
    """

    table: Table
    text_column: str | Sequence[str] | None = None
    target_column: str | None = None
    targets: list[str] | None = None
    reads_targets: bool = False
    heading: str | None = None

    def __post_init__(self) -> None:
        self._stamp = self.table.stamp()
        by_name = {fold_name(name): name for name in as_names(self.text_column or None)}
        self.text_names: list[str] = list(by_name.values()) or ["text"]
        check_heading(self.heading, self.text_names)
        # The names, best first, of the column that holds targets.
        usual_names = ["targets", "target"] if self.reads_targets else []
        self.target_names = [self.target_column] if self.target_column else usual_names
        self.needs = text_needs(self.text_names)
        if self.target_column:
            self.needs["target_column"] = [self.target_column]

    def items(self, log: ReadingLog | None = None) -> Iterator[InputRow]:
        """Yield each row that can be predicted on, and record the bad ones in `log`."""
        log = log or ReadingLog(self.table.name)
        for line, cells in self.table.joined(self._rows, log):
            try:
                wordings = (log.parts[-1] if log.parts else log).wordings
                yield self._item(line, cells)._replace(headings=self._headings(cells, wordings))
            except ValueError as error:
                log.bad(line, str(error))

    def blocks(self) -> Iterator[list[InputRow]]:
        """Yield the rows in blocks that depend on the input alone, so that every run batches them alike."""
        block: list[InputRow] = []
        characters = 0
        for item in self.items():
            block.append(item)
            characters += len(item.text)
            if len(block) >= BLOCK_LIMITS["rows"] or characters >= BLOCK_LIMITS["characters"]:
                self._check_unchanged()
                yield block
                block, characters = [], 0
        self._check_unchanged()
        if block:
            yield block

    def _headings(self, cells: Cells, wordings: dict[str, str]) -> list[str | None]:
        if self.heading is not None:
            return [read_heading(self.heading)]
        questions = (wordings.get(find_column(wordings, name) or "") for name in self.text_names)
        return [
            read_heading(question) or read_heading(find_column(cells, name) or name)
            for name, question in zip(self.text_names, questions, strict=True)
        ]

    def _check_unchanged(self) -> None:
        if self.table.stamp() != self._stamp:
            cure = f"Restore it to resume, or pass {option('overwrite', True)}."
            raise ValueError(f"{self.table.name} changed during the run. {cure}")

    def _rows(self, table: Table, log: ReadingLog) -> Iterator[Row]:
        if self.needs == text_needs(["text"]) and self.is_plain(table):
            advice = f"If the file is a table, pass {option('text_column')}."
            log.note(1, f"this and every other line is read as one text. {advice}")
            advise("text_column", f"Each line is read as one text. {advice}")
            with table.open_text() as stream:
                last = 0
                for number, line in enumerate(read_lines(stream, table.name), 1):
                    if not line.isspace():  # As in a table, blank lines at the end are not rows.
                        for blank in range(last + 1, number):
                            yield blank, {"text": ""}
                        yield number, {"text": line.rstrip("\r\n")}
                        last = number
            return
        keys: Cells = {}
        for number, row in table.rows(self.needs, log, every_row=True, targets=self.target_names):
            if self.table.parts:
                keys |= row
            yield number, row
        if keys:  # JSON has no header, and another file's columns must not stand in for this one's.
            check_columns(table.name, list(keys), self.needs)

    @staticmethod
    def is_plain(table: Table) -> bool:
        """Tell plain text from a table, which Excel also saves as .txt."""
        if table.suffix not in (".txt", ""):
            return False
        with table.open_text() as stream:
            top = [line for line in islice(read_lines(stream, table.name), HEADER_SEARCH_ROWS) if not line.isspace()]
        if not top:
            return True
        # In a sentence a space follows the comma, as in "pictures, text, and sound".
        first = [cell.strip('"\r\n') for cell in re.split(r"\t|[,;|](?! )", top[0])]
        has_tabs = len(top) > 1 and 2 * sum("\t" in line.strip() for line in top) > len(top)
        # Piped input has no extension, so it also counts as a table if its first two lines have equally many cells.
        lines = [re.sub(r"(?<=\d),(?=\d{3})", "", line[:10_000]) for line in top[:2]]
        widths = ({len(row) for row in csv.reader(lines, delimiter=delimiter)} for delimiter in ",;|")
        has_commas = table.is_piped and len(top) > 1 and len(first) > 1 and {len(first)} in widths
        return not (has_tabs or has_commas or "text" in map(fold_name, first))

    def _item(self, line: int, cells: Cells) -> InputRow:
        parts = []
        for name in self.text_names:
            column = find_column(cells, name)
            cell = None if column is None else cells[column]
            if not isinstance(cell, str):
                cell = as_text(cell, "text")
            if column is not None:
                cells[column] = cell  # So that offsets slice the output's text too.
            parts.append((column or name, cell or ""))
        text = "\n".join(part for _, part in parts if part)
        check_text(text)
        cell = find_cell(cells, *self.target_names)
        targets = [] if cell is None else _read_targets(line, text, cell)
        if len(targets) == 1 and isinstance(targets[0], str):
            start, end = (as_number(find_cell(cells, name)) for name in ("start", "end"))
            if isinstance(start, int | float) and isinstance(end, int | float):
                targets = [_span(text, targets[0], start, end)]
        if len(parts) > 1 and not all(isinstance(target, str) or target["start"] is None for target in targets):
            raise offsets_in_several_columns()
        # Refuse now what the pipeline would refuse later. The `targets` option can fail only by having too many
        # mentions, which a short text rules out.
        if targets or len(text) * len(self.targets or ()) > MAX_TARGETS:
            read_input({"text": text, "targets": self.targets or targets})
        return InputRow(line, cells, text, self.targets or targets, parts if len(parts) > 1 else ())


def check_heading(heading: str | None, text_columns: Sequence[str]) -> None:
    """Refuse one heading for several text columns."""
    if heading is not None and len(text_columns) > 1:
        cause = f"{option('heading')} is for a single text column, and there are several: {quote_all(text_columns)}."
        cure = f"Name one with {option('text_column')}, or leave it out, and each is read under its own heading."
        raise OptionError("heading", cause, cure)


def split_targets(typed: str) -> list[str]:
    """Split a list such as "food, service"."""
    return [target.strip() for target in typed.split(",") if target.strip()]


def _read_targets(line: int, text: str, cell: object) -> Sequence[str | Cells]:
    """Read a cell that holds a target, several with commas between them, or a list of targets or spans."""
    if isinstance(cell, str) and ("," in cell or "[" in cell) and find_mentions(text, cell):
        return [cell]  # Such as "salt, lime and chilli dip" or "[sic]".
    if (listed := as_list(cell)) is None:
        return split_targets(as_text(cell, "target") or "")
    targets: list[str | Cells] = []
    for item in listed:
        if isinstance(item, dict) or (isinstance(item, list) and len(item) == 3):
            span = read_span(line, item)
            if not span.opinions:  # Only an unnamed target has any here, and it has nothing to score.
                targets.append(_span(text, span.target, as_number(span.start), as_number(span.end)))
        elif (typed := as_text(item, "target")) is not None:
            targets.append(typed)
    return targets


def _span(text: str, target: str | None, start: object, end: object) -> Cells:
    # The offsets decide, so a target that was retyped in another case does no harm.
    if target and isinstance(start, int) and isinstance(end, int) and text[start:end].casefold() == target.casefold():
        target = text[start:end]
    return {"target": target, "start": start, "end": end}


@dataclass
class TableProfile:
    """What a first pass over a table found.

    Attributes:
        columns: The types of the values in each column.
        text_columns: Their names, as the table spells them. So is `target_column`.
        remarks: Warnings for the user.
        longest: The length of the longest cell, in characters.
        headings: The text columns' headings, by the first row that they apply to. Each file can have its own.
    """

    rows: int
    empty_rows: int
    skipped_rows: int
    columns: dict[str, Shape]
    text_columns: list[str]
    target_column: str | None
    remarks: list[str]
    longest: int
    headings: dict[int, Sequence[str | None]]


def profile_texts(texts: Texts, skip_bad_rows: bool) -> TableProfile:
    """Check every row before any time is spent on a model. Stop at bad ones, unless they may be skipped."""
    log = ReadingLog(texts.table.name)
    columns: dict[str, Shape] = {}
    headings: dict[int, Sequence[str | None]] = {}
    rows = empty = longest = 0
    for item in texts.items(log):
        rows += 1
        if item.text and item.headings != next(reversed(headings.values()), None):
            headings[rows if headings else 1] = item.headings
        longest = max(longest, *(len(cell) if isinstance(cell, str) else 0 for cell in item.cells.values()), 0)
        empty += not item.text.strip()
        for name, value in item.cells.items():
            if name not in columns:
                columns[name] = Shape()
            columns[name].add(value)

    faults, skipped = log.describe_bad_rows(), log.count_bad_rows()
    if faults and not rows:
        raise ValueError("\n".join([f"{skipped:,} of the rows cannot be read. No other rows are left.", *faults]))
    if faults and not skip_bad_rows:
        cure = f"Mend them, or pass {option('skip_bad_rows', True)} to leave them out."
        raise OptionError("skip_bad_rows", "\n".join([f"{skipped:,} of the rows cannot be read. {cure}", *faults]))
    if not rows:
        raise ValueError(f"{log.name} has no rows. Check that it was saved or copied in full.")
    # JSON has no header, and a row may leave out the key of an empty cell.
    check_columns(log.name, list(columns), texts.needs)
    try:
        text_columns = [find_column(columns, name) or name for name in texts.text_names]
        target_column = find_column(columns, *texts.target_names)
    except ValueError as error:
        raise ValueError(f"{log.name}: {error}") from None

    remarks = log.describe_notes()
    if faults:
        remarks += [f"Rows left out because they cannot be read: {skipped:,}.", *faults]
    return TableProfile(rows, empty, skipped, columns, text_columns, target_column, remarks, longest, headings)
