"""The report as a workbook that is ready to send. Its first sheet is the page's first screen."""

import math
import zipfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from tdbert.files.terminal import display_width
from tdbert.files.value_types import for_text
from tdbert.files.writing_excel import MAX_CELL_LENGTH, Sheets, new_workbook

from .counting import count_reviews
from .csv_tables import opinions_table, reasons_table, topics_table
from .phrases import HEADINGS, MAX_RISING, RISING, effect_in_words, name_rises, reviews_in_words
from .result import Reason, Report

# More would be slow to write and to open. The CSV files have them all.
MAX_SHEET_ROWS = 50_000
_FIRST_SHEET = "What to do"
_LINE_HEIGHT = 15
_HEADING_STYLE: dict[str, str | int] = {"bold": True, "bg_color": "#DFEAF8", "bottom": 1}
_ROW_STYLE: dict[str, str | int] = {"bottom": 4, "bottom_color": "#BBBBBB"}


def write_workbook(report: Report, path: Path) -> None:
    """Write the first screen, the tables behind it, and where those come from."""
    reasons = reasons_table(report).drop(columns=["share_before", "share_recent"])
    # Readers would take "is new" to mean recent, but it means missing from the topics file.
    if reasons.is_new.any():
        reasons = reasons.rename(columns={"is_new": "not_in_topics_file"})
    else:
        reasons = reasons.drop(columns="is_new")
    tables = {"Reasons": reasons, "Topics": topics_table(report)}
    if report.comparisons:
        tables |= {
            "Groups": _groups(report),
            "Differences": _differences(report),
            "Reasons by group": _reasons_by_group(report),
        }
    if report.timeline:
        tables["Reasons by period"] = _reasons_by_period(report, report.timeline.names)
    opinions = opinions_table(report)
    if report.comparisons:
        opinions = opinions.rename(columns={"group": report.comparisons[0].column})
    tables |= {"Targets": report.targets, "Opinions": opinions}
    cut = [
        f"The sheet {title} has the first {MAX_SHEET_ROWS:,} of {len(table):,} rows."
        for title, table in tables.items()
        if len(table) > MAX_SHEET_ROWS
    ]
    about = [*report.warnings, f"From {report.source}.", *report.notes, *report.method, *cut]
    with new_workbook(path) as book:
        _FirstSheet(book, report).write()
        for title, table in (tables | {"About": pd.DataFrame({"note": about})}).items():
            if len(table):
                _add_table(book, title, table.head(MAX_SHEET_ROWS), report)


def is_report_workbook(path: Path) -> bool:
    """Whether a workbook is one that a report wrote. A user's own workbook often has the same name as the page."""
    with suppress(OSError, KeyError, zipfile.BadZipFile), zipfile.ZipFile(path) as book:
        return f'name="{_FIRST_SHEET}"'.encode() in book.read("xl/workbook.xml")
    return False


class _FirstSheet:
    """The headline, and under their headings what is rising and the leading problems, requests and praise."""

    def __init__(self, sheets: Sheets, report: Report) -> None:
        self._report, self._book, self._row = report, sheets.book, 0
        self._sheet = self._book.add_worksheet(_FIRST_SHEET)
        self._widths = {"name": 42, "Reviews": 9, f"Share of {len(report.reviews):,}": 10}
        if report.rating and report.rating.tracks_text:
            self._widths[f"Effect on {report.rating.column}"] = 23
        if report.timeline:
            self._widths["Trend"] = 36
        self._widths["In their words"] = 70

    def write(self) -> None:
        """Fill the sheet."""
        report, widths = self._report, list(self._widths.values())
        for column, width in enumerate(widths):
            self._sheet.set_column(column, column, width)
        self._write_across(report.headline, size=14, bold=True)
        totals = f"{report.complaints:,} with a complaint, {report.likes:,} with praise"
        self._write_across(f"{reviews_in_words(len(report.reviews))} from {report.source}: {totals}.", size=11)
        for warning in report.warnings:
            self._write_across(warning, size=11, italic=True)
        if rises := name_rises(report):
            self._row += 1
            self._write_row([RISING], _HEADING_STYLE)
            for name, trend in rises[:MAX_RISING]:
                self._write_row([name, trend.text], _ROW_STYLE)
            if len(rises) > MAX_RISING:
                self._write_across(f"And {len(rises) - MAX_RISING:,} more, in the other sheets.", size=11, italic=True)
        for kind, heading in HEADINGS.items():
            if reasons := report.leading(kind):
                self._row += 1
                self._write_row([heading, *list(self._widths)[1:]], _HEADING_STYLE)
                for reason in reasons:
                    self._write_row(self._cells(reason), _ROW_STYLE)
        if not report.reasons:
            self._write_across("No two reviews make the same point. The sheet Opinions has what each says.", size=11)
        self._sheet.hide_gridlines(2)
        self._sheet.set_landscape()
        self._sheet.fit_to_pages(1, 0)

    def _cells(self, reason: Reason) -> list[str | float]:
        name = f"{reason.name} (not in your topics file)" if reason.is_new else reason.name
        cells: list[str | float] = [name, reason.reviews, reason.share.value]
        if (rating := self._report.rating) and rating.tracks_text:
            cells.append(effect_in_words(reason.effect, rating) if reason.effect else "Too few to tell")
        if trend := reason.trend:
            cells.append(trend.text if trend.is_clear else trend.direction.capitalize())
        return [*cells, f"“{reason.quote}”"]

    def _write_across(self, text: str, size: int, **style: bool) -> None:
        cell_format = self._book.add_format({"text_wrap": True, "valign": "top", "font_size": size, **style})
        lines = math.ceil(display_width(text) * size / 10 / sum(self._widths.values()))
        self._sheet.set_row(self._row, lines * size * 1.5)
        self._sheet.merge_range(self._row, 0, self._row, len(self._widths) - 1, "", cell_format)
        self._sheet.write_string(self._row, 0, for_text(text), cell_format)
        self._row += 1

    def _write_row(self, cells: Sequence[str | float], style: Mapping[str, str | int]) -> None:
        """Write a row. If it is short, its last cell is merged across the remaining columns."""
        widths, last = list(self._widths.values()), len(cells) - 1
        sizes = zip(cells, [*widths[:last], sum(widths[last:])], strict=True)
        # LibreOffice may not grow a row to its wrapped text, so we state its height.
        lines = max(math.ceil(1.1 * display_width(cell) / width) for cell, width in sizes if isinstance(cell, str))
        self._sheet.set_row(self._row, lines * _LINE_HEIGHT + 3)
        if len(cells) < len(widths):
            self._sheet.merge_range(self._row, last, self._row, len(widths) - 1, "", self._book.add_format(style))
        for column, cell in enumerate(cells):
            is_figure = column in (1, 2) and column < last
            options = {"text_wrap": True, "valign": "top", "align": "center" if is_figure else "left", **style}
            if isinstance(cell, str):
                # The library would take "<r>...</r>" for its own rich text.
                text = f"{cell} " if cell.endswith("</r>") else cell
                self._sheet.write_string(self._row, column, for_text(text), self._book.add_format(options))
            else:
                number_format = "#,##0" if isinstance(cell, int) else "[<0.0095]0.0%;0%"
                self._sheet.write_number(
                    self._row, column, cell, self._book.add_format(options | {"num_format": number_format})
                )
        self._row += 1


