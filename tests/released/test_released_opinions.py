"""What an analyst stored with a release that has opinions still opens, whole. `make.py` writes the files."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from released.comparing import about

import tdbert
from tdbert.data.reading_predictions import read_predictions
from tdbert.reporting.grouping.topics_file import read_topics, was_edited


@pytest.fixture(params=["3da0d0c"])
def stored(request, tmp_path, monkeypatch):
    """Works in a copy of the release's files, and gives what it read from them."""
    shutil.unpack_archive(Path(__file__).with_name(f"{request.param}.zip"), tmp_path)
    monkeypatch.chdir(tmp_path / "opinions")
    return json.loads(Path("expected.json").read_bytes())


def read_opinions(path):
    with open(path, encoding="utf-8-sig", newline="") as stream:
        return [[row[name] for name in ("row", "target", "opinion", "label")] for row in csv.DictReader(stream)]


@pytest.mark.parametrize("name", ["model", "export"])
def test_a_model_gives_the_same_opinions(stored, name):
    opinions = [(found["target"], opinion) for text in stored[name] for found in text for opinion in found["opinions"]]
    kinds = {(target is None, opinion.get("implied", False)) for target, opinion in opinions}
    assert kinds == {(False, False), (True, False), (True, True)}
    assert tdbert.pipeline(name)(stored["texts"]) == about(stored[name])


@pytest.mark.parametrize("ending", ["jsonl", "csv", "parquet", "xlsx"])
def test_predictions_open_with_every_opinion(stored, ending):
    assert [row["predictions"] for row in read_predictions(f"predictions.{ending}")] == about(stored["model"])


def test_a_topics_file_and_a_reports_predictions_make_a_report_of_the_same_opinions(stored):
    assert [[topic.name, list(topic.words)] for topic in read_topics("report.topics.txt")] == stored["topics"]
    assert not was_edited(Path("report.topics.txt"))
    tdbert.report("report.predictions.jsonl", output="new.html", topics="report.topics.txt", topic_model="../encoder")
    assert read_opinions("new.opinions.csv") == read_opinions("report.opinions.csv")


@pytest.mark.parametrize("name", ["checked.xlsx", "annotated.json"])
def test_checked_texts_give_the_same_records(stored, name):
    assert tdbert.read_records(name, opinions=True) == stored["records"][name]


@pytest.mark.parametrize("name", ["to_check.xlsx", "tasks.json"])
def test_texts_that_were_picked_are_not_picked_again(stored, name):
    earlier = {record["text"] for record in stored["records"]["checked.xlsx"]}
    rows = tdbert.pick("predictions.jsonl", output="more.xlsx", exclude=name, count=5)
    assert len(rows) == 5
    assert earlier.isdisjoint(stored["texts"][row - 1] for row in rows)
