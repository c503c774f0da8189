"""Headings, kinds and statements on their way through `predict`, `pick`, correcting and the demo."""

import csv
import json
from types import SimpleNamespace
from xml.etree import ElementTree

import datasets
import openpyxl
import pandas as pd
import pytest
from opinion_texts import make_records
from reading import write_csv, write_jsonl, write_workbook
from tiny_models import make_statement_pipeline

import tdbert
from tdbert.data.picking import Picked, pick_texts
from tdbert.data.reading_predictions import read_facts, read_predictions
from tdbert.files.tables import Table
from tdbert.runtime.predicting import _count_doubtful
from tdbert.serving.answering import Answerer, TextReader
from tdbert.serving.markup import show_reading

GOOD, BAD = "What was good?", "What was bad?"
TEXT = "🎉 the food was great but the service was slow and the room was cold"


@pytest.fixture(scope="module")
def model(encoder_dir, tmp_path_factory):
    classify = make_statement_pipeline(encoder_dir)
    classify.model.config.update({"presence_calibration": [0.9, 0.2], "opinion_temperature": 1.5})
    classify.save_pretrained(folder := tmp_path_factory.mktemp("statements"))
    return folder


@pytest.fixture(scope="module")
def classify(model):
    return tdbert.pipeline(model)


def scores(predictions):
    return pytest.approx([item["score"] for item in predictions], abs=1e-5)


@pytest.mark.parametrize(
    ("header", "options", "heading"),
    [
        ([["id", GOOD]], {"text_column": GOOD}, GOOD),
        ([["id", "Q7"]], {"text_column": "Q7"}, None),
        ([["id", "text"]], {"heading": BAD}, BAD),
        ([["id", GOOD]], {"text_column": GOOD, "heading": ""}, None),
        ([["StartDate", "Q7"], ["Start Date", BAD], ['{"ImportId":"a"}'] * 2], {"text_column": "Q7"}, BAD),
        ([["Respondent ID", GOOD], ["", "Open-Ended Response"]], {"text_column": GOOD}, GOOD),
    ],
)
def test_a_text_is_read_under_its_columns_heading(model, classify, tmp_path, header, options, heading):
    rows = [*header, ["1", TEXT]]
    file = write_workbook(tmp_path / "a.xlsx", a=rows) if len(header) == 2 else write_csv(tmp_path / "a.csv", rows)
    tdbert.predict(model, file, output=tmp_path / "p.jsonl", precision="fp32", **options)
    (row,) = read_predictions(tmp_path / "p.jsonl")
    matching = [
        h for h in (GOOD, BAD, None) if [p["score"] for p in row["predictions"]] == scores(classify(TEXT, heading=h))
    ]
    assert matching == [heading]


def test_each_file_and_column_keeps_its_own_wording_as_far_as_the_sheet(model, tmp_path):
    files = [
        write_csv(tmp_path / name, [["StartDate", "Q1", "Q2"], ["Start Date", *asked], ["1", text, text]])
        for name, asked, text in (("a.csv", (GOOD, BAD), TEXT), ("b.csv", (BAD, "Why?"), "the room was cold"))
    ]
    options = {"output": tmp_path / "p.csv", "text_column": ["Q1", "Q2"]}
    with pytest.raises(ValueError, match="`heading` is for a single text column"):
        tdbert.predict(model, files, heading=GOOD, **options)
    tdbert.predict(model, files, **options)
    assert tdbert.pick(tmp_path / "p.csv", output=tmp_path / "first.xlsx", count=3)
    tdbert.pick(tmp_path / "p.csv", output=tmp_path / "second.xlsx", exclude=tmp_path / "first.xlsx")
    sheets = [pd.read_excel(tmp_path / name, header=1) for name in ("first.xlsx", "second.xlsx")]
    picked = [pair for sheet in sheets for pair in set(zip(sheet["row"], sheet["heading"], strict=True))]
    assert sorted(picked) == [(1, BAD), (1, GOOD), (2, BAD), (2, "Why?")]


