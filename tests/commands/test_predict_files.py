"""What `predict` reads and writes."""

import csv
import datetime
import json
import random

import pandas as pd
import pyarrow
import pyarrow.parquet
import pytest
from reading import write, write_csv, write_jsonl, write_workbook

import tdbert
from tdbert.data import texts as source
from tdbert.data.reading_predictions import read_facts, read_predictions
from tdbert.files.writing_csv import guard, unguard

HEADER = ["id", "text", "note"]
ROWS = [
    ["007", "🎉 Firm bed, dim lamp.", "NA"],
    ["008", "", "None"],
    ["009", 'Loud "fan";\nno lamp.', "x"],
    ["010", "🎉 Firm bed, dim lamp.", "y"],
]
FORMATS = ("jsonl", "parquet", "csv")


@pytest.fixture
def predict(checkpoint, tmp_path):
    def call(file, name="out.jsonl", model=checkpoint, **options):
        tdbert.predict(model, file, output=tmp_path / name, precision="fp32", **options)
        return list(read_predictions(tmp_path / name))

    return call


def spans(rows):
    return [[(item["target"], item["start"], item["end"]) for item in row["predictions"]] for row in rows]


def save(path, header, rows):
    dicts = [dict(zip(header, row, strict=True)) for row in rows]
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(dicts), path)
    elif path.suffix == ".xlsx":
        write_workbook(path, reviews=[header, *rows])
    elif path.suffix == ".jsonl":
        write_jsonl(path, dicts)
    else:
        write_csv(path, [header, *rows], "," if path.suffix == ".csv" else "\t")
    return path


@pytest.mark.parametrize("kind", ["csv", "tsv", "txt", "xlsx", "jsonl", "parquet"])
def test_each_row_keeps_its_columns_and_place_and_gets_the_pipelines_answer(predict, checkpoint, tmp_path, kind):
    rows = predict(save(tmp_path / f"in.{kind}", HEADER, ROWS), targets="lamp, bed")

    assert [list(row) for row in rows] == [[*HEADER, "predictions"]] * 4
    assert [[row[name] or "" for name in HEADER] for row in rows] == ROWS
    absent = [("lamp", None, None), ("bed", None, None)]
    first = [("lamp", 16, 20), ("bed", 7, 10)]
    assert spans(rows) == [first, absent, [("lamp", 15, 19), absent[1]], first]
    expected = tdbert.pipeline(checkpoint)({"text": ROWS[0][1], "targets": ["lamp", "bed"]})
    assert rows[0]["predictions"] == [pytest.approx(item, abs=1e-5) for item in expected]


def test_a_file_as_excel_saves_it_gives_the_same_predictions(predict, tmp_path):
    clean = predict(write(tmp_path / "a.csv", 'id,text\n1,"Firm bed, dim lamp."\n2,\n3,No lamp.\n'), targets="lamp")
    saved = "\ufeffReviews of May;\r\n;\r\nid;Text \r\n1;Firm bed, dim lamp.\r\n2;\r\n3;No lamp.\r\n;\r\n;\r\n"
    rows = predict(write(tmp_path / "b.csv", saved), "b.jsonl", targets="lamp")
    assert [row["predictions"] for row in rows] == [row["predictions"] for row in clean]


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("id,text\n1,bed\n,\n\n3,lamp\n,\n", ["bed", "", "lamp"]),
        ("text\nbed\n\nlamp\n\n", ["bed", "", "lamp"]),
        ('text\nbed\n""\n', ["bed", ""]),
        ("id,text\n1,bed\n2,\n", ["bed", ""]),
    ],
)
def test_a_blank_row_keeps_its_place_unless_it_only_pads_the_end(predict, tmp_path, content, texts):
    assert [row["text"] for row in predict(write(tmp_path / "in.csv", content), targets="bed")] == texts


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_a_row_that_holds_the_columns_name_is_not_taken_for_the_header(predict, tmp_path, kind):
    rows = [["1", "Firm bed.", "video"], ["2", "", "photo"], ["3", "Soft bed.", "text"], ["4", "No bed.", "text"]]
    with pytest.raises(ValueError, match=r"4: this looks like a row.*no column is named 'text'. Found: 'id', 'review'"):
        predict(save(tmp_path / f"a.{kind}", ["id", "review", "format"], rows), targets="bed")

    titled = [["", ""], ["id", "text"], ["1", "Firm bed."]]
    assert spans(predict(save(tmp_path / f"b.{kind}", ["Shop", "North"], titled), targets="bed")) == [[("bed", 5, 8)]]


