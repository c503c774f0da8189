"""The `everyday` corpus, and the mixture that the ready models learn from."""

from collections import Counter

import pytest
from tiny_models import make_model

import tdbert
from tdbert.dataset_scripts import CORPORA, load_corpus
from tdbert.dataset_scripts.builders import lines_of
from tdbert.dataset_scripts.everyday_builder import parse_line
from tdbert.dataset_scripts.ready_mixture import load_ready_mixture, ready_corpora, respell
from tdbert.dataset_scripts.records import text_key
from tdbert.dataset_scripts.sources import locate
from tdbert.modeling.pairs import UNNAMED_IMPLIED
from tdbert.modeling.schema import EXACT_CLAUSES, NO_LABEL, OPINION_LAYERS


def test_a_line_gives_spans_by_whole_words_and_their_occurrence():
    line = parse_line(r"list,event || slowly slow\nbus slow || bus | slow@2 | - | speed || _ | ~slowly | + | ease")
    assert (line.kinds, line.text) == (["list", "event"], "slowly slow\nbus slow")
    assert [(row["start"], row["end"], row["opinions"]) for row in line.rows] == [
        (12, 15, [{"start": 16, "end": 20, "label": "negative", "category": "speed"}]),
        (None, None, [{"start": 0, "end": 6, "label": "positive", "category": "ease", "implied": True}]),
    ]


def test_everyday_is_large_and_varied_and_holds_whole_fields_out():
    corpus = load_corpus("everyday")
    fields = {split: set(rows["domain"]) for split, rows in corpus.items()}
    assert sum(map(len, fields.values())) == len(set.union(*fields.values())) == 29
    assert len({text for rows in corpus.values() for text in rows["text"]}) > 4000
    files = [locate(name) for names in CORPORA["everyday"].files.values() for name in names]
    kinds = Counter(kind for file in files for line in lines_of(file) for kind in parse_line(line).kinds)
    assert len(kinds) == 14 and min(kinds.values()) > 150
    assert not CORPORA["everyday"].is_benchmark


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
def test_no_test_text_is_trained_on_in_any_spelling_or_translation():
    names = ready_corpora(translated=True, leave_out="hotels")
    splits = load_ready_mixture(names, "hotels")
    trained = {text_key(text) for row in splits["train"] for text in row["text"].split(". ")}
    trained |= {text_key(record["text"]) for record in splits["train"]}
    for name in ("restaurant", "laptop", "restaurant15-aste", "products", "everyday", "hotels", "clothing", "mabsa-de"):
        texts = [part for text in load_corpus(name)["test"]["text"] for part in (text, *text.split(". "))]
        keys = [key for text in texts if len(key := text_key(text)) > 40]
        assert keys and not trained.intersection(keys), name
    assert splits["test"][0]["text"] == load_corpus("hotels")["test"][0]["text"] and "hotels" not in names
    assert sum(" ' m " in record["text"] or "do n't " in record["text"] for record in splits["train"]) < 50
    # The words of an event may be tagged in other corpora, and are taught to be no opinion words in `everyday`.
    implied = [row for row in splits["train"] if "'implied': True" in str(row["targets"])]
    everyday = set(load_corpus("everyday")["train"]["text"])
    masks = {(row["text"] in everyday, any(span["of"] == "words" for span in row["unknown"])) for row in implied}
    assert masks == {(True, False), (False, True)}
