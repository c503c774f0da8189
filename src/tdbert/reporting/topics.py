"""Putting every opinion under one topic."""

import zlib
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from .embedding import Embedder
from .spellings import fold
from .themes import match_themes, themes
from .topics_file import OTHER, Topic
from .wording import WORD, base_words

MAX_OTHER_SHARE = 0.15
# So many different opinions go through the encoder. A classifier that is fitted on those places the rest.
MAX_ENCODED = 8000
# The weights of an opinion's target, words and clause, and the rest, were chosen on validation and training splits.
_WEIGHTS = {"target": 1.0, "wording": 0.5, "clause": 1.2}
_CENTRE_SHARE, _CONFIDENT_SHARE, _CLASSIFIER_WEIGHT = 0.3, 0.7, 0.04
_OTHER_MARGIN, _WHOLE_BONUS, _BORROWED_TARGET = 0.2, 0.2, 0.35
_THIS_SHARE, _FAR = 0.25, 0.3
_PRONOUNS = ("it", "they", "them", "this", "these")


class Opinions:
    """A file's different opinions, each a target or "", its words or "", its clause, and the target as `written`.

    Attributes:
        table: Those, with their `count` and whether the target is the `whole` thing reviewed. The first are encoded.
        places: The row of `table` for each opinion that was given.
    """

    def __init__(self, given: pd.DataFrame, embed: Embedder, language: str) -> None:
        self.embed, self.language = embed, language
        groups = given.groupby([*_WEIGHTS, "written"], sort=True)
        table = groups.size().rename("count").reset_index()
        lots = [zlib.crc32(text.encode(errors="replace")) for text in table.clause + table.wording]
        table = table.assign(lot=lots).sort_values(["count", "lot"], ascending=[False, True], kind="stable")
        self.places = np.argsort(table.index)[groups.ngroup()]
        self.table = table.reset_index(drop=True)
        self.table["whole"] = self.table.target.isin(self._wholes())
        self.sample = self.table.head(MAX_ENCODED)
        self._vectors = {part: embed(self.sample[part].str.lower().tolist()) for part in _WEIGHTS}
        # In "this kettle leaks", what is said tells the topic.
        self._vectors["target"][self.sample.whole.to_numpy()] = 0

    def _wholes(self) -> set[str]:
        named = self.table[self.table.target != ""]
        pairs = zip(named.target.str.lower(), named.clause.str.lower(), strict=True)
        is_this = [f"this {target}" in clause or f"these {target}" in clause for target, clause in pairs]
        shares = named.assign(this=is_this).groupby("target").this.agg(["mean", "sum"])
        general = {base_words(word, "en") for word in (*themes()[0].aliases, *themes()[0].words, *_PRONOUNS)}
        wholes = {target for target in shares.index if base_words(target, "en") in general}
        return wholes | set(shares.index[(shares["mean"] >= _THIS_SHARE) & (shares["sum"] >= 3)])

    def scores(self, hints: Sequence[Sequence[str]]) -> np.ndarray:
        """Give how near each encoded opinion is to each list of words: to the nearest of them, and to their centre."""
        scores = np.zeros((len(self.sample), len(hints)))
        for number, words in enumerate(hints):
            own = self.embed([word.lower() for word in words])
            centre = own.sum(0) / max(np.linalg.norm(own.sum(0)), 1e-9)
            for part, vectors in self._vectors.items():
                nearest = np.sort(vectors @ own.T)[:, -3 if part == "clause" else -1 :].mean(1)
                near = nearest + _CENTRE_SHARE * (vectors @ centre - nearest)
                # A target that is far from every topic says nothing, and what is said of it decides.
                scores[:, number] += _WEIGHTS[part] * (near.clip(_FAR) if part == "target" else near)
        return scores

    def refined(self, scores: np.ndarray) -> np.ndarray:
        """Add what the file's own confident cases say of words and clauses, which helps most without a target."""
        from sklearn.linear_model import LogisticRegression

        best, margins = scores.argmax(1), np.diff(np.sort(scores)[:, -2:]).sum(1)
        sure = margins >= np.quantile(margins, 1 - _CONFIDENT_SHARE)
        if len(set(best[sure])) < 2 or sure.sum() < 10 * scores.shape[1]:
            return scores
        features = np.hstack([self._vectors["wording"], self._vectors["clause"]])
        classifier = LogisticRegression(max_iter=500).fit(features[sure], best[sure])
        chances = np.full(scores.shape, 1e-3)
        chances[:, classifier.classes_] = classifier.predict_proba(features).clip(1e-3)
        return scores + _CLASSIFIER_WEIGHT * np.log(chances)


