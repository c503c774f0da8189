"""The texts to adapt on, with their ratings."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from tdbert.files.columns import find_column
from tdbert.modeling.markup import SeenText

from .ratings import Ratings
from .texts import Item, Texts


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
        self._ratings = Ratings()
        self.needs |= {"rating_column": [self.rating_column]} if self.rating_column else {}

    def __iter__(self) -> Iterator[Review]:
        return (
            Review(SeenText(item.text).text, self._rating(item.cells)) for item in self.items() if item.text.strip()
        )

    def _item(self, line: int, cells: dict[str, Any]) -> Item:
        self._rating(cells)
        return super()._item(line, cells)

    def _rating(self, cells: dict[str, Any]) -> float:
        column = self.rating_column and find_column(cells, self.rating_column)
        return self._ratings(cells[column]) if column else math.nan
