"""HTML and garbled characters in a text are read as a person sees it, and every span still slices the stored text."""

import random

import pytest
from opinion_texts import make_records
from tiny_models import make_model

import tdbert
from tdbert.modeling.markup import SeenText
from tdbert.modeling.spans import find_mentions


@pytest.mark.parametrize(
    ("stored", "seen"),
    [
        ("fish &amp; chips<br /><BR>wasn&#39;t &#x1F600;", "fish & chips\n\nwasn't 😀"),
        ('<p class="a">caf&eacute; <a href=x>&amp;quot;so&amp;quot;</a></p><!-- note -->', '\ncafé "so"\n'),
        ("&#55357;&#xDE00;<td nowrap>", "😀\n"),
        ("<style>p {}</style>g<b>oo</b>d", "good"),
        *((text, text) for text in ("a <b and c> d", "<3 it, R&D; AT&T", "<name> &copyright; 5 < 6 > 4")),
    ],
)
def test_only_real_markup_is_read_as_such(stored, seen):
    assert SeenText(stored).text == seen


@pytest.mark.parametrize(
    ("stored", "seen"),
    [
        ("I donâ€™t", "I don’t"),
        ("I don‚Äôt", "I don’t"),
        ("I donÃ¢â‚¬â„¢t", "I don’t"),
        ("I don&acirc;&euro;&trade;t", "I don’t"),
        ("I don\x92t", "I don’t"),
        ("naïve cafÃ©", "naïve café"),
        ("soâ€ it isnâ€™t", "soâ€ it isn’t"),  # The first has lost a byte.
        *((text, text) for text in ("NÃO É bom", "don’t 😡", "très “bien”")),
    ],
)
def test_garbled_characters_are_read_as_they_were_typed(stored, seen):
    assert SeenText(stored).text == seen


@pytest.mark.parametrize("wrong_encoding", ["latin-1", "sloppy-windows-1252", "macroman"])
def test_each_word_of_a_garbled_text_keeps_its_place_in_the_stored_one(wrong_encoding):
    shuffler = random.Random(0)
    for _ in range(30):
        words = ["isn’t", *shuffler.choices(["café", "“ok”", "😡", "房间", "bed", "über", "—"], k=6)]
        garbled = [word.encode().decode(wrong_encoding) for word in words]
        seen, start = SeenText(" ".join(garbled)), 0
        assert seen.text == " ".join(words)
        for word, stored_word in zip(words, garbled, strict=True):
            assert seen.stored[slice(*seen.to_stored(start, start + len(word)))] == stored_word
            start += len(word) + 1


def test_a_typed_target_matches_what_is_seen():
    text = "The <i>fish &amp; chips</i>, wait&nbsp;staff<br>amp"
    found = [find_mentions(text, target) for target in ("fish & chips", "fish &amp; chips", "wait staff", "amp", "br")]
    assert found == [[(7, 23)], [(7, 23)], [(29, 44)], [(48, 51)], []]


def with_markup(text, shuffler):
    def disguise(letter):
        tag = shuffler.choice(["<b>", "</span>", "<!-- x -->", '<a href="y">'])
        return shuffler.choices([letter, f"&#{ord(letter)};", tag + letter], [8, 1, 1])[0]

    return "".join(map(disguise, text)) + "</b>"


@pytest.mark.parametrize("passage_length", [None, 30])
def test_any_markup_gives_the_clean_texts_answers_at_offsets_that_slice_it(opinion_model, passage_length):
    classify, shuffler = tdbert.pipeline(opinion_model), random.Random(0)
    classify.model.config.passage_length = passage_length
    clean = [record["text"] for record in make_records(60, 3)]
    stored = [with_markup(text, shuffler) for text in clean]

    def answers(text, found):
        spans = [(span, span.get("target", span.get("text"))) for item in found for span in (item, *item["opinions"])]
        assert all(text[span["start"] : span["end"]] == words for span, words in spans if span["start"] is not None)
        return [(words and SeenText(words).text, span["label"]) for span, words in spans]

    for options in ({}, {"targets": ["food", "screen"]}):
        results = [list(map(answers, texts, classify(texts, **options))) for texts in (clean, stored)]
        assert results[0] == results[1] and any(results[0])
    (inside,) = classify(
        {"text": f"{clean[0] * 2}<br>", "targets": [{"start": 2 * len(clean[0]) + 1, "end": 2 * len(clean[0]) + 3}]}
    )
    assert (inside["target"], inside["label"]) == ("br", None) and inside["reason"]


def test_training_reads_the_same_tokens(encoder_dir):
    model, tokenizer = make_model(encoder_dir, extract=True)
    records = [
        {"text": text, "targets": [{"start": start, "end": end, "label": "positive"}]}
        for text, start, end in (("good fish & chips", 5, 17), ("<b>good</b> fish &amp; chips", 12, 28))
    ]
    (clean,), (marked,) = tdbert.DataCollatorForTargetClassification(tokenizer, model.config).windows_of(records)
    assert clean == marked


def test_a_search_that_would_stall_is_refused():
    with pytest.raises(ValueError, match="too often to be searched for"):
        find_mentions("a" * 400_000, "a" * 20_000)
    assert find_mentions("a " * 200_000, "a " * 10_000 + "b") == []
