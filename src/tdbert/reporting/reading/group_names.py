"""Which values of a `group_by` column are one group, and whether the groups are versions."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping

from tdbert.data.placeholders import is_missing
from tdbert.files.quoting import quote_all
from tdbert.reporting.contacts import mask_contacts

BLANK = "(blank)"
# In these columns, long numbers are not contact details.
_PRODUCT_COLUMN = re.compile(r"product|item|article|sku|asin|isbn|\bean\b|gtin|upc|version|build", re.IGNORECASE)
_CODE = re.compile(r"[A-Z]{2,5}(?:[-_/ ]?\w{1,4})?")
_VERSION_COLUMN = re.compile(r"version|release|firmware|build(?!ing)", re.IGNORECASE)
_VERSION = re.compile(r"v\d+(?:\.\d+)*|\d{1,3}(?:\.\d{1,3}){2,}", re.IGNORECASE)


def merge_groups(counts: Mapping[str, int], column: str, keep_contacts: bool) -> tuple[dict[str, str], list[str]]:
    """Return each value's group, from each value's count of rows, and notes.

    "Kettle" is "KETTLE", however its accents are stored, and the commonest spelling names the group.
    """
    missing = [value for value in counts if is_missing(value)]
    others = [value for value in counts if value not in missing]
    # Among other region or country codes, "NA" is North America or Namibia, not a missing value.
    if "NA" in missing and 2 * sum(bool(_CODE.fullmatch(value)) for value in others) > len(others):
        missing.remove("NA")
    commonest: dict[str, str] = {}
    groups = {
        value: BLANK
        if value in missing
        else commonest.setdefault(unicodedata.normalize("NFKC", value).casefold(), value)
        for value, _ in Counter(counts).most_common()
    }
    notes = []
    if spelt := [value for value in missing if value]:
        rows = sum(counts[value] for value in spelt)
        notes.append(f"Rows whose {column!r} is {quote_all(spelt, limit=5)} count as {BLANK}: {rows:,}.")
    if not keep_contacts and not _PRODUCT_COLUMN.search(column):
        private = [name for name in commonest.values() if mask_contacts(name) != name]
        masked = {name: f"{mask_contacts(name)} {number}" for number, name in enumerate(private, 1)}
        groups = {value: masked.get(name, name) for value, name in groups.items()}
        if masked:
            notes.append(f"Groups that are named by contact details are masked and numbered: {len(masked):,}.")
    return groups, notes


def order_versions(names: Iterable[str], column: str) -> list[str]:
    """Return the groups that are versions, with 2.9 before 2.10, or none if this is no column of versions."""
    names = [name for name in names if name != BLANK]
    numbered = [name for name in names if re.search(r"\d", name)]
    if not (_VERSION_COLUMN.search(column) or all(map(_VERSION.fullmatch, names))) or 2 * len(numbered) <= len(names):
        return []
    return sorted(numbered, key=lambda name: [int(digits) for digits in re.findall(r"\d{1,18}", name)])
