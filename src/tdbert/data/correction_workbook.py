"""The workbook in which a person corrects a model's answers: writing it, and reading it back as labelled rows."""

import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from tdbert.files.columns import Row, fold_name, is_blank
from tdbert.files.quoting import quote
from tdbert.files.reading_log import ReadingLog
from tdbert.files.writing_excel import new_workbook
from tdbert.modeling.schema import CONFLICT, span_of

from .cells import as_text
from .label_set import label_key
from .labelled_rows import PARTIAL_COLUMN
from .picking import Picked

_NOTHING = "none"
_INSTRUCTIONS = (
    f'Correct each row, or choose "{_NOTHING}" as the label of one that should not be there, and put yes under '
    "checked. For anything missed, insert a row below, with the same row number, and type its words as the text has "
    "them. A text is used once all its rows are checked."
)
_SHOWN = ["row", "text", "target", "opinion", "label", "checked"]
_SUGGESTED = "suggested"
_LONGEST_SUGGESTION = 100
_YES = {"yes", "y", "x", "true", "1", "ok", "✓", "✔"}
_NO = {"no", "n", "false", "0", ""}


class _Suggestion(NamedTuple):
    """The hidden cell of a row. Rows may be sorted without it, so a span holds only if it still has its words."""

    text_mark: int | None = None
    target: list[int] | None = None
    opinion: list[int] | None = None
    is_implied: bool = False
    has_opinions: bool = False
    is_partial: bool = False


def write_workbook(picked: Sequence[Picked], labels: Sequence[str], has_opinions: bool, path: Path) -> None:
    """Write a row for each opinion, for each target that has none, and for each text that has neither."""
    rows = []
    for row, text, predictions, is_partial in picked:
        pairs = [(item, own) for item in predictions for own in item.get("opinions") or [{}]] or [({}, {})]
        for item, own in pairs:
            cells = [item.get("target"), own.get("text"), (own or item).get("label", _NOTHING)]
            target, opinion = (None if each.get("start") is None else list(span_of(each)) for each in (item, own))
            mark = zlib.crc32(text.encode(errors="replace"))
            hidden = _Suggestion(mark, target, opinion, own.get("implied", False), has_opinions, is_partial)
            rows.append([row, text, *cells, None, json.dumps(hidden)])
    with new_workbook(path) as book:
        sheet = book.add("To check", [*_SHOWN, _SUGGESTED], rows, title_line=_INSTRUCTIONS)
        for name, choices in (("label", [*labels, _NOTHING]), ("checked", ["yes", "no"])):
            book.add_choices(sheet, _SHOWN.index(name), 2 * len(rows) + 100, choices)
        for column in (len(_SHOWN), *[_SHOWN.index("opinion")] * (not has_opinions)):
            sheet.set_column(column, column, None, None, {"hidden": True})


def checked_rows(rows: Iterable[Row], log: ReadingLog) -> Iterator[Row]:
    """Give a record for each text of such a workbook that is wholly checked. Other tables pass unchanged."""
    rows = list(rows)
    first = _cells(rows[0][1]) if rows else {}
    if not (first.keys() >= set(_SHOWN) or _suggestion(first).text_mark is not None):
        yield from rows
        return
    if missing := [name for name in ("text", "target", "label", "checked") if name not in first]:
        raise ValueError(f"{log.name} is from `tdbert pick`, but has no column {missing[0]!r}. Put it back.")
    used = 0
    for text, own in _by_text(rows, log).items():
        try:
            if all(checks := [_is_checked(cells) for _, cells in own]):
                used += 1
                edited = [cells for _, cells in own]
                is_partial = any(_suggestion(cells).is_partial for cells in edited)
                yield own[0][0], {"text": text, "targets": _targets(text, edited), PARTIAL_COLUMN: is_partial}
            else:
                which = "only some" if any(checks) else "none"
                log.note(own[0][0], f"texts left out because {which} of their rows are checked: {{count}}.")
        except ValueError as error:
            log.bad(own[0][0], str(error))
    if not (used or log.bad_rows):
        raise ValueError(f"{log.name} has no text whose rows are all checked. Put yes under `checked`.")


