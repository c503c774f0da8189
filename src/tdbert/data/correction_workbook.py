"""The workbook in which a person corrects a model's answers: writing it, and reading it back as labelled rows."""

import json
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from tdbert.files.columns import Cells, Row, fold_name, is_blank
from tdbert.files.quoting import quote
from tdbert.files.reading_log import ReadingLog
from tdbert.files.writing_excel import new_workbook
from tdbert.modeling.schema import CONFLICT, KINDS, Span, span_of
from tdbert.modeling.spans import find_mentions

from .cells import as_text
from .label_set import label_key
from .labelled_rows import PARTIAL_COLUMN
from .picking import Picked, opinion_fields

_NOTHING = "none"
_INSTRUCTIONS = (
    f'Correct each row, or choose "{_NOTHING}" as the label of one that should not be there, and put yes under '
    "checked. For anything missed, insert a row below, with the same row number, and type its words as the text has "
    "them. A text is used once all its rows are checked."
)
_IDENTIFYING_COLUMNS = ["row", "text", "target", "opinion", "label", "checked"]
_SUGGESTED = "suggested"
_COLUMNS = ["row", "heading", "text", "target", "opinion", "label", "kind", "statement", "checked", _SUGGESTED]
_ON_STATEMENTS = (
    " A statement is the shortest part of the text that makes the point. It and the kind may be left empty."
)
_LONGEST_SUGGESTION = 150
_YES = {"yes", "y", "x", "true", "1", "ok", "✓", "✔"}
_NO = {"no", "n", "false", "0", ""}


class _Suggestion(NamedTuple):
    """The model's prediction for a row, stored as a JSON list in the hidden `suggested` column.

    A user may sort the rows without that column, so a span is trusted only if it still matches the row's words.
    """

    text_checksum: int | None = None
    target: Span | None = None
    opinion: Span | None = None
    is_implied: bool = False
    has_opinions: bool = False
    is_partial: bool = False
    statement: Span | None = None


class _Text(NamedTuple):
    text: str = ""
    heading: str = ""


def write_workbook(picked: Sequence[Picked], labels: Sequence[str], has_opinions: bool, path: Path) -> None:
    """Write a row for each opinion, for each target that has none, and for each text that has neither."""
    absent = {"kind", "statement"} - opinion_fields(picked)
    if not any(text.heading for text in picked):
        absent.add("heading")
    columns = [name for name in _COLUMNS if name not in absent]
    rows = [[cells.get(name) for name in columns] for text in picked for cells in _rows_of(text, has_opinions)]
    instructions = _INSTRUCTIONS if "statement" in absent else _INSTRUCTIONS + _ON_STATEMENTS
    with new_workbook(path) as book:
        sheet = book.add("To check", columns, rows, title_line=instructions)
        for name, choices in (("label", [*labels, _NOTHING]), ("kind", list(KINDS)), ("checked", ["yes", "no"])):
            if name in columns:
                book.add_choices(sheet, columns.index(name), 2 * len(rows) + 100, choices)
        for name in [_SUGGESTED] if has_opinions else [_SUGGESTED, "opinion"]:
            sheet.set_column(columns.index(name), columns.index(name), None, None, {"hidden": True})


def _rows_of(picked: Picked, has_opinions: bool) -> Iterator[Cells]:
    row, text, predictions, is_partial, heading = picked
    checksum = zlib.crc32(f"{heading or ''}{text}".encode(errors="replace"))
    for item in predictions or [{}]:
        for opinion in item.get("opinions") or [{}]:
            parts = item, opinion, opinion.get("statement") or {}
            target, words, statement = (None if part.get("start") is None else span_of(part) for part in parts)
            is_implied = opinion.get("implied", False)
            hidden = _Suggestion(checksum, target, words, is_implied, has_opinions, is_partial, statement)
            yield {
                "row": row,
                "heading": heading,
                "text": text,
                "target": item.get("target"),
                "opinion": opinion.get("text"),
                "label": (opinion or item).get("label", _NOTHING),
                "kind": opinion.get("kind"),
                "statement": statement and text[slice(*statement)],
                _SUGGESTED: json.dumps(hidden),
            }


