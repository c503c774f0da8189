"""L1 logistic probes on frozen vectors. All fitting and tuning uses the training texts only."""

from typing import NamedTuple, TypedDict

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, precision_recall_curve, roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from .observing import Observations

MIN_TEXTS = 5  # The fewest training texts that each class needs.
_SHUFFLES = 5  # Runs of the shuffled-label control. A single run is noisy.
_C_VALUES = (0.01, 0.03, 0.1, 0.3)  # scikit-learn's inverse penalty: the smaller, the fewer neurons.


class Neuron(TypedDict):
    neuron: int
    f1: float


class Probe(TypedDict):
    """Test scores. All but `f1_by_layer` are of the last layer."""

    f1: float
    auc: float
    average: str
    one_class_f1: float
    shuffled_labels: dict[str, float]
    best_neuron: Neuron
    heaviest_neuron: Neuron
    f1_by_layer: list[float]
    c: float
    examples: dict[str, int]
    weights: list[float]


class _Rule(NamedTuple):
    """Predicts True where `sign * value > threshold`."""

    f1: float
    sign: int
    threshold: float


class Examples(NamedTuple):
    """Vectors of shape `[layers, items, hidden]`, of which those at `rows` are examples, with a class and a text."""

    vectors: np.ndarray
    rows: np.ndarray
    classes: np.ndarray
    texts: np.ndarray

    @classmethod
    def of(cls, seen: Observations, sort: str, labels: tuple[str, str]) -> "Examples":
        """Take the items of one sort that have either label. The second is the class True."""
        items = seen.items[(seen.items["sort"] == sort) & seen.items.label.isin(labels)]
        return cls(seen.vectors, items.index.to_numpy(), (items.label == labels[1]).to_numpy(), items.text.to_numpy())

    def in_layer(self, layer: int) -> np.ndarray:
        return self.vectors[layer, self.rows]

    def fewest_texts(self) -> int:
        """Count the texts of the class that has fewer."""
        return min(len(set(self.texts[self.classes == value])) for value in (False, True))


def probe(train: Examples, test: Examples, *, average: str, seed: int) -> Probe | None:
    """Fit a probe on each layer, and look closely at the last. Give `None` if a class has too few examples.

    `average` is "binary" for the F1 of the class True, or "macro" for the mean of both classes'.
    """
    if train.fewest_texts() < MIN_TEXTS or not test.fewest_texts():
        return None

    def f1(truth: np.ndarray, guess: np.ndarray) -> float:
        return float(f1_score(truth, guess, average=average, zero_division=0))

    def fit(vectors: np.ndarray, classes: np.ndarray, c: float) -> Pipeline:
        # Scaled, so that the weights of different neurons can be compared.
        regression = LogisticRegression(C=c, l1_ratio=1, solver="liblinear", tol=1e-3, random_state=seed)
        model = make_pipeline(StandardScaler(), regression).fit(vectors, classes)
        # The threshold is chosen as a single neuron's is, or the two could not be compared.
        regression.intercept_ -= _best_rule(model.decision_function(vectors), classes, average, signs=(1,)).threshold
        return model

    def score(model: Pipeline, layer: int = -1) -> dict[str, float]:
        margins = model.decision_function(test.in_layer(layer))
        return {"f1": f1(test.classes, margins > 0), "auc": float(roc_auc_score(test.classes, margins))}

    last, classes = train.in_layer(-1), train.classes
    folds = StratifiedGroupKFold(MIN_TEXTS, shuffle=True, random_state=seed)
    kept, held = next(folds.split(last, classes, train.texts))
    best_c = max(_C_VALUES, key=lambda c: f1(classes[held], fit(last[kept], classes[kept], c).predict(last[held])))
    models = [fit(train.in_layer(layer), classes, best_c) for layer in range(len(train.vectors))]
    weights = models[-1][-1].coef_[0]

    shuffler = np.random.default_rng(seed)
    controls = [score(fit(last, shuffler.permutation(classes), best_c)) for _ in range(_SHUFFLES)]
    rules = [_best_rule(values, classes, average) for values in last.T]

    def alone(neuron: int) -> Neuron:
        _, sign, threshold = rules[neuron]
        return {"neuron": neuron, "f1": f1(test.classes, sign * test.vectors[-1, test.rows, neuron] > threshold)}

    scores = [score(model, layer) for layer, model in enumerate(models)]
    return {
        "f1": scores[-1]["f1"],
        "auc": scores[-1]["auc"],
        "average": average,
        "one_class_f1": max(f1(test.classes, np.full(len(test.classes), value)) for value in (False, True)),
        "shuffled_labels": {key: float(np.mean([control[key] for control in controls])) for key in ("f1", "auc")},
        "best_neuron": alone(int(np.argmax([rule.f1 for rule in rules]))),
        "heaviest_neuron": alone(int(np.abs(weights).argmax())),
        "f1_by_layer": [layer["f1"] for layer in scores],
        "c": best_c,
        "examples": {"train": len(train.rows), "test": len(test.rows)},
        "weights": weights.tolist(),
    }


def _best_rule(values: np.ndarray, classes: np.ndarray, average: str, signs: tuple[int, ...] = (1, -1)) -> _Rule:
    """Find the rule with the best F1. Its threshold lies midway between two values."""
    rules = []
    true, total = classes.sum(), len(classes)
    for sign in signs:
        _, recall, lowest = precision_recall_curve(classes, sign * values)
        hits, guessed = recall[:-1] * true, total - np.searchsorted(np.sort(sign * values), lowest)
        f1 = 2 * hits / (true + guessed)
        if average == "macro":  # Average it with the F1 of the class False.
            f1 = (f1 + 2 * (total - true - guessed + hits) / (2 * total - true - guessed)) / 2
        best = f1.argmax()
        below = float(lowest[best - 1] if best else lowest[0] - 2)
        rules.append(_Rule(float(f1[best]), sign, (float(lowest[best]) + below) / 2))
    return max(rules)
