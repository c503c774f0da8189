"""Reading one labelled file, of any format, as far as can be done before the label set is known."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from tdbert.dataset_scripts.records import Entry
from tdbert.dataset_scripts.semeval import parse_semeval
from tdbert.dataset_scripts.three_lines import MARKER, parse_three_lines
from tdbert.files.findings import Findings
from tdbert.files.tables import Table

from .layouts import Parsed, needed_columns, parse_rows
from .locating import Repeats, Spelt, locate_targets
from .options import ReadOptions


class Labelled(NamedTuple):
    """The records of a file or a corpus, and what reading them turned up."""

    records: list[Spelt]
    findings: Findings


def read_file(path: Path, options: ReadOptions, name: str | None = None) -> Labelled:
    """Read a file in the format that its ending names. `name` is what messages call it, by default its path."""
    table = Table(path, options.encoding, options.sheet, name)
    findings = Findings(table.name)
    if path.is_dir():
        raise IsADirectoryError(f"{table.name} is a folder. Name a file in it, or give it as --dataset_name.")
    if not path.stat().st_size:
        raise ValueError(f"{table.name} is empty. Check that it was saved or copied in full.")
    entries: Iterable[tuple[Entry, Repeats]]
    if path.name.lower().endswith((".xml", ".xml.gold")):
        with table.open_text() if options.encoding else path.open("rb") as xml:
            entries = [(entry, "opinions") for entry in parse_semeval(xml, table.name)]
        if not entries:
            raise ValueError(f"{table.name} has no <sentence> elements. Only the XML of SemEval 2014 to 2016 is read.")
    elif _has_three_lines(table):
        with table.open_text() as stream:
            merged = _merge(Parsed(entry, entry.text) for entry in parse_three_lines(stream, findings.bad))
            entries = [(entry, "targets") for entry, _ in merged]
    else:
        entries = _merge(parse_rows(table.rows(needed_columns(options), findings), options, findings))
    return Labelled([found for entry in entries if (found := locate_targets(*entry, findings))], findings)


def _has_three_lines(table: Table) -> bool:
    if table.suffix not in (".txt", ""):
        return table.suffix in (".raw", ".seg")
    # Excel also saves tab-separated text as .txt.
    with table.open_text() as stream:
        return MARKER in next((line for line in stream if not line.isspace()), "")


def _merge(rows: Iterable[Parsed]) -> Iterator[tuple[Entry, Repeats]]:
    """Join the rows of each text, wherever in the file they are, in the order in which the texts first appear."""
    entries: list[tuple[Entry, Repeats]] = []
    annotations: dict[Any, list[Any]] = {}
    for entry, key in rows:
        if key is None:
            entries.append((entry, "targets"))
        elif key in annotations:
            annotations[key] += entry.annotations
        else:
            annotations[key] = list(entry.annotations)
            entries.append((entry._replace(annotations=annotations[key]), "rows"))
    return iter(entries)
