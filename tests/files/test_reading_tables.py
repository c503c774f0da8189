"""CSV, TSV, Excel, JSON and Parquet files as people and their programs save them."""

import datetime
import json

import datasets
import pandas
import pytest
from reading import refusal, words, write, write_csv, write_jsonl, write_workbook

from tdbert import read_records
from tdbert.data.texts import Texts
from tdbert.files.tables import Table
from tdbert.modeling.spans import MAX_TARGETS, MAX_TEXT_LENGTH

HEADER = "text,target,label\n"
ROWS = [
    ["text", "target", "label"],
    ["Firm bed, dim lamp.", "bed", "positive"],
    ["Loud café fan", "fan", "negative"],
    ["Firm bed, dim lamp.", "lamp", "negative"],
]
CLEAN = HEADER + '"Firm bed, dim lamp.",bed,positive\nLoud café fan,fan,negative\n"Firm bed, dim lamp.",lamp,negative\n'
RECORDS = [
    {
        "text": "Firm bed, dim lamp.",
        "targets": [
            {"start": 5, "end": 8, "label": "positive", "hard": True},
            {"start": 14, "end": 18, "label": "negative", "hard": True},
        ],
        "ignored": [],
    },
    {"text": "Loud café fan", "targets": [{"start": 10, "end": 13, "label": "negative", "hard": False}], "ignored": []},
]
SAVED_AS = {
    "clean": CLEAN,
    "by Excel": "\ufeffHotel survey;;\r\n;;\r\nText ;TARGET;Label\r\n"
    + "".join(";".join(row) + "\r\n" for row in ROWS[1:])
    + ";;\r\n;;\r\n",
    "with a separator hint": "sep=,\n" + CLEAN,
    "with old Mac line ends": CLEAN.replace("\n", "\r"),
    "with blank lines and no last line end": CLEAN.replace("\n", "\n\n").rstrip(),
    "with an empty last column": CLEAN.replace("\n", ",\n"),
    "with spaces after the commas": "".join(f'{label}, {target}, "{text}"\n' for text, target, label in ROWS),
    "with tabs": "".join("\t".join(row) + "\n" for row in ROWS),
    "joined from two files": CLEAN.replace("Loud", f"\ufeff{HEADER}Loud"),
    "with an unfilled notes column": CLEAN.replace("label\n", "label,notes\n"),
    "with a wrapped heading": CLEAN.replace("label\n", 'label,"checked\nby"\n'),
    "with a stray quote in the title": '"Hotel survey\n' + CLEAN,
    "with a comma after each row but the header": HEADER + CLEAN.removeprefix(HEADER).replace("\n", ",\n"),
    "with the target under aspect": CLEAN.replace("target", "Aspect"),
    "by pandas": pandas.DataFrame(ROWS[1:], columns=ROWS[0]).to_csv(),
}


@pytest.mark.parametrize("how", SAVED_AS)
def test_a_csv_gives_the_same_records_however_it_was_saved(tmp_path, how):
    assert read_records(write(tmp_path / "my rows [1].CSV", SAVED_AS[how])) == RECORDS


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_a_file_that_is_not_utf8_is_read_only_once_its_encoding_is_named(tmp_path, encoding):
    path = write(tmp_path / "a.txt", SAVED_AS["with tabs"], encoding)
    assert "`encoding`" in refusal(path)
    assert read_records(path, encoding=encoding) == RECORDS


def test_an_unknown_encoding_is_named(tmp_path):
    assert "`encoding='klingon'` is not a known" in refusal(write(tmp_path / "a.csv", CLEAN), encoding="klingon")


@pytest.mark.parametrize("word", ["NA", "None", "null", "nan", "007", "[sic]"])
def test_words_that_look_like_nulls_or_numbers_stay_text(tmp_path, word):
    [record] = read_records(write(tmp_path / "a.csv", f"{HEADER}{word},{word},neutral\n"))
    assert (record["text"], words([record])) == (word, [(word, "neutral")])


def test_flags_name_other_columns_and_the_error_names_the_flags(tmp_path):
    path = write(tmp_path / "a.csv", "My survey\n" + CLEAN.replace(HEADER, "Review,Thing,Mood\n"))
    assert "Found: 'Review', 'Thing', 'Mood'. Say which to use with `text_column` and `target_column`" in refusal(path)
    assert "`label_column`" in refusal(path, text_column="review", target_column="thing")
    assert read_records(path, text_column="review", target_column="thing", label_column="mood") == RECORDS


