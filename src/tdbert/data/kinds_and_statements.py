"""Reading opinions' kinds and statements. Files also have columns of those names that mean something else."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from tdbert.dataset_scripts.records import Entry, StatedOpinion, StatedSpan
from tdbert.files.columns import Cells, fold_name
from tdbert.files.reading_log import ReadingLog
from tdbert.modeling.schema import KINDS

from .cells import find_cell, find_optional_cell
from .opinion_spans import statement_places
from .read_options import ReadOptions
from .target_spans import as_number

_OTHER_KINDS = f"`kind` is not read, because its values are not an opinion's kinds: {', '.join(KINDS)}."
_OTHER_STATEMENTS = "`statement` is not read, because most of its values are not parts of the text around an opinion."


def with_kind_and_statement(opinion: StatedOpinion, cells: Cells, options: ReadOptions) -> StatedOpinion:
    """Add the `kind` and `statement` of a row, or of an item in a list of opinions. They are validated later."""

    def read(name: str) -> Any:
        cell = find_optional_cell(cells, name)
        return cell if cell is not None and options.is_free(name) else None

    kind, words, start, end = map(read, ("kind", "statement", "statement_start", "statement_end"))
    if isinstance(words, dict):
        words, start, end = (find_cell(words, name) for name in ("text", "start", "end"))
    statement = StatedSpan(words if isinstance(words, str) else None, as_number(start), as_number(end))
    return opinion._replace(kind=fold_name(kind) or None, statement=None if statement == (None,) * 3 else statement)


def drop_unrelated_columns(entries: Sequence[Entry], log: ReadingLog) -> Sequence[Entry]:
    """Ignore a file's `kind` or `statement` column if its values show that it means something else.

    If the column is kept, an invalid value in it later makes a bad row.
    """
    stated = [
        (entry.text, item.line, opinion) for entry in entries for item in entry.annotations for opinion in item.opinions
    ]
    kinds = [(line, opinion.kind) for _, line, opinion in stated if opinion.kind]
    has_kinds = _are_kinds(Counter(kind for _, kind in kinds))
    if not has_kinds:
        log.note(kinds[0][0], _OTHER_KINDS)
    statements = [(line, _is_statement(text, opinion)) for text, line, opinion in stated if text and opinion.statement]
    has_statements = 2 * sum(fits for _, fits in statements) >= len(statements)
    if not has_statements:
        log.note(statements[0][0], _OTHER_STATEMENTS)
    if has_kinds and has_statements:
        return entries

    def kept(opinion: StatedOpinion) -> StatedOpinion:
        return opinion._replace(
            kind=opinion.kind if has_kinds else None, statement=opinion.statement if has_statements else None
        )

    return [
        entry._replace(
            annotations=[item._replace(opinions=list(map(kept, item.opinions))) for item in entry.annotations]
        )
        for entry in entries
    ]


def _are_kinds(counts: Counter[str]) -> bool:
    """Whether all the values are kinds, or most are and two different kinds occur.

    One kind among other values proves nothing: support tickets are sorted into "request" and "complaint" too.
    """
    known = [counts[kind] for kind in KINDS if counts[kind]]
    return sum(known) == counts.total() or (len(known) > 1 and 2 * sum(known) > counts.total())


def _is_statement(text: str, opinion: StatedOpinion) -> bool:
    if opinion.statement and isinstance(opinion.statement.start, int) and 0 <= opinion.statement.start < len(text):
        return True
    try:
        return bool(
            statement_places(text, opinion._replace(start=as_number(opinion.start), end=as_number(opinion.end)))
        )
    except ValueError:
        return False
