"""The tables as CSV, with a line for each row and metric."""

from collections.abc import Iterable, Iterator, Sequence

from tdbert.research.reproduction.tables import Section

_COLUMNS = (
    *("corpus", "group", "method", "settings", "metric", "seeds"),
    *("mean", "std", "paper_mean", "paper_std", "difference", "difference_low", "difference_high"),
    *("against", "status", "stand_in"),
)


def table_rows(sections: Iterable[Section]) -> Iterator[Sequence[object]]:
    """Give the header and the rows of one table's sections."""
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
