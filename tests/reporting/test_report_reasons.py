"""What a report says of each reason, in the terminal, the workbook and the CSV files. The grouping is given."""

from datetime import date, timedelta
from types import SimpleNamespace

import openpyxl
import pandas as pd
import pytest
from predicted import opinions, read_csv, write_reviews

import tdbert
from tdbert.files.tables import Table
from tdbert.reporting import job
from tdbert.reporting.examples import choose_examples
from tdbert.reporting.grouping.grouper import Grouping
from tdbert.reporting.phrases import effect_in_words
from tdbert.reporting.reading.statements import StatementFinder
from tdbert.reporting.request import Request
from tdbert.reporting.result import Estimate, Rating
from tdbert.reporting.source import Predicted

HARD, LATE, SOFT = "[seat|-hard]", "[flight|-late]", "[seat|+soft]"


@pytest.fixture(autouse=True)
def reasons_by_wording(monkeypatch):
    """Each wording is a reason, and each target a topic."""

    def group(table, *_):
        names = table.opinion.where(table.reason_kind.notna())
        found = pd.DataFrame({"reason": names, "topic": table.spelling.fillna("Other")}).astype(object)
        reasons = found.assign(name=names, kind=table.reason_kind, is_new=False).dropna().drop_duplicates("name")
        return Grouping(found.astype("category").assign(closeness=1.0), reasons, [])

    monkeypatch.setattr(job, "group_opinions", group)
    monkeypatch.setattr(job, "Embedder", lambda name, precision: SimpleNamespace(name=name, precision=precision))


@pytest.fixture
def result(tmp_path):
    def call(rows, **options):
        table = Table(write_reviews(tmp_path, rows))
        return job.make_report(table, Predicted(table), Request(topics=[], **options))[0]

    return call


def daily(rows):
    return [row | {"day": str(date(2024, 1, 1) + timedelta(number))} for number, row in enumerate(rows)]


def test_the_terminal_the_workbook_and_the_csv_file_tell_the_same(tmp_path, capsys):
    # Hard seats are commoner, but cost one star each, and late flights four. No flight is late in the first 120 days.
    mild, costly = opinions(f"{HARD}, so {HARD}", stars=4), opinions(f"Again the {LATE}", stars=1)
    happy, silent = opinions(SOFT, stars=5), opinions("We flew.", stars=5)
    rows = daily([mild, silent, happy, silent] * 30 + [costly, mild, happy, silent] * 20)
    options = {"rating_column": "stars", "date_column": "day"}
    tdbert.report(write_reviews(tmp_path, rows), output=tmp_path / "r.html", **options)

    reasons = read_csv(tmp_path / "r.reasons.csv")
    columns = ("reason", "kind", "topic", "reviews", "share", "effect", "trend", "example")
    assert [[row[name] for name in columns] for row in reasons] == [
        ["late", "problem", "flight", "20", "0.1", "-4.0", "rising", "Again the flight late"],
        ["hard", "problem", "seat", "50", "0.25", "-1.0", "no clear change", "seat hard, so seat hard"],
        ["soft", "praise", "seat", "50", "0.25", "0.0", "no clear change", "seat soft"],
    ]
    rise = "Rose around 30 Apr 2024, from 0% of 120 reviews to 25% of 80 reviews"
    sheet = [row for row in openpyxl.load_workbook(tmp_path / "r.xlsx").worksheets[0].values if any(row)]
    assert sheet[1][0] == "200 reviews from in.jsonl: 70 with a complaint, 50 with praise."
    assert [row[:2] for row in sheet[2:4]] == [("New or rising", None), ("late", rise)]
    assert [row[0] for row in sheet[4:]] == ["Problems", "late", "hard", "What people like", "soft"]
    assert sheet[5] == ("late", 20, 0.1, "-4.0 (-4.0 to -4.0)", rise, "“Again the flight late”")
    assert sheet[0][0].startswith("Of 200 reviews, 35% have a complaint and the average rating is 4.3")
    printed = capsys.readouterr().out
    assert sheet[0][0] in printed and f"late. {rise}." in printed and "A newer model would do better." in printed
    assert "1. late: 20 reviews (10%), stars -4.0 (-4.0 to -4.0), new" in printed


