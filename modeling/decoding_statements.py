"""The opinions of a model with statements: each tagged span is one, with its label, its targets and its statement."""

from collections import defaultdict

import torch

from .configuration_tdbert import TargetDependentConfig
from .decoding import best_labels, probabilities_of, word_edge
from .decoding_opinions import Link, add_category_and_kind, found_opinion
from .heads import LinkLogits
from .pairs import Pair
from .passages import Passage
from .pipeline_inputs import Options
from .predictions import Extent, FoundOpinion, span_of
from .windows import Window, token_range

# A token that is this likely to be in an opinion is tagged. The span's score then decides whether it is kept.
TAG_THRESHOLD = 0.3


def statement_links(
    logits: torch.Tensor,
    pairs: list[Pair],
    rows: list[tuple[Window, Passage]],
    config: TargetDependentConfig,
    options: Options,
) -> list[Link]:
    """Return each opinion that is likely enough, once for each target that it is linked to and once with none."""
    parts = LinkLogits.split(logits / config.opinion_temperature, config)
    link_logits = parts.linked[:, 0].tolist()
    linked = [number for number, pair in enumerate(pairs) if pair.target is None or link_logits[number] > 0]
    peaks = torch.tensor([_peak(pairs[number], rows[pairs[number].columns.row][1]) for number in linked])
    slope, intercept = config.presence_calibration or (1, 0)
    presence = (slope * peaks.logit(eps=1e-6) + intercept).sigmoid()
    probabilities = presence[:, None] * probabilities_of(parts.labels[linked])
    (best,) = best_labels(probabilities[None], config.label_names, options.top_k, options.min_score)
    is_implied = (parts.implied[:, 1] > parts.implied[:, 0]).tolist()
    links = []
    for number, fields in zip(linked, best, strict=True):
        if fields["score"] > config.link_threshold:
            pair = pairs[number]
            if is_implied[number]:
                fields["implied"] = True
            add_category_and_kind(fields, parts, number, config)
            before, after = parts.before[number].tolist(), parts.after[number].tolist()
            fields["statement"] = _statement(pair, before, after, *rows[pair.columns.row])
            links.append(Link(pair, link_logits[number], fields))
    return links


def statement_opinions(text: str, links: list[Link]) -> dict[int | None, list[FoundOpinion]]:
    """Return the opinions of each target, and those that no target has, in the order of the text."""
    named = {link.pair.span for link in links if link.pair.target is not None}
    opinions: dict[int | None, list[FoundOpinion]] = defaultdict(list)
    for (target, span, _), _, fields in links:
        if target is not None or span not in named:
            opinions[target].append(found_opinion(text, span, fields))
    return {target: sorted(stated, key=span_of) for target, stated in opinions.items()}


def _peak(pair: Pair, passage: Passage) -> float:
    """Return the highest probability among a span's tokens. The tagger may be sure of an opinion but not its edges."""
    return max(passage.presence[slice(*token_range(pair.span, passage.offsets))])


def _statement(pair: Pair, before: list[float], after: list[float], window: Window, passage: Passage) -> Extent:
    """Choose the likeliest ends among the window's tokens, and widen them to whole words."""
    text, offsets = passage.text, passage.offsets
    lowest, stop = token_range(window.extent, offsets) if window.extent else (0, len(offsets))
    first, last = pair.columns.opinion_first - window.shift, pair.columns.opinion_stop - window.shift - 1
    start, end = pair.span
    if first > lowest:
        start = min(start, offsets[first - _argmax(before[: first - lowest + 1])][0])
    if last < stop - 1:
        end = max(end, offsets[last + _argmax(after[: stop - last])][1])
    piece = text[start:end]  # A token may hold the space before it.
    start, end = end - len(piece.lstrip()), start + len(piece.rstrip())
    return {"start": word_edge(text, start, -1), "end": word_edge(text, end, 1)}


def _argmax(values: list[float]) -> int:
    return values.index(max(values))
