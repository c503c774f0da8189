"""The two tables as compressed columns, which `tables.js` unpacks.

The columns that are counted cover every review, so counts are exact even if the page holds only a sample of the texts.
"""

import base64
import gzip
import json

import pandas as pd

from tdbert.reporting.result import Report

from .word_forms import find_word_forms

_COUNTED = ("reason", "topic", "target", "sentiment", "target_sentiment")
_MARKED = ("start", "end", "target_start", "target_end", "explained", "doubtful")


def pack_counts(report: Report) -> str:
    """Return what is needed to count any reviews. Opinions are in the order of their reviews."""
    reviews, opinions = report.reviews, _by_review(report.opinions)
    return _compress(
        {
            "reviews": {
                "rating": _values(reviews.rating),
                "period": _categories(reviews.period),
                "groups": [[each.name, _categories(reviews[each.column])] for each in report.comparisons],
            },
            "opinions": {
                "review": _values(opinions.review),
                **{name: _categories(opinions[name]) for name in _COUNTED},
            },
        }
    )


def pack_texts(report: Report, held: pd.Index) -> str:
    """Return what is needed to show and search the `held` reviews, and to mark their opinions."""
    reviews = report.reviews.loc[held]
    opinions = _by_review(report.opinions[report.opinions.review.isin(held)])
    return _compress(
        {
            "reviews": {
                "review": held.tolist(),
                "date": _values(reviews.date.dt.strftime("%Y-%m-%d")),
                **{name: _values(reviews[name]) for name in ("row", "text", "language")},
            },
            "opinions": {
                "closeness": _values(opinions.closeness.astype(float).round(2)),
                **{name: _values(opinions[name]) for name in _MARKED},
            },
            "wordForms": find_word_forms(reviews, [reason.name for reason in report.reasons], report.language),
        }
    )


def _by_review(opinions: pd.DataFrame) -> pd.DataFrame:
    return opinions.sort_values("review", kind="stable")


def _values(column: pd.Series) -> list[object]:
    return list(column.astype(object).where(column.notna(), None).tolist())


def _categories(column: pd.Series) -> dict[str, list[object]]:
    codes = column.cat.codes.astype("Int32")
    return {"names": column.cat.categories.tolist(), "codes": _values(codes.mask(codes < 0))}


def _compress(columns: object) -> str:
    text = json.dumps(columns, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(errors="replace"), compresslevel=6, mtime=0)).decode()
