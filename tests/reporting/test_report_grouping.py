"""Reasons and topics, with an encoder whose vectors are known, and the embedding itself."""

import zlib

import numpy as np
import pandas as pd
import pytest
import torch
from reading import write
from safetensors.torch import save_file
from transformers import AutoModel, AutoTokenizer

from tdbert.reporting.grouping import embedding, reasons, vector_cache
from tdbert.reporting.grouping.embedding import Embedder, Embeddings
from tdbert.reporting.grouping.grouper import group_opinions
from tdbert.reporting.grouping.topics_file import Topic, read_topics, write_topics

SUBJECTS = ["seat legroom cramped hard soft", "food soup cold tasty", "wifi offline", "overall awful ferry"]
POINTS = ["cramped legroom", "hard", "soft", "cold", "tasty", "offline", "awful"]


class KnownEncoder:
    """An axis for each subject and each point, and a little noise. Headlines have three words, and "awful" no point."""

    def __call__(self, texts):
        words = [set(text.lower().split()) for text in texts]
        axes = np.array([[bool(found & set(axis.split())) for axis in SUBJECTS + POINTS] for found in words], float)
        axes = axes.reshape(-1, 11) * ([0.5] * 4 + [1] * 7)
        noise = [np.random.default_rng(zlib.crc32(text.lower().encode())).normal(0, 0.01, 100) for text in texts]
        return Embeddings(
            reasons.unit(np.hstack([axes, np.reshape(noise, (-1, 100))])),
            np.array([0.8 if "meh" in found else float("awful" not in found) for found in words]),
            np.array([0.9 if len(found) == 3 else 0.1 for found in words]),
        )

    def remember(self, texts):
        rows, different = pd.factorize(np.array(texts, object), sort=True)
        return rows, self(different)

    def for_topics(self, vectors):
        return reasons.unit(vectors * ([1] * 4 + [0] * 7 + [0.1] * 100))


def group(lines, topics=None):
    """A line is a review's number, a kind's sign, a target or _, and a statement."""
    rows = pd.DataFrame([line.split(" ", 3) for line in lines], columns=["review", "sign", "target", "statement"])
    kinds = rows.sign.map({"-": "problem", "?": "request", "+": "praise"})
    opinions = rows.assign(reason_kind=kinds, target=rows.target.mask(rows.target == "_"))
    opinions["kind"] = rows.sign.map({"!": "verdict"})
    return group_opinions(opinions.set_axis(rows.index * 2 + 5), KnownEncoder(), topics)


def column(grouping, name):
    return [None if pd.isna(value) else value for value in grouping.opinions[name]]


REVIEWS = [
    "1 - seat @Ferries @help_2: SEAT  WAS CRAMPED",
    "2 - _ had no legroom | all day",
    "3 - seat cramped",
    "3 - seat seat is hard",
    "4 - _ hard as a plank",
    "5 + seat seat is soft",
    "6 + seat soft",
    "6 - soup soup was cold",
    "7 - soup cold",
    "8 ? _ give more legroom",
    "9 ? _ more legroom",
    "9 - _ awful",
    "10 - _ awful",
    "10 0 food food",
    "11 - _ offline",
    "11 - _ offline once more",
]


def test_one_point_is_one_reason_within_its_kind_and_is_named_by_a_headline():
    found = group(REVIEWS)
    assert column(found, "reason") == [
        *["Seat was cramped"] * 3,
        *["Seat is hard"] * 2,
        *["Seat is soft"] * 2,
        *["Soup was cold"] * 2,
        *["Give more legroom"] * 2,
        *[None] * 5,  # Verdicts, a neutral opinion, and a point that one review makes twice.
    ]
    assert column(found, "topic") == [
        *["Seat"] * 7,
        "Soup",
        "Soup",
        "Seat",
        "Seat",
        *["Overall"] * 2,
        "Soup",
        *["Other"] * 2,
    ]
    assert found.reasons.kind.tolist() == ["problem", "problem", "problem", "request", "praise"]
    assert found.opinions.closeness[5] > found.opinions.closeness[7] and not found.reasons.is_new.any()
    assert column(group(REVIEWS[::-1]), "reason")[::-1] == column(found, "reason")


def test_a_name_claims_no_detail_that_few_of_its_reviews_have():
    days = ["Monday", "Tuesday", "Friday", "Sunday", "Saturday", "Thursday"]
    texts = [*(f"offline on {day}" for day in days), *["it is offline"] * 2, "offline as ever"]
    found = group([f"{review} - _ {text}" for review, text in enumerate(texts)])
    assert found.reasons.name.tolist() == ["It is offline"]


