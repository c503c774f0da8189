"""Loading the splits of a run, from a corpus, a dataset or the user's files, with one label set."""

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from tdbert.dataset_scripts.corpora import CORPORA, load_corpus
from tdbert.dataset_scripts.mixture import mix_corpora, mixed_names
from tdbert.files.reading_log import ReadingLog
from tdbert.files.tables import Files, PathLike
from tdbert.files.terminal import logger
from tdbert.modeling.schema import Record, all_targets
from tdbert.options import OptionError, option

from .hub_datasets import find_dataset_files, find_exported_corpus
from .label_set import decide_labels
from .labelled_files import LabelledFile, read_file, read_files
from .making_records import make_records
from .read_options import ReadOptions
from .split_summary import log_summary
from .target_spans import RawRecord, describe_missing_label

_SPLIT_ORDER = ("train", "validation", "test")
_SPLIT_NAMES = {"dev": "validation", "val": "validation", "valid": "validation"}


@dataclass
class Data:
    """The labelled data of a run.

    Attributes:
        labels: The classes, in id order.
        name: A built-in corpus (exported or not), a Hub id, or "". It is never a path, so it is safe to publish.
        own_splits: The splits that came from the user's files, and not from `name`.
        notes: Warnings about how the data was read. These may contain paths.
        mixture: For a mixture of corpora, its description for `run.json`.
        extra: The records of `extra_corpora` that are trained on too.
    """

    splits: dict[str, list[Record]]
    labels: list[str]
    name: str = ""
    own_splits: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)
    mixture: Mapping[str, object] | None = None
    extra_corpora: list[str] = field(default_factory=list)
    extra: list[Record] = field(default_factory=list)

    def is_published(self, split: str) -> bool:
        """Whether a split comes from built-in corpora."""
        return self.name.partition("+")[0] in CORPORA and split not in self.own_splits

    def log_summary(self) -> None:
        """Show the counts of each split, and anything that looks wrong."""
        log_summary(self.splits | {"extra": self.extra} if self.extra else self.splits, self.labels, self.notes)


def read_records(
    path: Files, *, conflict: bool = False, opinions: bool | None = None, **options: Annotated[Any, ReadOptions]
) -> list[Record]:
    """Read a labelled file as records, one for each text.

    Args:
        path: A CSV, TSV, Excel, JSON, JSON Lines, Parquet, SemEval XML, `$T$`, ASTE or ACOS file.
        conflict: Whether conflict is a class. If not, its spans are in each record's `ignored`.
        opinions: Whether to read opinions and unnamed targets. By default, only from ASTE and ACOS lines.
        **options: The fields of `ReadOptions`, such as `text_column`, `labels` and `skip_bad_rows`.

    Raises:
        ValueError: With the line, cause and cure of every bad row.
    """
    data = load_data(files={"given": path}, conflict=conflict, options=ReadOptions(**options), opinions=opinions)
    for note in data.notes:
        logger.warning("%s", note)
    return data.splits["given"]


def load_data(
    *,
    dataset_name: PathLike | None = None,
    dataset_config_name: str | None = None,
    files: Mapping[str, Files | None] | None = None,
    conflict: bool = False,
    options: ReadOptions | None = None,
    model_labels: Sequence[str] | None = None,
    splits: Sequence[str] | None = None,
    opinions: bool | None = False,
) -> Data:
    """Load a corpus, folder or Hub dataset, with `files` in place of some of its splits. `splits` picks some.

    `model_labels` are the classes of an existing model. If given, they take the place of `conflict`. If `opinions` is
    `None`, they are read only from the corpora and file formats that are made for them.
    """
    options = options or ReadOptions()
    name = "" if dataset_name is None else os.fspath(dataset_name)
    paths = {split: path for split, path in (files or {}).items() if path is not None}
    paths = {split: path for split, path in paths.items() if splits is None or split in splits}
    if dataset_config_name is not None and (not name or name in CORPORA):
        cause = f"{option('dataset_config_name')} chooses within a folder or a Hub dataset."
        raise OptionError("dataset_config_name", f"{cause} Leave it out, or name one.")

    def wanted(split: str) -> bool:
        split = _SPLIT_NAMES.get(split, split)
        return split not in paths and (splits is None or split in splits)

    read, public_name = _read_dataset(name, dataset_config_name, options, opinions, wanted) if name else ({}, "")
    # Datasets often withhold their test labels, which is no reason not to train on the rest.
    optional = [split for split in read if splits is None and split != "train"]
    unlabelled = [split for split in optional if all(map(_is_unlabelled, read[split]))]
    read = {split: split_files for split, split_files in read.items() if split not in unlabelled}
    read |= {split: read_files(path, options, opinions) for split, path in paths.items()}
    if not read and name:
        raise ValueError(f"{name} has no {' or '.join(splits or _SPLIT_ORDER)} split. Give a file for it.")
    if not read:
        file_options = f"{option('train_file')} or {option('test_file')}"
        raise ValueError(f"No data was given. Use {option('dataset_name')}, or name a file with {file_options}.")
    read = {split: read[split] for split in (*_SPLIT_ORDER, *read) if split in read}

    records, labels = _assign_classes(read, options, model_labels, conflict)
    notes = _report_bad_rows([file.log for split in read for file in read[split]], options.skip_bad_rows)
    notes += [f"left out the {split} split of {name}, which has no labelled targets." for split in unlabelled]
    for split, split_files in read.items():
        if not any(record["targets"] or record["ignored"] for record in records[split]):
            raise ValueError(
                f"{split_files[0].log.name} has no labelled targets. Each needs its words or offsets, and a label. "
                f"If they are in columns with other names, use {option('target_column')} and {option('label_column')}."
            )
    if "train" in records and len(labels) < 2:
        raise ValueError(f"Every training target is labelled {labels[0]!r}. A model needs two labels or more.")
    is_built_in = public_name.partition("+")[0] in CORPORA  # Its quirks are not the user's to mend.
    for split in paths if is_built_in else read:
        notes += [note for file in read[split] for note in file.log.describe_notes()]
    return Data(records, labels, public_name, tuple(paths), notes)