def test_an_earlier_models_sheet_has_no_heading(opinion_model, tmp_path):
    file = write_csv(tmp_path / "a.csv", [[GOOD], ["the food was great"]])
    tdbert.predict(opinion_model, file, output=tmp_path / "p.jsonl", text_column=GOOD)
    tdbert.pick(tmp_path / "p.jsonl", output=tmp_path / "a.xlsx")
    assert read_facts(tmp_path / "p.jsonl")["headings"] == []
    assert list(pd.read_excel(tmp_path / "a.xlsx", header=1))[:6] == [
        "row",
        "text",
        "target",
        "opinion",
        "label",
        "checked",
    ]


@pytest.mark.parametrize("ending", ["jsonl", "parquet", "csv", "xlsx"])
def test_every_format_gives_back_the_opinions_and_the_users_columns(model, classify, tmp_path, ending):
    row = {"kind": "web", "title": "so slow", "text": TEXT, "statement": "I agree", "heading": "Hello"}
    output = tmp_path / f"p.{ending}"
    tdbert.predict(model, pd.DataFrame([row]), output=output, text_column=["title", "text"], precision="fp32")

    def opinions(predictions):
        return [said | {"score": round(said["score"], 3)} for item in predictions for said in item["opinions"]]

    expected = opinions([*classify(row["title"]), *classify(TEXT)])
    assert expected and all(said.keys() > {"kind", "statement"} for said in expected)
    for source in (output, *([Table(pd.read_parquet(output))] if ending == "parquet" else ())):
        (read,) = read_predictions(source)
        assert opinions(read.pop("predictions")) == expected and read == row
    if ending == "csv":
        for cells in csv.DictReader(output.read_text(encoding="utf-8-sig").splitlines()):
            for statement in (said["statement"] for said in json.loads(cells["opinions"])):
                assert statement["text"] == row[cells["column"]][statement["start"] : statement["end"]]


def test_doubtful_opinions_of_a_sure_target_are_counted():
    sure, doubtful = {"doubtful": False}, {"doubtful": True}
    assert _count_doubtful(sure | {"opinions": [doubtful, sure, doubtful]}) == 2
    assert _count_doubtful(doubtful | {"opinions": [doubtful, doubtful]}) == 1


def test_a_doubtful_opinion_is_picked_though_its_target_is_sure():
    texts = [Picked(n, f"text {n}", [{"score": 0.99, "opinions": [{"start": 0, "score": 0.99}]}]) for n in range(30)]
    texts[17].predictions[0]["opinions"][0]["score"] = 0.4
    assert [text.row for text in pick_texts(texts, 1, 0)] == [17]


ANSWER = "Cleaner toilets and seats <b>now. Never again"
REQUEST = {"start": 0, "end": 7, "label": "negative", "kind": "request"}
OPINIONS = [
    REQUEST | {"statement": {"start": 0, "end": 15}},
    REQUEST | {"statement": {"start": 0, "end": 25}},
    {
        "start": 34,
        "end": 45,
        "label": "negative",
        "implied": True,
        "kind": "verdict",
        "statement": {"start": 34, "end": 45},
    },
]
PREDICTIONS = [
    {"target": target, "start": start, "end": end, "label": "negative", "score": 0.9}
    | {"opinions": [said | {"text": ANSWER[said["start"] : said["end"]], "score": 0.8}]}
    for (target, start, end), said in zip([("toilets", 8, 15), ("seats", 20, 25), (None,) * 3], OPINIONS, strict=True)
]


def checked_sheet(tmp_path):
    """Return a workbook for `ANSWER`, and its cells by column, for each row."""
    source = write_jsonl(tmp_path / "p.jsonl", [{BAD: ANSWER, "predictions": PREDICTIONS}])
    tdbert.pick(source, output=tmp_path / "a.xlsx", text_column=BAD)
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    header, *rows = book.active.iter_rows(min_row=2)
    rows = [{name.value: cell for name, cell in zip(header, row, strict=True)} for row in rows]
    for row in rows:
        row["checked"].value = "yes"
    book.save(tmp_path / "a.xlsx")
    return book, rows


def read_opinions(file):
    (record,) = tdbert.read_records(file, opinions=True)
    assert record["heading"] == BAD
    return [opinion for target in record["targets"] for opinion in target["opinions"]]