@pytest.mark.parametrize(
    ("content", "remark"),
    [
        ("id,text\n1,bed\nid,text\n2,lamp\n", "line 3: this repeats the header"),
        ("text,town,shop\nbed,Leeds,\nFirm bed,dim lamp,York,\n", "line 3: this row has more cells"),
        ("Reviews, May\nid,text\n1,bed\n", "line 2: this is taken for the header"),
    ],
)
def test_a_row_that_may_be_misread_is_pointed_out(predict, tmp_path, caplog, content, remark):
    with caplog.at_level("INFO", "tdbert"):
        predict(write(tmp_path / "in.csv", content), targets="bed")
    assert remark in caplog.text


def test_plain_text_has_a_text_on_each_line(predict, tmp_path):
    rows = predict(
        write(tmp_path / "in.txt", "Pictures, text, and sound.\r\n\r\nGood sound.\r\n \r\n"), targets=["sound"]
    )
    assert [row["text"] for row in rows] == ["Pictures, text, and sound.", "", "Good sound."]
    assert spans(rows) == [[("sound", 20, 25)], [("sound", None, None)], [("sound", 5, 10)]]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ({"target": "soup"}, [("soup", 0, 4), ("soup", 23, 27)]),
        ({"target": "Soup", "start": "23", "end": "27"}, [("soup", 23, 27)]),
        ({"targets": "dip, salt"}, [("dip", 17, 20), ("salt", 6, 10)]),
        ({"targets": "salt, lime dip"}, [("salt, lime dip", 6, 20)]),
        ({"targets": '["dip"]'}, [("dip", 17, 20)]),
        ({"targets": [{"start": 6, "end": 10, "label": "anything"}, "dip"]}, [("salt", 6, 10), ("dip", 17, 20)]),
        ({"target": ""}, []),
    ],
)
def test_a_target_column_is_used_without_being_named(predict, tmp_path, cells, expected):
    rows = predict(write_jsonl(tmp_path / "in.jsonl", [{"text": "soup, salt, lime dip + soup", **cells}]))
    assert spans(rows) == [expected]
    assert read_facts(tmp_path / "out.jsonl")["targets_from"] == "target_column"


def test_extraction_covers_a_long_text_and_gives_an_empty_list_where_there_is_nothing(predict, extractor, tmp_path):
    texts = ["The battery is great. " * 60, "", "The screen is dim."]
    rows = predict(write_jsonl(tmp_path / "in.jsonl", [{"text": text} for text in texts]), model=extractor)

    expected = tdbert.pipeline(extractor)(texts)
    assert spans(rows) == spans({"predictions": predictions} for predictions in expected)
    assert rows[0]["predictions"][-1]["start"] > 1200
    assert rows[1] == {"text": "", "predictions": []}
    assert read_facts(tmp_path / "out.jsonl")["targets_from"] == "extraction"


@pytest.mark.parametrize("kind", FORMATS)
def test_a_target_past_the_length_limit_says_which_window_scored_it(predict, tmp_path, kind):
    text = "filler " * 700 + "The hinge snapped."
    (row,) = predict(write(tmp_path / "in.txt", text), f"out.{kind}", targets="hinge")
    (hinge,) = row["predictions"]
    assert (hinge["start"], hinge["end"], hinge["window"]["end"]) == (4904, 4909, len(text))
    assert hinge["label"] is not None


