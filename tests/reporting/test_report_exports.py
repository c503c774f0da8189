"""Exports as people really have them give the right figures, and the report says what it guessed or left out."""

import html
from collections import Counter

import openpyxl
import pytest
from predicted import opinions, read_csv, write_reviews
from reading import write, write_csv

import tdbert
from tdbert.data.rating_scale import find_codes
from tdbert.data.reading_predictions import read_predictions
from tdbert.data.text_column import choose_text_column
from tdbert.files.tables import Table
from tdbert_cli import main

pytestmark = pytest.mark.usefixtures("topic_encoder")
BAD, GOOD = "[seat|-hard]", "[seat|+soft]"


@pytest.fixture
def report(tmp_path):
    """Gives the row of the one topic, with the notes that both the page and the workbook have."""

    def call(rows, **options):
        page = tmp_path / "r.html"
        tdbert.report(write_reviews(tmp_path, rows), output=page, topics="seat", overwrite=True, **options)
        shown = html.unescape(page.read_text(encoding="utf-8"))
        notes = [row[0] for row in openpyxl.load_workbook(tmp_path / "r.xlsx")["About"].values if row[0] in shown]
        return read_csv(tmp_path / "r.topics.csv")[0] | {"notes": " ".join(notes), "page": shown}

    return call


def rated(bad, good, count=20):
    """As many complaints as praises, each with its ratings in turn."""
    pairs = ((BAD, bad), (GOOD, good))
    return [opinions(text, stars=stars[n % len(stars)]) for text, stars in pairs for n in range(count)]


FIVE = dict.fromkeys(range(1, 6), 20)


@pytest.mark.parametrize(
    ("counts", "codes"),
    [
        *((FIVE | {code: 30}, {code}) for code in (99, 9, 8, -1, -9, -99, 77, 999)),
        (FIVE | {8: 5, 9: 5, 98: 3}, {8, 9, 98}),
        (FIVE | {10: 1, 44: 1, 399: 1}, {10, 44, 399}),
        (dict.fromkeys(range(1, 8), 9) | {9: 9}, {9}),
        (dict.fromkeys(range(11), 9) | {11: 20, 99: 9}, {11, 99}),
        (dict.fromkeys(range(0, 101, 3), 2) | {999: 9, -1: 3}, {999, -1}),
        *(({0: 9, 1: 9, code: 40}, {code}) for code in (9, 99)),
        ({1: 9, 2: 9, 3: 9, 9: 4}, {9}),
        (FIVE | {7: 9, -1: 2, -6: 2}, {7, -1, -6}),
        *((dict.fromkeys(scale, 9), set()) for scale in ([1], [99], [-1, 1], range(-2, 3), [1, 2, 9, 10], range(21))),
        (dict.fromkeys([20, 40, 60, 80, 100], 9), set()),
        (dict.fromkeys([0.5, 1, 2.5, 4.5, 5], 9), set()),
    ],
)
def test_values_that_lie_apart_from_the_scale_are_codes(counts, codes):
    assert find_codes(Counter(counts)) == codes


@pytest.mark.parametrize("code", [99, "99.0", 0, 6, 7, -1, 9])
def test_a_code_among_the_ratings_is_left_out_and_counted(report, code):
    found = report(rated([1, 2], [4, 5]) + rated([code], [code], 8), rating_column="stars")
    assert float(found["effect"]) == -3
    assert f"off its scale ({float(code):g}) count as unrated: 16." in found["notes"]


@pytest.mark.parametrize(
    ("bad", "good", "effect"),
    [
        ([0, 1], [4, 5], -4),
        ([1, 2], [5, 6], -4),
        ([0, 3], [9, 10], -8),
        ([1, 2], [5, 5, 8, 9], -5.25),
        ([1, "3 - Not sure"], [4, 5], -2.5),
        ([1, 2, "6 - Don't know", "Not rated"], [4, 5], -3),
    ],
)
def test_an_end_of_the_scale_stays_where_its_reviews_belong_there(report, bad, good, effect):
    assert float(report(rated(bad, good), rating_column="stars")["effect"]) == effect


def test_zero_beside_one_to_ten_goes_if_its_reviews_are_like_any_others(report):
    rows = rated([1, 2], [9, 10]) + rated([0], [0])
    assert float(report(rows, rating_column="stars")["effect"]) == -8
    assert float(report(rows, rating_column="stars", rating_scale="0 to 10")["effect"]) == -4


def dated(rows):
    return [row | {"day": f"2024-{1 + n // 28:02}-{1 + n % 28:02}"} for n, row in enumerate(rows)]


def test_a_reversed_scale_is_read_as_such(report):
    rows = dated(
        [opinions(text, stars=best + worse) for best in (1, 1, 1, 3) for text, worse in ((BAD, 2), (GOOD, 0)) * 12]
    )
    found = report(rows, rating_column="stars", date_column="day")
    assert (float(found["effect"]), float(found["cost"])) == (2, 1)
    assert "lower is read as better" in found["notes"]
    assert "the rating rose from 2.00 to 4.00 around 17 Mar 2024." in found["page"]
    found = report(rows, rating_column="stars", rating_scale="1-5")
    assert "is better where reviews complain more" in found["notes"] and not found["effect"]


