"""From the logits of pairs to links, and from a text's links to the opinions of each target.

Here a clause stands for an implied opinion. A model with statements is decoded by `decoding_statements.py` instead.
"""

import math
from collections import defaultdict
from typing import NamedTuple

import torch

from .clauses import clause_at
from .configuration_tdbert import KINDS, TargetDependentConfig
from .decoding import LabelFields, best_labels, probabilities_of
from .heads import LinkLogits
from .pairs import Pair
from .predictions import FoundOpinion, Prediction, Span, span_of

# A clause with at most this many letters only names the subject of its emoji, so it does not replace the emoji.
_FEW_LETTERS = 15


class Link(NamedTuple):
    """A linked pair, with its link logit and the fields of its opinion."""

    pair: Pair
    logit: float
    fields: LabelFields


def links_of(
    logits: torch.Tensor, pairs: list[Pair], config: TargetDependentConfig, top_k: int | None, min_score: float | None
) -> list[Link]:
    """Return the pairs that are likely enough to be linked with their best label."""
    lowest = min(config.link_threshold, config.complaint_threshold or 1)
    parts = LinkLogits.split(logits / config.opinion_temperature, config)
    link_logits = parts.linked[:, 0].tolist()
    likely = [number for number, logit in enumerate(link_logits) if logit > math.log(lowest / (1 - lowest))]
    (best,) = best_labels(probabilities_of(parts.labels[likely])[None], config.label_names, top_k, min_score)
    links = []
    for number, fields in zip(likely, best, strict=True):
        is_complaint = pairs[number].is_implied and fields["label"] == "negative"
        if fields["score"] / (1 + math.exp(-link_logits[number])) > (lowest if is_complaint else config.link_threshold):
            add_category_and_kind(fields, parts, number, config)
            links.append(Link(pairs[number], link_logits[number], fields))
    return links


def add_category_and_kind(fields: LabelFields, logits: LinkLogits, pair: int, config: TargetDependentConfig) -> None:
    """Add a pair's category and kind to its fields, if the model predicts them. A request is always negative."""
    if config.categories:
        fields["category"] = config.categories[int(logits.categories[pair].argmax())]
    if config.kinds:
        by_kind = dict(zip(KINDS, logits.kinds[pair].tolist(), strict=True))
        if fields["label"] != "negative" and "negative" in config.label_names:
            del by_kind["request"]
        fields["kind"] = max(by_kind, key=by_kind.__getitem__)


def opinions_of(text: str, links: list[Link], clauses: list[Span]) -> dict[int | None, list[FoundOpinion]]:
    """Group a text's links into opinions by target number, in text order. The key `None` is for those with no target.

    Opinion words go to named targets or to `None`, whichever is likelier. A clause is kept only if it is not neutral
    and repeats no opinion words. A kept clause replaces an emoji in it with the same label, since it may say why.
    """
    links = sorted(links, key=lambda link: link.pair.target is None)
    words = [link for link in links if not link.pair.is_implied]
    unnamed_logits = {link.pair.span: link.logit for link in words if link.pair.target is None}
    opinions: dict[int | None, list[FoundOpinion]] = defaultdict(list)
    # By target, clause and label.
    emoji: dict[tuple[int | None, Span | None, str], list[FoundOpinion]] = defaultdict(list)
    taken: set[Span] = set()
    # Each clause's (label, category) pairs. They are kept apart so that no named target's result depends on another's.
    named_labels: dict[Span, set[tuple[str, str | None]]] = defaultdict(set)
    unnamed_labels: dict[Span, set[tuple[str, str | None]]] = defaultdict(set)
    for (target, span, _), logit, fields in words:
        clause = clauses[clause_at(clauses, span[0])] if clauses else None
        is_replaceable = clause is not None and _letters(text, span) == 0 and _letters(text, clause) > _FEW_LETTERS
        is_likeliest = span not in taken if target is None else logit > unnamed_logits.get(span, -math.inf)
        if is_likeliest:
            taken.add(span)
            kept = emoji[target, clause, fields["label"]] if is_replaceable else opinions[target]
            kept.append(found_opinion(text, span, fields))
        if clause and not is_replaceable:
            labels = unnamed_labels if target is None else named_labels
            labels[clause].add((fields["label"], fields.get("category")))
    for (target, clause, _), _, fields in (link for link in links if link.pair.is_implied):
        meaning = fields["label"], fields.get("category")
        if target is None:
            repeats = meaning in named_labels[clause] or bool(unnamed_labels[clause])
        else:
            repeats = target in opinions or meaning in unnamed_labels[clause]
        if not repeats and fields["label"] != "neutral":
            opinions[target].append(found_opinion(text, clause, fields) | {"implied": True})
            named_labels[clause].add(meaning)
            emoji[target, clause, fields["label"]] = emoji[None, clause, fields["label"]] = []
    for (target, _, _), left in emoji.items():
        opinions[target] += left
    return {target: sorted(stated, key=span_of) for target, stated in opinions.items()}


def as_prediction(opinion: FoundOpinion) -> Prediction:
    """Wrap an opinion that has no target in a prediction."""
    label = {name: value for name, value in opinion.items() if name in ("label", "score", "scores", "doubtful")}
    return {"target": None, "start": None, "end": None, **label, "opinions": [opinion]}  # type: ignore[typeddict-item]


def with_opinions(predictions: list[Prediction]) -> list[Prediction]:
    """Drop extracted targets that are not neutral and have no linked opinion. Most are false positives."""
    return [item for item in predictions if item["opinions"] or item["label"] in (None, "neutral")]


def _letters(text: str, span: Span) -> int:
    return sum(map(str.isalnum, text[span[0] : span[1]]))


def found_opinion(text: str, span: Span, fields: LabelFields) -> FoundOpinion:
    """Return an opinion as a prediction holds it."""
    return {"text": text[span[0] : span[1]], "start": span[0], "end": span[1], **fields}
