"""The opinion words of `laptop` and `restaurant` targets, as labelled by Fan et al. (2019, TOWE)."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from tdbert.dataset_scripts.records import letter_offsets
from tdbert.dataset_scripts.sources import locate
from tdbert.modeling.schema import Opinion, Record, Span, Target, span_of

OPINION_FOLDERS = {"laptop": "towe/14lap", "restaurant": "towe/14res"}


def add_opinions(records: Sequence[Record], corpus: str, split: str) -> list[Record]:
    """Copy a split's records, with `opinions`, a list of spans, in each target that has labelled opinion words.

    TOWE has split the texts into words and changed some punctuation, so a position is matched by the number of
    letters and digits before it.
    """
    known: defaultdict[tuple[str, int, int], set[Span]] = defaultdict(set)
    for letters, span, opinions in _read(locate(f"{OPINION_FOLDERS[corpus]}/{split}.tsv")):
        known[letters, *span].update(opinions)
    copies: list[Record] = []
    for record in records:
        letters, offsets = _letters(record["text"]), letter_offsets(record["text"])
        targets: list[Target] = []
        for target in record["targets"]:
            start, end = (bisect_left(offsets, edge) for edge in span_of(target))
            spans = [Opinion(start=offsets[a], end=offsets[b - 1] + 1) for a, b in sorted(known[letters, start, end])]
            targets.append({**target, "opinions": spans} if spans else target)
        copies.append({**record, "targets": targets})
    return copies


def _read(path: Path) -> Iterator[tuple[str, Span, list[Span]]]:
    """Yield each row's text with only its letters and digits, and the target's and opinions' spans in that string."""
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines()[1:], 2):
        if not line.strip():
            continue
        cells = line.split("\t")
        if len(cells) != 4 or not all("\\" in word for cell in cells[2:] for word in cell.split()):
            raise ValueError(
                f"{path}, line {number}: expected TOWE's four columns, with tagged words. Restore the file."
            )
        for target in _spans(cells[2]):
            yield _letters(cells[1]), target, _spans(cells[3])


def _spans(tagged: str) -> list[Span]:
    r"""Read the spans of BIO-tagged words such as `great\O fish\B soup\I`, counting only letters and digits."""
    spans: list[Span] = []
    position = 0
    for item in tagged.split():
        word, _, tag = item.rpartition("\\")
        start, position = position, position + len(_letters(word))
        if tag == "I" and spans:
            spans[-1] = (spans[-1][0], position)
        elif tag != "O":
            spans.append((start, position))
    return [(start, end) for start, end in spans if start < end]


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))
