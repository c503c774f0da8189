"""One stream of rows from any tabular file, whatever its columns mean."""

from collections.abc import Iterator
from pathlib import Path

from tdbert.files.columns import Needs, Row
from tdbert.files.delimited import read_delimited
from tdbert.files.excel import read_excel
from tdbert.files.findings import Findings
from tdbert.files.json_files import read_json
from tdbert.files.parquet import read_parquet


def read_rows(
    path: Path,
    needs: Needs,
    findings: Findings,
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    every_row: bool = False,
) -> Iterator[Row]:
    """Stream a table's rows with their line numbers.

    Args:
        path: A CSV, TSV, Excel, JSON or Parquet file.
        needs: The columns that mark the header, such as `{"text_column": ["text"]}`. JSON has no header, so
            there the caller checks each row.
        findings: Takes the rows that are too malformed to be given.
        encoding: For text files that are not UTF-8.
        sheet: For workbooks with several tables.
        every_row: Whether to give blank rows and repeats of the header too, so that rows keep their positions.
    """
    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv", ".tab", ".txt", ""):
        return read_delimited(path, needs, findings, encoding, every_row)
    if suffix in (".xlsx", ".xlsm"):
        return read_excel(path, needs, findings, sheet, every_row)
    if suffix in (".jsonl", ".ndjson", ".json"):
        return read_json(path, findings, encoding)
    if suffix in (".parquet", ".pq"):
        return read_parquet(path, needs, findings)
    raise ValueError(
        f"{findings.name}: {suffix} files cannot be read. Save it, uncompressed, as .csv, .tsv, .xlsx, .jsonl or "
        ".parquet, or give it that ending if it already is one (.raw for the three-line $T$ format)."
    )
