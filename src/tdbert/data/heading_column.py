"""Telling whether a labelled file's `heading` is the question that a text answers, or a title of its own."""

from collections import defaultdict
from collections.abc import Sequence

from tdbert.files.columns import Cells, Row, check_columns
from tdbert.files.reading_log import ReadingLog
from tdbert.modeling.headings import read_heading
from tdbert.options import option

from .cells import find_optional_cell
from .label_studio_exports import task_cells
from .read_options import ReadOptions

_COLUMN = "heading"
# A survey has few open questions. More shared headings than this are titles of reviews that were split into sentences.
_MOST_QUESTIONS = 30
_QUESTION_ENDS = ("?", "？", "؟", ":", "：")


def find_heading_column(rows: Sequence[Row], options: ReadOptions, log: ReadingLog) -> str | None:
    """Return the column that holds the texts' headings, if any. If it has to guess, it logs a note on its choice."""
    if options.heading_column is not None:
        if options.heading_column and rows:  # JSON has no header.
            keys = {key: None for _, row in rows for key in task_cells(row) or row}
            check_columns(log.name, list(keys), {"heading_column": [options.heading_column]})
        return options.heading_column or None
    if not options.is_free(_COLUMN):
        return None
    headed = [(line, row, heading) for line, row in rows if (heading := heading_in(task_cells(row) or row, _COLUMN))]
    if not headed:
        return None
    if all(_is_from_tdbert(row) for _, row, _ in headed):
        return _COLUMN
    answers = {
        (str([find_optional_cell(task_cells(row) or row, name) for name in options.text_columns]), heading)
        for _, row, heading in headed
        if read_heading(heading)
    }
    if not answers:
        return None
    if _are_questions(answers):
        cure = f"If it is not, pass {option('heading_column', '')}."
        log.note(headed[0][0], f"`heading` is read as the question that each text answers. {cure}")
        return _COLUMN
    cure = f"If they are the questions that the texts answer, pass {option('heading_column', _COLUMN)}."
    log.note(headed[0][0], f"`heading` is not read, because its values look like titles. {cure}")
    return None


def heading_in(cells: Cells, column: str | None) -> str | None:
    """Return a row's heading, or `None` if the cell is not text."""
    cell = find_optional_cell(cells, column) if column else None
    return cell if isinstance(cell, str) else None


def _is_from_tdbert(row: Cells) -> bool:
    """Whether a row is a whole record, as an exported corpus and a checked workbook give, or a task from `pick`."""
    task = task_cells(row)
    if task is not None:
        return isinstance(task.get("row"), int)
    return "ignored" in row or "annotated" in row


def _are_questions(answers: set[tuple[str, str]]) -> bool:
    """Whether the headings in most of these (text, heading) pairs look like survey questions.

    One does if it ends in "?" or ":". In a file with few headings, it also does if it has several texts, or if its
    text occurs under several headings.
    """
    texts_of, headings_of = defaultdict(set), defaultdict(set)
    for text, heading in answers:
        texts_of[heading].add(text)
        headings_of[text].add(heading)
    are_few = len(texts_of) <= _MOST_QUESTIONS

    def is_question(text: str, heading: str) -> bool:
        is_shared = len(texts_of[heading]) > 1 or len(headings_of[text]) > 1
        return heading.rstrip().endswith(_QUESTION_ENDS) or (are_few and is_shared)

    return 2 * sum(is_question(*answer) for answer in answers) > len(answers)
