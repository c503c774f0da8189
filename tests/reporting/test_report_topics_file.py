"""Reading and writing the file of topics and reasons."""

import pytest
from reading import write, write_csv, write_workbook

from tdbert.reporting.grouping.topics_file import ListedReason, Topic, read_topics, was_edited, write_topics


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


def test_a_table_of_topics_may_have_its_names_in_any_column(tmp_path):
    file = write(tmp_path / "t.csv", 'words,Topic\n"legroom,\xa0recline",Seats\n,Crew\n')
    assert read_topics(file) == [Topic("Seats", ("legroom", "recline")), Topic("Crew")]


def test_what_is_written_is_read_back_whatever_the_names(tmp_path):
    reasons = (
        ListedReason("Wi-Fi: slow, dear (again)", "problem", ("# of drops, 9", "太慢了")),
        ListedReason("More sockets", "request", is_ignored=True),
    )
    topics = [Topic("Name", ("a", "b c"), reasons), Topic("Food, drink: all (hot)"), Topic("Praise"), Topic("# 1")]
    write_topics(topics, tmp_path / "t.txt")
    assert read_topics(tmp_path / "t.txt") == topics and not was_edited(tmp_path / "t.txt")


def test_reasons_are_read_as_people_type_them_and_a_topic_may_be_named_like_a_kind(tmp_path):
    file = write(tmp_path / "t.txt", "Seats\n\t- Problem : Hard  seats||too firm\npraise: Soft\n  # none\nCrew")
    reasons = (ListedReason("Hard seats", "problem", ("too firm",)), ListedReason("Soft", "praise"))
    assert read_topics(file) == [Topic("Seats", (), reasons), Topic("Crew")]
    assert read_topics(write(file, " Seats\n Praise: thanks")) == [Topic("Seats"), Topic("Praise", ("thanks",))]


@pytest.mark.parametrize(
    "lines, message",
    [
        ("  problme: Hard", "line 3: 'problme: Hard' cannot be read as a reason"),
        ("  problem: | hard", "line 3: the reason's name is missing"),
        ("  praise: narrow", "listed as problem under 'Seats', and as praise under 'Seats'"),
        ("Aisles\n  problem: Narrow", "listed as problem under 'Seats', and as problem under 'Aisles'"),
        ("  problem: Hard" + " | a" * 20_001, "20,000 examples in all"),
    ],
    ids=["kind", "name", "two kinds", "two topics", "size"],
)
def test_a_mistake_in_a_reason_is_refused(tmp_path, lines, message):
    with pytest.raises(ValueError, match=message):
        read_topics(write(tmp_path / "t.txt", f"Seats\n  problem: Narrow\n{lines}"))
