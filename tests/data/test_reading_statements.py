"""Kinds, statements and headings in labelled files, and columns of those names that mean something else."""

import datasets
import pytest
from reading import refusal, write_csv, write_jsonl

from tdbert import read_records
from tdbert.data.leaks import separate_splits
from tdbert.data.loading import Data
from tdbert.data.same_text import hashes_of
from tdbert.data.splits import hold_out

HEADER = ["text", "target", "opinion", "label"]
ROWS = [
    ["slow day, and the app is slow", "", "slow", "negative"],
    ["Awful. Hire more people", "", "Awful", "negative"],
    ["Awful. Hire more people", "people", "Hire more", "negative"],
    ["Well, they lost my coat.", "", "", "negative"],
    ["Tasty soup", "soup", "Tasty", "positive"],
]
GOOD, BAD = "What went well?", "What could we do better?"


def table(tmp_path, **columns):
    rows = [[*row, *cells] for row, *cells in zip(ROWS, *columns.values(), strict=True)]
    return write_csv(tmp_path / "a.csv", [[*HEADER, *columns], *rows])


def opinions(records):
    return [opinion for record in records for target in record["targets"] for opinion in target["opinions"]]


def test_a_table_gives_kinds_and_statements_and_a_row_may_lack_them(tmp_path):
    kinds = ["specific", " Verdict", "request", "", ""]
    statements = ["The app is slow", "", "Hire more people", "they lost my coat", ""]
    records = read_records(table(tmp_path, Kind=kinds, statement=statements), opinions=True)
    assert opinions(records) == [
        {"start": 25, "end": 29, "label": "negative", "kind": "specific", "statement": {"start": 14, "end": 29}},
        {"start": 0, "end": 5, "label": "negative", "kind": "verdict"},
        {"start": 7, "end": 16, "label": "negative", "kind": "request", "statement": {"start": 7, "end": 23}},
        {"start": 6, "end": 23, "label": "negative", "implied": True, "statement": {"start": 6, "end": 23}},
        {"start": 0, "end": 5, "label": "positive"},
    ]
    assert read_records(write_jsonl(tmp_path / "a.jsonl", records), opinions=True) == records


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"kind": ["specific", "verdict", "reqest", "", ""]}, "line 4: the kind is 'reqest'"),
        ({"statement": ["slow day", "Awful", "Awful", "", ""]}, "line 4: the statement 'Awful' is not"),
        ({"statement_start": [0, 0, 7, "", ""], "statement_end": [8, 5, 99, "", ""]}, "line 4: in its statement"),
    ],
)
def test_a_wrong_one_among_right_ones_is_a_bad_row(tmp_path, columns, cause):
    assert cause in refusal(table(tmp_path, **columns), opinions=True)


@pytest.mark.parametrize(
    "columns",
    [
        {"kind": ["request", "request", "request", "complaint", "praise"]},
        {"statement": ["I would come again"] * 5},
        {"statement": range(5), "statement_start": ["2024-01-01"] * 5},
        {"heading": ["So slow", "Never again", "Never again", "My coat!", "Yum"]},
    ],
)
def test_a_column_that_means_something_else_changes_nothing_and_is_noted(tmp_path, caplog, columns):
    assert read_records(table(tmp_path, **columns), opinions=True) == read_records(table(tmp_path), opinions=True)
    assert f"`{next(iter(columns))}` is not read" in caplog.text


def test_a_column_that_an_option_names_keeps_that_meaning_alone(tmp_path):
    rows = [
        ["heading", "statement", "target", "opinion", "label", "kind"],
        ["Why?", "Bad tea", "tea", "Bad", -1, "verdict"],
    ]
    options = {"text_column": ["heading", "statement"], "category_column": "kind", "opinions": True}
    (record,) = read_records(write_csv(tmp_path / "a.csv", rows), **options)
    assert "heading" not in record
    assert opinions([record]) == [{"start": 5, "end": 8, "label": "negative", "category": "verdict"}]


def test_the_same_answer_under_opposite_headings_is_two_records(tmp_path):
    rows = [["Parking", "Parking", "positive", "Best thing"], ["Parking", "Parking", "negative", "Worst thing"]]
    file = write_csv(tmp_path / "a.csv", [["text", "target", "label", "heading"], *rows])
    labels = [(record["heading"], record["targets"][0]["label"]) for record in read_records(file)]
    assert labels == [("Best thing", "positive"), ("Worst thing", "negative")]
    assert "as negative and as positive" in refusal(file, heading_column="")
    file = table(tmp_path, asked=["Yum", "Ugh", "", "", "Mm"])
    records = read_records(file, heading_column="asked", opinions=True)
    assert [record.get("heading") for record in records] == ["Yum", "Ugh", None, "Mm"]


@pytest.mark.parametrize(
    ("trained", "scored", "is_leak"),
    [(GOOD, BAD, False), (GOOD, "what_went_well", True), (GOOD, None, True), (None, BAD, True), ("Q7", BAD, True)],
)
def test_only_different_headings_keep_a_copy_from_being_a_leak(trained, scored, is_leak):
    def record(text, heading=None):
        return {"text": text, "heading": heading, "targets": [{"start": 0, "end": 3, "label": "x"}], "ignored": []}

    train, test = [record("tea", trained), record("jam")], [record("Tea!", scored), record("ham"), record("pie")]
    data = Data({"train": train, "test": test}, [])
    separate_splits(data)
    assert len(data.splits["train"]) == (1 if is_leak else 2)
    held = (record for seed in range(20) for record in hold_out(test, 0.5, seed, hashes_of(train))[1])
    assert (test[0] not in held) == is_leak


def test_records_keep_them_through_parquet_as_in_an_exported_corpus(tmp_path):
    file = table(tmp_path, kind=["specific", *[""] * 4], statement=["slow day", *[""] * 4], heading=["Cons", *[""] * 4])
    records = read_records(file, heading_column="heading", opinions=True)
    datasets.Dataset.from_list(records).to_parquet(tmp_path / "a.parquet")
    assert read_records(tmp_path / "a.parquet", opinions=True) == records and records[0]["heading"] == "Cons"
