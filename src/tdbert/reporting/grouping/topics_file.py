"""Topics as the user names them: in a list, or in a file that also has their example words and their reasons."""

import os
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from tdbert.files.columns import NoTableError, find_column, is_blank
from tdbert.files.quoting import quote
from tdbert.files.reading_log import ReadingLog
from tdbert.files.sources import DELIMITED, EXCEL, JSON
from tdbert.files.tables import PathLike, Table
from tdbert.options import OptionError, option

from ..spellings import fold

MAX_TOPICS, MAX_WORDS = 100, 5000
MAX_REASONS, MAX_EXAMPLES = 2000, 20_000
OTHER, OVERALL = "Other", "Overall"
_HEADING = """\
# Edit this file and pass it as {topics}, to count these reviews or later ones under the same names.
# A topic has its name and, after a colon, any words that belong to it, with commas between them.
# Each indented line is a reason: its kind, its name and, after each |, an example by which it is recognised.
#   Rename: change the name.    Merge: give two lines the same name.    Move: put the line under another topic.
#   Add: write a line, such as "problem: Parcels arrive late".    Drop: put "ignore" before its kind.
# A reason whose line you delete is found again, as a new one.
"""
_STAMP = "# A later report keeps this file if you have edited it. It can tell by this: "
_NAME_END = re.compile(r"[:：\t|]|\s[-–—=]\s")
_COMMAS = re.compile(r"[,;\t|，、；]")
_BULLET = re.compile(r"^(?:[-*•]|\d+[.)])\s+")
_QUOTED_NAME = re.compile(r"“([^”]+)”\s*(?::(.*))?")
_REASON = re.compile(r"\s*(?:[-*•]\s+)?(ignore\s+)?(problem|request|praise)\s*[:：](.*)", re.IGNORECASE)
_FILE_ENDINGS = (".txt", ".csv", ".tsv", ".md", *EXCEL, *JSON)
_NAME_COLUMNS = ("topic", "topics", "name")
_FORM = "Write each line as `Seats: legroom, recline`. A table needs the columns `topic` and `words`."
_REASON_FORM = "Under a topic, indent each reason as `problem: Name | example`, with `problem`, `request` or `praise`."


class ListedReason(NamedTuple):
    """A reason's line. Its examples say what it means, or its name does if it has none. Lines may share a name."""

    name: str
    kind: str
    examples: tuple[str, ...] = ()
    is_ignored: bool = False


class Topic(NamedTuple):
    """A name, the user's descriptions and example words, and the reasons under it."""

    name: str
    words: tuple[str, ...] = ()
    reasons: tuple[ListedReason, ...] = ()


def topics_path(given: PathLike | Sequence[str]) -> Path | None:
    """Return the file that `topics` names, if it is not a list."""
    if isinstance(given, Sequence) and not isinstance(given, str):
        return None
    path = Path(given).expanduser()
    is_file = (
        not isinstance(given, str)
        or path.suffix.lower() in _FILE_ENDINGS
        or ("," not in given and os.path.isfile(path))
    )
    return path if is_file else None


def read_topics(given: PathLike | Sequence[str], encoding: str | None = None) -> list[Topic]:
    """Read names with commas between them, a list of names, or a file."""
    if path := topics_path(given):
        table = Table(path, encoding)
        log = ReadingLog(table.name)
        entries = [
            (log.where(line), topic)
            for line, topic in _read_file(table, log)
            if not topic.name.startswith("```")  # The fence of a list that was pasted from Markdown.
        ]
        log.stop_at_bad_rows()
    else:
        names = given.split(",") if isinstance(given, str) else given
        entries = [(option("topics"), Topic(name.strip())) for name in names if name.strip()]  # type: ignore[union-attr]
    # A written file may have gained "Other", and each topic's name as a word.
    named = sum(fold(topic.name) != fold(OTHER) for _, topic in entries)
    words = sum(word != topic.name for _, topic in entries for word in topic.words)
    if not entries or named > MAX_TOPICS or words > MAX_WORDS:
        raise OptionError(
            "topics",
            f"{option('topics')} has {len(entries):,} topics. Give from 1 to {MAX_TOPICS}, with at most {MAX_WORDS:,} "
            f"example words in all. {_FORM}",
        )
    owners: dict[str, Topic] = {}
    for where, topic in entries:
        if not topic.name:
            raise ValueError(f"{where}: the topic's name is missing. {_FORM}")
        for word in dict.fromkeys(map(fold, (topic.name, *topic.words))):
            if (earlier := owners.setdefault(word, topic)) is not topic:
                raise ValueError(
                    f"{where}: {quote(word)} is in both {quote(earlier.name)} and {quote(topic.name)}. Keep one."
                )
    _check_reasons(entries)
    return [topic for _, topic in entries]


def _check_reasons(entries: list[tuple[str, Topic]]) -> None:
    listed = [(where, topic, reason) for where, topic in entries for reason in topic.reasons]
    if len(listed) > MAX_REASONS or sum(len(reason.examples) for *_, reason in listed) > MAX_EXAMPLES:
        raise OptionError(
            "topics", f"{option('topics')} may have {MAX_REASONS:,} reasons, with {MAX_EXAMPLES:,} examples in all."
        )
    places: dict[str, str] = {}
    for where, topic, reason in listed:
        place = f"as {reason.kind} under {quote(topic.name)}"
        if not reason.is_ignored and (earlier := places.setdefault(fold(reason.name), place)) != place:
            raise ValueError(
                f"{where}: the reason {quote(reason.name)} is listed {earlier}, and {place}. To merge the two, give "
                "them one kind and one topic. Otherwise rename one."
            )


