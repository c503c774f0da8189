"""From the results of one annotation in Label Studio to targets and their opinions.

A region is known by its `id`, since one span can be a target and an opinion, or an opinion with two labels.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product

from tdbert.files.columns import Cells
from tdbert.modeling.schema import CONFLICT, LABELS, Span, span_of

from .label_set import label_key
from .label_studio_statements import Result, take_kinds_and_statements

_ROLE = re.compile(
    r"[\W_]*(?:(?:implied )?opinion|aspect|target)s?(?:[ _-]?(?:term|word)s?)?(?:[\s:_/]|-(?!\d))*", re.IGNORECASE
)
_OPINION = re.compile(r"opinion(?![ _-]?target)", re.IGNORECASE)
_SENTIMENT = re.compile(r"(?:very )?(?:posit\w+|n[eé]gat\w+|neutr\w+|pos|neg|neu|conflict|mixed|good|bad)")


@dataclass
class _Region:
    """The results that share an id, such as a label and a choice. `sentiments` lack any prefix such as "Opinion: "."""

    span: Span
    ids: list[str | None]
    results: list[Result] = field(default_factory=list)
    sentiments: list[str] = field(default_factory=list)
    category: str | None = None
    kind_and_statement: Cells = field(default_factory=dict)

    def names(self, kind: str) -> list[str]:
        return [name for result in self.results for name in result["value"].get(kind, ())]

    @property
    def is_opinion(self) -> bool:
        return any(map(is_opinion_label, self.names("labels")))

    def as_span(self, labels: list[str] | str | None) -> Cells:
        span = {**self.results[0]["value"], "labels": labels}
        return span if self.category is None else span | {"category": self.category}

    def as_opinion(self, relation_labels: list[str]) -> Cells:
        labels = self.sentiments or relation_labels
        is_implied = any("implied opinion" in name.lower() for name in self.names("labels"))
        span = self.as_span(labels[0] if len(labels) == 1 else labels or None)
        return span | {"implied": is_implied} | self.kind_and_statement


def is_sentiment(name: str, declared: str | None) -> bool:
    """Whether a label or a choice is a sentiment: by its name, or because the `labels` option has it."""
    key = label_key(without_role(name))
    return bool(_SENTIMENT.fullmatch(key) or (key and key in map(label_key, re.split("[,=]", declared or ""))))


def is_opinion_label(name: str) -> bool:
    """Whether a label marks an opinion's words or clause, and not a target."""
    return bool(_OPINION.search(name))


def without_role(name: str) -> str:
    """Strip the role from a label: "Opinion: positive" gives "positive", and "Aspect" gives ""."""
    return _ROLE.sub("", name)


def read_regions(results: Sequence[Result], opinions: bool, declared: str | None) -> list[Cells]:
    """Return each target with the opinions that a relation, in either direction, links to it.

    An opinion with no relation gets an unnamed target. If `opinions` is false, they serve only to label a target that
    has no sentiment of its own. `declared` is the `labels` option.
    """
    results, fields_by_id = take_kinds_and_statements(results)
    relations = [result for result in results if result.get("type") == "relation"]
    related = {relation.get(end) for relation in relations for end in ("from_id", "to_id")} - {None}
    marked = [result for result in results if "start" in result.get("value", {})]
    regions = _group(marked, related)
    for region in regions:
        region.kind_and_statement = fields_by_id.get(region.ids[0], {})
    # A project may label its targets just "Opinion". Only a relation, or a sentiment in the label, shows otherwise.
    is_linked = opinions or any(
        region.is_opinion and (related.intersection(region.ids) or any(map(without_role, region.names("labels"))))
        for region in regions
    )
    regions = regions if is_linked else _merge_by_span(regions)
    _add_sentiments(regions, declared, is_linked)
    if not is_linked:
        return [region.as_span(region.sentiments) for region in regions]
    spans: list[Cells] = []
    for target, stated in _link(regions, relations):
        span: Cells = target.as_span(target.sentiments) if target else {"labels": []}
        if not (opinions or span["labels"]):
            labels = {str(opinion["labels"]) for opinion in stated if opinion["labels"]}
            span["labels"] = list(labels) if len(labels) < 2 else [CONFLICT]
        spans.append(span | {"opinions": stated})
    return spans


