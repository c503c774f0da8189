"""Run-ons and other headings, which must leave a record's labels true."""

import random

import pytest

from tdbert.dataset_scripts.everyday_builder import parse_line
from tdbert.dataset_scripts.variations import _HEADINGS, as_run_on, with_variations

PRAISE = "Kind staff. || staff | Kind | + | _ | specific"
COMPLAINT = "Rude staff. || staff | Rude | - | _ | specific"
MENTION = "The staff. || staff | _ | 0 | _"
MIXED = "Tea, at 3.50, was cold!! Fine jam. || Tea | cold | - | _ | specific || _ | Fine | + | _ | specific | Fine jam."


def record_of(line, heading=None):
    _, _, text, rows = parse_line(f"plain || {line}")
    return {"text": text, "targets": rows, "ignored": [], "heading": heading}


def quoted(record):
    opinions = [opinion for target in record["targets"] for opinion in target["opinions"]]
    return [tuple(record["text"][span["start"] : span["end"]] for span in (o, o["statement"])) for o in opinions]


def test_a_run_on_loses_its_capitals_and_the_punctuation_between_words():
    run_on = as_run_on(record_of(MIXED))
    assert run_on["text"] == "tea at 3.50 was cold fine jam"
    assert quoted(run_on) == [("cold", "tea at 3.50 was cold"), ("fine", "fine jam")]


@pytest.mark.parametrize("line", ["İyi çay || çay | İyi | + | _ | specific", "Tea !!! || Tea | !!! | + | _ | verdict"])
def test_there_is_no_run_on_where_a_span_could_not_follow(line):
    assert as_run_on(record_of(line)) is None


@pytest.mark.parametrize(
    "line, heading, senses",
    [
        (PRAISE, None, ["open", "positive", "negative"]),
        (COMPLAINT, None, ["open", "negative", "request", "positive"]),
        (MIXED, None, ["open", "negative", "request"]),
        (MENTION, None, ["open"]),
        ("Okay staff. || staff | Okay | 0 | _ | specific", None, ["open"]),
        ("N/A", None, ["open"]),
        (PRAISE, "Pros", ["positive"]),
        (COMPLAINT, "Cons", ["negative"]),
    ],
)
def test_a_text_gets_only_headings_under_which_its_labels_hold(line, heading, senses):
    varied = with_variations([record_of(line, heading)] * 300, random.Random(0))
    given = {record.get("heading") for record in varied}
    assert (None in given) is (heading is None)
    assert {sense for sense, headings in _HEADINGS.items() if given.intersection(headings)} == set(senses)


def test_every_record_is_kept_and_only_those_of_one_heading_are_joined():
    records = [record_of(PRAISE, "Kept?"), record_of(COMPLAINT, "Changed?"), record_of(MIXED, "Why?")] * 40
    varied = with_variations(records, random.Random(0))
    assert varied[:120] == records
    parts = {
        "Kept?": [("kind", "kind staff")],
        "Changed?": [("rude", "rude staff")],
        "Why?": [("cold", "tea at 3.50 was cold"), ("fine", "fine jam")],
    }
    # 15% of the 40 with several opinions stand alone. Then 30% of all are joined in threes, with up to 6 left over.
    assert [quoted(record) for record in varied[120:126]] == [parts["Why?"]] * 6
    assert 10 <= len(varied[126:]) <= 12
    assert all(quoted(record) == parts[record["heading"]] * 3 for record in varied[126:])
