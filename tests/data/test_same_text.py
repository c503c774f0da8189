"""One meaning of "the same text", wherever texts are held out, mixed or picked."""

import unicodedata

import pytest

from tdbert.data.picking import Picked, pick_texts
from tdbert.data.splits import hold_out
from tdbert.dataset_scripts.records import text_key

# Each row has the spellings of one text, and no two rows are the same text.
COPIES = [
    ["It's a good Wi-Fi.", "it ' s a GOOD wi - fi", "It\u2019s a good\u00a0WiFi!!", "It\u00b4s a good wi\u200bfi\n"],
    ["Café süß", unicodedata.normalize("NFD", "café süß"), "CAFÉ SÜSS", "\uff23\uff41\uff46é süß"],
    ["İYİ KIZ", "iyi k\u0131z"],
    ["ガス、高い。", "ｶﾞｽ 高い"],
    ["カス、高い。"],
    ["काम", "काम।"],
    ["कम"],
    ["कमी"],
    ["ดี", "ดี!"],
    ["ดู"],
    ["👍", "👍🏽", " 👍 !"],
    ["👎"],
    ["❤", "❤\ufe0f"],
    ["Food 👍", "food👍."],
    ["Food 👎"],
    [":)", ": )"],
    [":("],
    ["جيد جداً", "جيد جدا"],
    ["5 stars"],
    ["1 stars"],
]


def record(text, labelled=True):
    return {"text": text, "targets": [{"start": 0, "end": 1, "label": "positive"}] if labelled else [], "ignored": []}


def test_copies_share_a_key_and_different_texts_do_not():
    keys = [{text_key(text) for text in spellings} for spellings in COPIES]
    assert [len(shared) for shared in keys] == [1] * len(COPIES)
    assert len(set.union(*keys) - {""}) == len(COPIES)
    assert text_key(" \n") == ""


@pytest.mark.parametrize("seed", range(5))
def test_no_copy_is_on_both_sides_even_if_only_one_has_targets(seed):
    records = [record(text, labelled=text == spellings[0]) for spellings in COPIES for text in spellings]
    kept, held = ({item["text"] for item in side} for side in hold_out(records, 0.5, seed))
    assert all(kept.issuperset(spellings) != held.issuperset(spellings) for spellings in COPIES)
    assert sum(held.issuperset(spellings) for spellings in COPIES) == 10  # Half of 20.


def test_copies_of_one_text_cannot_be_split():
    with pytest.raises(ValueError, match="two different texts"):
        hold_out([record(text) for text in COPIES[0]], 0.5, 0)


def test_only_the_first_copy_of_a_text_is_picked():
    texts = [Picked(row, text, []) for row, text in enumerate((text for copies in COPIES for text in copies), 1)]
    assert [picked.text for picked in pick_texts(texts, 100, 0)] == [spellings[0] for spellings in COPIES]
