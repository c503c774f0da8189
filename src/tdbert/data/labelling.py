"""Giving the targets of a file or a corpus their classes, once the label set is known."""

from collections import defaultdict
from collections.abc import Collection
from functools import cache

from tdbert.dataset_scripts.records import make_record, merge_opinions
from tdbert.files.findings import Findings
from tdbert.modeling.schema import CONFLICT, Record, Target, span_of

from .labelled_files import Labelled
from .labels import LabelSet
from .locating import Repeats

_REPEATED_ROW = (
    "rows left out because they repeat a target and its label: {count}. --id_column keeps equal texts apart."
)
_REPEATED_TARGET = "targets that are given again in the same text, and were kept: {count}."


def make_records(source: Labelled, labels: LabelSet, trained: Collection[str] | None = None) -> list[Record]:
    """Give the records, and add bad labels to the findings. `trained` has the training data's classes, if known."""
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
    for record, lines, repeats in source.records:
        # A record that was saved for a 3-way task has its conflict spans in `ignored`. A 4-way task wants them back.
        ignored = [target for target in record["ignored"] if target["label"] != CONFLICT]
        located = list(zip(lines, record["targets"] + record["ignored"], strict=True))
        count = len(record["targets"])
        stated = located[:count] + [(line, target) for line, target in located[count:] if target["label"] == CONFLICT]
        named: list[tuple[int, Target]] = []
        for line, target in stated:
            name, cause = judge(target["label"])
            if name is None:
                source.findings.bad(line, cause)
            else:
                named.append((line, {**target, "label": name}))
        targets = _settle_repeats(named, repeats, source.findings)
        if targets or ignored or not stated:
            domain = record.get("domain")
            records.append(make_record(record["text"], targets, conflict=conflict, ignored=ignored, domain=domain))
    return records


def _settle_repeats(named: list[tuple[int, Target]], repeats: Repeats, findings: Findings) -> list[Target]:
    if repeats == "opinions":
        return merge_opinions(target for _, target in named)
    by_span = defaultdict(list)
    for line, target in named:
        by_span[span_of(target)].append((line, target))
    targets = []
    for (start, end), mentions in by_span.items():
        labels = {target["label"] for _, target in mentions}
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
