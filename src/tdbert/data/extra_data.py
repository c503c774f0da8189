"""Extra data: the training texts of built-in corpora, which a run learns from before its own."""

import re
from collections.abc import Iterable, Iterator, Sequence

from tdbert.dataset_scripts.corpora import CORPORA, describe_unknown_corpus
from tdbert.dataset_scripts.mixture import load_records, text_and_sentence_keys, unseen
from tdbert.modeling.schema import CONFLICT, LABELS, Record
from tdbert.options import OptionError, option

from .loading import Data


def add_extra_data(data: Data, names: str | Sequence[str]) -> None:
    """Load the training texts of these corpora, without any text of the run's own splits or a translation of one.

    Nor is a published validation or test text kept, of these corpora or of the run's.
    """
    joined = names if isinstance(names, str) else "+".join(names)
    corpora = list(dict.fromkeys(re.findall(r"[^+,\s]+", joined)))
    _check(corpora, data.labels)
    known = _keys_of(record for records in data.splits.values() for record in records)
    known |= _keys_of(_held_out([*corpora, *(name for name in data.name.split("+") if name in CORPORA)]))
    kept, shared, headed = [], 0, 0
    for name in corpora:
        records, original = load_records(name, CONFLICT in data.labels, False)["train"], CORPORA[name].translation_of
        for record, english in zip(records, load_records(original)["train"] if original else records, strict=True):
            if not record["targets"]:
                continue
            if not known.isdisjoint(_keys_of([record, english])):
                shared += 1
            elif record.get("heading"):
                headed += 1
            else:
                kept.append(_for_labels_only(record))
    if not kept:
        cause = f"Every text of {joined} is in this run's data already."
        raise OptionError("extra_data", f"{cause} Give {option('extra_data')} other corpora.")
    causes = {"they are in this run's data, or in a test or validation split": shared}
    causes["their labels depend on a heading"] = headed
    data.notes += [f"extra texts left out because {cause}: {count:,}." for cause, count in causes.items() if count]
    data.extra_corpora, data.extra = corpora, list(unseen(kept, set()))


def _check(corpora: list[str], labels: list[str]) -> None:
    for name in corpora:
        if name not in CORPORA:
            cure = f"For more files of your own, repeat {option('train_file')}."
            raise OptionError("extra_data", f"{describe_unknown_corpus(name)} {cure}")
        if "train" not in CORPORA[name].files:
            raise OptionError("extra_data", f"{name} has no train split. Take it out of {option('extra_data')}.")
    if not set(LABELS[:3]) <= set(labels):
        cause = f"The corpora are labelled {', '.join(LABELS[:3])}, and this run has {', '.join(labels)}."
        raise OptionError("extra_data", f"{cause} Map yours to those with {option('labels')}.")


def _held_out(corpora: list[str]) -> Iterator[Record]:
    """Give the validation and test records of some corpora, and of those that they are translations of."""
    originals = [original for name in corpora if (original := CORPORA[name].translation_of)]
    for name in {*corpora, *originals}:
        for split, records in load_records(name).items():
            if split != "train":
                yield from records


def _keys_of(records: Iterable[Record]) -> set[str]:
    return {key for record in records for key in text_and_sentence_keys(record)}


def _for_labels_only(record: Record) -> Record:
    """Mask a text out of the extraction loss, since corpora disagree on what a target is."""
    return record | {"unknown": [{"start": 0, "end": len(record["text"]), "of": "targets"}]}
