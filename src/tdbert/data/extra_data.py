"""Extra data: the training texts of built-in corpora, which a run learns from before its own."""

import re
from collections.abc import Sequence
from itertools import chain

from tdbert.dataset_scripts.corpora import CORPORA, describe_unknown_corpus
from tdbert.dataset_scripts.mixture import load_records, mask_extraction, text_and_sentence_keys, unseen
from tdbert.modeling.schema import CONFLICT, LABELS
from tdbert.options import OptionError, option

from .loading import Data


def add_extra_data(data: Data, names: str | Sequence[str]) -> None:
    """Load the training texts of these corpora, without any text of the run's own splits or a translation of one.

    Nor is a published validation or test text kept, of these corpora or of the run's.
    """
    joined = names if isinstance(names, str) else "+".join(names)
    corpora = list(dict.fromkeys(re.findall(r"[^+,\s]+", joined)))
    _check(corpora, data.labels)
    own_corpora = [name for name in data.name.split("+") if name in CORPORA]
    involved = {*corpora, *own_corpora}
    involved |= {source for name in involved if (source := CORPORA[name].translation_of)}
    loaded = {name: load_records(name, CONFLICT in data.labels, False) for name in involved}
    held_out = [records for splits in loaded.values() for split, records in splits.items() if split != "train"]
    own_originals = [loaded[source]["train"] for name in own_corpora if (source := CORPORA[name].translation_of)]
    known = text_and_sentence_keys(chain(*data.splits.values(), *own_originals, *held_out))
    kept, shared, headed = [], 0, 0
    for name in corpora:
        originals = loaded[CORPORA[name].translation_of or name]["train"]
        for record, original in zip(loaded[name]["train"], originals, strict=True):
            if not record["targets"]:
                continue
            if not known.isdisjoint(text_and_sentence_keys([record, original])):
                shared += 1
            elif record.get("heading"):
                headed += 1
            else:
                kept.append(mask_extraction(record))  # Corpora disagree on what a target is.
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