def write_topics(topics: Iterable[Topic], path: Path) -> None:
    """Write a file that `read_topics` reads."""
    lines = []
    for topic in topics:
        name = topic.name if can_be_written(topic.name) else f"“{topic.name}”"
        lines += ["", f"{name}: {', '.join(topic.words)}" if topic.words else name]
        for reason in topic.reasons:
            kind = f"ignore {reason.kind}" if reason.is_ignored else reason.kind
            lines.append(f"    {kind}: {' | '.join((reason.name, *reason.examples))}")
    text = _HEADING.format(topics=option("topics")) + "\n".join(lines) + "\n\n"
    content = text.encode(errors="replace")
    path.write_bytes(content + _stamp(content).encode())


def was_edited(path: Path) -> bool:
    """Whether the file exists, and differs from what `write_topics` wrote."""
    if not path.is_file():
        return False
    text, mark, rest = path.read_bytes().rpartition(_STAMP.encode())
    return mark + rest != _stamp(text).encode()


def _stamp(text: bytes) -> str:
    return f"{_STAMP}{zlib.crc32(text):08x}\n"


def can_be_written(name: str) -> bool:
    """Whether a topic's name would be read back as it is, without quotation marks."""
    has_marks = _NAME_END.search(name) or _COMMAS.search(name) or "(" in name or '"' in name
    return name[0].isalpha() and not has_marks and fold(name) not in (*_NAME_COLUMNS, "problem", "request", "praise")


def _read_file(table: Table, log: ReadingLog) -> Iterator[tuple[int, Topic]]:
    lines = []
    if table.suffix not in (*EXCEL, *JSON):
        with table.open_text() as stream:
            lines = [
                (number, line.rstrip()) for number, line in enumerate(stream, 1) if line.strip(" \t\r\n,;\ufeff\x1a")
            ]
        lines = [(number, line) for number, line in lines if not line.lstrip().lstrip('"').startswith("#")]
        width = None if table.suffix in DELIMITED else 1
        headings = (cell for _, line in lines[:3] for cell in _COMMAS.split(line)[: 1 if ":" in line else width])
        has_reasons = any(_is_reason_under(above, line) for (_, above), (_, line) in pairwise(lines))
        if has_reasons or not any(fold(cell) in _NAME_COLUMNS for cell in headings):
            yield from _typed_topics(lines, has_reasons, log)
            return
    try:
        for line, row in table.rows({"topics": _NAME_COLUMNS}, log):
            name = row.pop(find_column(row, *_NAME_COLUMNS) or "", None)
            cells = (item for cell in row.values() for item in (cell if isinstance(cell, list) else [cell]))
            words = ",".join(str(cell) for cell in cells if not is_blank(cell))
            yield line, Topic("" if is_blank(name) else str(name).strip(), _words(words))
    except NoTableError:
        raise ValueError(f"{table.name} has no header with `topic`. {_FORM}") from None


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _is_reason_under(above: str, line: str) -> bool:
    """A file without such a line has only topics, one of which may be named "Praise"."""
    return bool(_REASON.match(line)) and _indent(line) > _indent(above)


def _typed_topics(lines: list[tuple[int, str]], has_reasons: bool, log: ReadingLog) -> list[tuple[int, Topic]]:
    topics: list[tuple[int, Topic, list[ListedReason]]] = []
    for number, line in lines:
        match = _REASON.match(line) if has_reasons else None
        if match and topics:
            name, *examples = (" ".join(part.split()) for part in match[3].split("|"))
            if not name:
                raise ValueError(f"{log.where(number)}: the reason's name is missing. {_REASON_FORM}")
            topics[-1][2].append(ListedReason(name, match[2].lower(), tuple(filter(None, examples)), bool(match[1])))
        elif match or (has_reasons and _indent(line) > _indent(lines[0][1])):
            raise ValueError(f"{log.where(number)}: {quote(line.strip())} cannot be read as a reason. {_REASON_FORM}")
        else:
            topics.append((number, _typed_topic(line.strip(), log.where(number)), []))
    return [(number, topic._replace(reasons=tuple(reasons))) for number, topic, reasons in topics]


def _typed_topic(line: str, where: str) -> Topic:
    if quoted := _QUOTED_NAME.fullmatch(line):
        return Topic(quoted[1], _words(quoted[2] or ""))
    name, *rest = _NAME_END.split(_BULLET.sub("", line.strip('",; ')), maxsplit=1)
    if not rest and _COMMAS.search(name):
        raise ValueError(f"{where}: {quote(line)} could be several topics, or one with its words. {_FORM}")
    name, _, description = name.partition(" (")
    return Topic(name.strip(' "“”'), _words(",".join([description.strip().removesuffix(")"), *rest])))


def _words(listed: str) -> tuple[str, ...]:
    return tuple(filter(None, (word.strip().strip(' "“”.') for word in _COMMAS.split(listed))))
