"""The builder of `open-feedback`, whose guideline and format are described beside its files."""

from collections.abc import Iterator
from pathlib import Path

from tdbert.modeling.schema import OPINION_LAYERS, Record, Target

from .builders import CorpusBuilder
from .links import make_opinion
from .open_labels import read_labelled
from .open_texts import READERS
from .records import make_target, merge_opinions

# A whole source is held out, since users bring fields that no model has seen.
_HELD_OUT = "steam"
FILES = {
    "train": tuple(f"open_feedback/{source}.jsonl" for source in READERS if source != _HELD_OUT),
    "validation": (f"open_feedback/{_HELD_OUT}.jsonl",),
}


class OpenFeedback(CorpusBuilder):
    """A file of labels for each source, which is the records' domain. The texts are downloaded."""

    layers = OPINION_LAYERS
    has_domains = has_statements = True

    def _read(self, path: Path) -> Iterator[Record]:
        for labelled in read_labelled(path.stem, path.parent):
            rows: list[Target] = [make_target(*mention, "neutral") for mention in labelled.mentions]
            for target, words, statement, label, kind, implied in labelled.opinions:
                start, end = target or (None, None)
                opinion = make_opinion(words, label, None, implied=implied, kind=kind, statement=statement)
                rows.append({"start": start, "end": end, "label": label, "opinions": [opinion]})
            yield self._record(labelled.text, merge_opinions(rows), path.stem, labelled.heading)
