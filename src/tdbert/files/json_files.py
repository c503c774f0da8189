"""Rows of JSON Lines files, and of JSON files that hold one list, by itself or within an object."""

import json
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from .columns import TEXT_NAMES, Cells, Needs, Row, unmet_needs, with_fields
from .quoting import quote, quote_all
from .reading_log import ReadingLog
from .text_files import open_text
from .value_types import MAX_DEPTH, TOO_DEEP, TooDeepError, check_depth

# An object with one of these keys is a row, and not a wrapper around a list of rows.
_LISTS_OF_A_ROW = {"targets", "entities", "label", "labels", "spans", "annotations", "completions", "predictions"}


def read_json(path: Path, needs: Needs, log: ReadingLog, encoding: str | None) -> Iterator[Row]:
    """Yield each object. Tools mix up `.json` and `.jsonl`, so the first line decides which this is."""
    values = _values(path, log, encoding)
    first = list(islice(values, 2))
    if len(first) == 1:
        _, document = first[0]
        if wrapped := _wrapped_rows(document, needs, log.name):
            key, items = wrapped
            log.unit, first = "item", list(enumerate(items, 1))
            log.note(1, f"this and the other items of the list {key!r} are the rows.")
    for number, row in chain(first, values):
        try:
            if not isinstance(row, dict):
                raise ValueError(f'{quote(row)} is not a JSON object. Write each row as {{"text": ..., ...}}.')
            check_depth(row)
        except ValueError as error:
            log.bad(number, str(error))
        else:
            yield number, row


def parse_json(source: str) -> Any:
    """Parse JSON, raising only `ValueError`, also for a repeated key, whose first value would be lost."""
    try:
        return _DECODER.decode(source)
    except RecursionError:
        raise TooDeepError(TOO_DEEP) from None


def _wrapped_rows(document: object, needs: Needs, name: str) -> tuple[str, list[Cells]] | None:
    """Return the key and the rows of a wrapper such as {"reviews": [...]}, or `None` if the object is itself a row."""
    if not isinstance(document, dict) or document.keys() & _LISTS_OF_A_ROW:
        return None
    # A row is recognised by its text columns, or else by the first required column.
    identifying = [need for need in needs if need.startswith("text_column")] or list(needs)[:1]
    wanted = {need: needs[need] for need in identifying} or {"text_column": [*TEXT_NAMES, "predictions"]}

    def is_row(row: Cells) -> bool:
        return not unmet_needs(with_fields(row, wanted), wanted)

    lists = dict(_lists_in(document, ""))
    if is_row({key: value for key, value in document.items() if key not in lists}):
        return None
    tables = {key: items for key, items in lists.items() if any(map(is_row, items[:50]))}
    if not needs and not any(isinstance(value, str) and value.count(" ") > 3 for value in document.values()):
        tables = tables or lists
    if len(tables) > 1:
        raise ValueError(f"{name} holds several lists of rows: {quote_all(tables)}. Save the one to read by itself.")
    return next(iter(tables.items()), None)


def _lists_in(fields: Cells, prefix: str) -> Iterator[tuple[str, list[Cells]]]:
    for key, value in fields.items():
        if isinstance(value, list) and value and all(isinstance(item, dict) for item in value[:50]):
            yield prefix + key, value
        elif isinstance(value, dict) and prefix.count(".") < MAX_DEPTH:
            yield from _lists_in(value, f"{prefix}{key}.")


def _values(path: Path, log: ReadingLog, encoding: str | None) -> Iterator[tuple[int, object]]:
    with open_text(path, log.name, encoding) as stream:
        lines = ((number, line) for number, line in enumerate(stream, 1) if not line.isspace())
        start, first = next(lines, (0, ""))
        if not first:
            return
        opening = first.strip()
        if opening.startswith("[") or (opening.startswith("{") and opening.endswith(("{", "[", ","))):
            rest = stream.read()
            try:
                document = parse_json("\n" * (start - 1) + first + rest)
            except ValueError as error:
                if opening.startswith("[") or not opening.endswith(","):
                    raise ValueError(
                        f"{log.name} is not valid JSON ({error}). It must hold one list of objects, or an object "
                        "on each line."
                    ) from None
                lines = ((number, line) for number, line in enumerate(rest.split("\n"), start + 1) if line.strip())
            else:
                log.unit = "item"  # Exports are often a single line.
                yield from enumerate(document if isinstance(document, list) else [document], 1)
                return
        for number, line in chain([(start, first)], lines):
            try:
                yield number, parse_json(line.lstrip("\ufeff"))
            except TooDeepError:
                log.bad(number, TOO_DEEP)
            except ValueError as error:
                cause = error.msg if isinstance(error, json.JSONDecodeError) else error
                log.bad(number, f"this is not valid JSON ({cause}). Put one whole object on each line.")


def _without_repeated_keys(pairs: list[tuple[str, object]]) -> Cells:
    result = dict(pairs)
    if len(result) < len(pairs):
        raise ValueError("an object has the same key twice")
    return result


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeated_keys)
