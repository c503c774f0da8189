"""Checking a table of reviews before prediction, so that a wrong flag is refused without a long wait."""

import random
from collections import Counter

from tdbert.data.cells import find_cell
from tdbert.data.placeholders import is_no_answer
from tdbert.data.texts import Texts
from tdbert.files.columns import check_columns
from tdbert.files.quoting import quote_all
from tdbert.modeling.markup import SeenText
from tdbert.options import OptionError, option
from tdbert.reporting.request import Request

from .dates import check_since, read_dates
from .ratings import read_ratings
from .rows import is_total_row, plain

_SAMPLE = 2000


def check_reviews(texts: Texts, request: Request) -> list[str]:
    """Refuse dates and ratings that cannot be read, and give a random sample of the texts."""
    dates, ratings, columns = Counter[str](), Counter[str](), dict[str, object]()
    sample, seen, rng = list[str](), 0, random.Random(0)
    for item in texts.items():
        columns |= item.cells
        if is_total_row(item.text, item.cells.values()):
            continue
        for name, counts in ((request.date_column, dates), (request.rating_column, ratings)):
            if name:
                counts[plain(find_cell(item.cells, name))] += 1
        if not is_no_answer(item.text):
            seen += 1  # Reservoir sampling.
            if len(sample) < _SAMPLE:
                sample.append(item.text)
            elif (place := rng.randrange(seen)) < _SAMPLE:
                sample[place] = item.text
    if not columns:
        return []  # Predicting says why no row can be read.
    check_columns(texts.table.name, list(columns), texts.needs)
    if not sample:
        cure = f"Name the reviews' column with {option('text_column')}."
        raise OptionError("text_column", f"{texts.table.name} has no text in {quote_all(texts.text_names)}.", cure)
    if request.date_column:
        check_since(request.since, read_dates(dates, request.date_column, request.date_order)[0].values())
    if request.rating_column:
        read_ratings(ratings, request.rating_column, request.rating_scale)
    return [SeenText(text).text for text in sample]
