"""From rows to spans: offsets, typed targets, and rows that repeat."""

import pytest
from reading import offsets, refusal, words, write_csv, write_jsonl

from tdbert import read_records

SOUP = "The soup was rich at noon, but the soup at night was thin."


@pytest.fixture
def table(tmp_path):
    return lambda *rows: write_csv(tmp_path / "a.csv", [["text", "target", "label", "start", "end", "id"], *rows])


def test_a_typed_target_is_a_whole_word_in_any_case_and_any_script(table):
    path = table(
        ["The price of the rice was fair.", " RICE ", "positive"], ["房间干净，早餐很差。", "早餐", "negative"]
    )
    assert offsets(read_records(path)) == [(17, 21, "positive"), (5, 7, "negative")]


def test_repeated_rows_take_the_occurrences_in_order_and_are_counted(table, caplog):
    path = table([SOUP, "soup", "positive"], [SOUP, "Soup", "negative"])
    assert offsets(read_records(path)) == [(4, 8, "positive"), (35, 39, "negative")]
    assert (
        "lines 2-3: ambiguous targets, which occur more than once in their text and have no offsets: 2" in caplog.text
    )


def test_a_single_row_takes_the_first_occurrence(table):
    assert offsets(read_records(table([SOUP, "soup", "positive"]))) == [(4, 8, "positive")]


def test_a_typed_target_leaves_alone_the_occurrence_that_offsets_name(table):
    path = table([SOUP, "soup", "negative"], [SOUP, "soup", "positive", 4, 8])
    assert offsets(read_records(path)) == [(4, 8, "positive"), (35, 39, "negative")]


def test_a_skipped_row_does_not_hand_its_occurrence_to_the_next(table):
    path = table([SOUP, "soup", ""], [SOUP, "soup", "negative"])
    assert offsets(read_records(path, skip_bad_rows=True)) == [(35, 39, "negative")]


def test_offsets_need_no_target_and_may_be_written_as_floats(table):
    assert words(read_records(table([SOUP, "", "neutral", "4.0", " 8"]))) == [("soup", "neutral")]


@pytest.mark.parametrize(
    ("start", "end", "message"),
    [
        (5, 9, "text[5:9] is 'oup ', but the target is 'soup'"),
        (4, 7, "text[4:7] is 'sou'"),
        (4, 400, "the offsets 4 to 400 mark no part"),
        (4, "", "the offsets must be whole numbers"),
        ("4.5", 8, "the offsets must be whole numbers"),
    ],
)
def test_bad_offsets_are_refused_with_the_cause_and_the_cure(table, start, end, message):
    refused = refusal(table([SOUP, "soup", "neutral", start, end]))
    assert f"line 2: {message}" in refused
    assert "counting from 0" in refused


@pytest.mark.parametrize(
    ("text", "start", "end", "flagged"),
    [
        (SOUP, 3, 7, True),
        (SOUP, 4, 7, True),
        (SOUP, 4, 8, False),
        ("(soup)", 1, 5, False),
        ("酒店早餐很差", 2, 4, False),
    ],
)
def test_offsets_alone_that_cut_a_word_are_flagged(table, caplog, text, start, end, flagged):
    read_records(table([text, "", "neutral", start, end]))
    assert ("cut through a word" in caplog.text) == flagged


def test_a_row_without_target_or_label_is_a_text_with_no_targets(table):
    records = read_records(table(["We came on Tuesday.", "", ""], ["A fan", "fan", "neutral"]))
    assert records[0] == {"text": "We came on Tuesday.", "targets": [], "ignored": []}


def test_a_row_entered_twice_counts_once(table, caplog):
    assert words(read_records(table(*[["A fan", "fan", label] for label in ("neutral", "Neutral")]))) == [
        ("fan", "neutral")
    ]
    assert "line 3: rows left out because they repeat" in caplog.text


def test_rows_that_disagree_about_a_span_are_bad_unless_an_id_tells_them_apart(table):
    path = table(["A fan", "fan", "neutral", "", "", "r1"], ["A fan", "fan", "positive", "", "", "r2"])
    assert "line 3: rows with this text label characters 2 to 5 as neutral and as positive" in refusal(path)
    assert [words([record]) for record in read_records(path, id_column="id")] == [
        [("fan", "neutral")],
        [("fan", "positive")],
    ]


def test_a_record_keeps_its_domain_groups_and_ignored_spans(tmp_path):
    record = {
        "text": "Odd lid, good keys",
        "targets": [{"start": 14, "end": 18, "label": "positive", "hard": True, "group": "g1"}],
        "ignored": [{"start": 4, "end": 7, "label": "conflict"}],
        "domain": "laptops",
    }
    path = write_jsonl(tmp_path / "a.jsonl", [record, record])
    assert read_records(path) == [record, record]
    assert words(read_records(path, conflict=True)[:1]) == [("lid", "conflict"), ("keys", "positive")]
