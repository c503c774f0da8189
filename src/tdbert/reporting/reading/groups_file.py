"""The user's own file of targets that belong together."""

import re
from collections.abc import Iterator

from tdbert.files.columns import NoTableError, find_column, is_blank
from tdbert.files.quoting import quote
from tdbert.files.reading_log import ReadingLog
from tdbert.files.sources import EXCEL
from tdbert.files.tables import Table
from tdbert.reporting.spellings import fold

# Word turns a typed "-->" into U+F0E0, and "->" into a dash and ">".
_ARROW = re.compile(r"[→⟶⇒➔➜➡\uf0e0]\ufe0f?|[-=–—]+>")
_COMMAS = re.compile(r"[,;\t，、]")
_COMMENT = re.compile(r"\s#\s.*")  # Not the # of "C#" or of "room #2".
_WILDCARD = re.compile(r"(?<![\d*])\*|^[%^]|[^\W\d]%$")  # Not the star of "5* hotel".
_PADDING = ' \ufeff\u200b\x1a"“”,;'
_COLUMNS = {"target": ("target", "targets"), "group": ("group", "groups")}
_FORM = "Write each line as `waiter, staff -> service`, or save a table with the columns `target` and `group`."


def read_groups(table: Table) -> dict[str, str]:
    """Return the group of each target that the file names. A group's name is one of its own targets."""
    log = ReadingLog(table.name)
    lines = []
    if table.suffix not in EXCEL:
        with table.open_text() as stream:
            lines = list(stream)
    is_typed = any(map(_ARROW.search, lines))
    groups: dict[str, str] = {}
    earlier: dict[str, tuple[str, int]] = {}
    for line, members, name in _typed(lines, log) if is_typed else _table(table, log):
        targets, name = [target for target in map(_trim, _COMMAS.split(members)) if target], _trim(name)
        if not targets or not name:
            raise ValueError(f"{log.where(line)}: {'the group' if targets else 'a target'} is missing. {_FORM}")
        if pattern := next((target for target in targets if _WILDCARD.search(target)), None):
            raise ValueError(f"{log.where(line)}: {quote(pattern)} looks like a pattern. List each target in full.")
        if len(targets) == 1 and _COMMAS.search(name):
            raise ValueError(f"{log.where(line)}: {quote(name)} looks like targets, not a group's name. {_FORM}")
        for target in (name, *targets):
            group, first = earlier.setdefault(fold(target), (name, line))
            if fold(group) != fold(name):
                raise ValueError(
                    f"{log.where(first, line)}: {quote(target)} is in both {quote(group)} and {quote(name)}. "
                    "Keep it in one. A group cannot be inside another: list its targets there instead."
                )
            groups[target] = earlier[fold(name)][0]
    log.stop_at_bad_rows()
    if not groups:
        raise ValueError(f"{table.name} has no groups. {_FORM}")
    return groups


def _typed(lines: list[str], log: ReadingLog) -> Iterator[tuple[int, str, str]]:
    for number, line in enumerate(lines, 1):
        sides, text = _ARROW.split(_COMMENT.sub("", line)), _trim(line)
        if not text or text.startswith("#"):
            continue
        if len(sides) != 2:
            raise ValueError(f"{log.where(number)}: {quote(text)} needs exactly one arrow. {_FORM}")
        yield number, sides[0], sides[1]


def _table(table: Table, log: ReadingLog) -> Iterator[tuple[int, str, str]]:
    try:
        for line, row in table.rows(_COLUMNS, log):
            cells = (row.get(find_column(row, *names) or "") for names in _COLUMNS.values())
            members, name = ("" if is_blank(cell) else str(cell) for cell in cells)
            yield line, members, name
    except NoTableError:  # Its message suggests flags and formats that apply only to labelled data.
        raise ValueError(f"{table.name} has no arrows, and no header with `target` and `group`. {_FORM}") from None


def _trim(text: str) -> str:
    return " ".join(text.split()).strip(_PADDING)
