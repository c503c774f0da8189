"""The texts to adapt on, with their ratings."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from tdbert.files.columns import find_column, is_blank
from tdbert.files.findings import quote

from .texts import Item, Texts

# "1,000" is not taken for 1. Nor is "4/5" for 4, since the next row may say "8/10".
_RATING = re.compile(r"\s*([-+]?\d+(?:\.\d+|,\d\d?)?(?:e[-+]?0?\d)?)\s*(?:stars?)?\s*", re.IGNORECASE)


class Review(NamedTuple):
    """A text, and its rating or NaN."""

    text: str
    rating: float


@dataclass
class Reviews(Texts):
    """A table that is read as `predict` reads it, except that a row with an unreadable rating is bad."""

    rating_column: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.needs |= {"rating_column": [self.rating_column]} if self.rating_column else {}

    def __iter__(self) -> Iterator[Review]:
        return (Review(item.text, self._rating(item.cells)) for item in self.items() if item.text.strip())

    def _item(self, line: int, cells: dict[str, Any]) -> Item:
        self._rating(cells)
        return super()._item(line, cells)

    def _rating(self, cells: dict[str, Any]) -> float:
        column = self.rating_column and find_column(cells, self.rating_column)
        if not column or is_blank(cells[column]):
            return math.nan
        if not (match := _RATING.fullmatch(str(cells[column]))):
            raise ValueError(f"the rating is {quote(cells[column])}. Make it a number such as 4 or 4.5, or empty.")
        return float(match[1].replace(",", "."))