@pytest.mark.parametrize("scale", [None, "5-1", "1-5"])
def test_a_rating_that_the_texts_do_not_bear_out_has_no_effects_and_is_not_called_better_or_worse(report, scale):
    rows = dated([opinions(text, stars=stars) for stars in (1, 1, 1, 5) for text in (BAD, GOOD) * 12])
    found = report(rows, rating_column="stars", date_column="day", rating_scale=scale)
    assert "bears no clear relation" in found["notes"] and not found["effect"]
    assert "; the rating rose from 1.00 to 5.00 around 17 Mar 2024." in found["page"]


@pytest.mark.parametrize(
    ("cell", "said"), [(1, "average rating is 1.0"), ("1/5", "average rating is 1.0"), ("yes", "100% say yes")]
)
def test_ratings_that_are_all_one_are_no_share_of_yes(report, cell, said):
    assert said in report(dated(rated([cell], [cell])), rating_column="stars", date_column="day")["page"]


@pytest.mark.parametrize(
    "total",
    [
        opinions("", id="Total", stars=120),
        opinions("40", id="GRAND TOTAL:", stars=3),
        opinions("", id="Average", stars=3),
        opinions("[|-Total]: 40 reviews", stars=120),
        opinions("[|0Average] rating", stars=3),
    ],
)
def test_a_spreadsheets_total_is_no_review(report, total):
    found = report([*rated([1, 2], [4, 5]), total], rating_column="stars")
    assert (float(found["effect"]), float(found["complaint_share"])) == (-3, 0.5)
    assert "totals, and are left out: 1." in found["notes"]


@pytest.mark.parametrize(
    "empty",
    [
        "",
        " ",
        "[|-N/A]",
        "[|-n.a.]",
        "[None|-.]",
        "[|-NULL]",
        "[|--]",
        "[|-#N/A]",
        "[|-#VALUE!]",
        "[|-Nothing]!",
        "[|-No] response",
        "<p></p>",
    ],
)
def test_shares_are_of_the_reviews_that_have_a_text(report, empty):
    found = report([opinions(text) for text in [BAD, GOOD, "[|0Average]", "[|-😡]", *[empty] * 6]])
    assert "Of 4 reviews, 50% have a complaint" in found["page"]
    assert "no count or share includes: 6." in found["notes"]


def test_an_answer_that_is_spelt_like_a_spreadsheets_error_is_counted(report):
    assert (
        "Of 4 reviews, 50% have a complaint"
        in report(list(map(opinions, [BAD, GOOD, "[|+Value]", "[|-Name]"])))["page"]
    )


def test_a_placeholder_is_not_predicted_on_and_keeps_its_cell(opinion_model, tmp_path):
    rows = [["liked", "disliked"], ["the food was great.", "N/A"], ["None", "too tiny."]]
    output = tmp_path / "out.jsonl"
    tdbert.predict(opinion_model, write_csv(tmp_path / "in.csv", rows), output=output, text_column=rows[0])
    found = [(row["disliked"], [each["column"] for each in row["predictions"]]) for row in read_predictions(output)]
    assert found == [("N/A", ["liked"]), ("too tiny.", ["disliked"])]


@pytest.mark.parametrize(
    ("values", "groups"),
    [
        (["NA", "", "null", "n/a", "-", None, "A", "Leeds"], {"(blank)", "A", "Leeds"}),
        (["NA", "", "null", "EU", "APAC"], {"(blank)", "NA", "EU", "APAC"}),
    ],
)
def test_missing_groups_are_one_unless_the_column_holds_codes(report, tmp_path, values, groups):
    found = report([opinions(BAD, site=value) for value in values], group_by="site")
    assert {row["group"] for row in read_csv(tmp_path / "r.by_group.csv")} == groups
    assert "'null'" in found["notes"]


LONG = BAD + " and so on" * 12


@pytest.mark.parametrize(
    ("column", "rows", "reviews"),
    [
        ("Review ID", [(1, BAD), (2, BAD), (1, BAD), (3, GOOD)], 3),
        ("id", [(1, BAD), (2, BAD), (1, BAD)], 2),
        ("review_id", [(1, BAD), (1, GOOD), (2, BAD), (2, GOOD)], 2),
        ("review_id", [(1, BAD), (2, BAD), (1, GOOD), (2, GOOD)], 4),  # Two files, each numbered from 1.
        ("id", [(1, BAD), (1, BAD), (1, GOOD)], 3),  # A product's.
        ("product_id", [(1, BAD), (1, BAD)], 2),
        ("review_id", [("5.7E+17", BAD), ("5.7E+17", GOOD), ("", BAD), ("", BAD)], 4),
        ("review_id", [("unknown", BAD), ("unknown", GOOD), (0, BAD), (0, GOOD), (7, BAD), (8, BAD)], 6),
        ("tag", [(1, LONG), (2, BAD), (3, LONG), (4, BAD)], 3),
        ("review_id", [(1, LONG), (2, LONG)], 2),
    ],
)
def test_a_review_that_an_export_repeats_counts_once(report, column, rows, reviews):
    found = report([opinions(text, **{column: value}) for value, text in rows])
    assert int(found["reviews"]) == reviews
    assert ("part of an earlier review" in found["notes"]) == (reviews < len(rows))


