"""Converting the input's values to the types of an output format: Arrow, JSON or text."""

import base64
import datetime
import json
import math
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import chain

import pyarrow

# How deep a row may nest lists and objects. Parquet readers refuse nesting that is much deeper.
MAX_DEPTH = 32
TOO_DEEP = f"it has lists or objects nested more than {MAX_DEPTH} deep, which is the limit. Flatten or remove them."
# An object with more keys than this is a lookup table, not a record.
_MAX_FIELDS = 200
_ARROW_TYPES = {
    frozenset(): pyarrow.string(),
    frozenset({"str"}): pyarrow.string(),
    frozenset({"bool"}): pyarrow.bool_(),
    frozenset({"int"}): pyarrow.int64(),
    frozenset({"long"}): pyarrow.int64(),
    frozenset({"int", "long"}): pyarrow.int64(),
    frozenset({"float"}): pyarrow.float64(),
    frozenset({"int", "float"}): pyarrow.float64(),
    frozenset({"datetime"}): pyarrow.timestamp("us"),
    frozenset({"zoned"}): pyarrow.timestamp("us", "UTC"),
    frozenset({"date"}): pyarrow.date32(),
    frozenset({"time"}): pyarrow.time64("us"),
    frozenset({"timedelta"}): pyarrow.duration("us"),
}


class TooDeepError(ValueError):
    """A value is nested more than `MAX_DEPTH` deep."""


@dataclass
class Shape:
    """The types seen in a column.

    Arrow's own inference looks at one batch, and a later one may then fail or be rounded to fit.
    """

    kinds: set[str] = field(default_factory=set)
    items: "Shape | None" = None
    fields: dict[str, "Shape"] = field(default_factory=dict)

    def add(self, value: object) -> None:
        if value is None:
            return
        kind = type(value).__name__
        if type(value) is int and abs(value) > 2**53:  # Too long for a float to hold.
            kind = "long" if abs(value) < 2**63 else "other"
        elif type(value) is str and _encodable(value) != value:
            kind = "other"
        elif type(value) is datetime.datetime and value.tzinfo:
            kind = "zoned"
        elif type(value) is list:
            self.items = self.items or Shape()
            for item in value:
                self.items.add(item)
        elif type(value) is dict:
            for key, item in value.items():
                if (key in self.fields or len(self.fields) < _MAX_FIELDS) and _encodable(key) == key:
                    self.fields.setdefault(key, Shape()).add(item)
                else:
                    kind = "other"
        self.kinds.add(kind)

    def arrow_type(self) -> pyarrow.DataType | None:
        """Return the type that holds every value exactly, or `None` if only text can."""
        if self.kinds == {"list"} and self.items:
            inner = self.items.arrow_type()
            return None if inner is None else pyarrow.list_(inner)
        if self.kinds == {"dict"} and self.fields:
            types = {key: shape.arrow_type() for key, shape in self.fields.items()}
            return None if any(kind is None for kind in types.values()) else pyarrow.struct(types)
        return _ARROW_TYPES.get(frozenset(self.kinds))


def check_depth(row: Collection[object]) -> None:
    level = [row]
    for _ in range(MAX_DEPTH + 1):
        items = chain.from_iterable(outer.values() if isinstance(outer, dict) else outer for outer in level)
        level = [item for item in items if isinstance(item, dict | list | tuple)]
        if not level:
            return
    raise TooDeepError(TOO_DEEP)


def for_json(value: object) -> object:
    """Return a value that strict JSON holds: null for NaN, ISO 8601 for a date, Base64 for bytes, and else its text."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None if math.isnan(value) else str(value)
    if isinstance(value, dict):
        return {key: for_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(for_json, value))
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


def for_text(value: object) -> str | None:
    """Return a value as text, with lists and objects as JSON."""
    if (value := for_json(value)) is None:
        return None
    return _encodable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def _encodable(text: str) -> str:
    """Escape lone surrogates, which JSON input can hold and UTF-8 cannot."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
