"""Reading one labelled file, of any format, as far as can be done before the label set is known."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from tdbert.data.layouts import Parsed, needed_columns, parse_rows
from tdbert.data.locating import Text, locate_targets
from tdbert.data.options import ReadOptions
from tdbert.dataset_scripts.records import Entry
from tdbert.dataset_scripts.semeval import parse_semeval
from tdbert.dataset_scripts.three_lines import MARKER, parse_three_lines
from tdbert.files.findings import Findings
from tdbert.files.tables import read_rows
from tdbert.files.text_files import open_text

# What it means when a span is labelled more than once in a text:
#   "opinions": they are opinions about it, as in SemEval-2016, and if they disagree the span is conflict;
#   "rows": a row was repeated, and if the repeats disagree they are bad rows;
#   "targets": each is a target, as in published corpora whose counts include them.
Repeats = Literal["opinions", "rows", "targets"]


@dataclass
class LabelledFile:
    """A file's texts, with checked spans and with labels as the file spells them."""

    texts: list[tuple[Text, Repeats]]
    findings: Findings


def read_file(path: Path, options: ReadOptions, name: str | None = None) -> LabelledFile:
    """Read a file in the format that its ending names. `name` is what messages call it, by default its path."""
    findings = Findings(name or str(path))
    if path.is_dir():
        raise IsADirectoryError(f"{findings.name} is a folder. Name a file in it, or give it as --dataset_name.")
    if not path.exists():
        raise FileNotFoundError(f"There is no file {findings.name}. Check the path, which is read from {Path.cwd()}.")
    if not path.stat().st_size:
        raise ValueError(f"{findings.name} is empty. Check that it was saved or copied in full.")
    entries: Iterable[tuple[Entry, Repeats]]
    if path.name.lower().endswith((".xml", ".xml.gold")):
        entries = ((entry, "opinions") for entry in _read_xml(path, options, findings))
    elif _has_three_lines(path, options, findings):
        with open_text(path, findings.name, options.encoding) as stream:
            merged = _merge(Parsed(entry, entry.text) for entry in parse_three_lines(stream, findings.bad))
            entries = [(entry, "targets") for entry, _ in merged]
    else:
        rows = read_rows(path, needed_columns(options), findings, encoding=options.encoding, sheet=options.sheet)
        entries = _merge(parse_rows(rows, options, findings))
    texts = [(text, repeats) for entry, repeats in entries if (text := locate_targets(entry, findings))]
    return LabelledFile(texts, findings)


def _read_xml(path: Path, options: ReadOptions, findings: Findings) -> list[Entry]:
    with open_text(path, findings.name, options.encoding) if options.encoding else path.open("rb") as stream:
        entries = parse_semeval(stream, findings.name)
    if not entries:
        raise ValueError(f"{findings.name} has no <sentence> elements. Only the XML of SemEval 2014 to 2016 is read.")
    return entries


def _has_three_lines(path: Path, options: ReadOptions, findings: Findings) -> bool:
    suffix = path.suffix.lower()
    if suffix not in (".txt", ""):
        return suffix in (".raw", ".seg")
    # Excel also saves tab-separated text as .txt.
    with open_text(path, findings.name, options.encoding) as stream:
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
