import json
import random

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, f1_score, precision_recall_fscore_support

import tdbert
from tdbert.scoring.evaluation import score_records
from tdbert.scoring.metrics import compute_metrics

LABELS = ["negative", "neutral", "positive"]


def test_each_figure_matches_a_count_by_hand():
    metrics = compute_metrics(
        references=[0, 0, 1, 1, 2, 2],
        predictions=[0, 2, 1, 0, 2, 2],
        labels=LABELS,
        hard=[True, True, True, False, False, False],
        groups=["a", "a", "b", "c", "d", "d"],
        scores=[0.9, 0.9, 0.5, 0.5, 1.0, 1.0],
    )
    assert metrics["accuracy"] == pytest.approx(4 / 6)
    assert metrics["macro_f1"] == pytest.approx((1 / 2 + 2 / 3 + 4 / 5) / 3)
    assert metrics["neutral_accuracy"] == 1 / 2
    assert metrics["hard_accuracy"] == pytest.approx(2 / 3)
    assert metrics["ars"] == 2 / 4  # Only b and d are right throughout.
    assert metrics["ece"] == pytest.approx(2 / 6 * 0.4)  # Only the bin at 0.9, where half are right, is off.
    assert metrics["confusion_matrix"] == {"labels": LABELS, "counts": [[1, 0, 1], [1, 1, 0], [0, 0, 2]]}


@pytest.mark.parametrize("seed", range(20))
def test_figures_agree_with_scikit_learn_even_when_a_label_is_absent(seed):
    rng = random.Random(seed)
    truth, guess = (rng.choices(range(3), k=2 + seed) for _ in range(2))
    metrics = compute_metrics(truth, guess, LABELS)
    assert metrics["macro_f1"] == pytest.approx(f1_score(truth, guess, average="macro", zero_division=0))
    assert metrics["confusion_matrix"]["counts"] == confusion_matrix(truth, guess, labels=range(3)).tolist()
    expected = precision_recall_fscore_support(truth, guess, labels=range(3), zero_division=0)
    np.testing.assert_allclose(
        [list(figures.values()) for figures in metrics["per_class"].values()], np.transpose(expected)
    )


def test_an_empty_slice_has_no_figure():
    metrics = compute_metrics([0], [0], LABELS, hard=[False])
    assert (metrics["neutral_accuracy"], metrics["hard_accuracy"], "ars" in metrics) == (None, None, False)


def test_the_evaluate_module_takes_names_ids_and_batches():
    metric = tdbert.load_metric()
    metric.add_batch(predictions=np.array([0, 2]), references=["negative", "neutral"])
    metric.add(prediction="conflict", reference=3)
    metrics = metric.compute(hard=[False, True, True])
    assert (metrics["accuracy"], metrics["hard_accuracy"]) == (pytest.approx(2 / 3), 1 / 2)
    assert metric.compute(predictions=[1, "1"], references=["2", "2"], labels=["1", "2"])["accuracy"] == 1 / 2


@pytest.mark.parametrize(
    ("predictions", "references", "message"),
    [([1.7], [1], "not a label"), ([0], [-100], "padding"), (["postive"], [1], "'postive'"), ([], [], "no targets")],
)
def test_the_evaluate_module_refuses_what_is_not_a_label(predictions, references, message):
    with pytest.raises(ValueError, match=message):
        tdbert.load_metric().compute(predictions=predictions, references=references)


def test_targets_whose_label_the_model_lacks_are_left_out_and_counted(checkpoint):
    classify = tdbert.pipeline(checkpoint)
    label = classify({"text": "food room view", "targets": ["room"]})[0]["label"]
    record = {
        "text": "food room view",
        "targets": [
            {"start": 0, "end": 4, "label": "conflict", "hard": True},
            {"start": 5, "end": 9, "label": label, "hard": True},
        ],
        "ignored": [{"start": 10, "end": 14, "label": "conflict"}],
    }
    metrics = score_records(classify, [record])
    assert (metrics["accuracy"], metrics["num_targets"], metrics["num_left_out"]) == (1.0, 1, 2)


def test_evaluate_gives_the_figures_that_training_stored(checkpoint, tmp_path):
    metrics = tdbert.evaluate(checkpoint, dataset_name="sample", output=tmp_path / "new" / "metrics.json")
    assert json.loads((tmp_path / "new" / "metrics.json").read_text()) == metrics
    assert json.loads((checkpoint / "metrics.json").read_text()) == metrics


def test_real_corpora_are_scored_whole(checkpoint, data_dir):
    laptop = tdbert.evaluate(checkpoint, dataset_name="laptop")
    arts = tdbert.evaluate(checkpoint, dataset_name="laptop-arts")
    assert (laptop["num_targets"], laptop["num_left_out"], "ars" in laptop) == (638, 16, False)
    assert arts["num_targets"] == 1877
    assert 0 < arts["ars"] < arts["accuracy"]
