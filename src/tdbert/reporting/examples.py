"""Choosing the statements to quote for each reason."""

from typing import NamedTuple

import pandas as pd

from .reading.rows import plain
from .reading.statements import quote_span
from .spellings import fold

_CANDIDATES, _OF_ONE_WORDING, _EXAMPLES = 20, 5, 5
# A statement whose closeness is this far below the best may make a different point, and is never quoted.
_MARGIN = 0.12
# Subtracted from the merit of a quote that only repeats the reason's name.
_NAME_PENALTY = 0.3
# Quotes of these lengths tell more than a name, and are still read at a glance.
_SHORTEST, _LONGEST = 45, 140


class Examples(NamedTuple):
    """Indexes of `opinions`, the best first, and the quote from the best one."""

    opinions: list[int]
    quote: str


def choose_examples(opinions: pd.DataFrame, reviews: pd.DataFrame) -> dict[str, Examples]:
    """Among the statements closest to each reason, prefer those that the model is sure of, and that add to its name."""
    closest = opinions[opinions.reason.notna()].sort_values("closeness", ascending=False, kind="stable")
    closest = closest.drop_duplicates(["reason", "review"])
    closest = closest.groupby(["reason", "statement"], observed=True).head(_OF_ONE_WORDING)
    closest = closest.groupby("reason", observed=True).head(_CANDIDATES)
    texts = reviews.text.take(closest.review)
    quotes = [
        plain(text[slice(*quote_span(text, start, end))])
        for text, start, end in zip(texts, closest.start, closest.end, strict=True)
    ]
    lengths = pd.Series(list(map(len, quotes)), closest.index, float)
    is_name = pd.Series(
        [fold(quote) == fold(name) for quote, name in zip(quotes, closest.reason, strict=True)], closest.index, bool
    )
    # A quote that only repeats the name is always the closest, so the margin is measured from the best of the others.
    nearest = closest.closeness.mask(is_name).groupby(closest.reason, observed=True).transform("max")
    is_far = closest.closeness < nearest - _MARGIN
    misfit = (_SHORTEST - lengths).clip(lower=0) + (lengths - _LONGEST).clip(lower=0)
    merit = closest.closeness + 0.1 * closest.score.fillna(0) - misfit / 300 - _NAME_PENALTY * is_name
    best = closest[["reason"]].assign(quote=quotes, merit=merit)[~is_far]
    best = best.sort_values("merit", ascending=False, kind="stable")
    return {
        name: Examples(rows.index[:_EXAMPLES].tolist(), rows.quote.iloc[0])
        for name, rows in best.groupby("reason", observed=True)
    }
