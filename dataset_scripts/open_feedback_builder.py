"""The builder of `open-feedback`, whose guideline and format are described in `open_feedback/README.md`."""

from collections.abc import Iterator
from pathlib import Path

from tdbert.modeling.schema import OPINION_LAYERS, Record, Target

from .builders import CorpusBuilder
from .links import make_opinion
from .open_labels import StoredLabels, opinions_of, read_stored
from .open_texts import READERS, read_texts
from .records import make_target, merge_opinions

# A whole source is held out, since users bring domains that no model has seen.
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
        texts = read_texts(path.stem)
        for stored in read_stored(path.stem, path.parent):
            if not stored.get("skipped"):
                row = texts[stored["row"]]
                yield self._record(row.text[slice(*stored["passage"])], targets_of(stored), path.stem, row.heading)


def targets_of(stored: StoredLabels) -> list[Target]:
    """Return a passage's targets with their opinions."""
    rows = [make_target(start, end, "neutral") for start, end in stored.get("mentions", [])]
    for target, words, statement, label, kind, implied in opinions_of(stored):
        start, end = target or (None, None)
        opinion = make_opinion(words, label, None, implied=implied, kind=kind, statement=statement)
        rows.append({"start": start, "end": end, "label": label, "opinions": [opinion]})
    return merge_opinions(rows)
