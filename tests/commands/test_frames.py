"""A `DataFrame` or `Dataset` in place of a file."""

import datetime

import datasets
import pandas as pd
import pytest

import tdbert
from tdbert.data.reading_predictions import read_predictions

FRAME = pd.DataFrame(
    {
        "Review": ["Great food, slow service.", None, "The food was cold."],
        "stars": pd.array([5, None, 1], "Int64"),
        "day": pd.to_datetime(["2024-03-01", None, "2024-05-02"]).as_unit("ns"),
    },
    index=pd.Index(["007", "008", "009"], name="id"),
)
OPTIONS = {"text_column": "review", "targets": "food,service", "min_score": 0.9, "explain": True}


@pytest.mark.parametrize("wrap", [lambda frame: frame, datasets.Dataset.from_pandas], ids=["DataFrame", "Dataset"])
def test_predict_takes_a_table_in_memory(checkpoint, tmp_path, wrap):
    facts = tdbert.predict(checkpoint, wrap(FRAME), output=tmp_path / "out.parquet", **OPTIONS)
    rows = list(read_predictions(tmp_path / "out.parquet"))
    assert [(row["id"], row["stars"], row["day"]) for row in rows] == [
        ("007", 5, datetime.datetime(2024, 3, 1)),
        ("008", None, None),
        ("009", 1, datetime.datetime(2024, 5, 2)),
    ]
    assert [[item["start"] for item in row["predictions"]] for row in rows] == [[6, 17], [None, None], [4, None]]
    other = tdbert.predict(checkpoint, wrap(FRAME.iloc[::-1]), output=tmp_path / "other.csv", **OPTIONS)
    assert facts["input_sha256"] != other["input_sha256"]


@pytest.mark.parametrize(
    ("ending", "read"),
    [
        ("csv", pd.read_csv),
        ("parquet", pd.read_parquet),
        ("jsonl", lambda path: pd.read_json(path, lines=True)),
        ("parquet", lambda path: datasets.Dataset.from_pandas(pd.read_parquet(path))),
    ],
    ids=["csv", "parquet", "jsonl", "Dataset"],
)
def test_report_takes_predictions_that_have_been_read_back(checkpoint, tmp_path, ending, read):
    file = tmp_path / f"out.{ending}"
    tdbert.predict(checkpoint, FRAME, output=file, **OPTIONS)
    options = {"text_column": "review", "date_column": "day"}
    expected = tdbert.report(file, output=tmp_path / "a.html", **options)
    assert list(zip(expected.target, expected.reviews, strict=True)) == [("food", 2), ("service", 1)]
    pd.testing.assert_frame_equal(tdbert.report(read(file), output=tmp_path / "b.html", **options), expected)


def test_what_is_no_table_of_texts_or_predictions_is_refused_with_its_cause(checkpoint, tmp_path):
    with pytest.raises(ValueError, match=r"the DataFrame: no column is named 'text'.*'Review'.*`text_column`"):
        tdbert.predict(checkpoint, FRAME, output=tmp_path / "out.csv", targets="food")
    with pytest.raises(ValueError, match="cannot find targets itself"):
        tdbert.report(FRAME, output=tmp_path / "r.html", model=checkpoint)
    with pytest.raises(FileNotFoundError, match="no file good food"):
        tdbert.predict(checkpoint, ["good food"], output=tmp_path / "out.csv")
    with pytest.raises(TypeError, match="a DataFrame or a Dataset"):
        tdbert.report([{"text": "good food"}], output=tmp_path / "r.html")
    assert not list(tmp_path.iterdir())
