"""The text, name or list that a cell holds."""

import ast
import re
import warnings
from contextlib import suppress
from numbers import Number
from typing import Any

from tdbert.files.columns import Cells, find_column, is_blank
from tdbert.files.json_files import parse_json
from tdbert.files.quoting import quote
from tdbert.files.value_types import TooDeepError, check_depth

_STRING = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""", re.DOTALL)
# A list of strings as pandas saves it: ['a', 'b'], or ['a' 'b'] for an array, which Python would read as one string.
_STRINGS = re.compile(rf"\[\s*+(?:(?:{_STRING.pattern})[\s,]*+)*+\]", re.DOTALL)


def find_cell(row: Cells, *names: str) -> Any:
    """Return the cell under the first of these names that the row has, or `None` if it is blank or there is none."""
    column = find_column(row, *names)
    return None if column is None or is_blank(row[column]) else row[column]


def find_optional_cell(row: Cells, name: str) -> Any:
    """Like `find_cell`, but if several columns have this name, ignore them as unrelated instead of raising."""
    try:
        return find_cell(row, name)
    except ValueError:
        return None


def as_text(value: object, what: str) -> str | None:
    """Return the text that a cell holds, or `None` if it is blank. `what` is what an error calls it."""
    if is_blank(value):
        return None
    if isinstance(value, str):
        return value
    if isinstance(value, Number):  # A spreadsheet stores the target "2024" as a number.
        return str(value).removesuffix(".0")
    raise ValueError(
        f"the {what} is {quote(value)}, which is not text. In a spreadsheet, format the column as text and retype it."
    )


def as_name(value: object) -> str | None:
    """Return an id or a domain, which only has to tell rows apart, so a date will do."""
    if is_blank(value):
        return None
    return as_text(value, "name") if isinstance(value, Number) else str(value)


def as_list(value: object) -> list[Any] | None:
    """Return the list that a cell holds, or `None` if it holds a single value."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        value = _parse_list(value.strip())
    if isinstance(value, dict):
        # `datasets.Sequence` stores a list of objects as an object of lists.
        if all(isinstance(items, list) for items in value.values()) and len(set(map(len, value.values()))) == 1:
            return [dict(zip(value, items, strict=True)) for items in zip(*value.values(), strict=True)]
        return [value]
    return value if isinstance(value, list) else None


def _parse_list(text: str) -> object:
    """Read a list in JSON, or as Python prints it."""
    try:
        value = parse_json(text)
    except ValueError as error:
        value = None
        with suppress(SyntaxError, ValueError, TypeError, MemoryError, RecursionError), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Python warns of invalid escape sequences.
            source = f"[{','.join(_STRING.findall(text))}]" if _STRINGS.fullmatch(text) else text
            value = [list(item) if isinstance(item, tuple) else item for item in ast.literal_eval(source)]
        if value is None:
            if isinstance(error, TooDeepError):
                raise
            raise ValueError(f"{quote(text)} is not valid JSON. Write lists of targets with `json.dumps`.") from None
    check_depth([value])
    return value