def _groups(report: Report) -> pd.DataFrame:
    rows = [
        {
            "compared_by": comparison.name,
            "group": group.name,
            "reviews": group.reviews,
            "complaints": group.complaints,
            "complaint_share": group.complaints / group.reviews,
            "likes": group.likes,
            "like_share": group.likes / group.reviews,
            **({"rated": group.rated, "mean_rating": group.mean_rating} if report.rating else {}),
            "trend_in_complaints": group.trend.text if group.trend else None,
        }
        for comparison in report.comparisons
        for group in comparison.groups
    ]
    return pd.DataFrame(rows)


def _differences(report: Report) -> pd.DataFrame:
    rows = [
        {
            "compared_by": comparison.name,
            "reason": difference.reason.name if difference.reason else "(any complaint)",
            "kind": difference.reason and difference.reason.kind,
            "group": difference.group,
            "share": difference.count / difference.base,
            "reviews": difference.count,
            "out_of": difference.base,
            "against": difference.against or "(the rest)",
            "their_share": difference.other_count / difference.other_base,
            "their_reviews": difference.other_count,
            "their_out_of": difference.other_base,
        }
        for comparison in report.comparisons
        for difference in comparison.differences
    ]
    return pd.DataFrame(rows)


def _reasons_by(report: Report, column: str, title: str) -> pd.DataFrame:
    """Return each reason's reviews for each value of a column of `reviews`, with the reasons in the page's order."""
    counts = count_reviews(report.opinions, report.reviews, "reason", column).reset_index()
    reasons = reasons_table(report)[["reason", "kind"]].astype({"reason": object})
    table = reasons.merge(counts.astype({"reason": object}), on="reason").rename(
        columns={column: title, "base": "out_of"}
    )
    return table[["reason", "kind", title, "reviews", "out_of"]].assign(share=table.reviews / table.out_of)


def _reasons_by_group(report: Report) -> pd.DataFrame:
    parts = {comparison.name: _reasons_by(report, comparison.column, "group") for comparison in report.comparisons}
    return pd.concat(parts, names=["compared_by"]).reset_index("compared_by")


def _reasons_by_period(report: Report, names: Sequence[str]) -> pd.DataFrame:
    table = _reasons_by(report, "period", "period").dropna(subset="period")
    return table.assign(period=[names[code] for code in table.period.cat.codes])


def _add_table(book: Sheets, title: str, table: pd.DataFrame, report: Report) -> None:
    is_share = bool(report.rating and report.rating.is_share)

    def number_format(name: str) -> str:
        if name.startswith(("effect", "cost")):
            return "+0.0%;-0.0%;0.0%" if is_share else "+0.00;-0.00;0.00"
        if name == "score" or (name == "mean_rating" and not is_share):
            return "0.00"
        return "General" if name == "rating" else "0.0%"

    table = table.dropna(axis=1, how="all")
    numbers = {at: number_format(name) for at, name in enumerate(table) if table[name].dtype.kind == "f"}
    header = [name[0].upper() + name[1:].replace("_", " ") for name in table]
    cells = table.astype(object).where(table.notna(), None).itertuples(index=False, name=None)
    rows = ([cell[: MAX_CELL_LENGTH // 8] if isinstance(cell, str) else cell for cell in row] for row in cells)
    book.add(title, header, rows, numbers)
