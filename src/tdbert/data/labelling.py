"""Making records of a file's texts, once the label set is known."""

from collections import defaultdict
from collections.abc import Callable, Collection
from functools import cache

from tdbert.data.labelled_files import LabelledFile, Repeats
from tdbert.data.labels import LabelSet
from tdbert.data.locating import Located
from tdbert.dataset_scripts.records import CONFLICT, Record, Target, make_record, merge_opinions
from tdbert.files.findings import Findings

_REPEATED_ROW = (
    "rows left out because they repeat a target and its label: {count}. --id_column keeps equal texts apart."
)
_REPEATED_TARGET = "targets that are given again in the same text, and were kept: {count}."


def make_records(file: LabelledFile, labels: LabelSet, trained: Collection[str] | None = None) -> list[Record]:
    """Give a record for each text, and add rows with a bad label to the file's findings.

    Args:
        file: The texts and spans.
        labels: What their labels mean.
        trained: For a file that a model will be scored on, the classes that its training data has.
    """
    conflict = CONFLICT in labels.names

    @cache
    def judge(label: str) -> tuple[str | None, str]:
        try:
            name = labels.name(label)
        except ValueError as error:
            return None, str(error)
        if trained is not None and name in labels.names and name not in trained:
            return None, f"no training target has the label {name!r}, so a model cannot learn it. Add some that do."
        return name, ""

    records = []
    for (text, spans, domain), repeats in file.texts:
        named, ignored = _name_spans(spans, judge, file.findings)
        targets = _settle_repeats(named, repeats, file.findings)
        if targets or ignored or not spans:
            records.append(make_record(text, targets, conflict=conflict, ignored=ignored, domain=domain))
    return records


def _name_spans(
    spans: list[Located], judge: Callable[[str], tuple[str | None, str]], findings: Findings
) -> tuple[list[tuple[int, Target]], list[Target]]:
    named, ignored = [], []
    for span in spans:
        # A record that was saved for a 3-way task has its conflict spans in `ignored`. A 4-way task wants them back.
        if span.ignored and span.label != CONFLICT:
            ignored.append(Target(span.start, span.end, span.label))
            continue
        name, cause = judge(span.label)
        if name is None:
            findings.bad(span.line, cause)
        else:
            named.append((span.line, Target(span.start, span.end, name, span.group)))
    return named, ignored


def _settle_repeats(named: list[tuple[int, Target]], repeats: Repeats, findings: Findings) -> list[Target]:
    if repeats == "opinions":
        return merge_opinions(target for _, target in named)
    by_span = defaultdict(list)
    for line, target in named:
        by_span[target.start, target.end].append((line, target))
    targets = []
    for (start, end), mentions in by_span.items():
        labels = {target.label for _, target in mentions}
        if repeats == "rows" and len(labels) > 1:
            for line, _ in mentions:
                findings.bad(
                    line,
                    f"rows with this text label characters {start} to {end} as {' and as '.join(sorted(labels))}. "
                    "Keep one row or, if they are different texts, tell them apart with --id_column.",
                )
            continue
        for line, _ in mentions[1:]:
            findings.note(line, _REPEATED_ROW if repeats == "rows" else _REPEATED_TARGET)
        targets += [target for _, target in (mentions[:1] if repeats == "rows" else mentions)]
    return targets
