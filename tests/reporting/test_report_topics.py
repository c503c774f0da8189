"""Topics, reasons, and the files that a report with topics writes."""

import openpyxl
import pytest
from predicted import opinions, read_csv, write_reviews
from reading import write, write_csv, write_workbook

import tdbert
from tdbert.files.sources import files_in
from tdbert.reporting import source, topics
from tdbert.reporting.topics_file import Topic, read_topics
from tdbert.reporting.wording import negation_before

pytestmark = pytest.mark.usefixtures("topic_encoder")
TOPICS = "Seats: legroom\nfood & drink: soup, wine list\n=Money: refund, overpriced\n"


@pytest.fixture
def report(tmp_path):
    def call(rows, topics=None, **options):
        rows = [opinions(row) if isinstance(row, str) else row for row in rows]
        topics = topics or write(tmp_path / "topics.txt", TOPICS)
        tdbert.report(
            write_reviews(tmp_path, rows), output=tmp_path / "r.html", topics=topics, overwrite=True, **options
        )
        return {row["topic"]: row for row in read_csv(tmp_path / "r.topics.csv")}

    return call


def test_the_users_words_win_and_a_review_counts_once_for_a_topic(report, tmp_path):
    table = report(
        [
            "[Seat|-cramped], [legroom|-poor], [soups|+hot].",
            "[seats|+soft] but [legroom|-overpriced].",
            "[|-They never sent my refunds]. [short Wine List|-dull]. [ticket|-Overpriced]",
        ]
    )
    rows = read_csv(tmp_path / "r.opinions.csv")
    assert [row["topic"] for row in rows] == [
        *["Seats"] * 2,
        "food & drink",
        *["Seats"] * 2,
        "'=Money",
        "food & drink",
        "'=Money",
    ]
    assert [rows[5][key] for key in ("row", "target", "opinion", "label", "score", "quote")] == [
        *("3", "", "They never sent my refunds", "negative", "0.9", "They never sent my refunds")
    ]
    counts = [table["Seats"][key] for key in ("reviews", "criticism", "mixed", "complaints", "effect")]
    assert counts == ["2", "1", "1", "2", ""]


def test_like_wordings_count_together_by_review_and_a_negation_never_with_its_opposite(report):
    rows = ["[seat|-cramped], [seats|-so cramped]", "[seat|-Very cramped]", "[seat|-cramped and narrow for hours]"]
    rows += ["[seat|-not comfortable]", "[seat|-wasn't very comfy]", "Not [|-comfortable] seat", "[seat|-comfortable]"]
    table = report([*rows, "[seat|-too hot]", "[seat|-too cold]", "[seat|+comfortable]"])
    reasons = table["Seats"]["criticism_reasons"].split(", ")
    assert reasons == ["cramped (3)", "not comfortable (3)", "comfortable (1)", "too hot (1)", "too cold (1)"]
    assert table["Seats"]["praise_reasons"] == "comfortable (1)"


@pytest.mark.parametrize("encoded", [8000, 60])
def test_automatic_topics_are_the_same_each_time_and_their_file_gives_them_again(
    report, tmp_path, monkeypatch, encoded
):
    monkeypatch.setattr(topics, "MAX_ENCODED", encoded)
    rows = [
        opinions(f"[{record['text'][target['start'] : target['end']]}|{'-+'[number % 2]}{record['text'][:30]}]")
        for number, record in enumerate(tdbert.load_corpus("sample")["test"])
        for target in record["targets"][:1]
    ]
    table, first = report(rows * 2, "auto"), read_csv(tmp_path / "r.opinions.csv")
    assert 8 <= len(table) <= 20 and int(table["Other"]["reviews"]) <= 0.15 * len(first)
    assert [row["topic"] for row in first[: len(rows)]] == [row["topic"] for row in first[len(rows) :]]
    for again in ("auto", tmp_path / "r.topics.txt"):
        report(rows * 2, again)
        assert read_csv(tmp_path / "r.opinions.csv") == first


