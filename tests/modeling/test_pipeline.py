import itertools
import random

import datasets
import numpy as np
import pandas as pd
import pytest
import torch
from tiny_models import FAMILIES, LIMIT, VARIANTS, make_pipeline
from transformers.pipelines.pt_utils import KeyDataset, KeyPairDataset

from tdbert import DataCollatorForTargetClassification

NOT_FOUND = {"start": None, "end": None, "label": None, "score": None, "reason": "not in the text"}
ROWS = [
    {"text": "Soft sofa, loud fridge.", "targets": ["sofa"]},
    {"text": "Slow lift.", "targets": ["lift"]},
    {"text": "Soft sofa, loud fridge.", "targets": ["fridge"]},
]


@pytest.fixture(scope="module")
def classify(encoder_dir):
    return make_pipeline(encoder_dir)


def places(predictions):
    return [(item["target"], item["start"], item["end"]) for item in predictions]


def scores(predictions):
    return [item["scores"][label] for item in predictions for label in sorted(item["scores"])]


@pytest.fixture
def shapes(classify):
    """The shape of each batch that the encoder is given."""
    seen = []
    hook = classify.model.encoder.register_forward_pre_hook(
        lambda _, __, inputs: seen.append(tuple(inputs["input_ids"].shape)), with_kwargs=True
    )
    yield seen
    hook.remove()


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_prediction_is_the_softmax_of_the_models_logits(encoder_dir, variant):
    classify = make_pipeline(encoder_dir, variant)
    record = {"text": "great food but slow service", "targets": [{"start": 20, "end": 27}, {"start": 6, "end": 10}]}
    batch = DataCollatorForTargetClassification(classify.tokenizer, classify.model.config)([record])
    expected = classify.model(**batch).logits[0].softmax(-1)

    predictions = classify(record)

    assert [list(item) for item in predictions] == [["target", "start", "end", "label", "score"]] * 2
    assert [item["label"] for item in predictions] == [
        ("negative", "neutral", "positive")[i] for i in expected.argmax(1)
    ]
    assert [item["score"] for item in predictions] == pytest.approx(expected.amax(1).tolist(), abs=1e-6)
    assert scores(classify(record, top_k=None)) == pytest.approx(expected.flatten().tolist(), abs=1e-6)
    assert len(classify(record, top_k=2)[0]["scores"]) == 2


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    ("text", "targets", "expected"),
    [
        ("The steam from the tea rose.", ["tea"], [("tea", 19, 22)]),
        ("Good Wifi upstairs, bad wifi below.", ["wifi"], [("Wifi", 5, 9), ("wifi", 24, 28)]),
        ("C# (new) is fine, $T$ view is not.", ["C# (new)", "$T$ view"], [("C# (new)", 0, 8), ("$T$ view", 18, 26)]),
        (
            "Fine front door, bad key card.",
            ["card", "front door", "key"],
            [("card", 25, 29), ("front door", 5, 15), ("key", 21, 24)],
        ),
        ("🎉🎉  Nice café\tcrêpe,  cold tea", ["tea", "crêpe"], [("tea", 27, 30), ("crêpe", 14, 19)]),
        ("早餐很差，房间干净。", ["房间"], [("房间", 5, 7)]),
        ("good [SEP] bad </s> tea", ["tea", "[SEP]"], [("tea", 20, 23), ("[SEP]", 5, 10)]),
    ],
    ids=["inside a word", "twice", "pattern characters", "touching", "emoji", "no spaces", "special tokens"],
)
def test_each_mention_is_scored_at_its_place_in_the_untouched_text(encoders, family, text, targets, expected):
    predictions = make_pipeline(encoders[family])({"text": text, "targets": targets})
    assert places(predictions) == expected
    assert len({item["score"] for item in predictions} - {None}) == len(expected)


def test_a_target_that_is_not_in_the_text_keeps_its_place_and_gets_no_label(classify):
    absent, present = classify({"text": "The oven heats fast.", "targets": ["door", "oven"]})
    assert absent == {"target": "door", **NOT_FOUND}
    assert present["label"] is not None


