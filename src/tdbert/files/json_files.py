"""Rows of JSON Lines files, and of JSON files that hold one list, by itself or within an object."""

import json
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from .columns import TEXT_NAMES, Needs, Row, unmet_needs, with_fields
from .quoting import quote, quote_all
from .reading_log import ReadingLog
from .text_files import open_text
from .value_types import MAX_DEPTH, TOO_DEEP, check_depth

_LISTS_OF_A_ROW = {"targets", "entities", "label", "labels", "spans", "annotations", "completions", "predictions"}


def read_json(path: Path, needs: Needs, log: ReadingLog, encoding: str | None) -> Iterator[Row]:
    """Give each object. Tools mix up `.json` and `.jsonl`, so the first line decides which this is."""
    values = _values(path, log, encoding)
    first = list(islice(values, 2))
    if len(first) == 1 and isinstance(first[0][1], dict) and (found := _listed(first[0][1], needs, log.name)):
        log.unit, first = "item", list(enumerate(found[1], 1))
        log.note(
            1, f"this and the other items of the list {found[0]!r} are the rows.".replace("{", "{{").replace("}", "}}")
        )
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
        raise ValueError(TOO_DEEP) from None


def _listed(value: dict[str, Any], needs: Needs, name: str) -> tuple[str, list[Any]] | None:
    """Give the name and rows of the list that a file's one object only wraps, or `None` if that is a row itself."""
    wanted = {flag: own for flag, own in needs.items() if flag.startswith("text_column")} or dict(
        list(needs.items())[:1]
    )
    wanted = wanted or {"text_column": [*TEXT_NAMES, "predictions"]}

    def is_row(row: dict[str, Any]) -> bool:
        return not unmet_needs(with_fields(row, wanted), wanted)

    lists = {key: own for key, own in _lists_in(value, "") if key not in _LISTS_OF_A_ROW}
    if is_row({key: own for key, own in value.items() if key not in lists}) or value.keys() & _LISTS_OF_A_ROW:
        return None
    tables = {key: own for key, own in lists.items() if any(map(is_row, own[:50]))}
    if not needs and not any(isinstance(own, str) and own.count(" ") > 3 for own in value.values()):
        tables = tables or lists
    if len(tables) > 1:
        raise ValueError(f"{name} holds several lists of rows: {quote_all(tables)}. Save the one to read by itself.")
    return next(iter(tables.items()), None)


def _lists_in(value: dict[str, Any], prefix: str) -> Iterator[tuple[str, list[Any]]]:
    for key, own in value.items():
        if isinstance(own, list) and own and all(isinstance(item, dict) for item in own[:50]):
            yield prefix + key, own
        elif isinstance(own, dict) and prefix.count(".") < MAX_DEPTH:
            yield from _lists_in(own, f"{prefix}{key}.")


def _values(path: Path, log: ReadingLog, encoding: str | None) -> Iterator[tuple[int, Any]]:
    with open_text(path, log.name, encoding) as stream:
        lines: Iterator[tuple[int, str]] = ((n, line) for n, line in enumerate(stream, 1) if not line.isspace())
        if (first := next(lines, None)) is None:
            return
        opening = first[1].strip()
        if opening.startswith("[") or (opening.startswith("{") and opening.endswith(("{", "[", ","))):
            rest = stream.read()
            try:
                document = parse_json("\n" * (first[0] - 1) + first[1] + rest)
            except ValueError as error:
                if opening.startswith("[") or not opening.endswith(","):
                    raise ValueError(
                        f"{log.name} is not valid JSON ({error}). It must hold one list of objects, or an object "
                        "on each line."
                    ) from None
                lines = ((n, line) for n, line in enumerate(rest.split("\n"), first[0] + 1) if line.strip())
            else:
                log.unit = "item"  # Exports are often a single line.
                yield from enumerate(document if isinstance(document, list) else [document], 1)
                return
        for number, line in chain([first], lines):
            try:
                yield number, parse_json(line.lstrip("\ufeff"))
            except ValueError as error:
                cause = error.msg if isinstance(error, json.JSONDecodeError) else error
                fault = f"this is not valid JSON ({cause}). Put one whole object on each line."
                log.bad(number, TOO_DEEP if error.args == (TOO_DEEP,) else fault)


def _without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        raise ValueError("an object has the same key twice")
    return result


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeated_keys)
