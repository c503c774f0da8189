"""The tables as CSV, with a line for each row and metric."""

import csv
from collections.abc import Iterable
from pathlib import Path

from tdbert.files.spreadsheet import guard
from tdbert.research.reproduction.tables import Section

_COLUMNS = (
    *("corpus", "group", "method", "settings", "metric", "seeds"),
    *("mean", "std", "paper_mean", "paper_std", "difference", "difference_low", "difference_high"),
    *("against", "status", "stand_in"),
)


def write_csv(sections: Iterable[Section], path: Path) -> None:
    """Write one table's sections, with the byte-order mark by which Excel knows UTF-8."""
    with path.open("w", encoding="utf-8-sig", newline="") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(_COLUMNS)
        for section in sections:
            for row in section.rows:
                for metric, cell in row.cells.items():
                    figures = (
                        *(cell.ours or [None] * 2),
                        *(cell.paper or [None] * 2),
                        *(cell.difference or [None] * 3),
                    )
                    writer.writerow(
                        [
                            *(section.task, row.group, row.method, guard(row.settings), metric, row.seeds),
                            *("" if value is None else f"{value:z.2f}" for value in figures),
                            *map(guard, (row.against, row.status or "finished", row.stand_in)),
                        ]
                    )
