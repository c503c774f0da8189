"""From an input to the passages that the model reads, and from their predictions back to the stored text."""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

from .clauses import passage_starts
from .decoding_opinions import Link
from .markup import SeenText
from .pairs import Candidates
from .predictions import Prediction, Span
from .rewriting import respan


@dataclass(slots=True)
class Passage:
    """A text that is read alone, and what is known of it so far. Offsets count from its own start."""

    text: str
    given: list[Prediction] | None  # `None` if the model is to find the targets.
    heading: str | None = None
    targets: list[Prediction] = field(default_factory=list)  # Those that have a span to score, given or found.
    offsets: list[Span] = field(default_factory=list)
    is_long: bool = False  # Whether it takes several windows to tag.
    tags: dict[str, list[int]] = field(default_factory=dict)  # By the name of the logits that they are from.
    presence: list[float] = field(default_factory=list)  # The probability that each token is in an opinion.
    candidates: Candidates | None = None
    links: list[Link] = field(default_factory=list)
    predictions: list[Prediction] = field(default_factory=list)


class Document:
    """An input without its markup, cut into passages if it has more than `length` characters."""

    def __init__(self, stored: str, given: list[Prediction] | None, heading: str | None, length: int | None) -> None:
        self._seen, self._given = SeenText(stored), given
        text = self._seen.text
        if self._seen.is_changed:
            given = self._seen.reveal(given)
        self._parts = _parts_of(text, given, length) if length and len(text) > length else {}
        self.passages = [] if self._parts else [Passage(text, given, heading)]
        for (start, end), places in self._parts.items():
            inside = None if given is None else _shifted([given[place] for place in places], -start, text[start:end])
            self.passages.append(Passage(text[start:end], inside, heading))

    def predictions(self) -> list[Prediction]:
        """Return the passages' predictions for the stored text. A given target keeps the very offsets that it had."""
        predictions = self._joined() if self._parts else self.passages[0].predictions
        if self._seen.is_changed:
            predictions = respan(predictions, self._seen.to_stored, self._seen.stored)
            for prediction, given in zip(predictions, self._given or (), strict=False):
                prediction.update({"target": given["target"], "start": given["start"], "end": given["end"]})
        return predictions

    def _joined(self) -> list[Prediction]:
        joined: dict[int, Prediction] = {}
        for passage, ((start, end), places) in zip(self.passages, self._parts.items(), strict=True):
            for number, prediction in enumerate(_shifted(passage.predictions, start, self._seen.text)):
                if prediction["label"] is not None and prediction["start"] is not None:
                    prediction.setdefault("window", {"start": start, "end": end})
                joined[places[number] if places else len(joined)] = prediction
        return [joined[place] for place in range(len(joined))]


def _shifted(predictions: list[Prediction], shift: int, text: str) -> list[Prediction]:
    return respan(predictions, lambda start, end: (start + shift, end + shift), text)


def _parts_of(text: str, given: list[Prediction] | None, length: int) -> dict[Span, list[int]]:
    """Map each needed passage's span to the indices of its targets in `given`. Targets do not affect the cuts."""
    edges = [*passage_starts(text, length), len(text)]
    if given is None:
        return {span: [] for span in pairwise(edges)}
    parts = defaultdict(list)
    for place, item in enumerate(given):
        if item["start"] is None or item["end"] is None:
            parts[0, 0].append(place)
            continue
        first, stop = bisect_right(edges, item["start"]) - 1, bisect_right(edges, max(item["start"], item["end"] - 1))
        stop = min(stop, len(edges) - 1)  # A target that was all markup is empty, and may be at the very end.
        # A target across a cut gets both passages, joined. Targets across several cuts share the whole text.
        parts[(edges[first], edges[stop]) if stop - first <= 2 else (0, len(text))].append(place)
    return parts
