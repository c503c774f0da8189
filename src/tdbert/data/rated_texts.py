"""The texts to adapt on, with their ratings."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from tdbert.files.columns import Cells
from tdbert.modeling.markup import SeenText

from .cells import find_cell
from .rating_scale import find_codes
from .ratings import Ratings
from .texts import InputRow, Texts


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
        if self.rating_column:
            self.needs["rating_column"] = [self.rating_column]

    def __iter__(self) -> Iterator[Review]:
        counts = Counter(self._rating(item.cells) for item in self.items()) if self.rating_column else Counter()
        rated = Counter({rating: count for rating, count in counts.items() if not math.isnan(rating)})
        codes = find_codes(rated) if rated else set()
        for item in self.items():
            if item.text.strip():
                rating = self._rating(item.cells)
                yield Review(SeenText(item.text).text, math.nan if rating in codes else rating)

    def _item(self, line: int, cells: Cells) -> InputRow:
        self._rating(cells)  # Raises if the rating is unreadable, which makes the row bad.
        return super()._item(line, cells)

    def _rating(self, cells: Cells) -> float:
        return self._ratings(find_cell(cells, self.rating_column)) if self.rating_column else math.nan
