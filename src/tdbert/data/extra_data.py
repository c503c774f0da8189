"""Extra data: the training texts of built-in corpora, which a run learns from beside its own."""

import re
from collections.abc import Iterable

from tdbert.dataset_scripts.corpora import CORPORA, describe_unknown_corpus
from tdbert.dataset_scripts.mixture import mix_corpora, text_and_sentence_keys
from tdbert.modeling.schema import CONFLICT, LABELS, Record
from tdbert.options import OptionError, option

from .loading import Data


def add_extra_data(data: Data, names: str) -> None:
    """Load the corpora that `names` joins with "+", without any text of the run's own splits.

    Nor is a published validation or test text kept, of these corpora or of the run's, or a translation of one.
    """
    corpora = list(dict.fromkeys(name.strip() for name in re.split("[+,]", names)))
    _check(corpora, data.labels)
    run_corpora = [name for name in data.name.split("+") if name in CORPORA]
    mixed = mix_corpora(corpora, conflict=CONFLICT in data.labels, opinions=False, scored_on=run_corpora)
    known = _keys_of(record for records in data.splits.values() for record in records)
    # An answer's label can depend on its heading, which the model may not read.
    usable = [record for record in mixed["train"] if record["targets"] and not record.get("heading")]
    fresh = [record for record in usable if known.isdisjoint(text_and_sentence_keys(record))]
    if not fresh:
        cause = f"Every text of {names} is in this run's data already."
        raise OptionError("extra_data", f"{cause} Give {option('extra_data')} other corpora.")
    if shared := len(usable) - len(fresh):
        data.notes.append(f"texts left out of the extra data because this run's data has them: {shared:,}.")
    data.extra_corpora, data.extra = corpora, list(map(_for_labels_only, fresh))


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


def _keys_of(records: Iterable[Record]) -> set[str]:
    return {key for record in records for key in text_and_sentence_keys(record)}


def _for_labels_only(record: Record) -> Record:
    """Mask a text out of the extraction loss, since corpora disagree on what a target is."""
    return record | {"unknown": [{"start": 0, "end": len(record["text"]), "of": "targets"}]}