def test_the_workbook_is_ready_to_send_and_a_review_stays_text(report, tmp_path):
    rows = [opinions("[|-=HYPERLINK(1) refund]", shop="Kettle", day="2024-01-05", stars="1/5")] * 6
    rows += [
        opinions("[soup|+<r>hot</r>]", shop=shop, day="2024-02-05", stars="5/5")
        for shop in ("KETTLE", "Café", "Cafe\u0301")
    ]
    report(rows * 2, group_by="shop", date_column="day", rating_column="stars")
    book = openpyxl.load_workbook(tmp_path / "r.xlsx")
    assert all(sheet.freeze_panes == "A2" and sheet.auto_filter.ref for sheet in book)
    assert not any(cell.data_type == "f" for sheet in book for row in sheet for cell in row)
    first = [cell.value for cell in book["What to do"][2]]
    assert (
        first[:3] == ["Fix 1", "=Money", 12] and first[4].startswith("-4.00 in stars") and first[-1].startswith("=HYP")
    )
    assert book["Opinions"]["D8"].value == "<r>hot</r>"
    assert {row[0].value for row in book["Topics by group"]} == {"Group", "Kettle", "Café"}
    whole = [row for row in read_csv(tmp_path / "r.by_period.csv") if row["target"] == "(all targets)"]
    assert [row["any_criticism_share"] for row in whole] == ["1.0", "0.0"]


def test_reviews_are_predicted_once_for_each_input_model_and_column(opinion_model, extractor, tmp_path, monkeypatch):
    rows = [["id", "What they said", "row"], [1, "the food was cold.", "a"], [2, "they never came back.", "b"]]
    file, runs = write_csv(tmp_path / "in.csv", rows), []
    predict = source.predict_table
    monkeypatch.setattr(source, "predict_table", lambda *args, **options: runs.append(1) or predict(*args, **options))
    for page in ("a", "b"):
        tdbert.report(file, output=tmp_path / f"{page}.html", model=opinion_model, group_by="row")
    assert len(runs) == 1 and [row["opinion"] for row in read_csv(tmp_path / "b.opinions.csv")] == [
        "cold",
        "they never came back",
    ]
    tdbert.report(write_csv(file, rows[:2]), output=tmp_path / "c.html", model=opinion_model, topics="none")
    assert len(runs) == 2 and not (tmp_path / "c.xlsx").exists()
    with pytest.raises(ValueError, match="no column is named 'stars'"):
        tdbert.report(file, output=tmp_path / "d.html", model=extractor, rating_column="stars")
    with pytest.raises(ValueError, match="holds predictions already"):
        tdbert.report(tmp_path / "a.predictions.jsonl", output=tmp_path / "d.html", model=extractor)


def test_topics_are_read_as_people_type_them(tmp_path):
    expected = [Topic("Seats", ("how they feel", "legroom")), Topic("Check-in")]
    rows = [["Topic", "Description", "Words"], ["Seats", "how they feel", "legroom"], ["Check-in", "", ""]]
    files = [
        write(tmp_path / "a.txt", "# mine\n\n- Seats (how they feel): legroom,\r\n2. Check-in\n", "utf-16"),
        write(tmp_path / "b.txt", "Seats – how they feel; legroom\nCheck-in"),
        write_csv(tmp_path / "c.csv", rows, ";"),
        write_workbook(tmp_path / "d.xlsx", topics=rows),
        write(tmp_path / "f.csv", "```csv\nTopic,Description,Words\nSeats,how they feel,legroom\nCheck-in,,\n```\n"),
        write(tmp_path / "g.md", "```\nSeats: how they feel, legroom\nCheck-in\n```"),
    ]
    assert [read_topics(file) for file in files] == [expected] * 6
    assert read_topics("seats, Wi-Fi,") == read_topics(["seats", "Wi-Fi"]) == [Topic("seats"), Topic("Wi-Fi")]
    for content, message in {
        "a: x\nb: X": "line 2: 'x' is in both",
        "a, b": "several topics",
        "#": "has 0 topics",
    }.items():
        with pytest.raises(ValueError, match=message):
            read_topics(write(tmp_path / "e.txt", content))
    with pytest.raises(FileNotFoundError):
        read_topics("topcis.txt")


