"""The files that a report with topics writes."""

import openpyxl
import pytest
from predicted import opinions, read_csv, write_reviews
from reading import write, write_csv, write_workbook

import tdbert
from tdbert.files.sources import files_in
from tdbert.reporting import source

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


def test_automatic_topics_are_the_same_each_time_and_their_file_gives_them_again(report, tmp_path):
    rows = [
        opinions(f"[{record['text'][target['start'] : target['end']]}|{'-+'[number % 2]}{record['text'][:30]}]")
        for number, record in enumerate(tdbert.load_corpus("sample")["test"])
        for target in record["targets"][:1]
    ]
    table, first = report(rows * 2, "auto"), read_csv(tmp_path / "r.opinions.csv")
    assert 1 < len(table) <= 20 and any(row["reason"] for row in first)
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
    assert all(sheet.freeze_panes == "A2" and sheet.auto_filter.ref for sheet in book.worksheets[1:])
    assert not any(cell.data_type == "f" for sheet in book for row in sheet for cell in row)
    first = [cell.value for cell in book["What to do"][5]]
    assert first[0].startswith("=HYP") and first[1] == 12 and book["Topics"]["A2"].value == "=Money"
    assert book["Opinions"]["D8"].value == "<r>hot</r>"
    assert {row[1].value for row in book["Groups"]} == {"Group", "Kettle", "Café"}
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
