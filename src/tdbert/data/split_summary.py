"""The summary of a run's data that is shown before training."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from tdbert.files.terminal import format_table, summary
from tdbert.modeling.schema import LABELS, Record, all_targets, is_unnamed, named

from .label_set import look_alike
from .same_text import count_copies, hashes_of

# A label may be a typo if it is on under `_RARE_SHARE` of the targets, or on at most `_RARE_COUNT` while a similarly
# spelt label is `_COMMONER` times as frequent.
_RARE_SHARE = 0.01
_RARE_COUNT = 2
_COMMONER = 3


def log_summary(splits: Mapping[str, Sequence[Record]], labels: Sequence[str], notes: Sequence[str]) -> None:
    """Show a table with a column for each split, and below it whatever the user should know before training."""
    counts = {
        split: Counter(target["label"] for record in records for target in named(record["targets"]))
        for split, records in splits.items()
    }
    rows = [
        ("texts", [len(records) for records in splits.values()]),
        ("  without targets", [sum(not record["targets"] for record in records) for records in splits.values()]),
        ("targets", [by_label.total() for by_label in counts.values()]),
        *((f"  {label}", [counts[split][label] for split in splits]) for label in labels),
    ]
    ignored = [sum(len(record["ignored"]) for record in records) for records in splits.values()]
    if any(ignored):
        rows.append(("ignored (conflict)", ignored))
    if any("annotated" in record for records in splits.values() for record in records):
        opinions = [_count_opinions(records) for records in splits.values()]
        rows += [(title, [tally[title] for tally in opinions]) for title in ("opinions", "  unnamed", "  implied")]
        for title in ("  with a kind", "  with a statement"):
            counted = [tally[title] for tally in opinions]
            if any(counted):
                rows.append((title, counted))
    if any(headed := [sum(bool(record.get("heading")) for record in records) for records in splits.values()]):
        rows.insert(2, ("  with a heading", headed))
    table = [["", *splits], *([title, *(f"{number:,}" for number in numbers)] for title, numbers in rows)]
    summary.info("\n".join(format_table(table)))
    trained = counts.get("train", Counter()) + counts.get("extra", Counter())
    for remark in (*notes, *_shared_texts(splits), *_rare_labels(trained, labels)):
        summary.warning(f"Note: {remark}")


def _count_opinions(records: Sequence[Record]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for target in (target for record in records for target in all_targets(record)):
        for opinion in target.get("opinions") or ():
            counts.update({"opinions": 1, "  unnamed": is_unnamed(target), "  implied": bool(opinion.get("implied"))})
            counts.update(f"  with a {name}" for name in ("kind", "statement") if opinion.get(name))
    return counts


def _shared_texts(splits: Mapping[str, Sequence[Record]]) -> Iterator[str]:
    if "train" not in splits or len(splits) == 1:
        return
    trained = hashes_of(splits["train"])
    for split, records in splits.items():
        if split != "train" and (shared := count_copies(records, trained)):
            yield f"texts in both train and {split}, as the corpus was published: {shared:,}."


def _rare_labels(counts: Counter[str], labels: Sequence[str]) -> Iterator[str]:
    if not counts:
        return
    for label in labels:
        count = counts[label]
        if not count:
            yield f"no training target is labelled {label!r}, so this data will not teach that label."
        elif label not in LABELS:
            similar = look_alike(label, [other for other in labels if counts[other] >= _COMMONER * count])
            if count < _RARE_SHARE * counts.total() or (similar and count <= _RARE_COUNT):
                question = f"Is it a typo for {similar!r}?" if similar else "Is it a typo?"
                yield f"the label {label!r} is on only {count:,} of {counts.total():,} training targets. {question}"