def _read_dataset(
    name: str, config: str | None, options: ReadOptions, opinions: bool | None, wanted: Callable[[str], bool]
) -> tuple[dict[str, list[LabelledFile]], str]:
    """Return the files of each wanted split, and a name for them that is safe to publish, or ""."""
    if name in CORPORA:
        if not any(map(wanted, CORPORA[name].files)):
            return {}, ""
        corpus = load_corpus(name, conflict=True, opinions=opinions)
        return {split: [_as_file(corpus[split].to_list(), name, split)] for split in filter(wanted, corpus)}, name
    if names := mixed_names(name):
        mixed = mix_corpora(names, conflict=True, opinions=bool(opinions))
        return {split: [_as_file(mixed[split], name, split)] for split in filter(wanted, mixed)}, "+".join(names)
    files = find_dataset_files(name, config, wanted)
    read = {
        _SPLIT_NAMES.get(split, split): [read_file(path, options, label, opinions) for label, path in paths.items()]
        for split, paths in files.items()
    }
    return read, name if read and not Path(name).expanduser().is_dir() else find_exported_corpus(files)


def _is_unlabelled(file: LabelledFile) -> bool:
    return file.log.bad_rows.keys() <= {describe_missing_label()} and not any(raw.lines for raw in file.records)


def _as_file(records: list[Record], corpus: str, split: str) -> LabelledFile:
    """Wrap a corpus's split as a file, so that its labels get the same checks. Record numbers stand in for lines."""
    numbered = [RawRecord(record, [number] * len(record["targets"])) for number, record in enumerate(records, 1)]
    return LabelledFile(numbered, ReadingLog(f"{corpus} ({split})", unit="record"))


def _assign_classes(
    read: Mapping[str, list[LabelledFile]], options: ReadOptions, model_labels: Sequence[str] | None, conflict: bool
) -> tuple[dict[str, list[Record]], list[str]]:
    counted = {
        split: Counter(label for file in files for raw in file.records for label in _labels_of(raw.record))
        for split, files in read.items()
    }
    labels = decide_labels(counted, declared=options.labels, model_labels=model_labels, conflict=conflict)
    records: dict[str, list[Record]] = {}
    trained = None
    for split, files in read.items():  # Training comes first.
        records[split] = [record for file in files for record in make_records(file, labels, trained)]
        if split == "train" and model_labels is None:
            trained = {label for record in records[split] for label in _labels_of(record)} or None
    return records, labels.names


def _labels_of(record: Record) -> list[str]:
    """List a record's labels. A target's label is left out if an opinion of it has the same, to count it only once."""
    labels = [opinion["label"] for target in all_targets(record) for opinion in target.get("opinions") or ()]
    for target in record["targets"]:
        if all(opinion["label"] != target["label"] for opinion in target.get("opinions") or ()):
            labels.append(target["label"])
    return labels


def _report_bad_rows(logs: Sequence[ReadingLog], skip: bool) -> list[str]:
    """Raise if there are bad rows or, if they are to be skipped, log them and give a note for the summary."""
    if not (count := sum(log.count_bad_rows() for log in logs)):
        return []
    rows = f"{count:,} bad row{'s' if count > 1 else ''}"
    listing = "\n".join(f"  {line}" for log in logs for line in log.describe_bad_rows())
    if not skip:
        cure = f"Mend the data, or pass {option('skip_bad_rows', True)} to go on without these."
        raise OptionError("skip_bad_rows", f"Found {rows}:\n{listing}\n{cure}")
    logger.warning("Skipped %s:\n%s", rows, listing)
    return [f"skipped {rows}."]