def test_a_named_offset_column_must_exist(tmp_path):
    assert "no column is named 'begin'" in refusal(write(tmp_path / "a.csv", CLEAN), start_column="begin")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + "Firm bed, dim lamp,bed,positive\n", "line 2: the row has 4 cells, and the header has 3"),
        (HEADER + "Firm bed\ndim lamp,lamp,negative\n", "line 2: the row has 1 cell,"),
        (HEADER + '"Firm" bed, dim lamp,bed,positive\n', "line 2: a cell starts with a quote"),
        (HEADER + '"Firm bed, dim lamp,bed,positive\nfan,fan,neutral\n', "line 2: a quote opens a cell here"),
        ("target,label,text,notes\nbed,positive,Firm bed, dim lamp,\n", "line 2: the row has 5 cells"),
        (HEADER + '"Two\nlines",lines,neutral\nfan,lid,neutral\n', "line 4: the target 'lid' is not in the text"),
        (HEADER + "fan,fan,neutral\n,lid,neutral\n", "line 3: the text is empty"),
        (HEADER + "fan,fan,\n", "line 2: the target has no label"),
        (HEADER + "fan,,neutral\n", "line 2: there is a label but no target"),
        ("text,Text,target,label\na,b,a,neutral\n", "line 1: 2 columns are named 'text'"),
        ("text,target,label,label\na,a,neutral,positive\n", "2 columns are named 'label'"),
        ("Loud fan,fan,negative\n", "add a header row"),
        (HEADER, "has no labelled targets"),
        ("\n\n", "there is nothing in it"),
        ("", "is empty"),
    ],
)
def test_a_malformed_csv_is_refused_with_its_line_and_cause(tmp_path, content, message):
    assert message in refusal(write(tmp_path / "a.csv", content))


def test_stray_quotes_in_a_tsv_swallow_no_rows(tmp_path):
    texts = ['"Best" fan ever', '"So loud a fan', "A fan", 'The fan is 12"']
    path = write(tmp_path / "a.tsv", "text\ttarget\tlabel\n" + "".join(f"{text}\tfan\tneutral\n" for text in texts))
    assert [record["text"] for record in read_records(path)] == texts


def test_a_quote_that_breaks_the_rules_of_csv_is_part_of_the_text(tmp_path):
    texts = ['"Best" fan ever', 'A 12" fan', '"So loud a fan', "A fan"]
    path = write(tmp_path / "a.csv", HEADER + "".join(f"{text},fan,neutral\n" for text in texts))
    assert [record["text"] for record in read_records(path)] == texts


def test_a_comma_inside_a_heading_does_not_strip_the_texts(tmp_path):
    path = write(tmp_path / "a.csv", 'start,end,label,text,"notes, other"\n2,5,neutral,  fan bed,\n')
    assert words(read_records(path)) == [("fan", "neutral")]


def test_all_bad_rows_are_listed_at_once_and_can_be_skipped(tmp_path, caplog):
    path = write(tmp_path / "a.csv", CLEAN + "Hot tea,tea,postive\nHot pie,cake,positive\nOh, a,b,c\n")
    message = refusal(path)
    assert [line.split(": ")[0].strip() for line in message.splitlines()[1:4]] == [
        f"{path}, line {n}" for n in (5, 6, 7)
    ]
    assert "`skip_bad_rows=True`" in message
    assert read_records(path, skip_bad_rows=True) == RECORDS
    assert "Skipped 3 bad rows" in caplog.text


def test_thousands_of_bad_rows_make_a_message_of_bounded_length(tmp_path):
    message = refusal(write(tmp_path / "a.csv", HEADER + "".join(f"fan,lid {n},neutral\n" for n in range(3000))))
    assert "3,000 bad rows" in message
    assert "lines 102-3001: also bad" in message
    assert len(message.splitlines()) == 103


@pytest.mark.parametrize("length", [MAX_TEXT_LENGTH + 1, 5 * MAX_TEXT_LENGTH])
def test_a_text_past_the_limit_is_refused(tmp_path, length):
    assert "1,000,000" in refusal(write(tmp_path / "a.csv", f"{HEADER}{'a ':a<{length}},a,neutral\n"))


def test_a_text_at_the_limit_is_read(tmp_path):
    path = write(tmp_path / "a.csv", f"{HEADER}{'b ':a<{MAX_TEXT_LENGTH}},b,neutral\n")
    assert words(read_records(path)) == [("b", "neutral")]


def test_more_targets_than_the_limit_are_refused(tmp_path):
    message = refusal(write(tmp_path / "a.csv", HEADER + "fan,fan,neutral\n" * (MAX_TARGETS + 1)))
    assert "lines 2-10002: the text has more than 10,000 targets" in message


def test_a_missing_file_a_folder_and_an_unknown_format_are_each_named(tmp_path):
    assert "There is no file" in refusal(tmp_path / "a.csv")
    assert "holds no table" in refusal(tmp_path)
    assert ".xls files cannot be read. Save it" in refusal(write(tmp_path / "a.xls", "x"))


def test_the_three_line_format_is_suggested_only_for_labelled_files(tmp_path):
    path = write(tmp_path / "a.xls", "x")
    assert refusal(path).endswith("is one (.raw for the three-line $T$ format).")
    with pytest.raises(ValueError, match=r"if it already is one\.$"):
        list(Texts(Table(path)).items())


@pytest.mark.parametrize(("suffix", "kind"), [("xlsx", "an Excel workbook"), ("parquet", "Parquet")])
def test_a_file_that_is_not_what_its_ending_says_is_refused(tmp_path, suffix, kind):
    assert f"cannot be read as {kind}" in refusal(write(tmp_path / f"a.{suffix}", CLEAN))


