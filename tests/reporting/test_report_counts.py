"""The figures of a report, and the files that it reads and writes."""

import json
from collections import Counter
from datetime import date

import pytest
from predicted import read_csv, review, write_reviews
from reading import write, write_workbook

import tdbert
from tdbert.files.tables import Table
from tdbert.reporting.reading.dates import read_dates
from tdbert.reporting.reading.groups_file import read_groups
from tdbert.reporting.spellings import merge_spellings


@pytest.fixture
def report(tmp_path):
    def call(rows, **options):
        table = tdbert.report(write_reviews(tmp_path, rows), output=tmp_path / "report.html", **options)
        return table.set_index("target")

    return call


def test_a_review_counts_once_for_a_target_and_shares_have_wilson_intervals(report, capsys):
    rows = ["[+Battery] and [+battery]"] + ["[+battery]"] * 7 + ["[-batteries]", "[+battery] then [-battery]"]
    table = report([*rows, "[-fan], [0lid]", "We came on a Tuesday.", ""])

    counts = table[["reviews", "praise", "criticism", "mixed", "neutral"]]
    assert counts.T.to_dict("list") == {"battery": [10, 8, 1, 1, 0], "fan": [1, 0, 1, 0, 0], "lid": [1, 0, 0, 0, 1]}
    # The interval for 8 of 10, worked by hand: (8 + 1.9207 ± 1.96 * sqrt(1.6 + 0.9604)) / 13.8415.
    assert list(table.loc["battery", ["praise_low", "praise_high"]]) == pytest.approx([0.4902, 0.9433], abs=1e-4)
    printed = " ".join(capsys.readouterr().out.split())
    assert "battery 8 10 80% 49% to 94%" in printed
    assert "The model is unknown" in printed
    assert "Rows: 13. Reviews: 12, of which 1 had no opinion." in printed


@pytest.mark.parametrize("kind", ["jsonl", "parquet", "csv"])
def test_the_output_of_predict_needs_no_flags_and_names_its_model(extractor, tmp_path, capsys, kind):
    texts = ["The battery is great.", "", "=1+1 The screen is dim.", "The battery died."]
    file = write(tmp_path / "in.csv", "id,Review\n" + "".join(f"{n},{text}\n" for n, text in enumerate(texts)))
    tdbert.predict(extractor, file, output=tmp_path / f"out.{kind}", text_column="review", targets="battery,screen")
    table = tdbert.report(tmp_path / f"out.{kind}", output=tmp_path / "report.html")

    assert dict(zip(table.target, table.reviews, strict=True)) == {"battery": 2, "screen": 1}
    assert "Model: model.\nThe reviews are read from 'Review'.\nRows: 4. Reviews: 3," in capsys.readouterr().out


@pytest.mark.parametrize(
    ("spellings", "language", "targets"),
    [
        (["battery", "Battery", "batteries", "the battery", "BATTERY!"], "en", 1),
        (["wait staff", "Wait-staff", "wait  staff"], "en", 1),
        (["lens", "lenses"], "en", 1),
        (["SSD", "SSDs"], "en", 1),
        (["shelf", "shelves"], "en", 1),
        (["veggie", "veggies"], "en", 1),
        (["TV", "TVs", "PC", "PCs", "ad", "ads", "CD", "CDs"], "en", 4),
        (["wifi", "Wi-Fi", "email", "e-mails"], "en", 2),
        (["new", "news", "GP", "GPS", "iO", "iOS"], "en", 6),
        (["seat", "seating"], "en", 2),
        (["glass", "glasses"], "en", 2),
        (["C", "C++", "C#"], "en", 3),
        (["Bett", "betten"], "de", 1),
        (["battery", "Battery", "batteries"], "none", 2),
    ],
)
def test_spellings_of_one_thing_merge_and_others_do_not(spellings, language, targets):
    assert len(merge_spellings(Counter(spellings), {}, language)[0]) == targets


