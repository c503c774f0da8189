"""The `everyday` corpus, and the mixture that the ready models learn from."""

from collections import Counter

import pytest
from tiny_models import make_model

import tdbert
from tdbert.dataset_scripts.builders import lines_of
from tdbert.dataset_scripts.corpora import CORPORA, load_corpus
from tdbert.dataset_scripts.everyday_builder import parse_line
from tdbert.dataset_scripts.ready_mixture import load_ready_mixture, ready_corpora, respell
from tdbert.dataset_scripts.records import text_key
from tdbert.dataset_scripts.sources import locate
from tdbert.modeling.pairs import UNNAMED_IMPLIED
from tdbert.modeling.schema import EXACT_CLAUSES, KINDS, NO_LABEL, OPINION_LAYERS, all_targets
from tdbert.training.recipes import PRESETS


def test_a_line_gives_spans_by_whole_words_and_their_occurrence():
    line = parse_line(r"list,event || slowly slow\nbus slow || bus | slow@2 | - | speed || _ | ~slowly | + | ease")
    assert (line.traits, line.heading, line.text) == (["list", "event"], None, "slowly slow\nbus slow")
    slow = {"start": 16, "end": 20, "label": "negative", "category": "speed", "statement": {"start": 12, "end": 20}}
    slowly = {"start": 0, "end": 6, "label": "positive", "category": "ease", "statement": {"start": 0, "end": 6}}
    assert [(row["start"], row["end"], row["opinions"]) for row in line.rows] == [
        (12, 15, [slow]),
        (None, None, [slowly | {"implied": True}]),
    ]


def test_a_line_may_have_a_heading_kinds_statements_and_a_script_without_spaces():
    line = parse_line("survey: Q2: Why? || So, more tea now || tea | more | - | _ | request | more tea now")
    request = {"start": 4, "end": 8, "label": "negative", "kind": "request", "statement": {"start": 4, "end": 16}}
    assert (line.traits, line.heading, line.rows[0]["opinions"]) == (["survey"], "Q2: Why?", [request])
    (room,) = parse_line("plain || 这房间很干净 || 房间 | 干净 | + | _ | specific").rows
    assert (room["start"], room["end"], room["opinions"][0]["statement"]) == (1, 3, {"start": 1, "end": 6})


def lines_in(corpus):
    files = [locate(name) for names in CORPORA[corpus].files.values() for name in names]
    return [parse_line(line) for file in files for line in lines_of(file)]


def test_everyday_is_large_and_varied_and_holds_whole_fields_out():
    files = [name for names in CORPORA["everyday"].files.values() for name in names]
    assert len(files) == len(set(files)) == 43
    english, others = lines_in("everyday"), lines_in("everyday-languages")
    assert len({line.text for line in english}) > 9000 and len(others) >= 2000
    traits = Counter(trait for line in english for trait in line.traits)
    assert len(traits) == 18 and min(traits.values()) > 100
    assert not CORPORA["everyday"].is_benchmark
    for opinion in (opinion for line in english + others for row in line.rows for opinion in row["opinions"]):
        assert opinion["kind"] in KINDS and (opinion["kind"] != "request" or opinion["label"] == "negative")
        assert opinion["statement"]["start"] <= opinion["start"] < opinion["end"] <= opinion["statement"]["end"]


@pytest.mark.parametrize("preset, more", [("ready-fast", []), ("ready-multilingual", ["everyday-languages"])])
def test_the_open_models_load_no_research_corpus(monkeypatch, preset, more):
    loaded = []

    def load_records(name, *_, **__):
        loaded.append(name)
        return {"train": [], "validation": []}

    monkeypatch.setattr("tdbert.dataset_scripts.ready_mixture.load_records", load_records)
    load_ready_mixture(ready_corpora(PRESETS[preset].mixture), None)
    assert loaded == ["open-feedback", "everyday", *more]


def test_a_record_moves_onto_another_spelling_of_its_text():
    opinion = {"start": 12, "end": 28}
    record = {"text": "the wi - fi isn ' t any good !", "targets": [{"start": 4, "end": 11, "opinions": [opinion]}]}
    moved = respell(record, "The Wi-Fi isn't any good!")
    assert moved["targets"] == [{"start": 4, "end": 9, "opinions": [{"start": 10, "end": 24}]}]


def test_what_a_record_does_not_know_gets_no_loss(encoder_dir):
    model, tokenizer = make_model(encoder_dir, opinions=True)
    implied = {"start": 11, "end": 15, "implied": True}
    record = {
        "text": "the food . they came . the day",
        "targets": [
            {"start": 4, "end": 8, "label": "neutral"},
            {"start": None, "end": None, "label": "negative", "opinions": [implied]},
        ],
        "annotated": list(OPINION_LAYERS),
    }
    unknown = [{"start": 4, "end": 8, "of": "targets"}, {"start": 11, "end": 15, "of": "words"}]
    exact = record | {"unknown": unknown, "annotated": [*OPINION_LAYERS, EXACT_CLAUSES]}
    (plain,), (masked,) = tdbert.DataCollatorForTargetClassification(tokenizer, model.config).windows_of(
        [record, exact]
    )
    assert (plain.tags[:3], masked.tags[:3], masked.labels) == ([0, 1, 0], [0, NO_LABEL, 0], [1])
    assert (plain.opinion_tags[2:5], masked.opinion_tags[2:5]) == ([0, 0, 0], [0, NO_LABEL, 0])
    # Only where the clause is known are the others taught to hold nothing.
    for window, expected in ((plain, [1]), (masked, [0, 1, 0])):
        assert [truth.is_linked for pair, truth in window.links if pair.relation == UNNAMED_IMPLIED] == expected


@pytest.mark.usefixtures("data_dir")
def test_no_test_text_is_trained_on_in_any_spelling():
    names = ready_corpora("ready-research", leave_out="hotels")
    splits = load_ready_mixture(names, "hotels")
    trained = {text_key(text) for row in splits["train"] for text in row["text"].split(". ")}
    trained |= {text_key(record["text"]) for record in splits["train"]}
    for name in ("restaurant", "laptop", "restaurant15-aste", "products", "everyday", "hotels", "clothing"):
        texts = [part for text in load_corpus(name)["test"]["text"] for part in (text, *text.split(". "))]
        keys = [key for text in texts if len(key := text_key(text)) > 40]
        assert keys and not trained.intersection(keys), name
    assert splits["test"][0]["text"] == load_corpus("hotels")["test"][0]["text"] and "hotels" not in names
    assert sum(" ' m " in record["text"] or "do n't " in record["text"] for record in splits["train"]) < 50
    # The research corpora mark opinions under other guidelines, so they teach only targets and their labels.
    opinions = [item for row in splits["train"] for target in all_targets(row) for item in target.get("opinions", ())]
    assert opinions and all(opinion["statement"] for opinion in opinions)


def test_an_empty_answer_is_learnt_although_a_held_out_field_has_it_too(monkeypatch):
    praise = {"text": "Great", "targets": [{"start": None, "end": None, "label": "positive"}], "ignored": []}
    empty, narration = ({"text": text, "targets": []} for text in ("N/A", "I booked this for my nephew."))
    corpus = dict.fromkeys(("train", "validation"), (praise, empty, narration))
    monkeypatch.setattr("tdbert.dataset_scripts.ready_mixture.load_records", lambda *_, **__: corpus)
    assert {record["text"] for record in load_ready_mixture(ready_corpora("ready"), None)["train"]} == {"N/A"}
