"""Files as survey tools, shops and annotation tools export them."""

import gzip
import io
import json

import openpyxl
import pandas as pd
import pytest
import xlsxwriter
from reading import refusal, words, write, write_csv, write_jsonl, write_workbook

import tdbert
from tdbert.data.reading_predictions import read_predictions
from tdbert.data.text_column import choose_text_column
from tdbert.data.texts import Texts, profile_texts
from tdbert.files.tables import Table
from tdbert_cli import main

A, B = "The soup was cold again.", "Kind staff, and a fair price."
QUALTRICS = [["StartDate", "ResponseId", "Q2"], ["Start Date", "Response ID", "How was\nit?"]]
IMPORT_IDS = [['{"ImportId":"startDate"}', '{"ImportId":"_recordId"}', '{"ImportId":"QID2"}']]
MONKEY = [["Respondent ID", "Used", "", "Why?"], ["", "App", "Web", "Open-Ended Response"]]


def cells(source, column=None, encoding=None, **options):
    texts = Texts(Table(source, encoding), column, **options)
    profile_texts(texts, skip_bad_rows=False)
    return [item.cells for item in texts.items()]


def texts(source, column=None, **options):
    return [row[column or "text"] for row in cells(source, column, **options)]


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
@pytest.mark.parametrize(
    ("header", "column"),
    [(QUALTRICS + IMPORT_IDS, "Q2"), (QUALTRICS + IMPORT_IDS, "how was it?"), (QUALTRICS, "Q2"), (MONKEY, "Why?")],
)
def test_a_surveys_further_header_rows_are_no_reviews(tmp_path, ending, header, column):
    answers = [[*["1"] * (len(header[0]) - 1), text] for text in (A, B)]
    rows = [*header, answers[0], *header, answers[1]]
    file = write_csv(tmp_path / "a.csv", rows) if ending == "csv" else write_workbook(tmp_path / "a.xlsx", a=rows)
    assert [list(row.values())[-1] for row in cells(file, column)] == [A, B]


def test_a_second_header_reorders_the_columns_or_is_refused(tmp_path):
    file = write(tmp_path / "a.csv", f"id,text,shop\n1,{A},x\n\ufeffShop,ID,Text\ny,2,Fine\n")
    assert cells(file) == [{"id": "1", "text": A, "shop": "x"}, {"id": "2", "text": "Fine", "shop": "y"}]
    with pytest.raises(ValueError, match="line 3: this is a second header"):
        cells(write(file, f"id,text,shop\n1,{A},x\ntext,stars,id\nFine,5,2\n"))


def test_merged_cells_hold_for_all_their_rows_and_a_merged_text_is_one_review(tmp_path):
    book = openpyxl.Workbook()
    for row in [
        ["shop", "text", "target", "label"],
        ["x", B, "staff", "POS"],
        [None, None, "price", "POS"],
        [None, A, "soup", "NEG"],
    ]:
        book.active.append(row)
    book.active.merge_cells("A2:A4"), book.active.merge_cells("B2:B3")
    book.save(file := tmp_path / "a.xlsx")
    assert [(row["shop"], row["text"]) for row in cells(file)] == [("x", B), ("x", A)]
    assert texts(file, reads_targets=True) == [B, B, A]
    assert [len(record["targets"]) for record in tdbert.read_records(file)] == [2, 1]