def test_a_group_with_rising_complaints_is_on_the_first_sheet_and_in_the_terminal(tmp_path, capsys):
    # Halfway through, the late flights move from one shop to the other, so the total stays as it was.
    shops = "AB" * 50 + "BA" * 50
    rows = daily([opinions(text, shop=shop) for text, shop in zip([SOFT, LATE] * 100, shops, strict=True)])
    options = {"group_by": ["shop", "shop"], "date_column": "day", "since": "2024-04-10"}
    tdbert.report(write_reviews(tmp_path, rows), output=tmp_path / "r.html", **options)
    rise = ("All complaints (shop: A)", "Rose around 11 Apr 2024, from 0% of 50 reviews to 100% of 50 reviews")
    sheet = [row[:2] for row in openpyxl.load_workbook(tmp_path / "r.xlsx").worksheets[0].values if any(row)]
    assert sheet[2:5] == [("New or rising", None), rise, ("Problems", "Reviews")]
    assert "New or rising\n  {}. {}.\n\n".format(*rise) in capsys.readouterr().out


def test_a_quote_says_more_than_the_name_unless_all_the_others_are_far_off():
    said = [("Too small", "too small", 0.9)] * 30 + [("Too small", "The sleeves were far too small for me", 0.7)]
    said += [("Late", "late", 0.9), ("Late", "The crew would not tell us anything about it", 0.4)]
    table = pd.DataFrame(said, columns=["reason", "statement", "closeness"])
    table = table.assign(review=table.index, start=0, end=table.statement.str.len(), score=0.9)
    examples = choose_examples(table, pd.DataFrame({"text": table.statement}))
    assert [examples[name].quote for name in ("Too small", "Late")] == ["The sleeves were far too small for me", "late"]


def test_an_interval_that_ends_near_zero_shows_on_which_side():
    stars, yes = (Rating("r", is_share, 1, True, 0.5, None) for is_share in (False, True))
    assert effect_in_words(Estimate(-0.47, -0.91, -0.03), stars) == "-0.5 (-0.9 to -0.03)"
    assert effect_in_words(Estimate(0.0, -0.004, 0.12), yes) == "0 points (-0.4 to +12)"


def test_the_topics_that_name_nothing_to_fix_come_last(result):
    texts = ["[|-awful]"] * 4 + ["[Overall|-bad]"] * 3 + [LATE] * 2 + [HARD]
    assert [topic.name for topic in result(list(map(opinions, texts))).topics] == ["flight", "seat", "Overall", "Other"]


def test_the_headline_names_a_rising_problem_that_the_total_hides(result):
    report = result(daily([opinions(text) for text in [HARD, SOFT] * 50 + [LATE, SOFT] * 50]), date_column="day")
    assert report.headline == (
        "Of 200 reviews, 50% have a complaint and 50% have praise; there is no clear change overall, but more now "
        "say “late”."
    )


def test_a_verdict_is_a_complaint_but_no_reason_and_a_request_is_apart(result):
    rows = [opinions(text) for text in ("[app|-awful]", "Please [|-add] a dark mode. Thanks", "The <b>[app|-slow]</b>")]
    marks = ("verdict", 0, 9), ("request", 7, 22), ("specific", 0, 19)
    for row, (kind, start, end) in zip(rows, marks, strict=True):
        row["predictions"][0]["opinions"][0] |= {"kind": kind, "statement": {"start": start, "end": end}}
    report = result(rows)
    assert [(reason.name, reason.kind) for reason in report.reasons] == [("slow", "problem"), ("add", "request")]
    assert [" ".join(text.split()) for text in report.opinions.statement] == [
        "app awful",
        "add a dark mode",
        "The app slow",
    ]
    assert report.complaints == 3 and "newer model" not in " ".join(report.notes)


