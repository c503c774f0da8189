"""Picking texts, correcting them, training on that, and comparing models."""

import json
import math
from xml.etree import ElementTree

import openpyxl
import pytest
import torch
from opinion_texts import make_records
from reading import refusal, words, write_jsonl

import tdbert
from tdbert.data.correction_workbook import write_workbook
from tdbert.data.picking import Picked, pick_texts
from tdbert.modeling.heads import OUTSIDE
from tdbert.modeling.schema import named
from tdbert.scoring.comparison import compare_predictions
from tdbert.scoring.evaluation import RecordPredictions
from tdbert.scoring.mistakes import find_mistakes
from tdbert.training.correcting import Distillation

LABELS = ["negative", "neutral", "positive"]


@pytest.fixture(scope="module")
def predictions(opinion_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("picking")
    texts = write_jsonl(folder / "in.jsonl", [{"text": record["text"]} for record in make_records(200, 9)])
    tdbert.predict(opinion_model, texts, output=folder / "out.jsonl", precision="fp32")
    return folder / "out.jsonl"


def test_doubtful_varied_and_empty_texts_are_picked_once_each():
    def text(words, score):
        return Picked(len(words), words, [{"score": score}] if score else [])

    alike = [text(f"the cold soup again {n}", 0.4) for n in range(20)]
    others = [text("noisy fan", 0.5), text("parking was dear", 0.6), text("we came on Monday", None)]
    sure = [text(f"lovely staff {n}", 0.99) for n in range(50)]
    picked = pick_texts(2 * [*sure, *alike, *others], 6, 0)
    assert len({text.text for text in picked}) == 6 and all(text in picked for text in others)


@pytest.mark.parametrize("count", [1, 3, 5])
def test_a_text_in_several_rows_is_picked_once_with_all_its_targets(count):
    texts = [Picked(n, f"text {n // 2}", [{"start": n % 2, "score": 0.5}]) for n in range(8)]
    assert [len(text.predictions) for text in pick_texts(2 * texts, count, 0)] == [2] * min(count, 4)


@pytest.mark.parametrize("name", ["first.xlsx", "first.json"])
def test_a_second_round_leaves_out_the_first(predictions, tmp_path, capsys, name):
    first = tdbert.pick(predictions, output=tmp_path / name, count=20)
    second = tdbert.pick(predictions, output=tmp_path / "second.xlsx", count=20, exclude=tmp_path / name)
    assert len({*first, *second}) == 40 and "--model_name_or_path model " in capsys.readouterr().out


def test_the_suggested_command_quotes_a_path_for_the_shell(predictions, tmp_path, capsys):
    file = tmp_path / "to check $1.xlsx"
    tdbert.pick(predictions, output=file, count=5)
    assert f"--train_file '{file}' --output_dir" in capsys.readouterr().out


@pytest.fixture
def sheet(tmp_path):
    """The cells of a workbook for two texts, from its header on, and a function that reads them as edited."""

    def found(target, start, opinion, first):
        said = {"text": opinion, "start": first, "end": first + len(opinion), "label": "negative"}
        return {"target": target, "start": start, "end": start + len(target), "label": "negative", "opinions": [said]}

    picked = [
        Picked(7, "cold soup, rude staff, tasty too", [found("soup", 5, "cold", 0), found("staff", 16, "rude", 11)]),
        Picked(9, "the tea was weak", [found("tea", 4, "weak", 12)]),
    ]
    write_workbook(picked, LABELS, True, file := tmp_path / "sheet.xlsx")

    def read(rows):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(file)
        return words(tdbert.read_records(file, opinions=True, conflict=True))

    return list(map(list, openpyxl.load_workbook(file).active.values))[1:], read


def test_no_edit_of_the_sheet_makes_unchecked_rows_truth(sheet):
    (header, *rows), read = sheet
    rows[2][5] = "yes"
    for edited in (
        [header, *(row[:6] for row in rows)],
        [header, *([*row[:6], "[" * 5000] for row in rows)],
        [[*header[:6], "notes"], *(row[:6] for row in rows)],
        [header, *(row[:6] + other[6:] for row, other in zip(rows[::-1], rows, strict=True))],
    ):
        assert read(edited) == [("tea", "negative")]
    with pytest.raises(ValueError, match="no column 'checked'"):
        read([[*header[:5], "done", header[6]], *rows])


def test_an_added_row_joins_its_text_and_target_wherever_it_is_sorted_to(sheet):
    (header, *rows), read = sheet
    rows = [header, *([*row[:5], "yes", row[6]] for row in rows)]
    assert read([*rows, [7, None, "Soup", "tasty", "positive"]]) == [
        ("soup", "conflict"),
        ("staff", "negative"),
        ("tea", "negative"),
    ]
    with pytest.raises(ValueError, match="which text this row is about"):
        read([*rows, [None, None, None, None, "negative"]])


def test_an_edited_text_keeps_its_targets(sheet):
    (header, *rows), read = sheet
    edited = [[row[0], f"So {row[1]}", *row[2:5], "yes", row[6]] for row in rows]
    assert [target for target, _ in read([header, *edited])] == ["soup", "staff", "tea"]
    edited[0][1] = rows[0][1]
    with pytest.raises(ValueError, match="only some of its rows"):
        read([header, *edited])


def test_a_workbook_goes_through_pick_edit_train_and_compare(opinion_model, predictions, tmp_path, capsys):
    file = tmp_path / "to_check.xlsx"
    assert len(tdbert.pick(predictions, output=file, count=40)) == 40
    assert "no text whose rows are all checked" in refusal(file)
    book = openpyxl.load_workbook(file)
    assert "insert a row" in book.active["A1"].value and len(book.active.data_validations.dataValidation) == 2
    rows = list(book.active.iter_rows(min_row=3))
    for _, text, _, opinion, label, checked, _ in rows:
        label.value = "positive" if opinion.value in ("cold", "slow") else label.value
        checked.value = None if text.value == rows[0][1].value else "Yes"
    rows[0][5].value = "no"
    book.active.append([None, "the soup came. fine.", "soup", None, "neutral"])
    book.active.append([None, None, None, "fine", "neutral"])
    book.save(file)
    records = tdbert.read_records(file, opinions=True)
    assert len(records) == 40 and rows[0][1].value not in [record["text"] for record in records]
    assert [(target["start"], len(target["opinions"])) for target in records[-1]["targets"]] == [(4, 0), (None, 1)]
    assert {label for _, label in words(tdbert.read_records(file))} == {"positive", "neutral"}

    options = {"train_file": file, "learning_rate": 3e-3, "bf16": False, "eval_strategy": "no", "save_strategy": "no"}
    run = tdbert.train(tmp_path / "mine", preset="correct", model_name_or_path=opinion_model, max_steps=150, **options)
    assert run["labels"] == LABELS
    assert run["temperature"] == json.loads((opinion_model / "config.json").read_bytes())["temperature"]
    assert "On the texts that were kept back" in capsys.readouterr().out
    kept_back = tdbert.compare(opinion_model, tmp_path / "mine", test_file=file)
    assert kept_back["texts"] == run["comparison"]["texts"]
    assert kept_back["metrics"]["accuracy"] == run["comparison"]["metrics"]["accuracy"]
    options = {"test_file": file, "include_trained": True}
    result = tdbert.compare(opinion_model, tmp_path / "mine", differences=tmp_path / "differ.csv", **options)
    assert result["verdict"] == "better" and "wrong label" in (tmp_path / "differ.csv").read_text(encoding="utf-8")
    # The 35 texts that it trained on are learnt. How a tiny model does on the other five varies with the processor.
    assert result["metrics"]["accuracy"]["a"] < 0.8 < result["metrics"]["accuracy"]["b"]
    metrics = tdbert.evaluate(opinion_model, errors=tmp_path / "errors.csv", **options)
    assert {name: scores["a"] for name, scores in result["metrics"].items()} == pytest.approx(
        {name: metrics[name] for name in result["metrics"]}
    )
    assert "cold (positive)" in (tmp_path / "errors.csv").read_text(encoding="utf-8")


def test_label_studios_tasks_come_back_once_they_are_annotated(predictions, tmp_path):
    tdbert.pick(predictions, output=(file := tmp_path / "tasks.json"), count=10)
    names = [label.get("value") for label in ElementTree.parse(tmp_path / "tasks.config.xml").iter("Label")]
    assert names == [*LABELS, *(f"{role}: {label}" for role in ("Opinion", "Implied opinion") for label in LABELS)]
    assert "has no labelled targets" in refusal(file)
    tasks = json.loads(file.read_bytes())
    task = next(task for task in tasks if any(item["type"] == "relation" for item in task["predictions"][0]["result"]))
    task["annotations"] = task["predictions"]
    (record,) = tdbert.read_records(write_jsonl(file, tasks), opinions=True)
    assert record["text"] == task["data"]["text"] and all(target["opinions"] for target in record["targets"])


def test_an_implied_opinion_comes_back_from_label_studio_as_one(tmp_path):
    text = "They cancelled my flight"
    clause = {"text": text, "start": 0, "end": 24, "label": "negative", "score": 0.9, "implied": True}
    found = {"target": None, "start": None, "end": None, "label": "negative", "score": 0.9, "opinions": [clause]}
    source = write_jsonl(tmp_path / "p.jsonl", [{"text": text, "predictions": [found]}])
    tdbert.pick(source, output=(file := tmp_path / "tasks.json"), count=1)
    (task,) = json.loads(file.read_bytes())
    (record,) = tdbert.read_records(write_jsonl(file, [task | {"annotations": task["predictions"]}]), opinions=True)
    assert record["targets"][0]["opinions"] == [{"start": 0, "end": 24, "label": "negative", "implied": True}]


@pytest.mark.parametrize("name", ["check.xlsx", "tasks.json"])
def test_targets_that_were_not_given_are_neither_unlearnt_nor_counted_as_invented(opinion_model, tmp_path, name):
    classify = tdbert.pipeline(opinion_model)
    found = ((record["text"], named(classify(record["text"]))) for record in make_records(40, 9))
    text, (given, *_) = next((text, items) for text, items in found if len({item["target"] for item in items}) == 2)
    source, file = write_jsonl(tmp_path / "in.jsonl", [{"text": text}]), tmp_path / name
    tdbert.predict(opinion_model, source, output=tmp_path / "p.jsonl", targets=given["target"], precision="fp32")
    tdbert.pick(tmp_path / "p.jsonl", output=file)
    if name.endswith(".json"):
        write_jsonl(file, [task | {"annotations": task["predictions"]} for task in json.loads(file.read_bytes())])
    else:
        book = openpyxl.load_workbook(file)
        for row in book.active.iter_rows(min_row=3):
            row[5].value = "yes"
        book.save(file)
    collator = tdbert.DataCollatorForTargetClassification(classify.tokenizer, classify.model.config)
    ((window,),) = collator.windows_of(tdbert.read_records(file, opinions=True))
    assert window.labels and OUTSIDE not in (*window.tags, *window.opinion_tags)
    assert tdbert.evaluate(opinion_model, test_file=file, include_trained=True)["end_to_end_precision"] == 1


def mark(start, end, label="positive", *opinions):
    return {"start": start, "end": end, "label": label, "opinions": list(opinions)}


def test_each_mistake_has_its_kind():
    text = "aa bb cc dd ee ff gg"
    true = [mark(0, 2, "positive", mark(15, 17)), mark(3, 5), mark(6, 8), mark(9, 11)]
    found = [mark(0, 2), mark(3, 5, "negative", mark(15, 17)), mark(6, 7), mark(18, 20)]
    records = [{"text": text, "targets": true, "ignored": [], "annotated": ["words"]}]
    given = [mark(0, 2), mark(3, 5, "negative"), mark(6, 8), mark(9, 11, "neutral")]
    assert [mistake[1:5] for mistake in find_mistakes(records, RecordPredictions([given], [found], True), LABELS)] == [
        ("wrong label", "target", "bb (positive)", "bb (negative)"),
        ("wrong edge", "target", "cc (positive)", "c (positive)"),
        ("missed", "target", "dd (positive)", ""),
        ("invented", "target", "", "gg (positive)"),
        ("wrong link", "opinion", "aa: ff (positive)", "bb: ff (positive)"),
        ("wrong label", "given target", "dd (positive)", "dd (neutral)"),
    ]


def test_the_interval_is_paired():
    records = [{"text": "a", "targets": [mark(0, 1)], "ignored": []}] * 400
    first, second = (
        RecordPredictions([[mark(0, 1, LABELS[2 if n < right else 0])] for n in range(400)], None, False)
        for right in (200, 216)
    )
    accuracy = compare_predictions(records, first, second, LABELS)["metrics"]["accuracy"]
    # 16 of 400 differ, all one way: 0.04 ± 1.96 * sqrt(0.04 * 0.96 / 400). Unpaired, it would hold 0.
    assert [accuracy[key] for key in ("a", "b", "low", "high")] == pytest.approx([0.5, 0.54, 0.0208, 0.0592], abs=0.004)
    assert compare_predictions(records, first, first, LABELS)["verdict"] == "no clear difference"
    few = (RecordPredictions([[mark(0, 1, label)]] * 5, None, False) for label in ("negative", "positive"))
    assert compare_predictions(records[:5], *few, LABELS)["verdict"] == "no clear difference"


def test_distillation_costs_the_divergence_of_every_tokens_scores(opinion_model):
    start, model = tdbert.pipeline(opinion_model), tdbert.pipeline(opinion_model).model
    distillation = Distillation(
        start.model, model, tdbert.DataCollatorForTargetClassification(start.tokenizer, model.config)
    )
    model.config.temperature = 1.0  # As in a run, whose start is calibrated.
    assert distillation.loss(0).item() == pytest.approx(0, abs=1e-4) and model.training
    for network, bias in ((start.model, [0, 0, 0]), (model, [3 * math.log(2), 0, 0])):
        network.classifier.weight.data.zero_()
        network.classifier.bias.data = torch.tensor(bias, dtype=torch.float32)
    # Softened by 3, the scores go from thirds to a half and two quarters.
    assert distillation.loss(1).item() == pytest.approx(90 * math.log(2 / 3 * (4 / 3) ** 2) / 3, rel=1e-4)


@pytest.mark.parametrize("flag", [{"conflict": True}, {"variant": "qa-mul"}])
def test_correcting_refuses_what_needs_a_new_head(opinion_model, tmp_path, flag):
    with pytest.raises(ValueError, match="keeps the model's variant"):
        tdbert.train(tmp_path, preset="correct", model_name_or_path=opinion_model, dataset_name="sample", **flag)