def checked_rows(rows: list[Row], log: ReadingLog) -> Iterator[Row]:
    """Yield a record for each text of a `pick` workbook whose rows are all checked. Other tables pass unchanged."""
    first = _cells(rows[0][1]) if rows else {}
    if not (first.keys() >= set(_IDENTIFYING_COLUMNS) or _suggestion(first).text_checksum is not None):
        yield from rows
        return
    if missing := [name for name in ("text", "target", "label", "checked") if name not in first]:
        raise ValueError(f"{log.name} is from `tdbert pick`, but has no column {missing[0]!r}. Put it back.")
    used = 0
    for (text, heading), text_rows in _by_text(rows, log).items():
        line, edited = min(text_rows), list(text_rows.values())
        try:
            checks = list(map(_is_checked, edited))
            if all(checks):
                used += 1
                is_partial = any(_suggestion(cells).is_partial for cells in edited)
                record = {"text": text, "heading": heading, "targets": _targets(text, edited), "ignored": []}
                yield line, {**record, PARTIAL_COLUMN: is_partial}
            else:
                which = "only some" if any(checks) else "none"
                log.note(line, f"texts left out because {which} of their rows are checked: {{count}}.")
        except ValueError as error:
            log.bad(line, str(error))
    if not (used or log.bad_rows):
        raise ValueError(f"{log.name} has no text whose rows are all checked. Put yes under `checked`.")


def _cells(row: Cells) -> Cells:
    return {fold_name(name): "" if is_blank(cell) else cell for name, cell in row.items()}


def _suggestion(cells: Cells) -> _Suggestion:
    with suppress(ValueError, TypeError):
        fields = json.loads(str(cells.get(_SUGGESTED))[:_LONGEST_SUGGESTION])
        if isinstance(fields, list) and len(fields) in (5, 6, 7):  # Earlier workbooks lack the last ones.
            return _Suggestion(*fields)
    return _Suggestion()


def _by_text(rows: Sequence[Row], log: ReadingLog) -> dict[_Text, dict[int, Cells]]:
    """Group the rows by text, as {text: {line: cells}}.

    A row with no text takes the text that has the same `row` number or, with no number, that of the row above.
    """
    sheet = [(line, _cells(row)) for line, row in rows]
    sheet = [(line, cells) for line, cells in sheet if any(cells.values())]
    written = [(str(cells.get("row", "")), _text_of(cells)) for _, cells in sheet if cells["text"]]
    headed = {(number, text.text): text for number, text in written if text.heading}
    numbered = {number: headed.get((number, text.text), text) for number, text in written}
    texts: dict[_Text, dict[int, Cells]] = {}
    first_versions: dict[tuple[str, str], _Text] = {}
    text, number_above = _Text(), ""
    for line, cells in sheet:
        number, checksum = str(cells.get("row", "")), _suggestion(cells).text_checksum
        if not (cells["text"] or number or cells["target"] or cells.get("opinion")):
            log.bad(line, "nothing says which text this row is about. Give it that text's number under `row`.")
            continue
        typed = _text_of(cells)
        inherited = text if number in ("", number_above) else numbered.get(number, _Text())
        # Somebody who adds a row may copy its text, and not its heading.
        is_added = not typed.text or (checksum is None and not typed.heading and typed.text == inherited.text)
        text = inherited if is_added else typed
        number_above = number or number_above
        if checksum is not None and first_versions.setdefault((number, str(checksum)), text) != text:
            log.bad(line, "its text or heading was changed in only some of its rows. Make them the same.")
            text = first_versions[number, str(checksum)]
        texts.setdefault(text, {})[line] = cells
    return texts


def _text_of(cells: Cells) -> _Text:
    return _Text(str(cells["text"]), str(cells.get("heading", "")))


