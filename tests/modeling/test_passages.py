"""Long texts read as passages, and emoji read by their names."""

import random
from itertools import pairwise

import pytest
from opinion_texts import make_records
from tiny_models import make_model, make_pipeline

import tdbert
from tdbert.modeling.clauses import passage_starts
from tdbert.modeling.decoding import spans_of
from tdbert.modeling.heads import BEGIN, INSIDE, OUTSIDE
from tdbert.modeling.schema import move_spans
from tdbert.modeling.windows import WindowEncoder


@pytest.mark.parametrize(
    ("text", "pieces"),
    [
        ("One two. Three four five. Six seven.", ["One two. Three four five. ", "Six seven."]),
        ("no stop at all, only a comma and then more", ["no stop at all, ", "only a comma and then more"]),
        ("It is 3.5 stars on site.com and no more", ["It is 3.5 stars on ", "site.com and no more"]),
        ("房间很干净" * 4 + "。" + "早餐很差" * 4, ["房间很干净" * 4 + "。", "早餐很差" * 4]),
        ("x" * 70, ["x" * 30, "x" * 30, "x" * 10]),
    ],
)
def test_a_text_is_cut_at_the_best_break_near_its_middle(text, pieces):
    edges = [*passage_starts(text, 30), len(text)]
    assert [text[start:end] for start, end in pairwise(edges)] == pieces


def test_passages_cover_any_text_and_none_is_too_long():
    shuffler = random.Random(0)
    for _ in range(300):
        text = "".join(shuffler.choices(["a", "word", " ", ". ", ",", "\n", "。", "!"], k=shuffler.randint(0, 200)))
        edges = [*passage_starts(text, 25), len(text)]
        assert (edges[0] == 0 and all(0 < b - a <= 25 for a, b in pairwise(edges))) or not text


def test_a_long_text_gives_what_its_passages_give_alone_and_each_is_encoded_once(opinion_model):
    classify = tdbert.pipeline(opinion_model)
    text = " ".join(record["text"] for record in make_records(40, 5))
    edges = [*passage_starts(text, 90), len(text)]
    alone = [
        (item["start"], item["label"], [(opinion["start"], opinion["text"]) for opinion in item["opinions"]])
        for start, end in pairwise(edges)
        for item in move_spans(classify(text[start:end]), start.__add__)
    ]
    classify.model.config.passage_length, rows = 90, []
    classify.model.encoder.register_forward_hook(lambda _, __, output: rows.append(len(output.last_hidden_state)))
    found = classify(text)
    assert [(i["start"], i["label"], [(o["start"], o["text"]) for o in i["opinions"]]) for i in found] == alone
    assert len(alone) > 30 and sum(rows) == len(edges) - 1
    assert all(
        text[opinion["start"] : opinion["end"]] == opinion["text"] for item in found for opinion in item["opinions"]
    )


def test_given_targets_keep_their_order_and_one_across_a_cut_is_read_in_both_passages(encoder_dir):
    classify = make_pipeline(encoder_dir, passage_length=20)
    text = "the food was cold. the room was tiny. the staff were rude. the end"
    across, everything = {"start": 13, "end": 27}, {"start": 0, "end": 45}
    found = classify({"text": text, "targets": ["staff", "wine", across, "food", everything]})
    assert [(item["start"], item.get("window")) for item in found] == [
        (42, {"start": 38, "end": 53}),
        (None, None),
        (13, {"start": 0, "end": 38}),
        (4, {"start": 0, "end": 19}),
        (0, {"start": 0, "end": 66}),
    ]
    assert found[1]["reason"] == "not in the text"
    assert found[3]["score"] == pytest.approx(classify({"text": text[:19], "targets": ["food"]})[0]["score"], abs=1e-5)
    assert classify({"text": text, "targets": []}) == []


def test_an_unknown_emoji_is_read_as_its_name_and_frees_the_word_that_it_touches(encoder_dir):
    model, tokenizer = make_model(encoder_dir, names_symbols=True)
    (encoded,) = WindowEncoder(tokenizer, model.config).encode(["food👍🏽 😡 é\u0394"], [()], cover=True)
    named = tokenizer("food thumbs up sign pouting face é\u0394")["input_ids"]
    assert encoded.windows[0].inputs["input_ids"] == named
    assert list(dict.fromkeys(encoded.offsets)) == [(0, 4), (4, 5), (7, 8), (9, 11)]


def test_without_the_setting_emoji_score_as_they_did(encoder_dir):
    def scores(**options):
        classify = make_pipeline(encoder_dir, **options)
        return {classify({"text": f"food {emoji}", "targets": ["food"]})[0]["score"] for emoji in "😀😡"}

    assert (len(scores()), len(scores(names_symbols=True))) == (1, 2)


def test_an_emoji_can_be_an_opinion_but_no_target():
    arguments = "food 😡 !", [(0, 4), (5, 6), (7, 8)], [OUTSIDE, BEGIN, BEGIN]
    assert (spans_of(*arguments), spans_of(*arguments, opinions=True)) == ([], [(5, 6)])


def test_an_opinion_does_not_start_within_a_contraction():
    offsets = [(0, 1), (2, 5), (5, 6), (6, 7), (8, 12)]
    assert spans_of("I don't like", offsets, [OUTSIDE, OUTSIDE, BEGIN, INSIDE, INSIDE], opinions=True) == [(2, 12)]
