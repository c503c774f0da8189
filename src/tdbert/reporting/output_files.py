"""The files that go beside the page."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from tdbert.files.tables import PathLike
from tdbert.options import option

from .csv_tables import opinions_table, reasons_table, topics_table, write_table
from .grouping.topics_file import Topic, was_edited, write_topics
from .request import Request
from .result import Report
from .workbook import is_report_workbook, write_workbook


class _Csv(NamedTuple):
    """How to make a table, and the start of its header, which tells its file from a user's file of the same name."""

    make: Callable[[Report], pd.DataFrame]
    first_columns: str


_TABLES = {
    "reasons.csv": _Csv(reasons_table, "reason,kind,topic,"),
    "topics.csv": _Csv(topics_table, "topic,reviews,praise,"),
    "opinions.csv": _Csv(opinions_table, "row,topic,target,"),
    "summary.csv": _Csv(lambda report: report.targets, "target,reviews,praise,"),
    "by_group.csv": _Csv(lambda report: report.targets_by_group, "group,target,reviews,"),
    "by_period.csv": _Csv(lambda report: report.targets_by_period, "period,target,reviews,"),
}
_WORKBOOK, _FOUND_TOPICS = "xlsx", "topics.txt"


def files_beside(page: Path, request: Request, inputs: Iterable[PathLike]) -> dict[str, Path]:
    """Name the files that a report writes, by their endings."""
    topics = page.with_suffix(f".{_FOUND_TOPICS}")
    wanted = {
        **dict.fromkeys([_WORKBOOK, "reasons.csv", "topics.csv", "opinions.csv"], request.topics is not None),
        _FOUND_TOPICS: request.topics is not None
        and topics.resolve() not in _resolved(inputs)
        and not was_edited(topics),
        "summary.csv": True,
        "by_group.csv": bool(request.group_by),
        "by_period.csv": bool(request.date_column),
    }
    files = {ending: page.with_suffix(f".{ending}") for ending, is_wanted in wanted.items() if is_wanted}
    if _WORKBOOK in files and files[_WORKBOOK].exists() and not is_report_workbook(files[_WORKBOOK]):
        raise FileExistsError(
            f"{files[_WORKBOOK]} is not from a report, and would be replaced. Choose another {option('output')}."
        )
    return files


def write_files(report: Report, topics: Sequence[Topic], files: Mapping[str, Path], draft: Path) -> None:
    """Write the `files` into the folder `draft`."""
    for ending, path in files.items():
        if ending == _WORKBOOK:
            write_workbook(report, draft / path.name)
        elif ending == _FOUND_TOPICS:
            write_topics(topics, draft / path.name)
        else:
            write_table(_TABLES[ending].make(report), draft / path.name)


def find_leftovers(page: Path, files: Mapping[str, Path], inputs: Iterable[PathLike]) -> list[Path]:
    """Find the files of an earlier report that this one does not replace, and that could be mistaken for its own."""
    used = _resolved(inputs)
    paths = {ending: page.with_suffix(f".{ending}") for ending in (*_TABLES, _WORKBOOK, _FOUND_TOPICS)}
    unreplaced = {ending: path for ending, path in paths.items() if ending not in files and path.is_file()}
    return [path for ending, path in unreplaced.items() if path.resolve() not in used and _is_report_file(path, ending)]


def _resolved(paths: Iterable[PathLike]) -> set[Path]:
    return {Path(path).expanduser().resolve() for path in paths}


def _is_report_file(path: Path, ending: str) -> bool:
    """Whether a report wrote this file. A user's file may have the same name."""
    if ending == _WORKBOOK:
        return is_report_workbook(path)
    if ending == _FOUND_TOPICS:
        return not was_edited(path)
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        return stream.read(100).startswith(_TABLES[ending].first_columns)


def describe_kept_topics(page: Path, request: Request, files: Mapping[str, Path]) -> list[str]:
    """Say if the topics that were found are not written, because that file has the user's edits."""
    if request.topics != [] or _FOUND_TOPICS in files:
        return []
    kept = page.with_suffix(f".{_FOUND_TOPICS}")
    return [f"{kept} has your edits, and is kept. To use it, pass it as {option('topics')}."]
