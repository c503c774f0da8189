"""The report as a workbook that is ready to send."""

import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from tdbert.files.writing_excel import MAX_CELL_LENGTH, Sheets, new_workbook

from . import tables
from .counting import CRITICISM, PRAISE
from .findings import Findings
from .notes import describe_effect

# More would be slow to write and to open. The CSV files have them all.
MAX_SHEET_ROWS = 50_000
_FIRST_SHEET = "What to do"


def write_workbook(findings: Findings, notes: Sequence[str], path: Path) -> None:
    """Write the things to fix, the tables behind them, and where those come from."""
    sheets = {
        _FIRST_SHEET: _advice(findings),
        "Topics": tables.topics_table(findings),
        "Reasons": tables.reasons_table(findings),
    }
    if findings.by_group is not None:
        sheets["Topics by group"] = tables.topic_group_table(findings)
    if findings.recent:
        sheets["Recent"] = tables.recent_table(findings)
    if findings.summary.timeline:
        sheets["Complaints by period"] = tables.topic_period_table(findings)
    sheets |= {"Targets": tables.summary_table(findings), "Opinions": tables.opinions_table(findings)}
    cut = [
        f"The sheet {title} has the first {MAX_SHEET_ROWS:,} of {len(table):,} rows."
        for title, table in sheets.items()
        if len(table) > MAX_SHEET_ROWS
    ]
    sheets["About"] = pd.DataFrame({"note": [*notes, *cut]})
    with new_workbook(path) as book:
        for title, table in sheets.items():
            _add(book, title, table.head(MAX_SHEET_ROWS), findings)


def is_reports(path: Path) -> bool:
    """Whether a workbook is one that a report wrote. A user's own often has the name of their page."""
    with suppress(OSError, KeyError, zipfile.BadZipFile), zipfile.ZipFile(path) as book:
        return f'name="{_FIRST_SHEET}"'.encode() in book.read("xl/workbook.xml")
    return False


def _advice(findings: Findings) -> pd.DataFrame:
    ranking, typical, rows = findings.ranking(), tables.typical_items(findings), []
    for title, topics, verdict in (("Fix", findings.to_fix(), CRITICISM), ("Keep", findings.to_keep(), PRAISE)):
        for place, topic in enumerate(topics, 1):
            reviews = ranking["complaints" if verdict == CRITICISM else "likes"][topic]
            own = typical[(typical.target == topic) & (typical.verdict & verdict > 0)]
            leading = own[own.reason == findings.leading_reason(topic, verdict)]
            row = {"advice": f"{title} {place}", "topic": findings.summary.name(topic), "reviews": reviews}
            row["share_of_reviews"] = reviews / len(findings.summary.reviews)
            if findings.effects:
                row["goes_with"] = describe_effect(findings, topic) if verdict == CRITICISM else ""
            row["reasons"] = findings.leading_reasons(topic, verdict)
            rows.append(
                row | {"quote": "".join(findings.said.clauses[at] for at in pd.concat([leading, own]).clause[:1])}
            )
    return pd.DataFrame(rows or [{"advice": "No topic is praised or criticised."}])


def _add(book: Sheets, title: str, table: pd.DataFrame, findings: Findings) -> None:
    def number_format(name: str) -> str:
        if name.startswith(("effect", "cost")) and title == "Topics":
            return "+0.0%;-0.0%;0.0%" if findings.effects and findings.effects.is_share else "+0.00;-0.00;0.00"
        return "General" if name == "rating" else "0.0#" if name in ("score", "before", "recent") else "0.0%"

    names = list(map(str, table.columns))
    numbers = {at: number_format(names[at]) for at, kind in enumerate(table.dtypes) if kind.kind == "f"}
    # Only our own names are made readable: a topic is written as it was typed.
    header = [name if name in findings.summary.topics else name.replace("_", " ").capitalize() for name in names]
    cells = table.astype(object).where(table.notna(), None).to_numpy().tolist()
    rows = ([cell[: MAX_CELL_LENGTH // 8] if isinstance(cell, str) else cell for cell in row] for row in cells)
    book.add(title, header, rows, numbers)
