"""The files that go beside the page."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from . import tables
from .assembling import Request
from .findings import Findings
from .notes import describe_method
from .topics_file import Topic, was_edited, write_topics
from .workbook import is_reports, write_workbook

_TABLES = {
    "summary.csv": tables.summary_table,
    "by_group.csv": tables.group_table,
    "by_period.csv": tables.period_table,
    "topics.csv": tables.topics_table,
    "opinions.csv": tables.opinions_table,
}
_WORKBOOK, _FOUND_TOPICS = "xlsx", "topics.txt"


def files_beside(page: Path, request: Request) -> dict[str, Path]:
    """Name the files that a report writes, by their endings."""
    has_topics = request.topics is not None
    wanted = [True, request.group_by, request.date_column, has_topics, has_topics, has_topics, request.topics == []]
    wanted[-1] = wanted[-1] and not was_edited(page.with_suffix(f".{_FOUND_TOPICS}"))
    endings = zip([*_TABLES, _WORKBOOK, _FOUND_TOPICS], wanted, strict=True)
    files = {ending: page.with_suffix(f".{ending}") for ending, is_wanted in endings if is_wanted}
    if has_topics and files[_WORKBOOK].exists() and not is_reports(files[_WORKBOOK]):
        raise FileExistsError(
            f"{files[_WORKBOOK]} is not from a report, and would be replaced. Choose another --output."
        )
    return files


def write_files(
    findings: Findings, topics: Sequence[Topic], notes: Sequence[str], files: Mapping[str, Path], draft: Path
) -> None:
    """Write them into a draft."""
    for ending, path in files.items():
        if ending == _WORKBOOK:
            write_workbook(findings, [*notes, *describe_method(findings)], draft / path.name)
        elif ending == _FOUND_TOPICS:
            write_topics(topics, draft / path.name)
        else:
            tables.write_table(_TABLES[ending](findings), draft / path.name)


def describe_leftovers(page: Path, request: Request, files: Mapping[str, Path]) -> list[str]:
    """Point out the files of an earlier report, which would pass for this one's."""
    others = (page.with_suffix(f".{ending}") for ending in _TABLES if ending not in files)
    stale = [path for path in others if path.exists()]
    stale += [path for path in [page.with_suffix(f".{_WORKBOOK}")] if _WORKBOOK not in files and is_reports(path)]
    notes = [f"{path} is from an earlier report, and is left as it was." for path in stale]
    if request.topics == [] and _FOUND_TOPICS not in files:
        notes.append(
            f"{page.with_suffix(f'.{_FOUND_TOPICS}')} has your edits, and is kept. To use it, pass it as --topics."
        )
    return notes