def test_the_file_carries_names_to_other_reviews_and_a_point_that_it_lacks_is_new(tmp_path):
    write_topics(group(REVIEWS).topics, tmp_path / "t.txt")
    later = ["1 - _ so very cramped", "2 - wifi wifi was offline", "3 - _ offline", "4 - food cold food", "5 - _ cold"]
    found = group(later, read_topics(tmp_path / "t.txt"))
    assert column(found, "reason") == ["Seat was cramped", *["Wifi was offline"] * 2, *["Soup was cold"] * 2]
    assert found.reasons.name[found.reasons.is_new].tolist() == ["Wifi was offline"]
    write_topics(found.topics, tmp_path / "t.txt")
    assert not group(later, read_topics(tmp_path / "t.txt")).reasons.is_new.any()


def test_the_user_can_rename_merge_move_drop_and_add_reasons(tmp_path):
    lines = """
    Cabin
        problem: Soft spot | seat was cramped
        problem: soft spot | soup was cold
        ignore problem: Seat is hard | hard
    Seat
        problem: Wifi is offline
        praise: Nobody says this | tasty
    """
    found = group(REVIEWS, read_topics(write(tmp_path / "t.txt", lines)))
    assert column(found, "reason")[:9] == [*["Soft spot"] * 3, None, None, *["Seat is soft"] * 2, *["Soft spot"] * 2]
    assert column(found, "reason")[-2:] == ["Wifi is offline"] * 2
    assert column(found, "topic")[:3] == ["Cabin"] * 3
    assert found.reasons.set_index("name").is_new.to_dict() == {
        **dict.fromkeys(["Soft spot", "Wifi is offline", "Nobody says this"], False),
        **dict.fromkeys(["Give more legroom", "Seat is soft"], True),
    }


def test_topics_given_by_name_take_what_is_nearest_unless_the_users_words_say_otherwise():
    lines = ["1 - _ cramped", "2 - soup cold", "3 - _ offline", "4 + trays tasty"]
    found = group(lines, [Topic("Seat", ("tray",)), Topic("Food")])
    assert column(found, "topic") == ["Seat", "Food", "Other", "Seat"]


def test_a_topic_for_the_whole_thing_takes_verdicts_and_what_fits_no_other():
    found = group(["1 - _ cramped", "2 0 _ awful", "3 - _ offline"], [Topic("Seat"), Topic("Ferry")])
    assert column(found, "topic") == ["Seat", "Ferry", "Ferry"]


@pytest.mark.parametrize(
    ("statement", "verdicts", "is_reason"),
    [("meh ferry", 0, True), ("meh ferry", 2, False), ("ferry", 2, True)],
)
def test_a_vague_point_among_verdicts_makes_no_reason(statement, verdicts, is_reason):
    lines = [*(f"{number} - _ {statement}" for number in range(4)), *["9 ! _ ferry"] * verdicts]
    assert len(group(lines).reasons) == is_reason


def test_the_business_names_no_topic():
    lines = ["1 - Acme cold", "2 - Acme cold", "3 - Acme cold", "4 - dish dish is cold"]
    assert group(lines).topics[0].name == "Acme"
    assert group([*lines, *["5 ! Acme awful"] * 3]).topics[0].name == "Dish"


def test_the_encoder_does_not_read_a_brand_that_is_judged_as_a_whole(encoder_dir, monkeypatch):
    embed, encoded, encode = Embedder(encoder_dir), set(), Embedder._encode
    monkeypatch.setattr(Embedder, "_encode", lambda self, texts: encoded.update(texts) or encode(self, texts))
    rows = [
        *[("Acme", "verdict", "avoid Acme"), ("app", "verdict", "bad app")] * 3,
        *[("Wifi", "specific", text) for text in ("ACME's Wifi drops", "dear @acme no Wifi", "Wifi at Acmeville")],
    ]
    opinions = pd.DataFrame(rows, columns=["target", "kind", "statement"]).assign(review=0, reason_kind=None)
    group_opinions(opinions, embed)
    expected = {"avoid", "bad app", "wifi drops", "dear no wifi", "wifi at acmeville", "acme", "app", "wifi"}
    assert encoded - {"overall", "other"} == expected


def test_statements_beyond_the_clustered_sample_are_counted(monkeypatch):
    monkeypatch.setattr(reasons, "MAX_CLUSTERED", 20)
    monkeypatch.setattr(reasons, "CHUNK", 7)
    found = group([f"{number} - _ {('cold', 'hard')[number % 3 == 0]} {number}" for number in range(90)])
    assert found.opinions.reason.value_counts().tolist() == [60, 30]


