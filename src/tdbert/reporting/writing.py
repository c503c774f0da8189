"""The files that go beside the page."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from tdbert.files.tables import PathLike
from tdbert.options import option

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
_FIRST_COLUMNS = {
    "summary.csv": "target,reviews,praise,",
    "by_group.csv": "group,target,reviews,",
    "by_period.csv": "period,target,reviews,",
    "topics.csv": "topic,reviews,praise,",
    "opinions.csv": "row,topic,target,",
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
            f"{files[_WORKBOOK]} is not from a report, and would be replaced. Choose another {option('output')}."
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


def find_leftovers(page: Path, files: Mapping[str, Path], inputs: Iterable[PathLike]) -> list[Path]:
    """Find the files of an earlier report that this one does not replace, and that would pass for its own."""
    used = {Path(path).expanduser().resolve() for path in inputs}
    paths = {ending: page.with_suffix(f".{ending}") for ending in (*_TABLES, _WORKBOOK, _FOUND_TOPICS)}
    unreplaced = {ending: path for ending, path in paths.items() if ending not in files and path.is_file()}
    return [path for ending, path in unreplaced.items() if path.resolve() not in used and _is_reports(path, ending)]


def _is_reports(path: Path, ending: str) -> bool:
    """A user's own file may have such a name too."""
    if ending == _WORKBOOK:
        return is_reports(path)
    if ending == _FOUND_TOPICS:
        return not was_edited(path)
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        return stream.read(100).startswith(_FIRST_COLUMNS[ending])


def describe_kept_topics(page: Path, request: Request, files: Mapping[str, Path]) -> list[str]:
    """Say if the topics that were found are not written, because that file has the user's edits."""
    if request.topics != [] or _FOUND_TOPICS in files:
        return []
    kept = page.with_suffix(f".{_FOUND_TOPICS}")
    return [f"{kept} has your edits, and is kept. To use it, pass it as {option('topics')}."]