def test_a_target_without_tokens_gets_a_reason(classify):
    (prediction,) = classify({"text": "a \u200b b", "targets": [{"start": 2, "end": 3}]})
    assert (prediction["start"], prediction["label"], prediction["score"]) == (2, None, None)
    assert "no tokens" in prediction["reason"]


def test_empty_and_missing_texts_keep_their_rows(classify, shapes):
    assert classify(["", None, float("nan"), pd.NA, " \n", {"text": None}]) == [[]] * 6
    assert classify(None) == classify([]) == classify({"text": "We came by train.", "targets": []}) == []
    assert classify({"text": None, "targets": ["bed", {"start": 0, "end": 3}]}) == [
        {"target": "bed", **NOT_FOUND},
        {"target": None, **NOT_FOUND},
    ]
    assert shapes == []


@pytest.mark.parametrize(
    "wrap",
    [list, tuple, iter, pd.Series, pd.DataFrame, np.array, datasets.Dataset.from_list, lambda rows: (r for r in rows)],
)
def test_any_iterable_is_a_batch_and_repeated_texts_keep_their_order(classify, wrap):
    assert [places(predictions) for predictions in classify(wrap(ROWS))] == [
        [("sofa", 5, 9)],
        [("lift", 5, 9)],
        [("fridge", 16, 22)],
    ]


def test_targets_can_be_given_once_for_all_texts(classify):
    results = classify(["Soft bed.", "", {"text": "Bad lamp.", "target": "lamp"}], targets=iter(["bed"]))
    assert [places(predictions) for predictions in results] == [
        [("bed", 5, 8)],
        [("bed", None, None)],
        [("lamp", 4, 8)],
    ]
    assert places(classify({"text": "Soft bed.", "targets": "bed"})) == [("bed", 5, 8)]


@pytest.mark.parametrize(
    ("item", "message"),
    [
        ("Soft towels.", r'no targets.*"targets": \["food"\]'),
        (42, "type int. Pass a string"),
        ({"review": "Soft towels."}, "no `text`"),
        ({"text": "Soft towels.", "targets": [{"start": 5, "end": 99}]}, "5 to 99.*Set `start`"),
        ({"text": "Soft towels.", "targets": [{"start": 4, "end": 10, "target": "towels"}]}, "' towel'"),
        ({"text": "Soft towels.", "targets": [5, 11]}, "5 is not a target"),
        ({"text": "cut \ud83d", "targets": ["cut"]}, "surrogate"),
        ({"text": "a " * 10_001, "targets": ["a"]}, "more than 10,000 targets"),
        ({"text": "a" * 1_000_001, "targets": ["a"]}, "limit is 1,000,000"),
    ],
)
def test_bad_input_names_its_row_the_cause_and_the_cure(classify, item, message):
    with pytest.raises(ValueError, match=f"Input 1 .*{message}"):
        classify([ROWS[0], item])


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("variant", ["td", "qa-con"])
def test_a_target_past_the_limit_is_scored_in_its_own_context(encoders, family, variant):
    classify = make_pipeline(encoders[family], variant)
    filler = "the " * 700

    snapped, held = (classify({"text": f"{filler}door {verb}", "targets": ["door"]})[0] for verb in ("broke", "works"))

    assert places([snapped]) == [("door", 2800, 2804)]
    assert 2800 - 4 * LIMIT <= snapped["window"]["start"] < 2800 < snapped["window"]["end"] == 2810
    assert snapped["score"] != held["score"]