def test_a_workbooks_table_is_found_behind_a_cover_sheet_and_below_a_title(tmp_path):
    table = [["Survey"], [], *([None, *row] for row in ROWS), [None, None], [" "]]
    assert read_records(write_workbook(tmp_path / "a.xlsx", Cover=[["Read me"]], Data=table)) == RECORDS


def test_a_workbook_with_two_tables_needs_a_sheet_named(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", May=ROWS[:2], June=ROWS)
    assert "'May', 'June'. Choose one with `sheet`" in refusal(path)
    assert "no sheet named 'July'" in refusal(path, sheet="July")
    assert read_records(path, sheet="june") == RECORDS


def test_numbers_in_a_workbook_are_read_as_typed_and_dates_are_refused(tmp_path):
    rows = [ROWS[0], ["The 747 was late", 747, -1.0]]
    assert words(read_records(write_workbook(tmp_path / "a.xlsx", Data=rows))) == [("747", "negative")]
    path = write_workbook(tmp_path / "b.xlsx", Data=[*rows, [], ["The 1/2 size", datetime.date(2024, 1, 2), 1]])
    assert "row 4: the target is datetime" in refusal(path)


def test_a_date_may_be_an_id_but_is_no_label(tmp_path):
    days = [datetime.date(2024, month, 5) for month in (1, 4)]  # What Excel makes of "1/5" and "4/5"
    path = write_workbook(tmp_path / "a.xlsx", Data=[[*ROWS[0], "day"], *(["fan", "fan", -1, day] for day in days)])
    assert len(read_records(path, id_column="day")) == 2
    assert "row 2: the label is datetime" in refusal(path, label_column="day")


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_json_may_be_a_list_or_lines_under_either_ending(tmp_path, name):
    rows = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]
    assert read_records(write_jsonl(tmp_path / name, rows)) == RECORDS
    assert read_records(write(tmp_path / name, "\ufeff" + json.dumps(rows, indent=2))) == RECORDS


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"text": "fan",', "this is not valid JSON"),
        ('"fan"', "'fan' is not a JSON object"),
        ('{"text": "a", "text": "b"}', "this is not valid JSON (an object has the same key twice"),
        ('{"a": ' + "[" * 100_000, "it has lists or objects nested more than 32 deep"),
        ('{"review": "fan"}', "no column is named 'text'"),
        ('{"text": ["a", "fan"], "targets": []}', "the text is ['a', 'fan'], which is not text"),
        ('{"text": "fan", "targets": ["fan"]}', "'fan' is not a labelled target"),
        ('{"text": "fan", "aspects": [{"target": "fan"}]}', "no column is named 'target'"),
        ('{"text": "\\ud83d fan", "target": "fan", "label": "neutral"}', "character 0 of the text is half"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_json_line_is_refused_with_its_line_and_cause(tmp_path, line, message):
    path = write(tmp_path / "a.jsonl", f"{json.dumps(RECORDS[0])}\n\n{line}\n")
    assert f"line 3: {message}" in refusal(path)


def test_a_json_line_with_other_keys_does_not_pass_unnoticed_as_a_text_without_targets(tmp_path, caplog):
    read_records(write_jsonl(tmp_path / "a.jsonl", [RECORDS[0], {"text": "fan", "thing": "fan", "mood": "neutral"}]))
    assert "line 2: rows with no key for a target or a label" in caplog.text


def test_a_cell_may_hold_a_texts_targets_as_json(tmp_path):
    rows = [["text", "targets"], *([record["text"], json.dumps(record["targets"])] for record in RECORDS)]
    assert read_records(write_csv(tmp_path / "a.csv", rows)) == RECORDS


def test_parquet_from_pandas_may_have_offsets_on_some_rows_only(tmp_path):
    frame = pandas.DataFrame(ROWS[1:], columns=ROWS[0]).assign(start=[5, None, 14], end=[8, None, 18])
    frame.to_parquet(tmp_path / "a.parquet")
    assert read_records(tmp_path / "a.parquet") == RECORDS


@pytest.mark.parametrize("container", [datasets.List, datasets.Sequence])
def test_class_labels_in_parquet_are_read_by_name_and_minus_one_is_no_label(tmp_path, container):
    span = {"target": datasets.Value("string"), "label": datasets.ClassLabel(names=["positive", "negative"])}
    features = datasets.Features({"text": datasets.Value("string"), "targets": container(span)})
    targets = [{"target": ["fan"], "label": [label]} for label in (0, -1)]
    if container is datasets.List:
        targets = [[{"target": "fan", "label": label}] for label in (0, -1)]
    datasets.Dataset.from_dict({"text": ["a fan", "the fan"], "targets": targets}, features).to_parquet(
        tmp_path / "a.pq"
    )
    assert "row 2: the target has no label" in refusal(tmp_path / "a.pq")
    assert words(read_records(tmp_path / "a.pq", skip_bad_rows=True)) == [("fan", "positive")]
