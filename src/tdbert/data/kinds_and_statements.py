"""Reading opinions' kinds and statements. Files also have columns of those names that mean something else."""

from collections import Counter
from collections.abc import Sequence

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
    """Add what a row, or an item of a list of opinions, has under those names. Nothing is refused yet."""
    kind, words, start, end = (
        cell if (cell := find_optional_cell(cells, name)) is None or options.is_free(name) else None
        for name in ("kind", "statement", "statement_start", "statement_end")
    )
    if isinstance(words, dict):
        words, start, end = (find_cell(words, name) for name in ("text", "start", "end"))
    statement = StatedSpan(words if isinstance(words, str) else None, as_number(start), as_number(end))
    return opinion._replace(kind=fold_name(kind) or None, statement=None if statement == (None,) * 3 else statement)


def without_other_meanings(entries: Sequence[Entry], log: ReadingLog) -> Sequence[Entry]:
    """Drop a file's kinds, or its statements, if most are something else. Among real ones, a wrong one is a bad row."""
    stated = [
        (entry.text, item.line, said) for entry in entries for item in entry.annotations for said in item.opinions
    ]
    kinds = [(line, said.kind) for _, line, said in stated if said.kind]
    has_kinds = _are_kinds(Counter(kind for _, kind in kinds))
    if not has_kinds:
        log.note(kinds[0][0], _OTHER_KINDS)
    statements = [(line, _is_statement(text, said)) for text, line, said in stated if text and said.statement]
    has_statements = 2 * sum(fits for _, fits in statements) >= len(statements)
    if not has_statements:
        log.note(statements[0][0], _OTHER_STATEMENTS)
    if has_kinds and has_statements:
        return entries

    def kept(said: StatedOpinion) -> StatedOpinion:
        return said._replace(
            kind=said.kind if has_kinds else None, statement=said.statement if has_statements else None
        )

    return [
        entry._replace(
            annotations=[item._replace(opinions=list(map(kept, item.opinions))) for item in entry.annotations]
        )
        for entry in entries
    ]


def _are_kinds(counts: Counter[str]) -> bool:
    """One of the names alone proves nothing: tickets are sorted into "request" and "complaint" too."""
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
