"""The tables as one Markdown page, and as CSV with a line for each row and metric."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from .tables import Difference, Figure, MethodRow, Section

TITLE = "# Tables 4 to 7 of Gao et al. (2019), reproduced"
_INTRODUCTION = """\
`tdbert reproduce` writes this page again on every run. Figures are percentages on the test split.

- **Ours** is the mean ± standard deviation over seeds, from the last epoch. Nothing is chosen on test data.
- **Paper** is as printed, whatever our settings are. Its authors' code reports the best epoch on the test split.
- **Minus TD-BERT** is our mean minus that of TD-BERT with the same settings, with a 95% paired bootstrap interval over
  test texts and seeds. With few seeds it is too narrow, and with one it leaves out the variation between them.
- **Groups**: I is an SVM, II is on word vectors, III has heads on the encoder, IV is earlier work on BERT, and V is
  the paper's own."""
_NOTES = {
    6: "Accuracy on the test targets that are neutral, from the runs of Table 4.",
    7: "Accuracy on the test targets whose text has several labels, from the runs of Table 4. The paper does not say "
    "how it trained for this table, so a difference from its figures is no gain.",
}
_COLUMNS = (
    *("corpus", "group", "method", "settings", "metric", "seeds"),
    *("mean", "std", "paper_mean", "paper_std", "difference", "difference_low", "difference_high"),
    *("against", "status", "stand_in"),
)


def render_markdown(sections: Sequence[Section], plot_file: str | None) -> str:
    parts = [TITLE, _INTRODUCTION]
    if plot_file:
        parts.append(f"![Our accuracy beside the paper's]({plot_file})")
    for table, table_sections in groupby(sections, key=lambda section: section.table):
        parts.append(f"## Table {table.number}: {table.title}")
        if table.number in _NOTES:
            parts.append(_NOTES[table.number])
        for section in table_sections:
            parts += [f"### {section.task}", "\n".join(_lines(section))]
    return "\n\n".join(parts) + "\n"


def _lines(section: Section) -> Iterator[str]:
    header = ["Group", "Method", "Settings", "Seeds"]
    for metric in section.table.metrics:
        header += ["Our macro-F1" if metric == "macro_f1" else "Our accuracy", "Paper", "Minus TD-BERT"]
    yield _line([*header, "Notes"])
    yield "|---" * (len(header) + 1) + "|"
    for row in section.rows:
        cells = [row.group, row.method, _escape(row.settings), str(row.seeds)]
        absent = "–" if row.seeds else row.absence
        for cell in row.cells.values():
            cells += [_figure(cell.ours) or absent, _figure(cell.paper) or "–", _difference(cell.difference)]
        yield _line([*cells, _escape("; ".join(_notes(row)))])


def _notes(row: MethodRow) -> Iterator[str]:
    if row.status and row.status != "not run":
        yield row.status.removeprefix("not built: ")
    if row.stand_in:
        yield f"stand-in: {row.stand_in}"
    if row.against and row.against != row.settings:
        yield f"against TD-BERT with {row.against}"


def _line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _figure(figure: Figure | None) -> str:
    if figure is None:
        return ""
    return f"{figure.mean:.2f}" + ("" if figure.std is None else f" ± {figure.std:.2f}")


def _difference(difference: Difference | None) -> str:
    return "–" if difference is None else "{:+z.1f} ({:+z.1f} to {:+z.1f})".format(*difference)


def _escape(text: str) -> str:
    """Escape Markdown, since a label may hold the name of the user's file or folder."""
    return re.sub(r"[\\|*_`<\[]", r"\\\g<0>", " ".join(text.split()))


def table_rows(sections: Iterable[Section]) -> Iterator[Sequence[object]]:
    """Yield the header and the rows of one table's sections."""
    yield _COLUMNS
    for section in sections:
        for row in section.rows:
            for metric, cell in row.cells.items():
                figures = (*(cell.ours or [None] * 2), *(cell.paper or [None] * 2), *(cell.difference or [None] * 3))
                yield [
                    *(section.task, row.group, row.method, row.settings, metric, row.seeds),
                    *("" if value is None else f"{value:z.2f}" for value in figures),
                    *(row.against, row.status or "finished", row.stand_in),
                ]
