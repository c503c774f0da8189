"""Rows of JSON Lines files, and of JSON files that hold one list, by itself or within an object."""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from .columns import Needs, Row, unmet_needs, with_fields
from .findings import Findings, quote, quote_all
from .text_files import open_text
from .values import MAX_DEPTH, TOO_DEEP, check_depth


def read_json(path: Path, needs: Needs, findings: Findings, encoding: str | None) -> Iterator[Row]:
    """Give each object. Tools mix up `.json` and `.jsonl`, so the first line decides which this is."""
    listed = 0
    for number, value in _values(path, findings, encoding):
        rows = _listed(value, needs, findings.name) if isinstance(value, dict) else None
        if rows is not None:
            findings.unit = "item"
        for place, row in [(number, value)] if rows is None else enumerate(rows, listed + 1):
            try:
                if not isinstance(row, dict):
                    raise ValueError(f'{quote(row)} is not a JSON object. Write each row as {{"text": ..., ...}}.')
                check_depth(row)
            except ValueError as error:
                findings.bad(place, str(error))
            else:
                yield place, row
        listed += len(rows or ())


def parse_json(source: str) -> Any:
    """Parse JSON, raising only `ValueError`, also for a repeated key, whose first value would be lost."""
    try:
        return _DECODER.decode(source)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None


def _listed(value: dict[str, Any], needs: Needs, name: str) -> list[Any] | None:
    """Give the rows that an object only wraps, as an API's answer does, or `None` if it is a row itself."""
    wanted = dict(list(needs.items())[:1]) or {"text_column": ["text", "predictions"]}
    if not unmet_needs(with_fields(value, wanted), wanted) or "annotations" in value or "completions" in value:
        return None
    lists = dict(_lists_in(value, ""))
    tables = {
        key: own for key, own in lists.items() if any(not unmet_needs(with_fields(r, wanted), wanted) for r in own[:50])
    }
    if not needs and not any(isinstance(own, str) and own.count(" ") > 3 for own in value.values()):
        tables = tables or lists
    if len(tables) > 1:
        raise ValueError(f"{name} holds several lists of rows: {quote_all(tables)}. Save the one to read by itself.")
    return next(iter(tables.values()), None)


def _lists_in(value: dict[str, Any], prefix: str) -> Iterator[tuple[str, list[Any]]]:
    for key, own in value.items():
        if isinstance(own, list) and own and all(isinstance(item, dict) for item in own[:50]):
            yield prefix + key, own
        elif isinstance(own, dict) and prefix.count(".") < MAX_DEPTH:
            yield from _lists_in(own, f"{prefix}{key}.")


def _values(path: Path, findings: Findings, encoding: str | None) -> Iterator[tuple[int, Any]]:
    with open_text(path, findings.name, encoding) as stream:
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
                        f"{findings.name} is not valid JSON ({error}). It must hold one list of objects, or an object "
                        "on each line."
                    ) from None
                lines = ((n, line) for n, line in enumerate(rest.split("\n"), first[0] + 1) if line.strip())
            else:
                findings.unit = "item"  # Exports are often a single line.
                yield from enumerate(document if isinstance(document, list) else [document], 1)
                return
        for number, line in chain([first], lines):
            try:
                yield number, parse_json(line.lstrip("\ufeff"))
            except ValueError as error:
                cause = error.msg if isinstance(error, json.JSONDecodeError) else error
                fault = f"this is not valid JSON ({cause}). Put one whole object on each line."
                findings.bad(number, TOO_DEEP if error.args == (TOO_DEEP,) else fault)


def _without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        raise ValueError("an object has the same key twice")
    return result


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeated_keys)
