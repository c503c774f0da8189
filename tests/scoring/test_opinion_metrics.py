"""The metrics of opinions, against values that are counted in the comments."""

import pytest

from tdbert.scoring.opinion_metrics import opinion_metrics

ALL = ["words", "unnamed", "implied"]


def row(target, opinion, label, category=None):
    """Spans are named by their start. An opinion of `None` is implied."""
    words = {"start": opinion or 0, "end": (opinion or 0) + 1, "label": label, "implied": opinion is None}
    span = {"start": target, "end": target and target + 1}
    return {**span, "label": label, "opinions": [words | {"category": category}]}


def f1(records, predicted, categories=True):
    metrics = opinion_metrics(records, predicted, categories)
    return {name.removesuffix("_f1"): value for name, value in metrics.items() if name.endswith(("f1", "out"))}


def test_every_metric():
    true = [row(1, 2, "+", "a"), row(None, 5, "-", "b"), row(None, None, "-", "a"), row(1, 2, "+", "a")]
    record = {"targets": true, "ignored": [row(7, 8, "+", "a"), row(7, 9, "-", "a")], "annotated": ALL}
    predicted = [row(1, 2, "+", "b"), row(None, 5, "-", "b"), row(7, 8, "-", "a"), row(3, None, "-", "a")]
    assert f1([record], [predicted]) == pytest.approx(
        {
            "opinion": 2 * 3 / (4 + 3),  # 2, 5 and 8 of 2, 5, 8 and 9.
            "triplet": 2 * 2 / (5 + 4),  # The first two, of five rows that differ.
            "unnamed": 2 * 1 / (2 + 1),
            "category": 2 * 2 / (5 + 4),  # The second and, whatever its words, the third.
            "quad": 2 * 1 / (5 + 4),
            "num_implied_left_out": 0,
        }
    )
    metrics = opinion_metrics([record], [predicted], True)
    assert (metrics["triplet_precision"], metrics["triplet_recall"]) == (2 / 4, 2 / 5)


def test_implied_opinions_are_left_out_and_counted_where_a_corpus_marks_none():
    record = {"targets": [row(1, 2, "+")], "ignored": [], "annotated": ["words"]}
    predicted = [row(1, 2, "+"), row(3, None, "-"), row(None, None, "-"), row(None, 6, "-")]
    assert f1([record], [predicted]) == pytest.approx(
        {"opinion": 2 / 3, "triplet": 2 / 3, "unnamed": None, "category": None, "quad": None, "num_implied_left_out": 2}
    )


def test_a_corpus_without_opinion_words_scores_categories_alone_and_texts_do_not_share_hits():
    record = {"targets": [row(1, None, "+", "a")], "ignored": [], "annotated": ["unnamed", "implied"]}
    empty = record | {"targets": []}
    predicted = [[row(1, 4, "+", "a"), row(1, 6, "+", "a")], [row(1, 4, "+", "a")]]
    scores = f1([record, empty], predicted)
    assert scores.pop("category") == pytest.approx(2 / 3) and not any(scores.values())
    assert f1([record, empty], predicted, categories=False)["category"] is None


def test_three_implied_opinions_for_one_are_two_too_many():
    record = {"targets": [row(None, None, "-")], "ignored": [], "annotated": ALL}
    assert f1([record], [[row(None, None, "-")] * 3])["triplet"] == 2 * 1 / (1 + 3)
