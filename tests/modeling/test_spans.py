import random
import re

import pytest

from tdbert.modeling.spans import MAX_TEXT_LENGTH, check_span, check_text, find_mentions


@pytest.mark.parametrize(
    ("text", "target", "expected"),
    [
        ("The price of the rice was fair.", "rice", [(17, 21)]),
        ("Soup, SOUP and soups", "soup", [(0, 4), (6, 10)]),
        ("C++ (beta) builds fast", "C++ (beta)", [(0, 10)]),
        ("but $T$ mode hangs", "$T$ mode", [(4, 12)]),
        ("axb", "a.b", []),
        ("the battery \n life", " battery life ", [(4, 18)]),
        ("the chef's knife", "chef", [(4, 8)]),
        ("die Straße hier", "STRASSE", [(4, 10)]),
        ("ß tea", "s", []),
        ("İİ tea", "tea", [(3, 6)]),
        ("a cafe\u0301 here", "café", [(2, 7)]),
        ("a café here", "cafe\u0301", [(2, 6)]),
        ("a cafe\u0301 or a café", "cafe", []),
        ("love❤️food", "food", [(6, 10)]),
        ("房间干净，早餐很差。", "早餐", [(5, 7)]),
        ("这个iPhone很好", "iphone", [(2, 8)]),
        ("อาหารอร่อยมาก", "อาหาร", [(0, 5)]),
        ("खाना अच्छा है", "खान", []),
        ("aa a a", "a a", [(3, 6)]),
        ("some text", "  ", []),
    ],
)
def test_a_typed_target_matches_whole_words_literally_in_any_case(text, target, expected):
    assert find_mentions(text, target) == expected


def test_mentions_agree_with_a_word_by_word_comparison_on_random_texts():
    rng = random.Random(0)
    words = ["tea", "Tea", "steam", "teas", "TÉA", "téa", "straße", "STRASSE", "4tea"]
    for _ in range(500):
        text = "".join(rng.choice(words) + rng.choice([" ", ", ", "🎉", "\t", "-"]) for _ in range(rng.randint(1, 12)))
        target = rng.choice(words)
        expected = [word.span() for word in re.finditer(r"\w+", text) if word.group().casefold() == target.casefold()]
        assert find_mentions(text, target) == expected


@pytest.mark.parametrize(
    ("start", "end"), [(-1, 3), (3, 3), (4, 2), (6, 11), (0.5, 3), ("0", 3), (None, 3), (False, 3)]
)
def test_bad_offsets_are_refused_with_the_cure(start, end):
    with pytest.raises(ValueError, match=r"offsets.*first character"):
        check_span("great food", start, end)


def test_offsets_that_miss_their_target_say_what_they_mark():
    with pytest.raises(ValueError, match=r"text\[5:9\] is ' foo', but the target is 'food'"):
        check_span("great food", 5, 9, "food")


def test_whole_floats_are_offsets():
    assert [type(offset) for offset in check_span("great food", 6.0, 10.0, "food")] == [int, int]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("a" * (MAX_TEXT_LENGTH + 1), "limit is 1,000,000"), ("ab\ud83d", "character 2")],
    ids=["long", "cut"],
)
def test_a_text_that_cannot_be_read_is_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        check_text(text)
