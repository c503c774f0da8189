"""The head that finds opinions and links each to its target: its layers, its true labels, its loss and its decoding."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import nn

from .clauses import clause_at, clauses_of
from .head_labels import best_labels, label_id, summed_loss
from .head_tags import BEGIN, OUTSIDE, TagHead, tags_of
from .pairs import IMPLIED, KINDS, REACH, UNNAMED, UNNAMED_IMPLIED, Candidates, Pair, Tokens, kind_of
from .schema import EXACT_CLAUSES, NO_LABEL, Span, all_targets, layers_of, span_of, unknown_spans
from .spans import check_span
from .windows import EncodedText

_WIDTH = 256
# A row of `pairs`: the batch's row, then `Pair.places`. A row of `links` adds whether they are linked, and the ids of
# the link's label and category.
PAIR_COLUMNS = 6
_UNLINKED = (0, NO_LABEL, NO_LABEL)
# Of each kind, in a row. An untrained tagger finds spans everywhere.
_MAX_WRONG_SPANS = 4
# With no more, a clause only names what its emoji is about.
_FEW_LETTERS = 15


class OpinionHead(nn.Module):
    """Tags opinion words, and gives each pair the logits of a link, of each label and of each category."""

    tag_outputs = ("opinion_tag_logits",)
    outputs = ("link_logits",)

    def __init__(self, config: Any) -> None:
        super().__init__()
        hidden_size, self.num_labels = config.encoder_config.hidden_size, len(config.label_names)
        self.has_unnamed = "unnamed" in config.opinion_layers
        self.tagger = TagHead(hidden_size)
        self.target = nn.Linear(3 * hidden_size, _WIDTH)
        self.opinion = nn.Linear(3 * hidden_size, _WIDTH)
        self.between = nn.Linear(hidden_size, _WIDTH)
        self.kind = nn.Embedding(KINDS, _WIDTH)  # For an unnamed target, it is the target's whole vector.
        self.mix = nn.Linear(4 * _WIDTH, _WIDTH)
        self.dropout = nn.Dropout(config.classifier_dropout)
        self.output = nn.Linear(_WIDTH, 1 + self.num_labels + len(config.categories or ()))

    def forward(self, hidden_states: torch.Tensor, pairs: torch.Tensor) -> torch.Tensor:
        """From `[rows, tokens, hidden]` and `[pairs, 6]`, give `[pairs, 1 + labels + categories]`."""
        row, target_first, target_stop, first, stop, kind = pairs.unbind(1)
        states = self.dropout(hidden_states).flatten(0, 1)
        base = row * hidden_states.shape[1]
        # With running sums, the mean over a clause costs as little as that over a word.
        sums = hidden_states.float().cumsum(1).flatten(0, 1)

        def mean(first: torch.Tensor, stop: torch.Tensor) -> torch.Tensor:
            high, low = (sums.index_select(0, base + (at - 1).clamp(min=0)) * (at > 0)[:, None] for at in (stop, first))
            return ((high - low) * (stop > first)[:, None] / (stop - first).clamp(min=1)[:, None]).to(states.dtype)

        def span(first: torch.Tensor, stop: torch.Tensor) -> torch.Tensor:
            edges = [states.index_select(0, base + at) for at in (first, (stop - 1).clamp(min=0))]
            return torch.cat([*edges, self.dropout(mean(first, stop))], dim=-1)

        is_named, place = (kind >= IMPLIED)[:, None], self.kind(kind)
        target = self.target(span(target_first, target_stop)) * is_named + place
        opinion = self.opinion(span(first, stop))
        between = self.between(mean(torch.minimum(target_stop, stop), torch.maximum(target_first, first))) * is_named
        parts = nn.functional.gelu(torch.cat([target, opinion, between + place], dim=-1))
        mixed = nn.functional.gelu(self.mix(torch.cat([parts, target * opinion], dim=-1)))
        return self.output(self.dropout(mixed)).float()

    def loss(
        self,
        hidden_states: torch.Tensor,
        links: torch.Tensor,
        target_tags: tuple[torch.Tensor, torch.Tensor],
        opinion_tags: tuple[torch.Tensor, torch.Tensor],
    ) -> torch.Tensor:
        """Add up the losses of the opinion tags and the links. Each of the tags is their logits and the true ones."""
        if self.training:
            wrong = list(self._wrong_links(links, target_tags, opinion_tags))
            links = torch.cat([links, links.new_tensor(wrong).view(-1, links.shape[1])])
        logits = self(hidden_states, links[:, :PAIR_COLUMNS])
        is_linked, label, category = links[:, PAIR_COLUMNS:].unbind(1)
        total = summed_loss(*opinion_tags) + summed_loss(logits[:, 1 : 1 + self.num_labels], label)
        if logits.shape[1] > 1 + self.num_labels:
            total = total + summed_loss(logits[:, 1 + self.num_labels :], category)
        return total + nn.functional.binary_cross_entropy_with_logits(logits[:, 0], is_linked.float(), reduction="sum")

    def _wrong_links(self, links: torch.Tensor, *tags: tuple[torch.Tensor, torch.Tensor]) -> Iterator[tuple[int, ...]]:
        """Pair the spans that the taggers have just found wrongly, so that the head learns to leave such unlinked."""
        clauses = defaultdict(set)
        for row, _, _, first, stop, kind, *_ in links.tolist():
            if kind in (IMPLIED, UNNAMED_IMPLIED):
                clauses[row].add((first, stop))
        sorted_out = (map(_true_and_wrong, logits.argmax(-1).tolist(), true.tolist()) for logits, true in tags)
        for row, ((targets, wrong_targets), (words, wrong_words)) in enumerate(zip(*sorted_out, strict=True)):
            named = [(t, o) for t in wrong_targets for o in words + wrong_words]
            named += [(t, o) for t in targets for o in wrong_words]
            places = [(*t, *o, kind_of(t, o)) for t, o in named if abs(t[0] - o[0]) <= REACH]
            places += [(*t, *c, IMPLIED) for t in wrong_targets for c in sorted(clauses[row]) if c[0] <= t[0] < c[1]]
            places += [(0, 0, *o, UNNAMED) for o in wrong_words if self.has_unnamed]
            yield from ((row, *own, *_UNLINKED) for own in places)


def _true_and_wrong(found: list[int], true: list[int]) -> tuple[list[Tokens], list[Tokens]]:
    """A span that only has the wrong edges is not wrong: a user may well give it as a target."""
    wrong = [(first, stop) for first, stop in _runs(found) if set(true[first:stop]) == {OUTSIDE}]
    return _runs(true), wrong[:_MAX_WRONG_SPANS]


def _runs(tags: list[int]) -> list[Tokens]:
    runs: list[Tokens] = []
    for at, tag in enumerate(tags):
        if tag > OUTSIDE:
            goes_on = tag != BEGIN and runs and runs[-1][1] == at
            runs.append((runs.pop()[0] if goes_on else at, at + 1))
    return runs


def add_true_links(record: Mapping[str, Any], encoded: EncodedText, config: Any) -> None:
    """Give a record's windows their `opinion_tags` and `links`. A layer that the record lacks gets no loss."""
    text, layers = record["text"], set(layers_of(record)) & set(config.opinion_layers)
    clauses = clauses_of(text) if "implied" in layers else []
    targets: dict[Span, int] = {}
    # The ids of labels and categories, by target, span and whether that is a clause. A clause is linked if it holds
    # any opinion of the target, so that it can stand in where the words are not found.
    stated: dict[Any, list[tuple[int, int]]] = defaultdict(list)
    standing_in: dict[Any, list[tuple[int, int]]] = defaultdict(list)
    for target in all_targets(record):
        is_named = target.get("start") is not None
        number = targets.setdefault(span_of(target), len(targets)) if is_named else None
        for opinion in target.get("opinions") or ():
            span = check_span(text, opinion.get("start"), opinion.get("end"), opinion.get("text"))
            label = label_id(target if opinion.get("label") is None else opinion, config.label_names)
            ids = label, _category_id(opinion.get("category"), config.categories)
            if not opinion.get("implied"):
                stated[number, span, False].append(ids)
            if clauses:
                clause = clauses[clause_at(clauses, target["start"] if is_named else sum(span) // 2)]
                (stated if opinion.get("implied") else standing_in)[number, clause, True].append(ids)
    words = list(dict.fromkeys(span for _, span, is_clause in stated if not is_clause)) if "words" in layers else []

    tags = tags_of(text, encoded.offsets, words, unknown_spans(record, "words"))
    # Where only the opinions of named targets are marked, any other word may be one that names none.
    if "words" not in layers or ("unnamed" in config.opinion_layers and "unnamed" not in layers):
        tags = [NO_LABEL if tag == OUTSIDE else tag for tag in tags]
    unnamed = [UNNAMED] * ("unnamed" in config.opinion_layers) + [UNNAMED_IMPLIED] * ("unnamed" in layers)
    candidates = Candidates(encoded.offsets, list(targets), words, clauses, unnamed)
    # A corpus does not say which clause such an opinion is in, so the others may not be free of it.
    is_vague = any(target is None and is_clause for target, _, is_clause in stated)
    is_vague &= EXACT_CLAUSES not in layers_of(record)
    for window in encoded.windows:
        window.opinion_tags, window.links = tags[window.tagged.start : window.tagged.stop], []
        for pair in candidates.pairs_in(window):
            key = pair.target, pair.span, pair.is_implied
            if true := stated.get(key) or standing_in.get(key):
                window.links += [(*pair.places, 1, *ids) for ids in dict.fromkeys(true)]
            elif not (is_vague and pair.places[-1] == UNNAMED_IMPLIED):
                window.links.append((*pair.places, *_UNLINKED))


def _category_id(category: str | None, names: list[str] | None) -> int:
    # A category that training never saw can be in the validation split.
    return names.index(category) if names and category in names else NO_LABEL


class Link(NamedTuple):
    """A pair that is linked, the logit of that, and the fields that tell of its label and category."""

    pair: Pair
    logit: float
    fields: dict[str, Any]


def links_of(
    logits: torch.Tensor, pairs: Sequence[Pair], config: Any, top_k: int | None, min_score: float | None
) -> dict[int, Link]:
    """Give the pairs that are likely enough to be linked with their best label, by their place among `pairs`."""
    names, usual = config.label_names, config.link_threshold
    least = min(usual, config.complaint_threshold or 1)
    logits = logits / config.opinion_temperature
    strengths, least_logit = logits[:, 0].tolist(), math.log(least / (1 - least))
    likely = [number for number, logit in enumerate(strengths) if logit > least_logit]
    kept = logits[likely]
    (fields,) = best_labels(kept[None, :, 1 : 1 + len(names)], names, top_k, min_score)
    if config.categories:
        for own, category in zip(fields, kept[:, 1 + len(names) :].argmax(-1).tolist(), strict=True):
            own["category"] = config.categories[category]
    return {
        number: Link(pairs[number], strengths[number], own)
        for number, own in zip(likely, fields, strict=True)
        if own["score"] / (1 + math.exp(-strengths[number]))
        > (least if pairs[number].is_implied and own["label"] == "negative" else usual)
    }


def opinions_of(text: str, links: Sequence[Link], clauses: list[Span]) -> dict[int | None, list[Any]]:
    """Settle a text's links into the opinions of each target, and of none, in the order of the text.

    Words go to named targets or to none, whichever is likelier. A clause counts only if it praises or complains, and
    says what no words that were found say. An emoji does not say why, so it gives way to a clause that may.
    """
    words = sorted((link for link in links if not link.pair.is_implied), key=lambda link: link.pair.target is None)
    unnamed = {link.pair.span: link.logit for link in words if link.pair.target is None}
    found: dict[int | None, list[Any]] = defaultdict(list)
    taken: set[Span] = set()
    # For each clause, what has been said in it. A named target is held only to what does not depend on the others.
    said: dict[Span, set[Any]] = defaultdict(set)
    emoji: dict[Any, list[Any]] = defaultdict(list)  # By target, clause and label.
    for (target, span, _), logit, fields in words:
        clause = clauses[clause_at(clauses, span[0])] if clauses else None
        may_give_way = clause is not None and _letters(text, span) == 0 and _letters(text, clause) > _FEW_LETTERS
        if span not in taken if target is None else logit > unnamed.get(span, -math.inf):
            taken.add(span)
            kept = emoji[target, clause, fields["label"]] if may_give_way else found[target]
            kept.append(_opinion(text, span, fields))
        if clause and not may_give_way:
            said[clause].add((target is None, fields["label"], fields.get("category")))
    implied = sorted((link for link in links if link.pair.is_implied), key=lambda link: link.pair.target is None)
    for (target, span, _), _, fields in implied:
        meaning = fields["label"], fields.get("category")
        if target is None:
            repeats = (False, *meaning) in said[span] or any(is_unnamed for is_unnamed, *_ in said[span])
        else:
            repeats = target in found or (True, *meaning) in said[span]
        if not repeats and fields["label"] != "neutral":
            found[target].append(_opinion(text, span, fields) | {"implied": True})
            said[span].add((False, *meaning))
            emoji[target, span, fields["label"]] = emoji[None, span, fields["label"]] = []
    for (target, *_), left in emoji.items():
        found[target] += left
    return {target: sorted(own, key=span_of) for target, own in found.items()}


def _letters(text: str, span: Span) -> int:
    return sum(map(str.isalnum, text[span[0] : span[1]]))


def _opinion(text: str, span: Span, fields: dict[str, Any]) -> dict[str, Any]:
    return {"text": text[span[0] : span[1]], "start": span[0], "end": span[1], **fields}
