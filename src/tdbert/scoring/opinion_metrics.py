"""The metrics of opinions: micro F1 of exact spans, on what a model finds by itself."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from tdbert.modeling.schema import Prediction, Record, Span, Target, all_targets, is_unnamed, layers_of, span_of

from .metrics import Matches, micro_average


class Link(NamedTuple):
    """An opinion with its target, which is `None` if it is unnamed.

    An implied opinion has no `words`. Its `span` is not scored, because most corpora do not mark it.
    """

    target: Span | None
    words: Span | None
    span: Span
    label: str | None
    category: str | None
    scores: Any  # By label, in a prediction that was made with `top_k`.


# What each metric compares, or `None` for an opinion that it does not count.
_KEYS: dict[str, Callable[[Link], Hashable]] = {
    "opinion": lambda link: link.words,
    "triplet": lambda link: (link.target, link.words, link.label),
    "unnamed": lambda link: (link.words, link.label) if link.target is None else None,
    "category": lambda link: (link.target, link.category, link.label),
    "quad": lambda link: (link.target, link.words, link.category, link.label),
}


def opinion_metrics(
    records: Sequence[Record], extracted: Iterable[Sequence[Prediction]], categories: bool
) -> dict[str, float | None]:
    """Score the opinions predicted for each record against its true ones, those of ignored targets too.

    Equal true opinions of a text count once. A metric is `None` if no record marks what it needs, or if it needs
    `categories` and the model has none. Where a record marks no implied opinions, predicted ones are left out and
    counted.
    """
    categories = categories and any(link.category for record in records for link in links_of(all_targets(record)))
    texts, left_out = [], 0
    for record, predictions in zip(records, extracted, strict=True):
        texts.append(opinion_matches(record, predictions, categories))
        if "implied" not in layers_of(record):
            left_out += sum(link.words is None for link in links_of(predictions))
    metrics: dict[str, float | None] = {}
    for name in _KEYS:
        marked = [matches[name] for matches in texts if name in matches]
        metrics |= {key: value if marked else None for key, value in micro_average(name, marked).items()}
    return metrics | {"num_implied_left_out": left_out}


def opinion_matches(record: Record, predictions: Sequence[Prediction], categories: bool) -> dict[str, Matches]:
    """Match one text's opinions, for each metric that its annotation allows."""
    layers = layers_of(record)
    true = list(links_of(all_targets(record)))
    predicted = [link for link in links_of(predictions) if link.words or "implied" in layers]
    has_words = "words" in layers
    has_categories = categories and bool(layers) and all(link.category for link in true)
    applies = {"opinion": has_words, "triplet": has_words, "unnamed": has_words and "unnamed" in layers}
    applies |= {"category": has_categories, "quad": has_categories and has_words}
    matches = {}
    for name in filter(applies.get, applies):
        true_keys = {key for key in map(_KEYS[name], true) if key is not None}
        keys = [key for key in map(_KEYS[name], predicted) if key is not None]
        # Several opinions may share a span or a category, so those count once. In the other metrics a repeat, such as
        # a second clause for one implied opinion, is a false positive.
        count = len(set(keys) if name in ("opinion", "category") else keys)
        matches[name] = Matches(len(true_keys), count, hits=len(true_keys.intersection(keys)))
    return matches


def links_of(targets: Iterable[Target | Prediction]) -> Iterator[Link]:
    for target in targets:
        target_span = None if is_unnamed(target) else span_of(target)
        for opinion in target.get("opinions") or ():
            span, label = span_of(opinion), opinion.get("label") or target["label"]
            words = None if opinion.get("implied") else span
            yield Link(target_span, words, span, label, opinion.get("category"), opinion.get("scores"))
