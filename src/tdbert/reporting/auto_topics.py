"""Finding a file's topics: the themes that it speaks of most, and its own common targets that no theme covers."""

import numpy as np
import pandas as pd

from .spellings import fold
from .themes import themes
from .topics import Opinions
from .topics_file import OTHER, Topic, can_be_written

FEWEST, MOST = 8, 19  # Beside "Other".
_LEAST_SHARE, _LEAST_COUNT = 0.012, 3
_CANDIDATES, _EXAMPLES = 150, 8
# Cosines: a target this near to a theme's word is covered by it, and targets this near are one topic.
_COVERED, _ALIKE = 0.5, 0.5
_SURE_SHARE = 0.9


def find_topics(opinions: Opinions) -> list[Topic]:
    """Give the topics, the largest first, each with the file's own targets that nearly always fall under it."""
    sample = opinions.sample
    named = sample[(sample.target != "") & ~sample.whole].groupby("target")["count"].sum()
    common = named[named >= 2].sort_values(ascending=False, kind="stable").index
    targets = [target for target in common if can_be_written(target)][:_CANDIDATES]
    candidates = {theme.name: [theme.name, *theme.words] for theme in themes()}
    taken = {fold(name) for name in (*candidates, OTHER)}
    for members in _uncovered(opinions, targets):
        if fold(members[0]) not in taken:
            candidates[members[0][0].upper() + members[0][1:]] = members
    scores = pd.DataFrame(opinions.scores(list(candidates.values())), columns=list(candidates))

    # One at a time, since the smallest one's opinions may keep the next smallest.
    least = max(_LEAST_COUNT, _LEAST_SHARE * sample["count"].sum())
    while True:
        best = scores.columns[scores.to_numpy().argmax(1)]
        sizes = sample["count"].groupby(best).sum().sort_values(ascending=False, kind="stable")
        if len(sizes) <= FEWEST or (len(sizes) <= MOST and sizes.iloc[-1] >= least):
            break
        scores = scores[sizes.index[:-1]]

    shares = pd.crosstab(sample.target, best, sample["count"], aggfunc="sum", normalize="index")
    names = {fold(name) for name in (*sizes.index, OTHER)}
    examples: dict[str, list[str]] = {name: [] for name in sizes.index}
    vectors = {name: opinions.embed([word.lower() for word in candidates[name]]) for name in examples}
    for target in targets:
        topic = shares.loc[target].idxmax()
        is_near = (opinions.embed([target.lower()]) @ vectors[topic].T).max() >= _ALIKE
        if (
            is_near
            and shares.at[target, topic] >= _SURE_SHARE
            and fold(target) not in names
            and topic != themes()[0].name
        ):
            names.add(fold(target))
            examples[topic].append(target)
    # With a word, even its own name, a topic borrows no others.
    own_topics = examples.keys() - {theme.name for theme in themes()}
    examples |= {name: [candidates[name][0], *examples[name]] for name in own_topics}
    return [*(Topic(name, tuple(own[:_EXAMPLES])) for name, own in examples.items()), Topic(OTHER)]


def _uncovered(opinions: Opinions, targets: list[str]) -> list[list[str]]:
    """Group the targets that are near no theme, each group with its commonest first."""
    from sklearn.cluster import AgglomerativeClustering

    words = [word.lower() for theme in themes() for word in (theme.name, *theme.aliases, *theme.words)]
    vectors = opinions.embed([target.lower() for target in targets])
    near = vectors @ opinions.embed(words).T
    # A person is no topic, however unlike the themes' own first names theirs is.
    people = [words.index(word.lower()) for word in themes()[1].words if word.istitle()]
    left = np.flatnonzero((near.max(1) < _COVERED) & ~np.isin(near.argmax(1), people))
    if len(left) < 2:
        return [[targets[at]] for at in left]
    clustering = AgglomerativeClustering(None, metric="cosine", linkage="average", distance_threshold=1 - _ALIKE)
    groups = clustering.fit_predict(vectors[left])
    return [[targets[at] for at in left[groups == group]] for group in dict.fromkeys(groups)]
