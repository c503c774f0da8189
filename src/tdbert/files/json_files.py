"""Rows of JSON Lines files, and of JSON files that hold one list."""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from .columns import Row
from .findings import Findings, quote
from .text_files import open_text


def read_json(path: Path, findings: Findings, encoding: str | None) -> Iterator[Row]:
    """Give each object. Tools mix up `.json` and `.jsonl`, so the first line decides which this is."""
    for number, value in _values(path, findings, encoding):
        if isinstance(value, dict):
            yield number, value
        else:
            findings.bad(number, f'{quote(value)} is not a JSON object. Write each row as {{"text": ..., ...}}.')


def parse_json(source: str) -> Any:
    """Parse JSON, raising only `ValueError`, also for a repeated key, whose first value would be lost."""
    try:
        return _DECODER.decode(source)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _values(path: Path, findings: Findings, encoding: str | None) -> Iterator[tuple[int, Any]]:
    with open_text(path, findings.name, encoding) as stream:
        lines = ((number, line) for number, line in enumerate(stream, 1) if not line.isspace())
        if (first := next(lines, None)) is None:
            return
        if first[1].lstrip().startswith("[") or first[1].strip() == "{":
            source = "\n" * (first[0] - 1) + first[1] + stream.read()
            try:
                document = parse_json(source)
            except ValueError as error:
                raise ValueError(
                    f"{findings.name} is not valid JSON ({error}). It must hold one list of objects, or an object "
                    "on each line."
                ) from None
            findings.unit = "item"  # Exports are often a single line.
            yield from enumerate(document if isinstance(document, list) else [document], 1)
            return
        for number, line in chain([first], lines):
            try:
                yield number, parse_json(line.lstrip("\ufeff"))
            except ValueError as error:
                cause = error.msg if isinstance(error, json.JSONDecodeError) else error
                findings.bad(number, f"this is not valid JSON ({cause}). Put one whole object on each line.")


def _without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        raise ValueError("an object has the same key twice")
    return result


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeated_keys)