def test_a_negation_is_kept_wherever_the_span_left_it(report):
    rows = [
        "[seat|-not clean]",
        "seats weren[|-'t clean]",
        "[seat|-far from clean]",
        "[seat|-clean but not soft]",
        "No [seat|-hard]",
    ]
    assert report(rows)["Seats"]["criticism_reasons"] == "not clean (3), clean but not soft (1), hard (1)"


@pytest.mark.parametrize(
    "before, negation",
    [
        ("不太", "不太"),
        ("不贵，", ""),
        ("不贵味道也还可以", ""),
        ("不错", ""),
        ("لا زحام، ", ""),
        ("not at all ", "not at all "),
    ],
)
def test_a_negation_reaches_a_few_words_and_no_further_than_a_comma_in_any_script(before, negation):
    assert negation_before(before) == negation


def test_events_that_no_two_people_tell_alike_gather_under_the_word_that_marks_them_out(report):
    events = ["the seat never reclined at all", "my seat reclined into a wall", "no seat reclines in row nine"]
    rows = [f"[seat|-{event}]" for event in events] + ["[seat|-gum was stuck under the seat]"]
    rows += ["[seat|+soft]"] * 4 + ["[seat|+it reclined as flat as a bed]"]
    seats = report(rows)["Seats"]
    assert seats["criticism_reasons"] == "… reclined … (3), gum was stuck under the seat (1)"
    assert seats["praise_reasons"] == "soft (4), it reclined as flat as a bed (1)"
    assert "…" not in report(rows[1:])["Seats"]["criticism_reasons"]  # Two reviews are too few.


def test_an_emoji_is_not_negated_and_takes_no_reason_for_its_own(report):
    rows = ["[seat|-😡]", "[seats|-😡]", "[seat|-sticky 😡]", "seat never cleaned [|-😡]"]
    assert report(rows)["Seats"]["criticism_reasons"] == "😡 (3), sticky 😡 (1)"


def test_a_users_word_wins_though_a_groups_file_renames_it_and_doubt_leaves_the_target(report, tmp_path):
    row = opinions("[legroom|-poor]")
    row["predictions"][0]["opinions"][0]["doubtful"] = True
    report([row], groups_file=write(tmp_path / "groups.txt", "legroom -> soup"), skip_doubtful=True)
    assert [(row["topic"], row["opinion"]) for row in read_csv(tmp_path / "r.opinions.csv")] == [("Seats", "")]


def test_overwriting_spares_edited_topics_the_users_workbook_and_the_input_folder(report, tmp_path):
    report(["[seat|-hard]"], "auto")
    edited = write(tmp_path / "r.topics.txt", "Mine\n" + (tmp_path / "r.topics.txt").read_text()).read_bytes()
    report(["[seat|-hard]"], "auto")
    assert (tmp_path / "r.topics.txt").read_bytes() == edited
    write(tmp_path / "r.csv", "text\nGood\n")
    assert [path.name for path in files_in(tmp_path)[0]] == ["in.jsonl", "r.csv"]
    write_workbook(tmp_path / "r.xlsx", mine=[["text"]])
    with pytest.raises(FileExistsError, match="is not from a report"):
        report(["[seat|-hard]"], "auto")


def test_a_table_of_topics_may_have_its_names_in_any_column(tmp_path):
    file = write(tmp_path / "t.csv", 'words,Topic\n"legroom,\xa0recline",Seats\n,Crew\n')
    assert read_topics(file) == [Topic("Seats", ("legroom", "recline")), Topic("Crew")]
