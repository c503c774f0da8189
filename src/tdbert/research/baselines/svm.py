"""A linear SVM on n-gram, window and lexicon features, in the manner of DCU and NRC-Canada at SemEval-2014."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import torch

from tdbert.dataset_scripts.records import text_key
from tdbert.runtime.devices import describe_hardware

from .method import Cost, Method, Outcome, Settings, Setup, Task
from .word_vectors import load_vectors, word_collator

_PENALTIES = [0.003, 0.01, 0.03, 0.1, 0.3]
_FOLDS = 5
POSITIVE = ("good", "great", "excellent", "nice", "wonderful", "amazing", "love", "best", "perfect", "happy")
NEGATIVE = ("bad", "terrible", "awful", "poor", "horrible", "worst", "hate", "wrong", "disappointed", "ugly")
_NEGATIONS = frozenset({"no", "not", "n't", "never", "without", "cannot", "nothing", "hardly"})
_CLAUSE_ENDS = frozenset({*",.;:!?", "but"})
_WINDOW = 4
# In standard deviations. Most words have no polarity, and their scores are noise.
_THRESHOLD = 1.0


@dataclass(frozen=True)
class FeatureSVM(Method):
    """Its penalty is chosen by cross-validation on the training texts."""

    def settings(self, setup: Setup) -> Settings:
        values, label = setup.vector_settings()
        return Settings({**values, "penalties": _PENALTIES}, label)

    def cost(self, task: Task, setup: Setup) -> Cost:
        return Cost(0, len(task.targets("train")) / 4)

    def run(self, task: Task, setup: Setup, seed: int, folder: Path) -> Outcome:
        from sklearn.feature_extraction import DictVectorizer
        from sklearn.model_selection import GridSearchCV, GroupKFold
        from sklearn.svm import LinearSVC

        splits = [task.records("train"), task.records("test")]
        collator, words = word_collator([*splits[0], *splits[1]], task.labels, [*POSITIVE, *NEGATIVE])
        train, test = (
            [
                ([words[token] for token in window.inputs["input_ids"]], window.targets[target])
                for record, windows in zip(records, collator.windows_of(records), strict=True)
                for target in range(len(record["targets"]))
                for window in windows
                if target in window.targets
            ]
            for records in splits
        )
        lexicon = induce_lexicon(words, load_vectors(words, setup), {word for text, _ in train for word in text})
        vectorizer = DictVectorizer()
        x_train = vectorizer.fit_transform(features_of(*example, lexicon) for example in train)
        x_test = vectorizer.transform(features_of(*example, lexicon) for example in test)
        for matrix in (x_train, x_test):  # LinearSVC refuses 64-bit indices.
            matrix.indices, matrix.indptr = matrix.indices.astype("int32"), matrix.indptr.astype("int32")

        targets = task.targets("train")
        # Folds are grouped by text, so that no text's words are in both the training and the held-out part.
        folds = GroupKFold(_FOLDS, shuffle=True, random_state=seed)
        search = GridSearchCV(LinearSVC(random_state=seed), {"C": _PENALTIES}, cv=folds, error_score="raise")
        first_copies: dict[str, int] = {}
        texts = [first_copies.setdefault(text_key(record["text"]), row) for row, record in enumerate(splits[0])]
        search.fit(x_train, [target["id"] for target in targets], groups=[texts[target["text"]] for target in targets])
        recipe = {**search.best_params_, "held_out_accuracy": float(search.best_score_), "features": x_train.shape[1]}
        origin: dict[str, object] = {"hardware": describe_hardware(torch.device("cpu"), 1)}
        return Outcome(search.predict(x_test).tolist(), recipe, origin)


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
