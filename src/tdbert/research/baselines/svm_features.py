"""The SVM's features: n-grams, a window around the target, and a sentiment lexicon."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise

import torch

POSITIVE = ("good", "great", "excellent", "nice", "wonderful", "amazing", "love", "best", "perfect", "happy")
NEGATIVE = ("bad", "terrible", "awful", "poor", "horrible", "worst", "hate", "wrong", "disappointed", "ugly")
_NEGATIONS = frozenset({"no", "not", "n't", "never", "without", "cannot", "nothing", "hardly"})
_CLAUSE_ENDS = frozenset({*",.;:!?", "but"})
_WINDOW = 4
# In standard deviations. Most words have no polarity, and their scores are noise.
_THRESHOLD = 1.0


def induce_lexicon(words: Sequence[str], vectors: torch.Tensor, seen: Collection[str]) -> dict[str, float]:
    """Score words by how much nearer they are to `POSITIVE` than to `NEGATIVE`, on the scale of the `seen` words."""
    unit = torch.nn.functional.normalize(vectors, dim=1)
    positive, negative = (unit[[words.index(word) for word in seeds]].mean(0) for seeds in (POSITIVE, NEGATIVE))
    scores = unit @ (positive - negative)
    scores = scores / scores[[word in seen for word in words]].square().mean().sqrt().clamp(min=1e-9)
    return {word: score for word, score in zip(words, scores.tolist(), strict=True) if abs(score) > _THRESHOLD}


def features_of(words: Sequence[str], target: Sequence[int], lexicon: Mapping[str, float]) -> dict[str, float]:
    """Describe one target, given its text's words and its positions among them."""
    first, last = target[0], target[-1]
    features: dict[str, float] = defaultdict(float)
    negated = False
    for position, word in enumerate(words):
        negated = negated and word not in _CLAUSE_ENDS
        distance = max(first - position, position - last, 0)
        marked = f"not {word}" if negated else word
        features[f"{'text' if distance else 'target'}: {marked}"] = 1
        if 0 < distance <= _WINDOW:
            features[f"window: {marked}"] = 1
        if distance and word in lexicon:
            score = -lexicon[word] if negated else lexicon[word]
            polarity = "positive" if score > 0 else "negative"
            features[f"lexicon: {polarity} sum"] += abs(score) / _WINDOW
            features[f"lexicon: {polarity} by distance"] += abs(score) / distance
        negated = negated or word in _NEGATIONS
    for position, pair in enumerate(pairwise([*words[:first], "<target>", *words[last + 1 :]])):
        features[f"text pair: {' '.join(pair)}"] = 1
        if first - _WINDOW <= position < first + _WINDOW:
            features[f"window pair: {' '.join(pair)}"] = 1
    return dict(features)
