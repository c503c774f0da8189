import pytest

from tdbert.scoring.overlap_metrics import Stated, match_opinions, overlap_metrics

LAYERS = ["words", "unnamed", "implied"]


def opinion(start, end, label="negative", kind=None, statement=None):
    extent = statement and {"start": statement[0], "end": statement[1]}
    return {"start": start, "end": end, "label": label, "kind": kind, "statement": extent}


def target(*opinions):
    return {"start": None, "end": None, "label": "negative", "opinions": list(opinions)}


def record(*targets, layers=LAYERS):
    return {"text": "x" * 60, "targets": list(targets), "ignored": [], "annotated": layers}


def test_the_metrics_are_as_worked_by_hand():
    shared = opinion(0, 10, kind="specific", statement=(0, 20))
    true = record(target(shared), target(shared, opinion(20, 25, kind="request", statement=(20, 30)), opinion(30, 35)))
    predicted = [
        target(opinion(8, 12, kind="specific", statement=(5, 15)), opinion(20, 25, kind="verdict", statement=(20, 30))),
        target(opinion(30, 35, "positive"), opinion(35, 40)),  # One has another label, and one only touches.
    ]
    # Two matches among 3 true and 4 predicted opinions. The statements share 10 of 20 characters, and all.
    assert overlap_metrics([true], [predicted]) == pytest.approx(
        {"overlap_f1": 4 / 7, "overlap_precision": 2 / 4, "overlap_recall": 2 / 3}
        | {"kind_accuracy": 1 / 2, "statement_overlap": 3 / 4}
    )


def test_a_metric_is_none_without_its_field_and_only_fully_marked_texts_count():
    partial, predicted = record(target(opinion(0, 5)), layers=["words"]), [target(opinion(0, 5), opinion(9, 12))]
    assert set(overlap_metrics([partial], [predicted]).values()) == {None}
    unlabelled = record(target(opinion(0, 5, label=None)))  # It has its target's label.
    assert overlap_metrics([partial, unlabelled], [predicted, [target(opinion(0, 5))]])["overlap_f1"] == 1


def test_each_opinion_matches_once_and_the_closest_first():
    wide, near, far = (Stated(span, "negative") for span in ((0, 10), (2, 10), (0, 1)))
    assert match_opinions([wide], [far, near]) == [(wide, near)]
    assert match_opinions([far, near], [wide]) == [(near, wide)]
    praise = near._replace(label="positive")
    assert match_opinions([wide], [far, praise]) == [(wide, far)]
    assert match_opinions([wide], [far, praise], by_label=False) == [(wide, praise)]