def _is_checked(cells: Cells) -> bool:
    """Whether a row is checked. A blank counts in an added row: one with no suggestion, and no number or no text."""
    if (answer := fold_name(cells["checked"])) not in _YES | _NO:
        raise ValueError(f"`checked` is {quote(cells['checked'])}. Make it yes, or leave it empty.")
    return answer in _YES or not (answer or cells.get(_SUGGESTED) or (cells.get("row") and cells["text"]))


def _matching_span(text: str, span: Span | None, words: str | None) -> Span | None:
    """Return a suggested span if the text there is still `words`, ignoring case and spacing."""
    with suppress(ValueError, TypeError):  # The hidden cell may have been edited.
        if span and words:
            start, end = span
            return (start, end) if text[start:end].casefold().split() == words.casefold().split() else None
    return None


def _statement(text: str, cells: Cells, suggested: _Suggestion, words: str | None) -> Cells | str | None:
    """Return a row's statement. A suggested one is dropped if the opinion was changed to words outside it."""
    typed = str(cells.get("statement", ""))
    if not (span := _matching_span(text, suggested.statement, typed)):
        return typed or None
    is_kept = _matching_span(text, suggested.opinion, words) or not words or find_mentions(typed, words)
    return {"start": span[0], "end": span[1]} if is_kept else None


def _is_still_implied(text: str, suggested: _Suggestion, words: str | None) -> bool:
    """Whether an opinion is implied: it has no words, or was suggested as implied and only shortened or extended."""
    if not words:
        return True
    with suppress(TypeError):  # The hidden cell may have been edited.
        event = text[slice(*suggested.opinion)] if suggested.is_implied and suggested.opinion else ""
        return bool(event and (find_mentions(event, words) or find_mentions(words, event)))
    return False


def _targets(text: str, rows: Sequence[Cells]) -> list[Cells]:
    targets: dict[Span | str | int, dict[str, Any]] = {}
    suggestions = list(map(_suggestion, rows))
    has_opinions = any(suggestion.has_opinions for suggestion in suggestions)
    for number, (cells, suggested) in enumerate(zip(rows, suggestions, strict=True)):
        term, words, label = (as_text(cells.get(name), name) for name in ("target", "opinion", "label"))
        was_empty = suggested.text_checksum is not None and not (suggested.target or suggested.opinion)
        if fold_name(label) == _NOTHING and was_empty and (term or words):
            raise ValueError(f"the label of {quote(term or words)} is still {_NOTHING}. Choose one.")
        if fold_name(label) == _NOTHING or not (term or words or label):
            continue
        # A typed target is the one that the model found, if it found just one with those words.
        alike = {_matching_span(text, suggestion.target, term) for suggestion in suggestions} - {None}
        span = _matching_span(text, suggested.target, term) or (alike.pop() if len(alike) == 1 else None)
        place = {"start": span[0], "end": span[1]} if span else {"target": term}
        target = targets.setdefault(span or (fold_name(term) if term else number), {**place, "label": label})
        target["label"] = label if label_key(target["label"] or "") == label_key(label or "") else CONFLICT
        opinion: Cells = {"text": words, "implied": _is_still_implied(text, suggested, words)}
        if span := _matching_span(text, suggested.opinion, words):
            opinion = {"start": span[0], "end": span[1], "implied": suggested.is_implied}
        opinion["statement"] = _statement(text, cells, suggested, words)
        if opinion["implied"] and suggested.statement and not opinion["statement"]:
            # Training takes an implied opinion with no statement for a guessed clause, and masks it out of the loss.
            opinion["statement"] = words
        # A request is negative, so that kind is out of date if the label was changed to neutral or positive.
        is_stale = fold_name(cells.get("kind")) == "request" and label_key(label or "") in ("neutral", "positive")
        opinion["kind"] = None if is_stale else cells.get("kind")
        if words or not term or (opinion["statement"] and not suggested.opinion):
            target.setdefault("opinions", []).append(opinion | {"label": label})
        elif has_opinions:
            target.setdefault("opinions", [])
    return list(targets.values())
