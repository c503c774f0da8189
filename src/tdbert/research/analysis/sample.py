"""The labelled texts that are analysed."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path

from tdbert.data.loading import load_data
from tdbert.data.read_options import ReadOptions
from tdbert.data.splits import hold_out
from tdbert.dataset_scripts.mixture import unseen
from tdbert.dataset_scripts.records import text_key
from tdbert.dataset_scripts.towe import OPINION_FOLDERS, add_opinions
from tdbert.files.tables import PathLike
from tdbert.files.terminal import logger
from tdbert.modeling.schema import Record, span_of
from tdbert.options import OptionError, option
from tdbert.runtime.identity import name_model

DEFAULT_CORPORA = ("laptop", "restaurant")
TEST_SHARE = 0.3


@dataclass
class Sample:
    """Distinct texts that have targets, in random order. `available` counts those that each split was drawn from."""

    splits: dict[str, list[Record]]
    available: dict[str, int]
    notes: list[str]

    def describe(self) -> dict[str, dict[str, object]]:
        """Count the texts and targets."""
        return {
            split: {
                "texts": len(records),
                "of": self.available[split],
                "targets": sum(len(record["targets"]) for record in records),
                "targets_with_opinion_words": sum("opinions" in t for record in records for t in record["targets"]),
                "domains": sorted({record["domain"] for record in records}),
            }
            for split, records in self.splits.items()
        }


def load_sample(
    names: Sequence[str],
    config_name: str | None,
    train_files: Sequence[PathLike],
    test_files: Sequence[PathLike],
    options: ReadOptions,
    *,
    max_characters: int,
    seed: int,
) -> Sample:
    """Load each dataset and training file as a domain, unless its records name their own, and draw from them evenly."""
    if test_files and len(test_files) != len(train_files):
        message = f"Give a {option('test_file')} for each {option('train_file')}, or none"
        raise OptionError("test_file", f"{message}: a single file goes in {option('train_file')}.")
    if config_name is not None and len(names) != 1:
        message = f"{option('dataset_config_name')} chooses within one dataset. Name one with {option('dataset_name')}."
        raise OptionError("dataset_config_name", message)
    sources = [
        (name_model(name), load_data(dataset_name=name, dataset_config_name=config_name, options=options))
        for name in names or (() if train_files else DEFAULT_CORPORA)
    ]
    stems = [Path(train).stem for train in train_files]
    for train, test, stem in zip_longest(train_files, test_files, stems):
        domain = stem if stems.count(stem) == 1 else f"{Path(train).resolve().parent.name}/{Path(train).name}"
        sources.append((domain, load_data(files={"train": train, "test": test}, options=options)))

    pooled: dict[str, list[Record]] = {"test": [], "train": []}
    notes = []
    for domain, data in sources:
        for note in data.notes:
            logger.warning("Note: %s", note)
        splits = data.splits
        if data.name in OPINION_FOLDERS:
            splits = {split: add_opinions(records, data.name, split) for split, records in splits.items()}
        if not splits.keys() >= set(pooled):
            whole = splits.get("train") or next(iter(splits.values()))
            if len({text_key(record["text"]) for record in whole if record["targets"]}) < 2:
                raise ValueError(f"{domain} has fewer than two texts with labelled targets. Give it more.")
            splits = dict(zip(("train", "test"), hold_out(whole, TEST_SHARE, seed), strict=True))
            notes.append(f"{domain} has no pair of train and test splits, so {TEST_SHARE:.0%} of it is the test.")
        for split, records in pooled.items():
            records += [{**record, "domain": record.get("domain") or domain} for record in splits[split]]

    seen: set[str] = set()
    distinct = {}
    for split, records in pooled.items():  # The test split first.
        merged = _merge(records)
        distinct[split] = list(unseen(merged, seen))
        if repeats := len(merged) - len(distinct[split]):
            notes.append(f"Left out of the {split} split, as copies of a test text or of each other: {repeats:,}.")
    if not all(distinct.values()):
        message = f"Every training text is also a test text. Leave out {option('test_file')}, and a share is held out."
        raise OptionError("test_file", message)
    drawn = {split: _draw(distinct[split], max_characters, random.Random(seed)) for split in ("train", "test")}
    return Sample(drawn, {split: len(records) for split, records in distinct.items()}, notes)


def _merge(records: Sequence[Record]) -> list[Record]:
    """Return one record for each text that has targets. A file may have a record for each target."""
    merged: dict[str, Record] = {}
    for record in records:
        combined = merged.setdefault(record["text"], {**record, "targets": [], "ignored": []})
        for kind in ("targets", "ignored"):
            known = set(map(span_of, combined[kind]))
            combined[kind] += [span for span in record[kind] if span_of(span) not in known]
    return [record for record in merged.values() if record["targets"]]


def _draw(records: Sequence[Record], max_characters: int, shuffler: random.Random) -> list[Record]:
    """Take a text from each domain in turn, until there are enough."""
    domains = defaultdict(list)
    for record in shuffler.sample(records, len(records)):
        domains[record["domain"]].append(record)
    drawn = []
    for record in filter(None, chain.from_iterable(zip_longest(*domains.values()))):
        drawn.append(record)
        max_characters -= len(record["text"])
        if max_characters <= 0:
            break
    return drawn