def test_a_repeated_row_adds_no_opinion_and_doubt_still_finds_its_target(report, tmp_path):
    rows = [opinions(text, id=number) for number, text in ((1, BAD), (1, BAD), (2, GOOD), (3, BAD))]
    rows[3]["predictions"][0]["doubtful"] = True
    report(rows, skip_doubtful=True)
    assert [(row["row"], row["opinion"]) for row in read_csv(tmp_path / "r.opinions.csv")] == [
        ("1", "hard"),
        ("3", "soft"),
    ]


def test_garbled_characters_are_shown_as_they_were_typed(report, tmp_path):
    found = report([opinions("[seat|-isnâ€™t soft]")])
    assert read_csv(tmp_path / "r.opinions.csv")[0]["quote"] == "seat isn’t soft" and "â€" not in found["page"]
    assert "garbled characters, which were repaired: 1." in found["notes"]


@pytest.mark.parametrize(
    ("heading", "reply"),
    [
        *(
            (heading, "The boiler has since been mended, as have the doors")
            for heading in ("owner_comment", "Manager's notes")
        ),
        ("Response from the owner", "The boiler has since been mended, as have the doors"),
        ("hotel_comment", "Thank you so much for your review, and do come back soon"),
        ("column c", "We're very sorry that you did not enjoy the stay"),
        ("Action taken", "The boiler has since been mended, as have the doors"),
        ("Antwort", "Der Kessel ist inzwischen repariert worden, und die Türen auch"),
        ("their comment", "The boiler has since been mended, as have the doors"),
    ],
)
@pytest.mark.parametrize("review_heading", ["comment", "Description", "Review description"])
def test_a_reply_is_never_taken_for_the_review(tmp_path, review_heading, heading, reply):
    rows = [[review_heading, heading], *([f"Cold room {n}", f"{reply} {n}. {reply}"] for n in range(5))]
    try:
        assert choose_text_column(Table(write_csv(tmp_path / "a.csv", rows))) == [review_heading]
    except ValueError as error:
        assert "`text_column`" in str(error) and heading in ("Antwort", "their comment", "Action taken")


def test_the_page_says_how_the_file_was_read_and_names_no_folder(opinion_model, tmp_path):
    rows = [["Export of Monday"], [], ["title", "Body"], ["Meh", "the food was cold."], ["a", "b", "c"]]
    tdbert.report(
        write_csv(tmp_path / "in.csv", rows), output=tmp_path / "r.html", model=opinion_model, skip_bad_rows=True
    )
    page = html.unescape((tmp_path / "r.html").read_text(encoding="utf-8"))
    about = " ".join(row[0] for row in openpyxl.load_workbook(tmp_path / "r.xlsx")["About"].values)
    for said in (page, about):
        assert "read from 'Body'. Other columns with text, which were not read: 'title'." in said
        assert (
            "in.csv, line 3: this is taken for the header" in said and "could not be read, and are left out: 1." in said
        )
        assert str(tmp_path) not in said


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"date_column": "when"}, "not dates, such as '2 days ago'"),
        ({"date_column": "day"}, "is ambiguous"),
        ({"date_column": "day", "date_order": "dmy", "since": "2025-01-01"}, "Choose a day between"),
        ({"rating_column": "when"}, "the rating is '2 days ago'"),
        ({"rating_column": "stars", "rating_scale": "10-20"}, "all outside"),
        ({"rating_column": "stars", "rating_scale": "five"}, "the worst and the best"),
        ({"group_by": "shop"}, "no column is named 'shop'"),
        ({"group_by": ["when", "shop"]}, "no column is named 'shop'.*`group_by`"),
        ({"text_column": "notes"}, "has no text in 'notes'"),
        ({"praise": "good"}, "the labels are"),
        ({"topic_model": "./nowhere"}, "no folder"),
    ],
)
def test_a_wrong_flag_is_refused_before_anything_is_predicted(opinion_model, tmp_path, monkeypatch, options, message):
    file = write(tmp_path / "in.csv", "text,when,day,stars,notes\nthe food was cold.,2 days ago,01/02/2024,4,n/a\n")
    monkeypatch.setattr("tdbert.reporting.source.predict_table", None)
    with pytest.raises(ValueError, match=message):
        tdbert.report(file, output=tmp_path / "r.html", model=opinion_model, **options)
    assert list(tmp_path.iterdir()) == [file]


@pytest.mark.parametrize("flag", ["--date_column", "--rating-column", "--topics"])
def test_a_flag_that_takes_one_value_is_not_silently_given_two(flag, capsys):
    with pytest.raises(SystemExit):
        main(["report", "in.csv", "--output", "r.html", flag, "a", f"{flag}=b"])
    assert "is given 2 times" in capsys.readouterr().err
