"""A first pass over the input, so that a fault in its last row shows before any time is spent on the model."""

from dataclasses import dataclass

from tdbert.data.texts import Texts
from tdbert.files.columns import check_columns, find_column
from tdbert.files.findings import Findings
from tdbert.files.values import Shape


@dataclass
class Survey:
    """What the input holds.

    Attributes:
        rows: How many rows the output will answer.
        empty_rows: How many of those have no text.
        skipped_rows: How many cannot be read.
        columns: Every column, in order of appearance, with the types of its values.
        text_column: As the input spells it.
        target_column: As the input spells it, if it has one.
        remarks: What the user should know about how it was read.
    """

    rows: int
    empty_rows: int
    skipped_rows: int
    columns: dict[str, Shape]
    text_column: str
    target_column: str | None
    remarks: list[str]


def survey_texts(texts: Texts, skip_bad_rows: bool) -> Survey:
    """Check every row, and stop with a list of the bad ones unless they may be skipped."""
    findings = Findings(texts.table.name)
    columns: dict[str, Shape] = {}
    rows = empty = 0
    for item in texts.items(findings):
        rows += 1
        empty += not item.text.strip()
        for name, value in item.cells.items():
            (columns.get(name) or columns.setdefault(name, Shape())).add(value)

    faults, skipped = findings.describe_bad_rows(), findings.count_bad_rows()
    if faults and not (skip_bad_rows and rows):
        cure = "Mend them, or pass --skip_bad_rows to leave them out." if rows else "No other rows are left."
        raise ValueError("\n".join([f"{skipped:,} of the rows cannot be read. {cure}", *faults]))
    if not rows:
        raise ValueError(f"{findings.name} has no rows. Check that it was saved or copied in full.")
    # JSON has no header, and a row may leave out the key of an empty cell.
    check_columns(findings.name, list(columns), texts.needs)
    try:
        text_column = find_column(columns, texts.text_name) or texts.text_name
        target_column = find_column(columns, *texts.target_names)
    except ValueError as error:
        raise ValueError(f"{findings.name}: {error}") from None

    remarks = findings.describe_notes()
    if faults:
        remarks += [f"Rows left out because they cannot be read: {skipped:,}.", *faults]
    return Survey(rows, empty, skipped, columns, text_column, target_column, remarks)
