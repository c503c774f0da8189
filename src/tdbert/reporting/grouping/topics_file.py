"""Topics as the user names them: in a list, or in a file that also has their descriptions and example words."""

import os
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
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
OTHER = "Other"
_HEADING = """\
# A topic on each line: its name and, after a colon, any descriptions and example words, with commas between them.
# Your words always win. Edit this file, and pass it as {topics}.
"""
_STAMP = "# A later report keeps this file if you have edited it. It can tell by this: "
_NAME_END = re.compile(r"[:：\t|]|\s[-–—=]\s")
_COMMAS = re.compile(r"[,;\t|，、；]")
_BULLET = re.compile(r"^(?:[-*•]|\d+[.)])\s+")
_FILE_ENDINGS = (".txt", ".csv", ".tsv", ".md", *EXCEL, *JSON)
_NAME_COLUMNS = ("topic", "topics", "name")
_FORM = "Write each line as `Seats: legroom, recline`. A table needs the columns `topic` and `words`."


class Topic(NamedTuple):
    """A name, and the user's descriptions and example words."""

    name: str
    words: tuple[str, ...] = ()


def topics_path(given: PathLike | Sequence[str]) -> Path | None:
    """Give the file that `topics` names, if it is not a list."""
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
    if not 0 < len(entries) <= MAX_TOPICS or sum(len(topic.words) for _, topic in entries) > MAX_WORDS:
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
    return [topic for _, topic in entries]


def write_topics(topics: Iterable[Topic], path: Path) -> None:
    """Write a file that `read_topics` reads."""
    lines = (f"{name}: {', '.join(words)}" if words else name for name, words in topics)
    text = _HEADING.format(topics=option("topics")) + "\n".join(lines) + "\n"
    path.write_bytes(f"{text}{_stamp(text.encode())}".encode())


def was_edited(path: Path) -> bool:
    """Whether there is such a file that is not as `write_topics` left it."""
    if not path.is_file():
        return False
    text, mark, rest = path.read_bytes().rpartition(_STAMP.encode())
    return mark + rest != _stamp(text).encode()


def _stamp(text: bytes) -> str:
    return f"{_STAMP}{zlib.crc32(text):08x}\n"


def can_be_written(word: str) -> bool:
    """Whether a name or an example word would be read back as it is."""
    return word[0].isalpha() and len(word) <= 30 and not (_NAME_END.search(word) or _COMMAS.search(word) or "(" in word)


def _read_file(table: Table, log: ReadingLog) -> Iterator[tuple[int, Topic]]:
    lines = []
    if table.suffix not in (*EXCEL, *JSON):
        with table.open_text() as stream:
            lines = [
                (number, line.strip()) for number, line in enumerate(stream, 1) if line.strip(" \t\r\n,;\ufeff\x1a")
            ]
        lines = [(number, line) for number, line in lines if not line.lstrip('"').startswith("#")]
        width = None if table.suffix in DELIMITED else 1
        headings = (cell for _, line in lines[:3] for cell in _COMMAS.split(line)[: 1 if ":" in line else width])
        if not any(fold(cell) in _NAME_COLUMNS for cell in headings):
            yield from ((number, _typed(line, log.where(number))) for number, line in lines)
            return
    try:
        for line, row in table.rows({"topics": _NAME_COLUMNS}, log):
            name = row.pop(find_column(row, *_NAME_COLUMNS) or "", None)
            cells = (own for cell in row.values() for own in (cell if isinstance(cell, list) else [cell]))
            words = ",".join(str(cell) for cell in cells if not is_blank(cell))
            yield line, Topic("" if is_blank(name) else str(name).strip(), _words(words))
    except NoTableError:
        raise ValueError(f"{table.name} has no header with `topic`. {_FORM}") from None


def _typed(line: str, where: str) -> Topic:
    name, *rest = _NAME_END.split(_BULLET.sub("", line.strip('",; ')), maxsplit=1)
    if not rest and _COMMAS.search(name):
        raise ValueError(f"{where}: {quote(line)} could be several topics, or one with its words. {_FORM}")
    name, _, description = name.partition(" (")
    return Topic(name.strip(' "“”'), _words(",".join([description.strip().removesuffix(")"), *rest])))


def _words(listed: str) -> tuple[str, ...]:
    return tuple(filter(None, (word.strip().strip(' "“”.') for word in _COMMAS.split(listed))))