@pytest.mark.parametrize(
    ("text", "target", "opinion", "others", "statement"),
    [
        ("Well, not very good food. Bye", "food", "good", [], "not very good food"),
        ("cold food and rude staff", "staff", "rude", ["cold", "food"], "rude staff"),
        ("The pay is lower than elsewhere, sadly", "pay", "lower", [], "The pay is lower than elsewhere"),
        ("Nice view. Frankly, much too tiny for us", None, "tiny", ["Nice"], "Frankly, much too tiny for us"),
        ("I got the kettle. We went out. It leaks", "kettle", "leaks", [], "It leaks"),
    ],
)
def test_without_a_statement_the_words_from_target_to_opinion_are_one(text, target, opinion, others, statement):
    spans = {
        words: (text.index(words), text.index(words) + len(words)) for words in (target, opinion, *others) if words
    }
    start, end = StatementFinder(text, list(spans.values())).of(spans.get(target), spans[opinion])
    assert text[start:end] == statement


def test_the_rows_of_a_review_make_one_text_in_which_each_statement_is_found(result):
    texts = [(1, SOFT), (2, LATE), (1, f"call 202-555-0143. {HARD}"), (1, SOFT)]
    report = result([opinions(text, key=key) for key, text in texts], id_column="key")
    assert list(report.reviews.text) == ["seat soft\ncall [number]. seat hard", "flight late"]
    marked = [report.reviews.text[row.review][row.start : row.end] for row in report.opinions.itertuples()]
    assert marked == ["seat soft", "flight late", "seat hard"]


def test_several_columns_are_compared_and_each_version_with_the_one_before(result):
    late_in_40 = {"2.10": 30, "2.2": 2, "2.9": 3, "2.11": 29}
    rows = [
        opinions(LATE if number < late else HARD, version=version, rating="AB"[number % 2])
        for version, late in late_in_40.items()
        for number in range(40)
    ]
    rows += [opinions(SOFT, version="2.9.1", rating=None)]
    versions, others = result(rows, group_by=["version", "rating"]).comparisons
    assert [group.name for group in versions.groups] == ["2.2", "2.9", "2.9.1", "2.10", "2.11"]
    assert sorted(difference.text for difference in versions.differences) == [
        "In 2.10, fewer reviews say “hard”: 25% (10 of 40), against 93% (37 of 40) in 2.9",
        "In 2.10, more reviews say “late”: 75% (30 of 40), against 8% (3 of 40) in 2.9",
    ]
    pairs = {(each.group, each.against) for each in versions.pair_differences if each.reason.name == "late"}
    assert pairs == {(later, earlier) for later in ("2.10", "2.11") for earlier in ("2.2", "2.9")}
    assert [(group.name, group.reviews, group.complaints) for group in others.groups] == [
        ("A", 80, 80),
        ("B", 80, 80),
        ("(blank)", 1, 0),
    ]
    assert not others.differences


def test_a_group_is_compared_with_the_rest_unless_it_is_small(result):
    sizes = {"A": (30, 10), "B": (5, 35), "C": (5, 35), "D": (10, 0)}
    rows = [
        opinions(text, shop=shop) for shop, (late, fine) in sizes.items() for text in [LATE] * late + ["Fine"] * fine
    ]
    texts = [difference.text for difference in result(rows, group_by=["shop"]).comparisons[0].differences]
    assert texts == [
        f"In A, more reviews {what}: 75% (30 of 40), against 22% (20 of 90) in the rest"
        for what in ("have a complaint", "say “late”")
    ]


@pytest.mark.parametrize(("shops", "is_mix"), [("AAAB" * 25 + "ABBB" * 25, True), ("A" * 200, False)])
def test_a_change_that_comes_from_the_mix_of_groups_says_so(result, shops, is_mix):
    texts = [SOFT, SOFT, SOFT, LATE] * 25 + [SOFT, LATE, LATE, LATE] * 25
    rows = daily([opinions(text, shop=shop) for text, shop in zip(texts, shops, strict=True)])
    report = result(rows, group_by=["shop"], date_column="day")
    assert report.trend.direction == "rising"
    assert report.headline.endswith("mostly because the mix of “shop” changed.") == is_mix
    assert report.comparisons[0].groups[0].trend.is_clear != is_mix
    assert report.targets_by_group.trend[0] == ("no clear change" if is_mix else "worse")
