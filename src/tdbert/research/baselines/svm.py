"""A linear SVM on n-gram, window and lexicon features, in the manner of DCU and NRC-Canada at SemEval-2014."""

from dataclasses import dataclass
from pathlib import Path

import torch

from tdbert.research.baselines.method import Cost, Method, Outcome
from tdbert.research.baselines.settings import Settings, Setup
from tdbert.research.baselines.svm_features import NEGATIVE, POSITIVE, features_of, induce_lexicon
from tdbert.research.baselines.task import Task
from tdbert.research.baselines.word_vectors import load_vectors
from tdbert.research.baselines.words import word_collator
from tdbert.runtime.hardware import describe_hardware

_PENALTIES = [0.003, 0.01, 0.03, 0.1, 0.3]
_FOLDS = 5


@dataclass(frozen=True)
class FeatureSVM(Method):
    """Its penalty is chosen by cross-validation on the training texts."""

    def settings(self, setup: Setup) -> Settings:
        values, label = setup.of_vectors()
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
        known = vectorizer.fit_transform(features_of(*example, lexicon) for example in train)
        unknown = vectorizer.transform(features_of(*example, lexicon) for example in test)
        for matrix in (known, unknown):  # LinearSVC refuses 64-bit indices.
            matrix.indices, matrix.indptr = matrix.indices.astype("int32"), matrix.indptr.astype("int32")

        targets = task.targets("train")
        # By text, or a target would be scored on words that its neighbour was trained on.
        folds = GroupKFold(_FOLDS, shuffle=True, random_state=seed)
        search = GridSearchCV(LinearSVC(random_state=seed), {"C": _PENALTIES}, cv=folds, error_score="raise")
        search.fit(known, [target["id"] for target in targets], groups=[target["text"] for target in targets])
        recipe = {**search.best_params_, "held_out_accuracy": float(search.best_score_), "features": known.shape[1]}
        return Outcome(
            search.predict(unknown).tolist(), recipe, {"hardware": describe_hardware(torch.device("cpu"), 1)}
        )