def test_every_output_format_reads_back_alike_whatever_the_texts(predict, tmp_path, monkeypatch):
    monkeypatch.setitem(source.BLOCK_LIMITS, "rows", 7)
    rng = random.Random(0)
    pieces = ["bed", " ", " ", "lamp", "\n", "\r\n", '"', "'", ",", ";", "=", "-", "@", "🎉", "é", "\u2028", "\t"]
    texts = ["".join(rng.choices(pieces, k=rng.randint(0, 12))) for _ in range(150)]
    file = write_jsonl(tmp_path / "in.jsonl", [{"text": text} for text in texts])

    first, *others = (predict(file, f"out.{kind}", targets="bed,lamp", min_score=0.6) for kind in FORMATS)
    assert [row["text"] for row in first] == texts
    assert others == [first, first]
    assert len((tmp_path / "out.jsonl").read_text(encoding="utf-8").splitlines()) == 150
    assert all(unguard(guard(text)) == text for text in texts)


def test_a_csv_has_a_row_per_target_and_no_formula(predict, tmp_path):
    rows = [["=1+1 bed, lamp", "-3.5", "@SUM(A1)"], ["", "+1", "ok"]]
    predict(save(tmp_path / "in.csv", ["text", "Score", "=note"], rows), "out.csv", targets="bed,lamp")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as stream:
        written = [row[:7] for row in csv.reader(stream)]
    assert written == [
        ["row", "text", "input_Score", "'=note", "target", "start", "end"],
        ["1", "'=1+1 bed, lamp", "-3.5", "'@SUM(A1)", "bed", "5", "8"],
        ["1", "'=1+1 bed, lamp", "-3.5", "'@SUM(A1)", "lamp", "10", "14"],
        ["2", "", "'+1", "ok", "bed", "", ""],
        ["2", "", "'+1", "ok", "lamp", "", ""],
    ]


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("Firm bed;=1+1", "Firm bed;'=1+1"),
        ("Firm bed\r\n-2+SUM(A1);'=1", "Firm bed\r\n'-2+SUM(A1);''=1"),
        ("Pros:\n- bed (firm)\n+ lamp; a=b", "Pros:\n- bed (firm)\n+ lamp; a=b"),
    ],
)
def test_a_formula_is_guarded_where_a_spreadsheet_that_splits_at_semicolons_would_start_a_cell(text, cell):
    assert (guard(text), unguard(cell)) == (cell, text)


def test_predictions_still_read_after_pandas_has_saved_them(predict, tmp_path):
    file = write(tmp_path / "in.txt", "Firm bed.\nDim lamp.")
    expected = spans(predict(file, "a.csv", targets="bed"))
    predict(file, "a.parquet", targets="bed")
    pd.read_csv(tmp_path / "a.csv").to_csv(tmp_path / "b.csv", index=False)
    pd.read_parquet(tmp_path / "a.parquet").to_parquet(tmp_path / "b.parquet")
    assert [spans(read_predictions(tmp_path / name)) for name in ("b.csv", "b.parquet")] == [expected, expected]


def test_a_csv_of_predictions_still_reads_after_a_spreadsheet_has_saved_it(tmp_path):
    saved = "Row;text;Target ;START;end;label;score;doubtful\r\n1;Firm bed.;bed;5;8;positive;0,75;TRUE\r\n;;;;;;;\r\n"
    bed = {"target": "bed", "start": 5, "end": 8, "label": "positive", "score": 0.75, "doubtful": True}
    assert list(read_predictions(write(tmp_path / "out.csv", saved))) == [{"text": "Firm bed.", "predictions": [bed]}]


