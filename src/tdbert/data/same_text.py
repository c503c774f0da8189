"""Finding duplicates. Two texts are copies if they have the same `text_key`, unless they have different headings."""

import hashlib
from collections.abc import Collection, Iterable

from tdbert.dataset_scripts.records import text_key
from tdbert.modeling.headings import read_heading
from tdbert.modeling.schema import Record

# It cannot clash with a real heading, because `text_key` removes spaces.
_ANY_HEADING = "any heading"


def heading_key(heading: str | None) -> str:
    """Normalise a heading for comparison. A plain column name, such as Q7, counts as no heading and gives ""."""
    return text_key(read_heading(heading) or "")


def text_hash(text: str, under: str = "") -> str:
    """Return a short hash that all copies of a text share. `under` is a `heading_key` to include in it."""
    key = f"{text_key(text)}\n{under}" if under else text_key(text)
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()[:16]


def text_hashes(texts: Iterable[tuple[str, str | None]]) -> set[str]:
    """Hash (text, heading) pairs, for `is_among` to look up."""
    hashes = set()
    for text, heading in texts:
        key = heading_key(heading)
        hashes |= {text_hash(text, key), text_hash(text, _ANY_HEADING)} if key else {text_hash(text)}
    return hashes


def is_among(text: str, heading: str | None, hashes: Collection[str]) -> bool:
    """Whether a text is a copy of one in `hashes`. A text without a heading matches that text under any heading."""
    return text_hash(text) in hashes or text_hash(text, heading_key(heading) or _ANY_HEADING) in hashes


def hashes_of(records: Iterable[Record]) -> set[str]:
    return text_hashes((record["text"], record.get("heading")) for record in records)


def has_copy(record: Record, hashes: Collection[str]) -> bool:
    return is_among(record["text"], record.get("heading"), hashes)


def count_copies(records: Iterable[Record], hashes: Collection[str]) -> int:
    """Count the different examples among the records that have a copy among the hashes."""
    copies = (record for record in records if has_copy(record, hashes))
    return len({(text_key(record["text"]), heading_key(record.get("heading"))) for record in copies})