def _cells(row: dict[str, Any]) -> dict[str, Any]:
    return {fold_name(name): "" if is_blank(cell) else cell for name, cell in row.items()}


def _suggestion(cells: dict[str, Any]) -> _Suggestion:
    with suppress(ValueError, TypeError):
        fields = json.loads(str(cells.get(_SUGGESTED))[:_LONGEST_SUGGESTION])
        if isinstance(fields, list) and len(fields) in (5, 6):  # Earlier workbooks lack `is_partial`.
            return _Suggestion(*fields)
    return _Suggestion()


def _by_text(rows: Sequence[Row], log: ReadingLog) -> dict[str, list[Row]]:
    """A row with no text has that of its row number, or else of the row above."""
    sheet = [(line, cells) for line, row in rows if any((cells := _cells(row)).values())]
    numbered = {str(cells.get("row", "")): str(cells["text"]) for _, cells in sheet if cells["text"]}
    texts: dict[str, list[Row]] = {}
    wordings: dict[Any, str] = {}
    text = above = ""
    for line, cells in sheet:
        number, mark = str(cells.get("row", "")), _suggestion(cells).text_mark
        if not (cells["text"] or number or cells["target"] or cells.get("opinion")):
            log.bad(line, "nothing says which text this row is about. Give it that text's number under `row`.")
            continue
        text = str(cells["text"] or (text if number in ("", above) else numbered.get(number, "")))
        above = number or above
        if mark is not None and wordings.setdefault((number, str(mark)), text) != text:
            log.bad(line, "its text was changed in only some of its rows. Make them the same.")
            text = wordings[number, str(mark)]
        texts.setdefault(text, []).append((line, cells))
    return texts


def _is_checked(cells: dict[str, Any]) -> bool:
    """A row that somebody added has been looked at."""
    if (answer := fold_name(cells["checked"])) not in _YES | _NO:
        raise ValueError(f"`checked` is {quote(cells['checked'])}. Make it yes, or leave it empty.")
    return answer in _YES or not (answer or cells.get(_SUGGESTED) or (cells.get("row") and cells["text"]))


def _place(text: str, span: Any, words: str | None) -> tuple[int, int] | None:
    with suppress(ValueError, TypeError):
        start, end = span
        if words and text[start:end].casefold().split() == words.casefold().split():
            return start, end
    return None


def _targets(text: str, rows: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    targets: dict[Any, dict[str, Any]] = {}
    suggestions = list(map(_suggestion, rows))
    has_opinions = any(each.has_opinions for each in suggestions)
    for number, (cells, given) in enumerate(zip(rows, suggestions, strict=True)):
        target, words, label = (as_text(cells.get(name), name) for name in ("target", "opinion", "label"))
        was_empty = given.text_mark is not None and not (given.target or given.opinion)
        if fold_name(label) == _NOTHING and was_empty and (target or words):
            raise ValueError(f"the label of {quote(target or words)} is still {_NOTHING}. Choose one.")
        if fold_name(label) == _NOTHING or not (target or words or label):
            continue
        # A typed target is the one that the model found, if it found just one with those words.
        alike = {_place(text, each.target, target) for each in suggestions} - {None}
        span = _place(text, given.target, target) or (alike.pop() if len(alike) == 1 else None)
        place = {"start": span[0], "end": span[1]} if span else {"target": target}
        own = targets.setdefault(span or (fold_name(target) if target else number), {**place, "label": label})
        own["label"] = label if label_key(own["label"] or "") == label_key(label or "") else CONFLICT
        said: dict[str, Any]
        if span := _place(text, given.opinion, words):
            said = {"start": span[0], "end": span[1], "implied": given.is_implied}
        else:
            said = {"text": words} if words else {"implied": True}
        if words or not target:
            own.setdefault("opinions", []).append({**said, "label": label})
        elif has_opinions:
            own.setdefault("opinions", [])
    return list(targets.values())
