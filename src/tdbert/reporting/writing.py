"""The files that go beside the page."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from . import tables
from .assembling import Request
from .findings import Findings
from .notes import describe_method
from .topics_file import Topic, write_topics
from .workbook import write_workbook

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
    endings = zip([*_TABLES, _WORKBOOK, _FOUND_TOPICS], wanted, strict=True)
    return {ending: page.with_suffix(f".{ending}") for ending, is_wanted in endings if is_wanted}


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


def describe_leftovers(page: Path, files: Mapping[str, Path]) -> list[str]:
    """Point out the files of an earlier report, which would pass for this one's."""
    others = (page.with_suffix(f".{ending}") for ending in _TABLES if ending not in files)
    return [f"{path} is from an earlier report, and is left as it was." for path in others if path.exists()]