def assign_topics(opinions: Opinions, topics: Sequence[Topic]) -> tuple[np.ndarray, list[str]]:
    """Give the topic of each opinion that was given, and the topics' names, with "Other" last if it was needed."""
    names = [topic.name for topic in topics]
    other = next((at for at, name in enumerate(names) if fold(name) == fold(OTHER)), None)
    real = [at for at in range(len(topics)) if at != other] or [0]
    hints, spare, whole = _hints(opinions, [topics[at] for at in real])
    scores = opinions.scores(hints)
    if whole is not None:
        scores[opinions.sample.whole.to_numpy(), whole] += _WHOLE_BONUS
    found = np.array(real)[opinions.refined(scores).argmax(1)]
    own = _by_own_words(opinions, topics)

    # What clearly belongs to a theme that no topic has.
    leftover = other if other is not None else len(names) if whole is None else real[whole]
    strays = opinions.scores(spare).max(1, initial=-np.inf) - scores.max(1)
    found[strays > _OTHER_MARGIN] = -1
    fallback = np.array(real)[scores.argmax(1)]
    if len(opinions.table) > len(found):
        found, fallback = _extend(opinions, found, fallback)
    strays = np.pad(strays, (0, len(found) - len(strays)), constant_values=_OTHER_MARGIN)
    order = np.argsort(-strays, kind="stable")
    counts = (opinions.table["count"].to_numpy() * ((found < 0) & (own < 0)))[order]
    fits = np.empty(len(found), bool)
    fits[order] = counts.cumsum() <= MAX_OTHER_SHARE * len(opinions.places)
    found = np.select([own >= 0, found >= 0, fits], [own, found, leftover], fallback)
    return found[opinions.places], [*names, *[OTHER] * bool((found == len(names)).any())]


def _hints(opinions: Opinions, topics: Sequence[Topic]) -> tuple[list[list[str]], list[list[str]], int | None]:
    """Give each topic's words, those of each theme that is no topic's, and the topic that is the whole thing."""
    owners = match_themes(topics, opinions.embed)
    hints = [[topic.name, *topic.words] for topic in topics]
    spare = []
    for theme, owner in zip(themes(), owners, strict=True):
        if owner is None:
            spare.append([theme.name, *theme.words])
        else:
            hints[owner] += [theme.name, *theme.words]
    # A bare name that is no theme's would lose to those with many words, so it borrows the targets near it.
    targets = [name for name in opinions.sample.target[~opinions.sample.whole].value_counts().index[:300] if name]
    near = opinions.embed([name.lower() for name in targets]) @ opinions.embed([own[0].lower() for own in hints]).T
    for target, row in zip(targets, near, strict=True):
        if row.max() >= _BORROWED_TARGET and row.argmax() not in owners and not topics[row.argmax()].words:
            hints[row.argmax()].append(target)
    return hints, spare, owners[0]


def _by_own_words(opinions: Opinions, topics: Sequence[Topic]) -> np.ndarray:
    """Give the topic whose name or word each opinion has, or -1. Its target decides, then its words or clause."""
    phrases = [(word, at) for at, topic in enumerate(topics) for word in (topic.name, *topic.words)]
    owners = {base_words(word, opinions.language): at for word, at in phrases if fold(word) != fold(OTHER)}
    exact = {fold(word): at for word, at in phrases}
    lengths = sorted({len(words) for words in owners if words}, reverse=True)

    @cache
    def owner(text: str, skipped: frozenset[int] = frozenset()) -> int:
        """The longest phrase wins and, of two as long, the later: a "seat belt" is a belt."""
        words = base_words(text, opinions.language)
        runs = (words[at : at + size] for size in lengths for at in range(len(words) - size, -1, -1))
        return exact.get(
            fold(text), next((owners[run] for run in runs if owners.get(run, -1) not in (-1, *skipped)), -1)
        )

    # A clause that only names the hotel need not be about it.
    whole = frozenset(at for at in match_themes(topics, opinions.embed)[:1] if at is not None and not topics[at].words)
    found = []
    for target, wording, clause, written in opinions.table[[*_WEIGHTS, "written"]].to_numpy().tolist():
        own = next((at for name in (written, target) if name and (at := owner(name)) >= 0), -1)
        own = owner(wording, whole) if own < 0 and wording else own
        found.append(owner(clause, whole) if own < 0 and not target else own)
    return np.array(found)


def _extend(opinions: Opinions, *answers: np.ndarray) -> list[np.ndarray]:
    """Place the opinions that were not encoded, by the words that they share with those that were."""
    from scipy.sparse import hstack
    from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
    from sklearn.svm import LinearSVC

    hasher = HashingVectorizer(n_features=2**16, token_pattern=WORD.pattern, alternate_sign=False, norm=None)
    parts = (TfidfTransformer().fit_transform(hasher.transform(opinions.table[part])) for part in _WEIGHTS)
    features: Any = hstack(list(parts), format="csr")
    extended = []
    for known in answers:
        rest = np.full(features.shape[0] - len(known), known[0])
        if len(set(known)) > 1:
            rest = LinearSVC(random_state=0).fit(features[: len(known)], known).predict(features[len(known) :])
        extended.append(np.concatenate([known, rest]))
    return extended