def _group(marked: Sequence[Result], related: set[str | None]) -> list[_Region]:
    by_id: dict[tuple[str | None, Span], _Region] = {}
    for result in marked:
        name, span = result.get("id"), span_of(result["value"])
        by_id.setdefault((name, span), _Region(span, [name])).results.append(result)
    opinions = [region for region in by_id.values() if region.is_opinion]
    bare = {region.span: region for region in opinions if not any(map(without_role, region.names("labels")))}
    spans = {region.span: region for region in opinions}
    targets = []
    for region in (region for region in by_id.values() if not region.is_opinion):
        labels = region.names("labels")
        # An opinion's sentiment or category may have been drawn over the same words with another control.
        opinion = (bare if labels else spans).get(region.span)
        if opinion and related.isdisjoint(region.ids) and all(without_role(name) == name for name in labels):
            opinion.results += region.results
        else:
            targets.append(region)
    return _merge_by_span(targets) + opinions


def _merge_by_span(regions: Sequence[_Region]) -> list[_Region]:
    """A span is one target, however many regions mark it."""
    merged: dict[Span, _Region] = {}
    for region in regions:
        whole = merged.setdefault(region.span, _Region(region.span, []))
        whole.ids += region.ids
        whole.results += region.results
    return list(merged.values())


def _add_sentiments(regions: Sequence[_Region], declared: str | None, is_linked: bool) -> None:
    """Set each region's `sentiments`, from its label or its choice. The other may be a name such as "Food"."""
    kinds: Sequence[str] = ("labels", "choices")
    labels = (without_role(name).lower() for region in regions for name in region.names("labels"))
    if is_linked and any(label in LABELS for label in labels):
        for region in regions:  # The labels have the sentiment, so a choice that is not a sentiment is a category.
            region.category = next((name for name in region.names("choices") if name.lower() not in LABELS), None)
        if any(region.category for region in regions):
            kinds = ("labels",)

    def lists_of(region: _Region) -> Iterator[tuple[tuple[str, str], list[str]]]:
        """Yield each list of names, with the name and kind of the control that it comes from."""
        for result, kind in product(region.results, kinds):
            if names := result["value"].get(kind):
                yield (str(result.get("from_name")), kind), names

    def has_sentiment(names: list[str]) -> bool:
        return any(is_sentiment(name, declared) for name in names)

    every = [listed for region in regions for listed in lists_of(region)]
    controls = (
        {control for control, names in every if has_sentiment(names)}
        or {(name, kind) for (name, kind), _ in every if re.search("senti|polar", name, re.IGNORECASE)}
        or {(name, kind) for (name, kind), _ in every if kind == "choices"}
        or {control for control, _ in every}
    )
    for region in regions:
        lists = [names for control, names in lists_of(region) if control in controls]
        chosen = {name for names in list(filter(has_sentiment, lists)) or lists for name in names}
        if is_linked:
            chosen = set(map(without_role, chosen)) - {""}
        elif any(has_sentiment(names) for _, names in every):
            chosen = set(filter(without_role, chosen))
        region.sentiments = sorted(chosen)


def _link(regions: Sequence[_Region], relations: Sequence[Result]) -> Iterator[tuple[_Region | None, list[Cells]]]:
    """Yield each target with its opinions, and then each opinion that has no target."""
    by_id = {name: region for region in regions for name in region.ids}
    opinions: defaultdict[Span, list[Cells]] = defaultdict(list)
    linked = set()
    for relation in relations:
        target, opinion = sorted((by_id[relation["from_id"]], by_id[relation["to_id"]]), key=lambda r: r.is_opinion)
        if target.is_opinion or not opinion.is_opinion:
            raise ValueError('a relation must join a target to an opinion. Label the opinion\'s region "Opinion".')
        # Beside a target's own sentiment, a relation's label may only say what kind of relation it is.
        labels = [name for name in relation.get("labels") or () if not target.sentiments or name.lower() in LABELS]
        opinions[target.span].append(opinion.as_opinion(labels))
        linked.update(opinion.ids)
    yield from ((region, _distinct(opinions[region.span])) for region in regions if not region.is_opinion)
    unnamed = [region.as_opinion([]) for region in regions if region.is_opinion and linked.isdisjoint(region.ids)]
    yield from ((None, [opinion]) for opinion in _distinct(unnamed))


def _distinct(opinions: Sequence[Cells]) -> list[Cells]:
    """Return each opinion once, in an order that does not depend on the order in which they were drawn."""
    keyed = {}
    for opinion in opinions:
        key = opinion["start"], opinion["end"], str(opinion["labels"]), opinion["implied"], opinion.get("category", "")
        keyed[key] = opinion
    return [keyed[key] for key in sorted(keyed)]
