"""Each builder on a tiny file in its format."""

import json

import datasets
import pytest

from tdbert.dataset_scripts.corpora import CORPORA, load_corpus


@pytest.fixture
def build(tmp_path, monkeypatch):
    """Put `content` in every file of a corpus, and give its test records."""
    monkeypatch.setenv("TDBERT_DATA_DIR", str(tmp_path))

    def build(name, content, conflict=False):
        for file in (file for files in CORPORA[name].files.values() for file in files):
            (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / file).write_text(content, encoding="utf-8")
        return load_corpus(name, conflict)["test"].to_list()

    return build


def spans(record):
    return [(record["text"][target["start"] : target["end"]], target["label"]) for target in record["targets"]]


SEMEVAL_2014 = """<sentences>
<sentence id="1"><text> Odd lid &amp; good keys</text><aspectTerms>
  <aspectTerm term="keys" polarity="positive" from="16" to="20"/>
  <aspectTerm term="lid" polarity="conflict" from="5" to="8"/>
</aspectTerms></sentence>
<sentence id="2"><text>It came on Monday.</text></sentence>
</sentences>"""


def test_conflict_is_ignored_in_a_three_way_task_but_still_makes_the_text_hard(build):
    assert build("laptop", SEMEVAL_2014) == [
        {
            "text": " Odd lid & good keys",
            "targets": [{"start": 16, "end": 20, "label": "positive", "hard": True}],
            "ignored": [{"start": 5, "end": 8, "label": "conflict"}],
        },
        {"text": "It came on Monday.", "targets": [], "ignored": []},
    ]


def test_conflict_is_a_target_in_a_four_way_task_and_targets_are_in_text_order(build):
    record = build("laptop", SEMEVAL_2014, conflict=True)[0]
    assert (spans(record), record["ignored"]) == ([("lid", "conflict"), ("keys", "positive")], [])


def test_semeval_2016_gives_one_target_per_span_and_none_for_null(build):
    xml = """<Reviews><Review><sentences><sentence><text>Fine pie, dear; nice tea</text><Opinions>
    <Opinion target="pie" polarity="positive" from="5" to="8"/>
    <Opinion target="pie" polarity="negative" from="5" to="8"/>
    <Opinion target="pie" polarity="positive" from="5" to="8"/>
    <Opinion target="tea" polarity="positive" from="21" to="24"/>
    <Opinion target="tea" polarity="positive" from="21" to="24"/>
    <Opinion target="NULL" polarity="neutral" from="0" to="0"/>
    </Opinions></sentence></sentences></Review></Reviews>"""
    assert spans(build("restaurant16", xml, conflict=True)[0]) == [("pie", "conflict"), ("tea", "positive")]


def test_a_tweet_with_two_markers_is_one_target_and_repeated_tweets_are_kept(build):
    records = build("twitter", "oh $T$ , why $T$ ?\nold bus\n-1\n" * 2)
    assert [record["text"] for record in records] == ["oh old bus , why old bus ?"] * 2
    assert records[0]["targets"] == [{"start": 3, "end": 10, "label": "negative", "hard": False}]


def test_arts_trusts_the_offsets_and_keeps_the_group(build, caplog):
    row = {"sentence": "A dim lamp", "term": "lmap", "polarity": "negative", "id": "7_0", "from": 6, "to": 10}
    [record] = build("laptop-arts", json.dumps({"7_0_adv1": row}))
    assert record["targets"] == [{"start": 6, "end": 10, "label": "negative", "hard": False, "group": "7_0"}]
    assert "in 1 records the term differs" in caplog.text


def test_news_polarities_2_4_and_6_are_negative_neutral_and_positive(build):
    targets = [{"from": start, "to": start + 2, "polarity": value} for start, value in [(0, 2.0), (3, 4.0), (6, 6.0)]]
    [record] = build("news", json.dumps({"sentence_normalized": "Al Bo Cy", "targets": targets}))
    assert spans(record) == [("Al", "negative"), ("Bo", "neutral"), ("Cy", "positive")]


def test_dmaste_word_indices_become_characters(build):
    triplets = "[([1, 3], [0], 'POS'), ([-1], [0], 'NEG'), ([6], [5], 'NEG'), ([6], [7], 'NEU')]"
    records = build("products", f"Soft dark blue wool , odd zip though####{triplets}####Clothing\n", conflict=True)
    assert spans(records[0]) == [("dark blue wool", "positive"), ("zip", "conflict")]
    assert [record["domain"] for record in records] == ["beauty", "electronics", "fashion", "home"]


def test_a_changed_file_is_read_again_and_flagged_as_not_the_published_one(build, caplog):
    assert spans(build("twitter", "$T$ rocks\nAda\n1\n")[0]) == [("Ada", "positive")]
    assert spans(build("twitter", "$T$ rocks\nAda\n0\n")[0]) == [("Ada", "neutral")]
    assert "is not the published file" in caplog.text


def test_a_file_in_another_format_is_named(build):
    with pytest.raises(ValueError, match=r"train\.jsonl is not in this corpus's format"):
        build("news", "<html>Not found</html>")


def test_the_sample_needs_no_files_shows_no_progress_and_is_no_benchmark(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("TDBERT_DATA_DIR", str(tmp_path))
    bars = datasets.is_progress_bar_enabled()
    sample = load_corpus("sample")
    assert list(sample) == ["train", "test"]
    assert list(sample["train"][0]) == ["text", "targets", "ignored", "domain"]
    assert capfd.readouterr() == ("", "")
    assert datasets.is_progress_bar_enabled() == bars
    assert not CORPORA["sample"].is_benchmark
    assert "model-labelled" in CORPORA["sample"].description.lower()


def test_a_misspelt_corpus_gets_the_nearest_name_and_the_list():
    with pytest.raises(ValueError, match=r"Did you mean restaurant\?.*sample, everyday, .*laptop, restaurant"):
        load_corpus("resturant")
