"""What a run shows: one bar, plain text, and nothing if the caller asks for that."""

import io
import logging
import sys

import pytest
from reading import write_csv

import tdbert
from tdbert.files.terminal import format_table
from tdbert_cli import main


@pytest.fixture
def train(encoder_dir, tmp_path):
    options = {"model_name_or_path": encoder_dir, "dataset_name": "sample", "validation_fraction": 0.1}
    return lambda **more: tdbert.train(tmp_path / "out", num_train_epochs=2, **options, **more)


def test_training_shows_one_bar_and_a_line_for_each_evaluation(train, capsys):
    run = train()
    printed = capsys.readouterr()
    assert "{" not in printed.out + printed.err
    bars = [line for line in printed.err.splitlines() if "%|" in line]
    assert {line.partition(":")[0] for line in bars} == {"Training"}
    assert len(bars) < run["history"][-1]["step"] / 4  # In a log file, each would be a line.
    for entry in (entry for entry in run["history"] if "eval_loss" in entry):
        assert f"step {entry['step']}: validation loss {entry['eval_loss']:.3f}, accuracy" in printed.err
    assert "On the test split" in printed.out


def test_a_caller_silences_everything_by_the_loggers_level(train, tmp_path, capsys, caplog):
    with caplog.at_level(logging.ERROR, "tdbert"):
        train()
        file = write_csv(tmp_path / "in.csv", [["text"], ["good food"]])
        tdbert.predict(tmp_path / "out", file, output=tmp_path / "p.jsonl", targets="food")
        tdbert.report(tmp_path / "p.jsonl", output=tmp_path / "r.html")
    assert tuple(capsys.readouterr()) == ("", "")


def test_a_call_leaves_logging_as_it_found_it(checkpoint):
    tdbert.evaluate(checkpoint, dataset_name="sample")
    assert (logging.getLogger("tdbert").level, logging.getLogger("tdbert").handlers) == (logging.NOTSET, [])


def test_labels_stay_text_on_a_cp1252_terminal_and_on_the_card(encoder_dir, tmp_path, monkeypatch):
    labels = ["\x1b[31m坏\x07", "good\u202e\x9b"]
    rows = [(f"The food was late {number} times", "food", labels[number % 2]) for number in range(20)]
    file = write_csv(tmp_path / "数据.csv", [("text", "target", "label"), *rows])
    test = write_csv(tmp_path / "test.csv", [("text", "target", "label"), *rows[:4]])
    terminal = io.TextIOWrapper(io.BytesIO(), encoding="cp1252")
    monkeypatch.setattr(sys, "stdout", terminal)
    monkeypatch.setattr(sys, "stderr", terminal)
    flags = [f"--model_name_or_path={encoder_dir}", f"--train_file={file}", f"--test_file={test}", "--max_steps=1"]
    main(["train", f"--output_dir={tmp_path / '模型'}", *flags])
    with pytest.raises(SystemExit) as stop:  # The sample's labels are not the model's, which the message lists.
        main(["evaluate", str(tmp_path / "模型"), "--dataset_name=sample"])

    shown = terminal.buffer.getvalue().decode("cp1252")
    assert r"\x1b[31m\u574f\x07" in shown and r"good\u202e\x9b" in shown
    for text in (shown, stop.value.code, (tmp_path / "模型" / "README.md").read_text(encoding="utf-8")):
        assert "x1b" in text and not set(text) & set("\x1b\x07\u202e\x9b")


def test_a_table_lines_up_wide_characters_and_cuts_long_titles():
    assert format_table([["房间", 1], ["abcdefghij", 200]], most=8) == ["房间        1", "abcde...  200"]
