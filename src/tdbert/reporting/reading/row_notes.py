"""Notes on what became of a file's rows and predictions."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from tdbert.files.quoting import quote_all

from .scanning import Scan


def describe_faults(rows: pd.DataFrame, facts: Mapping[str, Any]) -> list[str]:
    """Warn if the predictions are incomplete, or if the model could not read some rows."""
    faults = []
    if facts.get("complete") is False:
        faults.append(f"The prediction run did not finish: this covers only its first {len(rows):,} rows.")
    elif facts.get("rows") not in (None, len(rows)):
        faults.append(f"The prediction run wrote {facts['rows']:,} rows, but the file now has {len(rows):,}.")
    if len(foreign := rows.language[rows.left_out == "language"]):
        faults.append(
            f"Reviews that are left out, because the model reads only English: {len(foreign):,} "
            f"(language codes: {', '.join(foreign.value_counts().index[:3])})."
        )
    if not facts.get("model") and (others := (rows.language.dropna() != "en").sum()):
        faults.append(f"Reviews that are not in English, and that the unknown model may have misread: {others:,}.")
    if facts.get("skipped_rows"):
        faults.append(f"Rows that could not be read, and are left out: {facts['skipped_rows']:,}.")
    return faults


def describe_rows(
    rows: pd.DataFrame, reviews: pd.DataFrame, opinions: pd.DataFrame, id_column: str | None
) -> list[str]:
    """Say which rows are not reviews of their own, and what was changed in the texts."""
    counted, left_out = rows[rows.left_out.isna()], rows.left_out.value_counts()
    same = f"the same {id_column!r}" if id_column else "the same long text"
    joined = left_out["repeat"] + len(counted) - len(reviews)
    counts = {
        "Rows that hold a spreadsheet's totals, and are left out": left_out["total"],
        "Rows with no text, or only a placeholder such as N/A, which no count or share includes": left_out["no text"],
        f"Rows that count as part of an earlier review, having {same}": joined,
        "Reviews with the same text as another, each of which is counted": reviews.text.duplicated().sum(),
        "Rows with garbled characters, which were repaired": counted.is_repaired.sum(),
        "Rows in which e-mail addresses, or phone, card or other long numbers, are masked": counted.is_masked.sum(),
    }
    silent = len(reviews) - opinions.review.nunique()
    whole = f"Rows: {len(rows):,}. Reviews: {len(reviews):,}, of which {silent:,} had no opinion."
    return [whole, *(f"{what}: {count:,}." for what, count in counts.items() if count)]


def describe_predictions(scan: Scan, min_score: float | None, skip_doubtful: bool) -> list[str]:
    """Say which predictions are doubtful, or are not counted."""
    notes = []
    if scan.doubtful or min_score:
        below = f" (score below {min_score})" if min_score else ""
        fate = "left out" if skip_doubtful else "counted all the same"
        notes.append(f"Doubtful predictions{below}, which are {fate}: {scan.doubtful:,}.")
    elif skip_doubtful:
        notes.append("No prediction is left out as doubtful, since only `predict --min_score` marks any.")
    if scan.unscored:
        notes.append(f"Targets with no label: {scan.unscored.total():,} ({quote_all(scan.unscored, limit=3)}).")
    if scan.absent:
        notes.append(f"Targets that were asked for but are not in their text: {scan.absent:,}.")
    return notes