def test_formulas_without_values_are_refused_and_split_emoji_are_joined(tmp_path):
    with pytest.raises(ValueError, match="cells B2, B3 hold formulas with no stored value"):
        cells(write_workbook(tmp_path / "a.xlsx", a=[["id", "text"], [1, "=A2"], [2, "=A3"]]))
    for value in (0, A):
        with xlsxwriter.Workbook(tmp_path / f"{bool(value)}.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write("A1", "text"), sheet.write_formula("A2", "=C9", None, value)
    assert texts(tmp_path / "True.xlsx") == [A]
    with pytest.raises(ValueError, match="cells A2 hold formulas"):
        cells(tmp_path / "False.xlsx")
    assert texts(write_workbook(tmp_path / "a.xlsx", a=[["text"], ["ok _xD83D__xDE00_"]])) == ["ok 😀"]


@pytest.mark.parametrize("saved", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_a_mark_decides_the_encoding_and_the_flag_is_only_for_what_is_not_utf8(tmp_path, saved):
    file = write(tmp_path / "a.csv", "id,text\n1,café\n", saved)
    assert texts(file, encoding="cp1252") == ["café"]
    assert saved == "cp1252" or texts(file) == ["café"]


def test_several_files_a_folder_gzip_and_standard_input_are_one_table(tmp_path, monkeypatch):
    one, packed = write(tmp_path / "1.csv", f"text,id\n{A},1\n"), tmp_path / "2.jsonl.gz"
    packed.write_bytes(gzip.compress(json.dumps({"Text": B, "id": "2"}).encode()))
    write(tmp_path / "README.txt", "Exported on Monday.")
    expected = [{"text": A, "id": "1", "file": "1.csv"}, {"text": B, "id": "2", "file": "2.jsonl.gz"}]
    assert cells(tmp_path) == cells([one, packed, one]) == expected
    for content, text in ((one.read_bytes(), A), (packed.read_bytes(), B), (f"{B}\n".encode(), B)):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
        assert [item.text for item in Texts(Table("-")).items()] == [text]
    with pytest.raises(ValueError, match=r"3\.csv, line 3: the row has 3 cells"):
        cells([one, write(tmp_path / "3.csv", "text,id\na,1\nb,2,3\n")])
    packed.write_bytes(packed.read_bytes()[:-9])
    with pytest.raises(ValueError, match="not a whole gzip file"):
        cells(packed)


def test_labelled_files_can_be_several_too(tmp_path):
    write_csv(tmp_path / "a.csv", [["title", "text", "target", "label"], ["Bad spoon", A, "spoon", "NEG"]])
    (tmp_path / "b.csv.gz").write_bytes(gzip.compress(b"title,text,target,label\n,Hot tea,tea,POS\n"))
    records = tdbert.read_records(tmp_path, text_column=["title", "text"])
    assert words(records) == [("spoon", "negative"), ("tea", "positive")] and records[0]["text"] == f"Bad spoon\n{A}"


@pytest.mark.parametrize("ending", ["jsonl", "csv", "parquet", "xlsx"])
def test_several_text_columns_are_one_review_and_each_prediction_names_its_own(checkpoint, tmp_path, ending):
    file = write_csv(tmp_path / "in.csv", [["Title, short", "body"], ["=Bad soup", A], ["", B]])
    output = tmp_path / f"out.{ending}"
    columns = ["--text_column", "title, short", "--text_column", "body"]
    main(["predict", str(checkpoint), str(file), *columns, "--targets", "soup", "--output", str(output)])
    places = [[(item.get("column"), item["start"]) for item in row["predictions"]] for row in read_predictions(output)]
    assert places == [[("Title, short", 5), ("body", 4)], [(None, None)]]
    assert list(tdbert.report(output, output=tmp_path / "r.html").reviews) == [1]


def test_a_wrapped_list_is_the_table_and_a_dot_names_a_field(tmp_path):
    rows = [{"id": number, "attributes": {"body": text}} for number, text in enumerate((A, B))]
    for indent in (None, 1):
        document = {"count": 2, "data": {"items": rows}, "tags": [{"a": 1}]}
        file = write(tmp_path / "a.json", json.dumps(document, indent=indent))
        assert texts(file, "attributes.body") == [A, B]
    assert texts(pd.DataFrame(rows), "attributes.body") == [A, B]
    with pytest.raises(ValueError, match="several lists of rows: 'old', 'new'"):
        cells(write(file, json.dumps({"old": [{"text": A}], "new": [{"text": B}]})))


@pytest.mark.parametrize("cell", ["['staff', 'price']", "['staff' 'price']", "[\"staff\", 'price']"])
def test_a_list_as_python_prints_it_holds_targets(tmp_path, cell):
    file = write_csv(tmp_path / "a.csv", [["text", "targets"], [B, cell]])
    assert next(Texts(Table(file), reads_targets=True).items()).targets == ["staff", "price"]


@pytest.mark.parametrize("depth", [32, 33, 600, 100_000])
def test_nesting_has_one_limit_within_which_every_output_opens(checkpoint, tmp_path, depth):
    file = write(tmp_path / "a.jsonl", f'{{"text": "{A}", "x": {"[" * depth}1{"]" * depth}}}')
    if depth > 32:
        with pytest.raises(ValueError, match="nested more than 32 deep"):
            cells(file)
    else:
        tdbert.predict(checkpoint, file, targets="soup", output=tmp_path / "out.parquet")
        assert len(list(read_predictions(tmp_path / "out.parquet"))) == 1


def test_a_huge_cell_is_blamed_on_its_size(tmp_path):
    with pytest.raises(ValueError, match="line 2: a cell is far past the limit"):
        cells(write_csv(tmp_path / "a.csv", [["id", "text"], [1, ("word " * 200 + "\n") * 5000]]))


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (
            [["Export of Monday"], [], ["id", "when", "Tell us more"], [1, "3 May", A], [2, "4 May", B]],
            ["Tell us more"],
        ),
        (
            [["Review Title", "Review Text", "Reply"], ["Cold", A, B * 3], ["Kind", B, A * 3]],
            ["Review Title", "Review Text"],
        ),
        ([["id", "liked", "disliked"], [1, A, B], [2, B, A]], "The likely ones are 'liked', 'disliked'"),
        ([[1, A], [2, B], [3, A + B]], "If the table has no header"),
    ],
)
def test_the_text_column_is_chosen_only_where_it_is_plain_to_see(tmp_path, rows, expected):
    for file in (write_csv(tmp_path / "a.csv", rows, ";"), write_workbook(tmp_path / "a.xlsx", a=rows)):
        if isinstance(expected, list):
            assert choose_text_column(Table(file)) == expected
        else:
            with pytest.raises(ValueError, match=expected):
                choose_text_column(Table(file))


