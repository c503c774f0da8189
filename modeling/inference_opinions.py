"""Inference for a model with opinions, which tags every text, whether its targets are given or are to be found."""

from bisect import bisect_left
from dataclasses import dataclass, field
from typing import Any

import torch

from .clauses import clauses_of
from .head_opinions import PAIR_COLUMNS, Link, links_of, opinions_of
from .head_tags import TagCollector, spans_of
from .inference import Batch, Inference, numbered, pending, place_targets
from .pairs import REACH, UNNAMED, UNNAMED_IMPLIED, Candidates, Pair
from .pipeline_inputs import Block, unscored
from .schema import Prediction, Span, place_of, span_of
from .windows import EncodedText, Window, target_mask


@dataclass(slots=True)
class _Text:
    """What is known of a text so far. `targets` are those of its predictions that have a span to score."""

    text: str
    predictions: list[Prediction] | None
    targets: list[Prediction]
    clauses: list[Span] = field(default_factory=list)
    candidates: Candidates | None = None  # Until their pairs have been scored.
    links: list[Link] = field(default_factory=list)


class OpinionInference(Inference):
    """A text that fits in a window takes one pass. A longer one is tagged first, and linked and labelled after."""

    def _tokenise(self, block: Block) -> Any:
        texts = [_Text(text, given, pending(given)) for text, given in block]
        wanted = [own.text if own.predictions is None or own.targets else "" for own in texts]
        encoded = self.encoder.encode(wanted, [()] * len(block), cover=True)
        for own, whole in zip(texts, encoded, strict=True):
            if own.targets and len(whole.windows) > 1:
                whole.windows = _near(whole, sorted(item["start"] or 0 for item in own.targets))
        return block, texts, encoded

    def _first_pass(self, tokenised: Any) -> tuple[Block, Any]:
        block, texts, encoded = tokenised
        layers = self.pipeline.model.config.opinion_layers
        target_tags, opinion_tags = TagCollector(encoded), TagCollector(encoded)
        words: dict[int, list[Span]] = {}  # Of the long texts.

        def read_tags(batch: Batch, outputs: Any) -> None:
            found = target_tags.add(batch, outputs.tag_logits), opinion_tags.add(batch, outputs.opinion_tag_logits)
            for window, number in batch:
                own, offsets = texts[number], encoded[number].offsets
                if number in found[0] and own.predictions is None:
                    own.targets = unscored(own.text, spans_of(own.text, offsets, found[0][number]))
                if number in found[1]:
                    tags = found[1][number]
                    words[number] = spans_of(own.text, offsets, tags, opinions=True) if "words" in layers else []
                if window.extent is None:
                    place_targets(window, own.text, offsets, list(map(span_of, own.targets)))
                    self._propose(own, offsets, words.pop(number))

        self._for_each_batch(numbered(encoded), lambda batch: self._score(batch, texts, read_tags))
        for own in texts:
            own.candidates = None
        for number, spans in words.items():
            self._propose(texts[number], encoded[number].offsets, spans)
        return block, texts

    def _propose(self, own: _Text, offsets: list[Span], words: list[Span]) -> None:
        layers = self.pipeline.model.config.opinion_layers
        own.clauses = clauses_of(own.text) if "implied" in layers else []
        # Words are tried with no target even beside given ones, which must not take what names none.
        unnamed = [UNNAMED, *[UNNAMED_IMPLIED] * (own.predictions is None)] if "unnamed" in layers else []
        own.candidates = Candidates(offsets, list(map(span_of, own.targets)), words, own.clauses, unnamed)

    def _second_pass(self, block: Block, results: Any) -> list[list[Prediction]]:
        texts: list[_Text] = results
        # The long texts, and those with a target that is yet to be refused.
        left = [own for own in texts if own.candidates or pending(own.targets)]
        spans = [list(map(span_of, own.targets)) for own in left]
        encoded = self.encoder.encode([own.text for own in left], spans, cover=True)
        for own, whole in zip(left, encoded, strict=True):
            for target, reason in whole.refused.items():
                own.targets[target]["reason"] = reason
            whole.windows = [row for row in whole.windows if own.candidates and (row.targets or _pairs(own, row))]
        self._for_each_batch(numbered(encoded), lambda batch: self._score(batch, left))
        needs_opinion = self.pipeline.model.config.needs_opinion
        return [
            with_opinions(_settle(own)) if needs_opinion and own.predictions is None else _settle(own) for own in texts
        ]

    def _score(self, batch: Batch, texts: list[_Text], read_tags: Any = None) -> None:
        """Label and link what the batch's windows hold, in one pass."""
        pairs: list[tuple[int, Pair]] = []

        def locate(outputs: Any) -> tuple[torch.Tensor, torch.Tensor | None]:
            if read_tags:
                read_tags(batch, outputs)
            pairs.extend((row, pair) for row, (window, n) in enumerate(batch) for pair in _pairs(texts[n], window))
            table = torch.tensor([(row, *pair.places) for row, pair in pairs]).view(-1, PAIR_COLUMNS)
            return target_mask([window for window, _ in batch]), table if pairs else None

        outputs = self._forward(batch, locate=locate)
        self._label(batch, outputs, {number: texts[number].targets for _, number in batch})
        if pairs:
            settings = self.pipeline.model.config, self.options.top_k, self.options.min_score
            for place, link in links_of(outputs["link_logits"], [pair for _, pair in pairs], *settings).items():
                texts[batch[pairs[place][0]][1]].links.append(link)


def with_opinions(found: list[Prediction]) -> list[Prediction]:
    """Leave out what was found to be praised or blamed with no opinion to show for it. Most of that is no target."""
    return [item for item in found if item["opinions"] or item["label"] in (None, "neutral")]


def _pairs(own: _Text, window: Window) -> list[Pair]:
    return list(own.candidates.pairs_in(window)) if own.candidates else []


def _near(whole: EncodedText, starts: list[int]) -> list[Window]:
    """Keep the windows whose tags could bear on a target that starts at one of these characters."""

    def is_near(tagged: range) -> bool:
        first, last = max(tagged.start - 2 * REACH, 0), min(tagged.stop + 2 * REACH, len(whole.offsets)) - 1
        return bisect_left(starts, whole.offsets[first][0] if first else 0) < bisect_left(
            starts, whole.offsets[last][1]
        )

    return [window for window in whole.windows if is_near(window.tagged)]


def _settle(own: _Text) -> list[Prediction]:
    """Give each prediction its opinions and, if the targets were found, add one for each opinion that names none."""

    def counts(link: Link) -> bool:
        if link.pair.target is None:
            return True
        label = own.targets[link.pair.target]["label"]
        # A target that is only mentioned stands in narration.
        return label is not None and not (link.pair.is_implied and label == "neutral")

    found = opinions_of(own.text, list(filter(counts, own.links)), own.clauses)
    for prediction in own.predictions or ():
        prediction["opinions"] = []
    for number, prediction in enumerate(own.targets):
        prediction["opinions"] = found.get(number, [])
    if own.predictions is not None:
        return own.predictions
    unnamed: list[Any] = [
        dict.fromkeys(("target", "start", "end"))
        | {name: opinion[name] for name in ("label", "score", "scores", "doubtful") if name in opinion}
        | {"opinions": [opinion]}
        for opinion in found.get(None, ())
    ]
    return sorted(own.targets + unnamed, key=place_of)
