"""The splits of a training run."""

import random
from collections.abc import Collection, Sequence

from tdbert.dataset_scripts.mixture import MIXED_CORPORA, load_mixture
from tdbert.dataset_scripts.ready_mixture import OPEN_CORPORA, load_ready_mixture, ready_corpora
from tdbert.files.tables import Files
from tdbert.modeling.schema import LABELS, Record, named
from tdbert.options import OptionError, option

from .loading import Data, load_data
from .read_options import ReadOptions
from .same_text import has_copy, text_hash


def load_splits(
    name: str | None,
    config_name: str | None,
    files: dict[str, Files | None],
    conflict: bool,
    options: ReadOptions,
    opinions: bool = False,
    model_labels: Sequence[str] | None = None,
) -> Data:
    """Load a run's data, and refuse data that nothing can be learnt from or scored on."""
    if name is None and files["train"] is None:
        sources = f"{option('dataset_name')} or {option('train_file')}"
        raise ValueError(f"Say what to train on, with {sources}. Try {option('dataset_name', 'sample')}.")
    data = load_data(
        dataset_name=name,
        dataset_config_name=config_name,
        files=files,
        conflict=conflict,
        options=options,
        model_labels=model_labels,
        opinions=opinions,
    )
    if "train" not in data.splits:
        raise ValueError(f"{name} has no train split. Score a model on it with `tdbert evaluate`.")
    for split, records in data.splits.items():
        if not any(named(record["targets"]) for record in records):
            raise ValueError(f"The {split} split has no labelled target. Give it at least one.")
    return data


def load_mixed_splits(
    mixture: str,
    files: dict[str, Files | None],
    conflict: bool,
    options: ReadOptions,
    leave_out_domain: str | None,
    opinions: bool = False,
) -> Data:
    """Load a mixture of review corpora, with the user's files in place of its validation or test split."""
    labels = list(LABELS if conflict else LABELS[:3])
    user_data = Data({}, labels)
    if any(files.values()):
        user_data = load_data(files=files, conflict=conflict, options=options, model_labels=labels, opinions=opinions)
    # The user's held-out texts must be excluded before the mixture joins sentences into reviews, which would hide them.
    excluded = [record for records in user_data.splits.values() for record in records]
    if mixture == "general":
        splits = load_mixture(
            conflict=conflict, leave_out_domain=leave_out_domain, opinions=opinions, excluded=excluded
        )
        name, facts = MIXED_CORPORA[0], {"corpora": [*MIXED_CORPORA], "left_out_domain": leave_out_domain}
    else:
        corpora = ready_corpora(mixture, leave_out_domain)
        splits, name = load_ready_mixture(corpora, leave_out_domain, conflict, excluded), leave_out_domain or corpora[0]
        facts = {"corpora": corpora, "left_out_domain": None, "validated_on": [*OPEN_CORPORA]}
    return Data(splits | user_data.splits, labels, name, user_data.own_splits, user_data.notes, facts)


def hold_out(
    records: Sequence[Record], fraction: float, seed: int, trained: Collection[str] = ()
) -> tuple[list[Record], list[Record]]:
    """Split records into two. All copies of a text, in any spelling and under any heading, go to one side.

    Texts whose hash is in `trained` are never held out, and `fraction` is a share of the others.
    """
    keys = {text: text_hash(text) for text in sorted({record["text"] for record in records})}
    has_targets = {keys[record["text"]] for record in records if record["targets"]}
    known = {keys[record["text"]] for record in records if has_copy(record, trained)} if trained else set()
    distinct = list(dict.fromkeys(keys.values()))
    labelled = [key for key in distinct if key in has_targets]
    if len(labelled) < 2:
        cause = f"{option('validation_fraction')} needs at least two different texts with targets."
        raise OptionError("validation_fraction", f"{cause} Leave it out, or add data.")
    shuffler = random.Random(seed)
    if len(fresh := [key for key in labelled if key not in known]) < 2:
        cause = "The starting model was trained on all these texts, or all but one, so none can be held out to score."
        raise OptionError("validation_fraction", f"{cause} Add new texts, or pass {option('validation_fraction', 0)}.")
    count = min(max(1, round(fraction * len(fresh))), len(fresh) - 1)
    held = set(shuffler.sample(fresh, count))
    # Hold out the same share of the texts without targets, which measure extraction's false positives.
    others = [key for key in distinct if key not in has_targets and key not in known]
    held.update(shuffler.sample(others, round(fraction * len(others))))
    kept = [record for record in records if keys[record["text"]] not in held]
    return kept, [record for record in records if keys[record["text"]] in held]


def hold_out_validation(data: Data, fraction: float, seed: int, trained: Collection[str] = ()) -> None:
    if "validation" in data.splits:
        cure = f"Leave out {option('validation_fraction')}."
        raise OptionError("validation_fraction", f"The data already has a validation split. {cure}")
    kept, held = hold_out(data.splits.pop("train"), fraction, seed, trained)
    data.splits = {"train": kept, "validation": held, **data.splits}