def test_a_users_groups_cover_other_spellings_and_count_a_review_once(report, tmp_path, capsys):
    groups = write(tmp_path / "groups.txt", "waiter, staff, chef → service\n")
    table = report(["[-Waiters] and [-staff]", "[+service]", "[+soup]"], groups_file=groups)
    assert table[["praise", "criticism"]].T.to_dict("list") == {"service": [1, 1], "soup": [1, 0]}
    assert "no review has: 'chef'" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("g.txt", "\ufeff# Ours\r\n\r\nwaiter,staff --> service\r\n"),
        ("g.txt", "waiter => service  # front -> house\nstaff –> service"),
        ("g.csv", '"waiter, staff -> service",,\n,,\n'),
        ("g.csv", "Our groups;\nTarget ;GROUP\nwaiter;service\nstaff;service\n;\n"),
        ("g.xlsx", [["target", "group"], ["waiter, staff", "service"]]),
    ],
)
def test_groups_are_read_as_people_type_and_save_them(tmp_path, name, content):
    path = write(tmp_path / name, content) if isinstance(content, str) else write_workbook(tmp_path / name, a=content)
    assert read_groups(Table(path)) == dict.fromkeys(["service", "waiter", "staff"], "service")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("waiter -> service\nwaiter -> people", "lines 1.*2.*in both"),
        ("waiter -> service\nsoup, food", "line 2.*exactly one arrow"),
        ("service -> waiter, staff", "looks like targets"),
        ("waiter ->", "the group is missing"),
        ("waiter,service", "no arrows, and no header"),
    ],
)
def test_an_unclear_file_of_groups_is_refused(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        read_groups(Table(write(tmp_path / "groups.txt", content)))


@pytest.mark.parametrize(
    "value",
    [
        "2024-03-31",
        "2024-03-31T23:30:00-05:00",
        "31/03/2024",
        "3/31/2024 9:05",
        "31 March 2024",
        "45382",
        "1711886400",
        "03 31, 2024",
        "March 31, 2024 at 10.30.15 PM",
        "31.03.2024 10.30",
    ],
)
def test_a_date_is_read_however_it_was_saved(value):
    assert read_dates({value: 1, "": 1}, "day", None)[0] == {value: date(2024, 3, 31)}


def test_the_order_of_a_date_is_never_guessed():
    with pytest.raises(ValueError, match="dmy'` for 01 February 2024, or `date_order='mdy'` for 02 January 2024"):
        read_dates({"01/02/2024": 1}, "day", None)
    assert read_dates({"01/02/2024": 1}, "day", "mdy")[0]["01/02/2024"] == date(2024, 1, 2)
    assert read_dates({"01/02/2024": 1, "13/02/2024": 1}, "day", None)[0]["01/02/2024"] == date(2024, 2, 1)
    with pytest.raises(ValueError, match="is not dmy and"):
        read_dates({"02/13/2024": 1, "13/02/2024": 1}, "day", None)


def test_a_mistyped_date_neither_stops_a_report_nor_settles_the_order():
    counts = {"25/03/24": 99, "31/04/24": 1}
    dates, notes = read_dates(counts, "day", "dmy")
    assert dates == {"25/03/24": date(2024, 3, 25)}
    assert "'31/04/24', count as undated: 1." in notes[-1]
    with pytest.raises(ValueError, match="is ambiguous"):
        read_dates(counts, "day", None)


def test_only_a_change_beyond_chance_is_a_trend(report, tmp_path):
    # Of 50 reviews in each month: z is 4.1 for the fan, -4.1 for the lid, and 2.1 for the bed. That alone would be
    # significant, but not among several tests.
    critical = {"2024-01-10": {"fan": 10, "lid": 30, "bed": 12}, "2024-02-10": {"fan": 30, "lid": 10, "bed": 22}}
    rows = [
        review(" ".join(f"[{'-' if n < limit else '+'}{name}]" for name, limit in limits.items()), day=day)
        for day, limits in critical.items()
        for n in range(50)
    ]
    table = report([*rows, review("[-cup]", day=None)], date_column="day", period="month")

    assert dict(table.trend) == {"fan": "worse", "lid": "better", "bed": "no clear change", "cup": "too few reviews"}
    periods = {(row["period"], row["target"]): row["criticism"] for row in read_csv(tmp_path / "report.by_period.csv")}
    assert (periods["2024-01-01", "fan"], periods["2024-02-01", "fan"]) == ("10", "30")
    assert periods["(no date)", "cup"] == "1"


def test_groups_are_counted_apart_and_no_cell_is_a_formula(report, tmp_path):
    report([review("[-=1+1]", shop="@home"), review("[+=1+1]", shop="b"), review("[+lid]")], group_by="Shop")
    rows = [(row["group"], row["target"], row["praise"]) for row in read_csv(tmp_path / "report.by_group.csv")]
    assert rows[1::2] == [("'@home", "'=1+1", "0"), ("b", "'=1+1", "1"), ("(blank)", "lid", "1")]
    first = read_csv(tmp_path / "report.summary.csv")[0]
    assert (first["target"], first["spellings"]) == ("'=1+1", "'=1+1")


def test_rows_with_one_id_are_one_review(report):
    table = report([review("[+bed]", id=1), review("[-bed]", id=1), review("[+bed]", id=2)], id_column="id")
    assert list(table.loc["bed", ["reviews", "praise", "mixed"]]) == [2, 1, 1]


def test_doubtful_predictions_count_unless_skipped(report):
    rows = [review("[+bed]"), review("[-bed]")]
    rows[1]["predictions"][0]["doubtful"] = True
    assert list(report(rows).loc["bed", ["reviews", "doubtful"]]) == [2, 1]
    assert list(report(rows, skip_doubtful=True, overwrite=True).loc["bed", ["reviews", "criticism"]]) == [1, 0]


def test_a_users_own_labels_must_be_given_a_meaning(report):
    rows = ["[5bed]", "[3bed]", "[1bed]", "[2bed]"]
    with pytest.raises(ValueError, match="`praise="):
        report(rows)
    assert list(report(rows, praise="5", criticism="1,2").loc["bed", ["praise", "neutral", "criticism"]]) == [1, 1, 2]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([review("[+bed]"), {"text": "bed"}], {}, "no list named 'predictions'"),
        ([review("[+bed]") | {"text": "edited"}], {}, "is not at 0:3"),
        (["Nothing here."], {}, "no predictions to count"),
        (["[+bed]"], {"group_by": "shop"}, "no column is named 'shop'"),
        (["[+bed] 3"], {"date_column": "text"}, "not dates"),
        (["[+bed]"], {"period": "week"}, "`date_column`"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(report, tmp_path, rows, options, message):
    with pytest.raises(ValueError, match=message):
        report(rows, **options)
    assert [path.name for path in tmp_path.iterdir()] == ["in.jsonl"]


def test_an_earlier_summary_is_not_overwritten(report, tmp_path):
    write(tmp_path / "report.summary.csv", "mine")
    with pytest.raises(FileExistsError, match="`overwrite=True`"):
        report(["[+bed]"])
    assert (tmp_path / "report.summary.csv").read_text() == "mine"


@pytest.mark.parametrize(("command", "output"), [(tdbert.report, "again.html"), (tdbert.pick, "check.xlsx")])
def test_predictions_that_a_report_did_not_need_to_write_lead_to_those_in_the_folder(command, output, tmp_path):
    with pytest.raises(FileNotFoundError, match="Check the path"):
        command(tmp_path / "second.predictions.jsonl", output=tmp_path / output)
    write(tmp_path / "first.predictions.jsonl", "")
    with pytest.raises(FileNotFoundError, match=r"A report writes none .* has 'first.predictions.jsonl'\.$"):
        command(tmp_path / "second.predictions.jsonl", output=tmp_path / output)
    with pytest.raises(FileNotFoundError, match="Check the path"):
        command(tmp_path / "reviews.jsonl", output=tmp_path / output)


def test_a_run_that_was_stopped_is_named_as_the_cause(tmp_path):
    write(tmp_path / "out.jsonl.run.json", json.dumps({"format_version": 1, "complete": False}))
    with pytest.raises(FileNotFoundError, match="has not finished"):
        tdbert.report(tmp_path / "out.jsonl", output=tmp_path / "report.html")


def test_a_file_with_fewer_rows_than_its_run_wrote_says_so(report, tmp_path, capsys):
    write(tmp_path / "in.jsonl.run.json", json.dumps({"format_version": 1, "rows": 5, "complete": True}))
    report(["[+bed]"])
    assert "wrote 5 rows, but the file now has 1." in capsys.readouterr().out