def test_the_sheet_shows_and_takes_back_kinds_statements_and_headings(tmp_path):
    book, rows = checked_sheet(tmp_path)
    assert [rows[0][name].value for name in ("heading", "kind", "statement")] == [BAD, "request", "Cleaner toilets"]
    assert read_opinions(tmp_path / "a.xlsx") == OPINIONS
    rows[0]["label"].value, rows[0]["statement"].value = "positive", "cleaner toilets and"
    rows[1]["opinion"].value, rows[1]["kind"].value = "now", "specific"
    book.active.append([1, None, ANSWER, None, "and", "neutral", None, "and seats", "yes"])
    book.save(tmp_path / "a.xlsx")
    assert read_opinions(tmp_path / "a.xlsx") == [
        {"start": 0, "end": 7, "label": "positive", "statement": {"start": 0, "end": 19}},
        {"start": 16, "end": 19, "label": "neutral", "statement": {"start": 16, "end": 25}},
        {"start": 29, "end": 32, "label": "negative", "kind": "specific"},
        OPINIONS[2],
    ]


def test_an_event_whose_words_are_cut_and_statement_emptied_is_still_an_event(tmp_path):
    book, rows = checked_sheet(tmp_path)
    rows[2]["opinion"].value, rows[2]["statement"].value = "Never", None
    book.save(tmp_path / "a.xlsx")
    never = {"start": 34, "end": 39}
    assert read_opinions(tmp_path / "a.xlsx")[2] == OPINIONS[2] | never | {"statement": never}


def test_label_studio_shows_and_takes_them_back(tmp_path):
    source = write_jsonl(tmp_path / "p.jsonl", [{"text": ANSWER, "predictions": PREDICTIONS}])
    tdbert.pick(source, output=(file := tmp_path / "a.json"), heading=BAD)
    (task,) = json.loads(file.read_bytes())
    results = task["predictions"][0]["result"]
    controls = {control.get("name") for control in ElementTree.parse(tmp_path / "a.config.xml").iter()}
    assert controls >= {result.get("from_name") for result in results}
    for kept in (results, results[:-1]):  # The last statement's relation is not needed.
        assert read_opinions(write_jsonl(file, [task | {"annotations": [{"result": kept}]}])) == OPINIONS


@pytest.mark.parametrize("has_heads", [True, False])
def test_correcting_keeps_the_models_heads_and_calibration(model, opinion_model, tmp_path, monkeypatch, has_heads):
    # Building the whole corpus would take most of the test's time.
    corpus = {"train": datasets.Dataset.from_list([record | {"heading": GOOD} for record in make_records(2000, 0)])}
    monkeypatch.setattr("tdbert.training.correcting.load_corpus", lambda _: corpus)
    checked_sheet(tmp_path)
    start = model if has_heads else opinion_model
    options = {"train_file": tmp_path / "a.xlsx", "validation_fraction": 0, "max_steps": 2, "bf16": False}
    tdbert.train(tmp_path / "mine", preset="correct", model_name_or_path=start, save_strategy="no", **options)
    before, after = (tdbert.pipeline(folder).model for folder in (start, tmp_path / "mine"))
    for name in ("kinds", "statements", "headings", "presence_calibration", "opinion_temperature", "link_threshold"):
        assert getattr(after.config, name) == getattr(before.config, name)
    assert ("`statement`" in (tmp_path / "mine" / "README.md").read_text(encoding="utf-8")) == has_heads
    for name in ("kind_classifier.weight", "statements.stops.weight") if has_heads else ():
        assert 0 < (after.linker.get_parameter(name) - before.linker.get_parameter(name)).abs().max() < 0.01


def test_the_demo_passes_a_heading_and_shows_kinds_and_statements(classify):
    reading = TextReader(Answerer("mine", classify), None).read(TEXT, [], BAD)
    assert reading.predictions == classify(TEXT, heading=BAD) != classify(TEXT)
    said = PREDICTIONS[1]["opinions"][0] | {"statement": {"start": 0, "end": 32}}
    shown = show_reading(ANSWER, SimpleNamespace(predictions=[PREDICTIONS[1] | {"opinions": [said]}], credit=""))
    assert "<b>Cleaner</b> toilets and seats &lt;b&gt;now <small>(request)</small>" in shown
