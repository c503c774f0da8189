"""The report's tables, as its CSV files have them. The workbook has them too."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd

from tdbert.files.value_types import for_text
from tdbert.files.writing_csv import guard

from .counting import count_reviews, list_reasons
from .result import Estimate, Report, Trend
from .target_tables import better_or_worse

_REASON_COLUMNS = ["reason", "kind", "topic", "reviews", "share", "effect", "effect_low", "effect_high", "trend"]
_REASON_COLUMNS += ["is_new", "example", "share_low", "share_high", "share_before", "share_recent", "trend_detail"]
_BLOCK = 20_000


def reasons_table(report: Report) -> pd.DataFrame:
    """Return a row for each reason, in the page's order."""
    rows = [
        {
            "reason": reason.name,
            "kind": reason.kind,
            "topic": reason.topic,
            "reviews": reason.reviews,
            "trend": reason.trend and reason.trend.direction,
            "is_new": reason.is_new,
            "example": reason.quote,
            **_estimate("share", reason.share),
            **_estimate("effect", reason.effect),
            **_change(reason.trend),
        }
        for reason in report.reasons
    ]
    return pd.DataFrame(rows, columns=_REASON_COLUMNS)


def topics_table(report: Report) -> pd.DataFrame:
    """Return a row for each topic, with what matters most at the top. `cost` is its share times the fall in rating."""
    names = [topic.name for topic in report.topics]
    counts = count_reviews(report.opinions, report.reviews, "topic").reindex(names, fill_value=0)
    table = counts[["reviews", "praise", "criticism", "mixed", "neutral", "complaints"]]
    table = table.assign(complaint_share=[topic.share.value for topic in report.topics])
    table = table.join(list_reasons(report.opinions, "topic", names))
    table = table.join(pd.DataFrame([_estimate("effect", topic.effect) for topic in report.topics], names, dtype=float))
    table["cost"] = -(report.rating.direction if report.rating else 0) * table.complaint_share * table.effect
    if report.timeline:
        changes = pd.DataFrame([_change(topic.trend) for topic in report.topics], names)
        changes.insert(2, "recent_change", [topic.trend and better_or_worse(topic.trend) for topic in report.topics])
        table = table.join(changes)
    return table.rename_axis("topic").reset_index()


def opinions_table(report: Report) -> pd.DataFrame:
    """Return a row for each opinion, and for each target that has none."""
    names = {"spelling": "target", "statement": "quote"}
    columns = ["row", "topic", "spelling", "opinion", "label", "score", "statement", "reason"]
    table = report.opinions[columns].rename(columns=names)
    about = {comparison.column: comparison.column for comparison in report.comparisons}
    if report.comparisons:
        about[report.comparisons[0].column] = "group"
    about |= {"date": "date"} if report.timeline else {}
    about |= {"rating": "rating"} if report.rating else {}
    reviews = report.reviews[list(about)].rename(columns=about)
    if report.timeline:
        reviews["date"] = reviews.date.dt.date
    return table.join(reviews.take(report.opinions.review).set_axis(table.index)).assign(kind=report.opinions.kind)


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write one of these tables. Without the byte-order mark, Excel reads UTF-8 as the local code page."""
    table = table.round(dict.fromkeys(table.select_dtypes("float"), 4))
    with path.open("w", encoding="utf-8-sig", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(map(guard, table.columns))
        for first in range(0, len(table), _BLOCK):
            writer.writerows(
                zip(*(_as_cells(column) for _, column in table[first : first + _BLOCK].items()), strict=True)
            )


def _as_cells(column: pd.Series) -> np.ndarray:
    """Escape values that a spreadsheet would run as formulas. Doing so once per distinct value is much faster."""
    codes, values = column.factorize()
    return np.array([*(guard(for_text(value) or "") for value in values.tolist()), ""], object)[codes]


def _estimate(name: str, estimate: Estimate | None) -> dict[str, float]:
    return dict(zip([name, f"{name}_low", f"{name}_high"], estimate or [float("nan")] * 3, strict=True))


def _change(trend: Trend | None) -> dict[str, float | str | None]:
    return {
        "share_before": trend.before.value if trend and trend.before else float("nan"),
        "share_recent": trend.after.value if trend and trend.after else float("nan"),
        "trend_detail": trend.text if trend else None,
    }