@pytest.mark.parametrize("lines", [[], ["1 0 _ awful"], ["1 - _ ...", "2 - _ ..."]])
def test_a_file_with_nothing_to_group_has_no_reasons(lines):
    found = group(lines)
    assert found.reasons.empty and found.opinions.reason.isna().all() and found.opinions.topic.notna().all()


def test_equal_statements_are_embedded_once_and_a_second_report_embeds_none(encoder_dir, tmp_path, monkeypatch):
    monkeypatch.setenv("TDBERT_VECTOR_CACHE", str(tmp_path / "vectors"))
    monkeypatch.setattr(vector_cache, "KEPT_FILES", 2)
    first, second, encoded = Embedder(encoder_dir), Embedder(encoder_dir), []
    encode = Embedder._encode
    monkeypatch.setattr(Embedder, "_encode", lambda self, texts: encoded.extend(texts) or encode(self, texts))
    rows, embeddings = first.remember(["the food", "cold", "The Food"])
    assert rows.tolist() == [1, 0, 1] and encoded == ["cold", "the food"]
    assert (second.remember(["cold", "the food"])[1].vectors == embeddings.vectors).all()
    assert (second(["COLD", "staff"]).vectors[0] == embeddings.vectors[0]).all() and encoded[2:] == ["staff"]

    (file,) = (tmp_path / "vectors").iterdir()
    file.write_bytes(file.read_bytes()[:-4] + b"oops")
    assert (second.remember(["cold", "the food"])[1].is_headline == embeddings.is_headline).all()
    for text in "abc":
        second.remember([text])
    assert len(list((tmp_path / "vectors").iterdir())) == 2
    monkeypatch.setenv("TDBERT_VECTOR_CACHE", str(write(tmp_path / "not a folder", "")))
    assert second.remember(["cold"])[0].tolist() == [0]


def test_an_adapter_changes_the_encoder_and_gives_scores_and_the_space_of_topics(encoder_dir, tmp_path, monkeypatch):
    model, tokenizer = AutoModel.from_pretrained(encoder_dir), AutoTokenizer.from_pretrained(encoder_dir)
    width, layer = model.config.hidden_size, "encoder.layer.0.attention.output.dense.weight"
    down, up, scores = torch.randn(2, width), torch.randn(width, 2), torch.randn(2, width) / width
    heads = {"topics": torch.eye(width).roll(1, 1), "scores.weight": scores, "scores.bias": torch.tensor([1.0, -1.0])}
    save_file({f"{layer}.down": down, f"{layer}.up": up, **heads}, tmp_path / "adapter")
    load = embedding._load
    monkeypatch.setattr(embedding, "_load", lambda name: (*load(name)[:3], tmp_path / "adapter"))
    embed = Embedder(encoder_dir)
    found = embed(["the food was cold and the staff were rude", "cold"])

    with torch.no_grad():
        model.get_parameter(layer).add_(up @ down)
        states = model(**tokenizer("cold", return_tensors="pt")).last_hidden_state[0]
    vector = (states.mean(0) / states.mean(0).norm()).numpy()
    np.testing.assert_allclose(found.vectors[1], vector, atol=1e-3)
    np.testing.assert_allclose(embed.for_topics(found.vectors)[1], np.roll(vector, 1), atol=1e-3)
    expected = (scores @ states[0] + heads["scores.bias"]).sigmoid()
    np.testing.assert_allclose([found.makes_point[1], found.is_headline[1]], expected, atol=1e-3)


def test_a_default_encoder_runs_in_int8_and_the_cache_keeps_precisions_apart(encoder_dir, tmp_path, monkeypatch):
    monkeypatch.setenv("TDBERT_VECTOR_CACHE", str(tmp_path / "vectors"))
    monkeypatch.setattr("tdbert.runtime.onnx.encoder._LEAST_WIDTH", 32)
    assert Embedder(encoder_dir).precision == "fp32"
    save_file({"scores.bias": torch.zeros(2)}, tmp_path / "adapter")
    load = embedding._load
    monkeypatch.setattr(embedding, "_load", lambda name: (*load(name)[:3], tmp_path / "adapter"))
    monkeypatch.setattr(embedding, "_BLOCK", 2)
    texts = ["cold", "the food was cold", "the staff were rude and slow"]
    exact, rounded = (Embedder(encoder_dir, precision).remember(texts)[1].vectors for precision in ("fp32", "auto"))
    assert 0 < np.abs(exact - rounded).max() < 0.05
    embed = Embedder(encoder_dir)
    assert embed.precision == "int8"
    np.testing.assert_allclose(np.vstack([embed([text]).vectors for text in texts]), rounded, atol=3e-4)
