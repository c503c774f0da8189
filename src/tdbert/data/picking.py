"""Choosing texts to check (active learning): low-confidence and diverse ones, and some in which nothing was found."""

import random
import warnings
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from tdbert.dataset_scripts.records import text_key
from tdbert.modeling.schema import Prediction

from .same_text import heading_key

# Longer texts take long to check, so they are picked only if others run out.
_LONG = 1200
_EMPTY_SHARE = 0.15  # The share of the picks in which the model found nothing.
# To pick n texts, this many times n of the least confident are clustered.
_POOL = 5


class Picked(NamedTuple):
    """A text with the model's predictions. `row` is its row in the file of predictions, counting from 1.

    It `is_partial` if the model was given its targets, and did not look for others.
    """

    row: int
    text: str
    predictions: list[Any]
    is_partial: bool = False
    heading: str | None = None


def pick_texts(texts: Iterable[Picked], count: int, seed: int) -> list[Picked]:
    """Return `count` different texts, or all that there are, in the order of their file."""
    merged: dict[tuple[str, str | None], Picked] = {}
    for row in texts:  # A file with a row for each target has a text's predictions in several rows.
        first = merged.setdefault((row.text, row.heading), row._replace(predictions=[]))
        known = set(map(_place, first.predictions))
        first.predictions.extend(item for item in row.predictions if _place(item) not in known)
    first_copies: dict[tuple[str, str], Picked] = {}
    for picked in merged.values():
        first_copies.setdefault((text_key(picked.text), heading_key(picked.heading)), picked)
    distinct = [picked for (key, _), picked in first_copies.items() if key]
    random.Random(seed).shuffle(distinct)
    distinct.sort(key=lambda picked: (len(picked.text) > _LONG, _confidence(picked)))
    empty = [picked for picked in distinct if not picked.predictions]
    others = [picked for picked in distinct if picked.predictions]
    wanted = min(len(empty), max(round(_EMPTY_SHARE * count), count - len(others)))
    return sorted([*_varied(empty, wanted, seed), *_varied(others, count - wanted, seed)], key=attrgetter("row"))


def opinion_fields(picked: Iterable[Picked]) -> set[str]:
    """Return the keys that any opinion of these texts has."""
    return {key for text in picked for item in text.predictions for said in item.get("opinions") or () for key in said}


def _place(item: Prediction) -> tuple[int | None, ...]:
    return item.get("start"), item.get("end"), *(opinion["start"] for opinion in item.get("opinions") or ())


def _confidence(picked: Picked) -> float:
    """Return the lowest score of any target or opinion.

    In a model with statements, an opinion's score also includes the probability that it exists.
    """
    scores = (part["score"] or 0 for item in picked.predictions for part in (item, *(item.get("opinions") or ())))
    return min(scores, default=0)


def _varied(ranked: Sequence[Picked], count: int, seed: int) -> list[Picked]:
    """Cluster the top-ranked texts by character n-grams, which suit any script, and take each cluster's best."""
    from sklearn.cluster import KMeans
    from sklearn.decomposition import TruncatedSVD
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
    from sklearn.preprocessing import normalize

    pool = ranked[: _POOL * count]
    if count >= len(pool):
        return list(pool[:count])
    ngrams = HashingVectorizer(
        analyzer="char_wb", ngram_range=(3, 4), n_features=2**13, alternate_sign=False, norm=None
    )
    weights = TfidfTransformer(sublinear_tf=True).fit_transform(ngrams.transform(row.text[:_LONG] for row in pool))
    vectors = normalize(TruncatedSVD(min(50, len(pool)), random_state=seed).fit_transform(weights))
    # KMeans warns of duplicate points, which the same answer under two headings gives.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        clusters = KMeans(count, random_state=seed).fit_predict(vectors).tolist()
    firsts = [clusters.index(cluster) for cluster in set(clusters)]
    rest = [index for index in range(len(pool)) if index not in firsts]  # Equal vectors leave clusters empty.
    return [pool[index] for index in [*firsts, *rest][:count]]