def test_a_window_scores_as_its_own_characters_would_alone(classify):
    text = " ".join(random.Random(0).choices(["the", "food", "was", "great", "slow"], k=400))
    for prediction in classify({"text": text, "targets": ["food"]})[::10]:
        first, last = prediction["window"].values()
        span = {"start": prediction["start"] - first, "end": prediction["end"] - first}
        assert classify({"text": text[first:last], "targets": [span]})[0]["score"] == pytest.approx(
            prediction["score"], abs=1e-5
        )


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("variant", ["td", "qa-mul"])
def test_scores_do_not_depend_on_the_batch_or_on_the_other_targets(encoders, family, variant):
    classify = make_pipeline(encoders[family], variant)
    classify.tokenizer.padding_side = "left"
    rng = random.Random(family)
    words = ["knife", "sharp", "room", "not", "🎉", "price", *["and"] * 30]
    texts = [" ".join(rng.choices(words, k=size)) + " knife room" for size in (0, 3, 300, 40, 1, 150)]
    alone = [
        [
            p
            for target in ("room", "knife")
            for p in classify({"text": text, "targets": [target]}, batch_size=1, top_k=None)
        ]
        for text in texts
    ]
    for batch_size in (2, 32):
        together = classify(texts, targets=["room", "knife"], batch_size=batch_size, top_k=None)
        for ours, expected in zip(together, alone, strict=True):
            assert places(ours) == places(expected)
            assert scores(ours) == pytest.approx(scores(expected), abs=1e-4)


def test_one_encoder_pass_serves_all_targets_of_a_text(classify, shapes):
    assert len(classify({"text": "food service room price", "targets": ["food", "service", "room", "price"]})) == 4
    assert shapes == [(1, 6)]


@pytest.mark.parametrize("variant", ["td", "qa-mul"])
def test_four_hundred_targets_go_through_in_batches_of_fixed_size(encoder_dir, variant):
    classify = make_pipeline(encoder_dir, variant)
    rows = []
    classify.model.encoder.register_forward_hook(lambda _, __, output: rows.append(len(output.last_hidden_state)))

    predictions = classify({"text": "good food " * 400, "targets": ["food"]}, batch_size=4)

    assert [item["start"] for item in predictions if item["label"]] == list(range(5, 4000, 10))
    assert max(rows) == 4
    assert sum(rows) == (17 if variant == "td" else 400)  # 94 tokens each, from 0, 47, ... 705, and the last 94.


def test_a_generator_is_read_only_a_block_ahead(classify):
    read = itertools.count()
    results = classify(ROWS[1] for _ in zip(range(1_000_000), read, strict=False))
    assert [places(predictions) for predictions in itertools.islice(results, 1500)] == [[("lift", 5, 9)]] * 1500
    assert next(read) <= 3 * 1024


def test_key_datasets_give_the_same_as_lists_and_have_a_length(classify):
    table = datasets.Dataset.from_list(ROWS)
    results = classify(KeyDataset(table, "text"), targets=["sofa"], batch_size=2)
    assert len(results) == 3
    assert [places(predictions) for predictions in results] == [
        [("sofa", 5, 9)],
        [("sofa", None, None)],
        [("sofa", 5, 9)],
    ]
    pairs = classify(KeyPairDataset(table, "text", "targets"))
    assert [places(predictions) for predictions in pairs] == [[("sofa", 5, 9)], [("lift", 5, 9)], [("fridge", 16, 22)]]


def test_torch_datasets_are_read_lazily_and_only_to_their_length(classify):
    read = itertools.count()

    class Indexed(torch.utils.data.Dataset):
        def __init__(self, length):
            self.length = length

        def __len__(self):
            return self.length

        def __getitem__(self, index):
            next(read)
            return ROWS[1]

    class Stream(torch.utils.data.IterableDataset):
        def __iter__(self):
            return map(Indexed(0).__getitem__, range(1_000_000))

    assert [len(list(classify(Indexed(length)))) for length in (0, 2)] == [0, 2]
    for dataset in (Indexed(1_000_000), Stream()):
        before = next(read)
        assert places(next(iter(classify(dataset)))) == [("lift", 5, 9)]
        assert next(read) - before <= 3 * 1024


def test_a_rows_own_offsets_pick_one_mention(classify):
    rows = pd.DataFrame({"text": ["good food, bad food"] * 2, "target": "food", "start": [15, None], "end": [19, None]})
    assert [places(predictions) for predictions in classify(rows)] == [
        [("food", 15, 19)],
        [("food", 5, 9), ("food", 15, 19)],
    ]


def test_a_model_that_gives_no_numbers_gives_no_labels(encoder_dir):
    classify = make_pipeline(encoder_dir)
    classify.model.classifier.bias.data[0] = float("nan")
    with pytest.raises(ValueError, match="lower learning rate"):
        classify(ROWS)