def region(label, **others):
    return {"start": 4, "end": 8, "text": "soup", "labels": [label], **others}


@pytest.mark.parametrize("ending", ["json", "csv"])
def test_label_studios_rows_of_one_task_are_one_record_and_must_agree(tmp_path, ending):
    def export(second):
        tasks = [(1, A, 7, [region("negative")]), (1, A, 8, [region(second)]), (2, B, None, None)]
        rows = [
            {"id": number, "text": text, "annotator": person, "annotation_id": person, "label": spans}
            for number, text, person, spans in [*tasks, (3, "We came.", 9, None)]
        ]
        if ending == "json":
            return write(tmp_path / "a.json", json.dumps([{k: v for k, v in row.items() if v} for row in rows]))
        lines = ([*list(row.values())[:4], row["label"] and json.dumps(row["label"])] for row in rows)
        return write_csv(tmp_path / "a.csv", [list(rows[0]), *lines])

    records = tdbert.read_records(export("negative"))
    assert [(record["text"], len(record["targets"])) for record in records] == [(A, 1), ("We came.", 0)]
    assert "2 annotations disagree" in refusal(export("positive"))


@pytest.mark.parametrize(("label", "choice"), [("Negative", "Food"), ("Food", "Negative"), ("Aspect", "NEG")])
def test_of_a_regions_label_and_choice_the_sentiment_is_taken(tmp_path, label, choice):
    result = [{"value": region(label)}, {"value": {"start": 4, "end": 8, "text": "soup", "choices": [choice]}}]
    task = {"data": {"text": A}, "completions": [{"result": result}, {"result": [], "skipped": True}]}
    assert words(tdbert.read_records(write_jsonl(tmp_path / "a.json", [task]))) == [("soup", "negative")]


@pytest.mark.parametrize(
    ("content", "column", "expected"),
    [
        ('"id","text"\n1,Good\n\ufeff"text","id"\n"Bad",2\n', "text", ["Good", "Bad"]),
        ("review,type,source,email\nGreat food,review,email,\n", "review", ["Great food"]),
        ("RecordedDate,Q2\nRecorded Date,Why?\n2024-01-01,Good\n", "Q2", ["Good"]),
        ("StartDate,ResponseId,Q2\nStartdatum,Antwort-ID,Wie?\n2024-01-01,R_1,Gut\n", "Q2", ["Gut"]),
        ('Q2\nWhy?\n"{""ImportId"":""QID2""}"\nGood\n', "Q2", ["Good"]),
        ("Respondent ID,text\n,Good\n2,Bad\n", "text", ["Good", "Bad"]),
        ("id,type,text\n1,Open-Ended Response,Good\n", "text", ["Good"]),
        ("StartDate,text\nongoing,Good\n", "text", ["Good"]),
    ],
)
def test_only_a_header_is_taken_for_one(tmp_path, content, column, expected):
    assert texts(write(tmp_path / "a.csv", content), column) == expected


def test_a_list_within_a_row_is_not_the_table_and_each_file_needs_the_column(tmp_path):
    rows = [{"id": 1, "text": A}, {"id": 2, "replies": [{"text": "Thanks"}]}]
    assert [row["id"] for row in cells(write_jsonl(tmp_path / "a.jsonl", rows))] == [1, 2]
    write_jsonl(tmp_path / "b.jsonl", [{"sentence": A, "targets": [{"text": "soup"}]}])
    with pytest.raises(ValueError, match=r"b\.jsonl: no column is named 'text'"):
        cells(tmp_path)


@pytest.mark.parametrize(
    ("header", "other", "expected"),
    [
        ("Review,Reply text", "Nice", "Review"),
        ("Product review,Shipping note", A, "Product review"),
        ("review,answer", A, "review"),
    ],
)
def test_a_column_that_is_named_review_is_chosen_over_a_longer_one(tmp_path, header, other, expected):
    file = write_csv(tmp_path / "a.csv", [header.split(","), [other, B * 5], [other, A * 5]])
    assert choose_text_column(Table(file)) == [expected]


def test_json_mins_choices_are_taken_where_they_can_be_told_apart(tmp_path):
    row = {"text": A, "label": [region("Food")], "sentiment": "Negative"}
    assert words(tdbert.read_records(write_jsonl(tmp_path / "a.json", [row]))) == [("soup", "negative")]
    row |= {
        "label": [region("Food"), region("Drink", start=0, end=3, text="The")],
        "sentiment": ["Negative", "Positive"],
    }
    assert "does not say whose" in refusal(write_jsonl(tmp_path / "a.json", [row]))


def test_a_users_own_table_may_have_label_studios_columns(tmp_path):
    rows = [
        ["id", "annotator", "annotation_id", "text", "target", "label"],
        [1, "a", 1, B, "staff", "POS"],
        [1, "a", 2, B, "price", "NEG"],
    ]
    assert len(words(tdbert.read_records(write_csv(tmp_path / "a.csv", rows)))) == 2
