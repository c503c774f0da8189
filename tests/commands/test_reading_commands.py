"""Users' files, through `tdbert train` and `tdbert evaluate`."""

import json
import re
import shlex

import pytest
from reading import write, write_csv, write_workbook

import tdbert
from tdbert_cli import main

HEADER = ["text", "target", "label"]
MOODS = {-1: "bad", 0: "there", 1: "great"}
THINGS = ("food", "screen", "room", "café", "price", "staff")
ROWS = [[f"The {thing} was {mood}, I say", thing, label] for thing in THINGS for label, mood in MOODS.items()]


def run(*arguments):
    main([str(word) for word in arguments])


def stop(*arguments):
    with pytest.raises(SystemExit) as caught:
        run(*arguments)
    return caught.value.code


@pytest.fixture(scope="module")
def model(encoder_dir, tmp_path_factory):
    """Trained on -1/0/1 until it knows its rows."""
    folder = tmp_path_factory.mktemp("signed")
    file = write_csv(folder / "rows.csv", [HEADER, *ROWS])
    recipe = ["--model_name_or_path", encoder_dir, "--max_steps", 60, "--learning_rate", 5e-3]
    run("train", "--train_file", file, "--output_dir", folder / "model", *recipe)
    return folder / "model"


@pytest.fixture
def score(model, tmp_path):
    def score(file, *flags):
        flags = ("--include_trained", *flags)
        run("evaluate", model, "--test_file", file, "--output", tmp_path / "metrics.json", "--overwrite", *flags)
        return json.loads((tmp_path / "metrics.json").read_text(encoding="utf-8"))

    return score


def test_a_model_trained_on_signed_labels_reloads_and_predicts_every_class_by_name(model):
    found = tdbert.pipeline(model)([{"text": text, "targets": [target]} for text, target, _ in ROWS[:3]])
    assert [prediction["label"] for [prediction] in found] == ["negative", "neutral", "positive"]


def test_a_file_saved_by_excel_scores_the_same_as_the_clean_one(score, model, tmp_path):
    clean = score(write_csv(tmp_path / "clean.csv", [HEADER, *ROWS]))
    assert clean["num_targets"] == 18
    rows = [["Survey", "", ""], ["Text ", "TARGET", "Label"], *ROWS, ["", "", ""], ["", "", ""]]
    saved = "".join(";".join(map(str, row)) + "\r\n" for row in rows)
    assert score(write(tmp_path / "excel.csv", "\ufeff" + saved)) == clean
    assert score(write_workbook(tmp_path / "excel.xlsx", Old=rows[:4], New=rows), "--sheet", "New") == clean
    windows = write(tmp_path / "windows.csv", "sep=;\r\n" + saved, "cp1252")
    assert "--encoding" in stop("evaluate", model, "--test_file", windows)
    assert score(windows, "--encoding", "cp1252") == clean


def test_flags_name_every_column_and_skip_bad_rows(score, model, tmp_path):
    rows = [[1, "food, food", "food", "positive", 6, 10], [2, "food, food", "food", "negative", 6, 10]]
    header = ["No", "Review", "Thing", "Mood", "From", "To"]
    file = write_csv(tmp_path / "a.csv", [header, *rows, [3, "fan", "fan", "postive", 0, 3]])
    names = zip(("id", "text", "target", "label", "start", "end"), header, strict=True)
    flags = [f"--{flag}_column={name}" for flag, name in names]
    message = stop("evaluate", model, "--test_file", file, *flags)
    assert "a.csv, line 4: the label 'postive' is not one of negative, neutral, positive" in message
    assert score(file, *flags, "--skip_bad_rows")["num_targets"] == 2


def test_each_flag_that_is_offered_for_a_file_of_ones_works(score, model, tmp_path):
    file = write_csv(tmp_path / "a.csv", [HEADER, *(row for row in ROWS if row[2] == 1)])
    offered = re.findall(r"--labels[ =]\S+", stop("evaluate", model, "--test_file", file))
    supports = [score(file, *shlex.split(flag))["per_class"]["positive"]["support"] for flag in offered]
    assert supports == [0, 6, 6]  # As 0/1/2, as -1/0/1, and as 0/1


def test_the_flag_that_is_offered_for_naming_signed_labels_works(encoder_dir, tmp_path):
    file = write_csv(tmp_path / "a.csv", [HEADER, *ROWS])
    command = ["train", "--train_file", file, "--model_name_or_path", encoder_dir, "--max_steps", 1]
    command += ["--output_dir", tmp_path / "model"]
    offered = stop(*command, "--labels", "very bad,fine,good").partition("as in ")[2]
    run(*command, *shlex.split(offered))
    assert list(tdbert.pipeline(tmp_path / "model").labels) == ["very bad", "fine", "good"]


def test_five_stars_are_trained_on_and_scored(encoder_dir, tmp_path):
    rows = [[text, target, 1 + number % 5] for number, (text, target, _) in enumerate(ROWS)]
    train = write_workbook(tmp_path / "train.xlsx", Data=[HEADER, *rows])
    fives = write_csv(tmp_path / "fives.csv", [HEADER, ["The food", "food", "5.0"]])
    files = ["--train_file", train, "--validation_file", fives, "--test_file", fives]
    run("train", *files, "--model_name_or_path", encoder_dir, "--max_steps", 1, "--output_dir", tmp_path / "model")
    metrics = json.loads((tmp_path / "model/metrics.json").read_text(encoding="utf-8"))
    supports = {label: scores["support"] for label, scores in metrics["per_class"].items()}
    assert supports == {"1": 0, "2": 0, "3": 0, "4": 0, "5": 1}
