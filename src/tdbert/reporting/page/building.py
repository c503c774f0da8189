"""Putting a `Report`, the template, the styles and the scripts together."""

from collections.abc import Sequence

from tdbert.html.page import render_page
from tdbert.reporting import phrases
from tdbert.reporting.result import Report

from .figures import describe_figures
from .packing import pack_counts, pack_texts
from .sampling import choose_reviews

_SCRIPTS = (
    "tables.js",
    "search.js",
    "selection.js",
    "address.js",
    "parts.js",
    "chart.js",
    "review_list.js",
    "overview.js",
    "trends.js",
    "comparisons.js",
    "topics.js",
    "search_results.js",
    "dialog.js",
    "main.js",
)


def build_page(report: Report, file_names: Sequence[str]) -> bytes:
    """Return the page. `file_names` are those of the files that are written beside it."""
    held = choose_reviews(report)
    rest = f"The rest are in {report.source}."
    if listing := next((name for name in file_names if name.endswith("opinions.csv")), None):
        rest = f"The rest are in {report.source}, and {listing} gives their rows and quotes."
    # Dates that were saved as a month or a year all fall on its first day, which is then not named.
    has_days = not report.reviews.date.dropna().dt.is_month_start.all()
    data = describe_figures(report) | {
        "rest": rest,
        "hasDays": has_days,
        "counts": pack_counts(report),
        "texts": pack_texts(report, held),
    }
    return render_page(
        "report.html",
        package=__package__,
        styles=["report.css", "report_print.css"],
        scripts=_SCRIPTS,
        data=data,
        with_plotly=False,
        report=report,
        phrases=phrases,
        held=len(held),
        rest=rest,
        has_days=has_days,
        file_names=file_names,
    )
