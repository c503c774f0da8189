"""Shorthand for the readers' tests."""

import csv
import json

import openpyxl
import pytest

from tdbert import read_records


def write(path, content, encoding="utf-8"):
    path.write_bytes(content.encode(encoding))
    return path


def write_jsonl(path, rows):
    return write(path, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))


def write_csv(path, rows, delimiter=","):
    with path.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream, delimiter=delimiter).writerows(rows)
    return path


def write_workbook(path, **sheets):
    workbook = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            # As Excel does: XML would turn a bare carriage return into a line feed.
            sheet.append([cell.replace("\r", "_x000D_") if isinstance(cell, str) else cell for cell in row])
    workbook.save(path)
    return path


def words(records):
    """Return the words and label of every target."""
    return [(record["text"][t["start"] : t["end"]], t["label"]) for record in records for t in record["targets"]]


def offsets(records):
    return [(target["start"], target["end"], target["label"]) for record in records for target in record["targets"]]


def refusal(path, **options):
    with pytest.raises((ValueError, OSError)) as caught:
        read_records(path, **options)
    return str(caught.value)
