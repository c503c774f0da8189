"""Loading the splits of a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tdbert.dataset_scripts import CORPORA, Corpus, load_corpus
from tdbert.dataset_scripts.records import Record
from tdbert.modeling.spans import LABELS

from .options import ReadOptions


@dataclass
class Data:
    splits: dict[str, list[Record]]
    labels: list[str]
    corpus: Corpus | None
    name: str

    def summary(self) -> str:
        return "\n".join(
            f"{split}: {len(records):,} texts, {sum(len(record['targets']) for record in records):,} targets"
            for split, records in self.splits.items()
        )


def load_data(
    *,
    dataset_name: str | None = None,
    dataset_config_name: str | None = None,
    files: Mapping[str, Any] | None = None,
    conflict: bool = False,
    options: ReadOptions | None = None,
    model_labels: Sequence[str] | None = None,
    splits: Sequence[str] | None = None,
) -> Data:
    if model_labels is not None:
        conflict = "conflict" in model_labels
    name = str(dataset_name)
    loaded = {
        split: rows.to_list() for split, rows in load_corpus(name, conflict).items() if not splits or split in splits
    }
    return Data(loaded, list(model_labels or LABELS[: 3 + conflict]), CORPORA[name], name)
