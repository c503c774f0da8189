"""The metrics of opinions: micro F1 of exact spans, on what a model finds by itself."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from tdbert.modeling.schema import Prediction, Record, Span, all_targets, is_unnamed, layers_of, span_of


class _Row(NamedTuple):
    """An unnamed target has no span. Nor has an implied opinion, since no corpus marks its clause."""

    target: Span | None
    opinion: Span | None
    label: str
    category: str | None


# What each metric compares of a row, or `None` for a row that it does not count.
_KEYS = {
    "opinion": lambda row: row.opinion,
    "triplet": lambda row: row[:3],
    "unnamed": lambda row: row[:3] if row.target is None else None,
    "category": lambda row: (row.target, row.category, row.label),
    "quad": lambda row: row,
}


def opinion_metrics(
    records: Sequence[Record], found: Iterable[Sequence[Prediction]], categories: bool
) -> dict[str, Any]:
    """Score the opinions found in each record against all of its own, those of ignored targets too.

    Equal true rows of a text count once. A metric is `None` if no record marks what it needs, or if it needs
    `categories` and the model has none. Where a record marks no implied opinions, predicted ones are left out and
    counted.
    """
    counts: dict[str, Counter[str]] = {}
    left_out = 0
    categories = categories and any(row.category for own in records for row in _rows(all_targets(own)))
    for record, predictions in zip(records, found, strict=True):
        tallies, implied = opinion_counts(record, predictions, categories)
        left_out += implied
        for name, tally in tallies.items():
            counts.setdefault(name, Counter()).update(tally)
    metrics: dict[str, Any] = {}
    for name in _KEYS:
        own = counts.get(name)
        for kind, divisors in {"f1": ("true", "predicted"), "precision": ("predicted",), "recall": ("true",)}.items():
            metrics[f"{name}_{kind}"] = own and len(divisors) * own["hits"] / (sum(map(own.__getitem__, divisors)) or 1)
    return metrics | {"num_implied_left_out": left_out}


def opinion_counts(
    record: Record, predictions: Sequence[Prediction], categories: bool
) -> tuple[dict[str, dict[str, int]], int]:
    """Give a text's hits, true rows and predicted rows for each metric that applies, and the implied ones left out."""
    layers = layers_of(record)
    true, every = list(_rows(all_targets(record))), list(_rows(predictions))
    given = [row for row in every if row.opinion or "implied" in layers]
    has_words, has_categories = "words" in layers, categories and bool(layers) and all(row.category for row in true)
    applies = dict.fromkeys(("opinion", "triplet"), has_words) | {"unnamed": has_words and "unnamed" in layers}
    applies |= {"category": has_categories, "quad": has_categories and has_words}
    tallies = {}
    for name in filter(applies.get, applies):
        wanted, offered = set(map(_KEYS[name], true)) - {None}, list(filter(None, map(_KEYS[name], given)))
        # Several clauses cannot all be the one implied opinion, but several opinions can share a span or category.
        predicted = len(set(offered) if name in ("opinion", "category") else offered)
        tallies[name] = {"hits": len(wanted.intersection(offered)), "true": len(wanted), "predicted": predicted}
    return tallies, len(every) - len(given)


def _rows(targets: Iterable[Any]) -> Iterator[_Row]:
    for target in targets:
        for opinion in target.get("opinions") or ():
            spans = (
                None if is_unnamed(target) else span_of(target),
                None if opinion.get("implied") else span_of(opinion),
            )
            yield _Row(*spans, opinion.get("label") or target["label"], opinion.get("category"))