def test_parquet_keeps_the_inputs_types_and_holds_a_column_whose_type_changes_late(predict, tmp_path, monkeypatch):
    monkeypatch.setitem(source.BLOCK_LIMITS, "rows", 1)
    table = pyarrow.table({"text": ["bed"], "day": [datetime.date(2024, 3, 1)], "n": pyarrow.array([3], "int8")})
    pyarrow.parquet.write_table(table, tmp_path / "in.parquet")
    predict(tmp_path / "in.parquet", "a.parquet", targets="bed")
    assert pyarrow.parquet.read_table(tmp_path / "a.parquet").drop_columns("predictions").equals(table)

    given = [{"text": "bed", "stars": 4, "id": 2**53 + 1}, {"text": "bed", "stars": 4.5, "id": "b7", "late": True}]
    rows = predict(write_jsonl(tmp_path / "in.jsonl", given), "b.parquet", targets="bed")
    expected = [(4, "9007199254740993", None), (4.5, "b7", True)]
    assert [(row["stars"], row["id"], row["late"]) for row in rows] == expected


def test_min_score_marks_and_drops_nothing(predict, tmp_path):
    file = save(tmp_path / "in.csv", HEADER, ROWS)
    plain = predict(file, targets="lamp,bed")
    scores = sorted(item["score"] for row in plain for item in row["predictions"] if item["label"])
    limit = (scores[0] + scores[-1]) / 2
    marked = predict(file, "marked.jsonl", targets="lamp,bed", min_score=limit)

    assert spans(marked) == spans(plain)
    assert all(item["doubtful"] == (item["score"] < limit) for item in marked[0]["predictions"])
    doubtful = sum(score < limit for score in scores)
    counts = {"predictions": 5, "rows_without_predictions": 1, "unscored": 3, "doubtful": doubtful}
    assert read_facts(tmp_path / "marked.jsonl")["counts"] == counts


def test_the_facts_name_the_model_and_hold_no_path(predict, tmp_path):
    predict(save(tmp_path / "in.csv", HEADER, ROWS), targets="bed")
    facts = (tmp_path / "out.jsonl.run.json").read_text()
    assert {"model": "model", "input": "in.csv", "rows": 4, "complete": True}.items() <= json.loads(facts).items()
    assert str(tmp_path.parent) not in facts
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "out.jsonl", "out.jsonl.run.json"]


def test_bad_rows_are_all_listed_before_any_work_and_can_be_skipped(predict, tmp_path):
    file = write(tmp_path / "in.csv", "text,target,start,end\nbed,bed,0,3\nbed,bed,0,9\na, b,b,3,4\n")
    with pytest.raises(ValueError, match=r"(?s)2 of the rows.*skip_bad_rows=True.*line 3.*line 4"):
        predict(file)
    assert list(tmp_path.iterdir()) == [file]
    assert spans(predict(file, skip_bad_rows=True)) == [[("bed", 0, 3)]]
    assert read_facts(tmp_path / "out.jsonl")["skipped_rows"] == 2


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("text\nbed\n", {}, "cannot find targets itself.*`targets="),
        ("review\nbed\n", {"targets": "bed"}, "`text_column`"),
        ("text\nbed\n", {"target_column": "aspect"}, "aspect"),
        ("text\nbed\n", {"targets": "bed", "extract": True}, "only one of"),
        ("text\nbed\n", {"targets": " , "}, "needs some words"),
        ("text\nbed\n", {"targets": "bed", "name": "out.xls"}, r"\.parquet, \.csv or \.xlsx"),
        ("text\nbed\n", {"targets": "bed", "name": "in.csv", "overwrite": True}, "the input itself"),
        ("text\n", {"targets": "bed"}, "no rows"),
        ("text\ncafé\n", {"targets": "bed"}, "`encoding`"),
    ],
)
def test_a_refusal_names_its_cause(predict, tmp_path, content, options, message):
    with pytest.raises(ValueError, match=message):
        predict(write(tmp_path / "in.csv", content, "cp1252"), **options)


def test_a_finished_output_is_replaced_only_when_asked(predict, tmp_path):
    file = write(tmp_path / "in.txt", "Firm bed, dim lamp.")
    predict(file, targets="bed")
    with pytest.raises(FileExistsError, match="`overwrite=True`"):
        predict(file, targets="lamp")
    assert spans(read_predictions(tmp_path / "out.jsonl")) == [[("bed", 5, 8)]]
    assert spans(predict(file, targets="lamp", overwrite=True)) == [[("lamp", 14, 18)]]
