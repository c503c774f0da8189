import random
import re

import pytest
from reading import write_jsonl

import tdbert
from tdbert.data.read_options import ReadOptions
from tdbert.data.splits import load_mixed_splits
from tdbert.dataset_scripts import mixture
from tdbert.dataset_scripts.mixture import detokenise, load_mixture
from tdbert.dataset_scripts.records import join_records


def record(marked, **extra):
    """A record from a text with its targets in braces."""
    found = [(m.start() - 2 * n, m.end() - 2 * n - 2) for n, m in enumerate(re.finditer(r"\{.*?\}", marked))]
    targets = [{"start": start, "end": end, "label": "positive", "hard": False} for start, end in found]
    return {"text": re.sub("[{}]", "", marked), "targets": targets, "ignored": [], **extra}


def words(record):
    return [record["text"][target["start"] : target["end"]].replace(" ", "") for target in record["targets"]]


def test_detokenising_gives_ordinary_text_with_the_same_targets():
    tokenised = record("It 's small , the {car /usb adapter} ( $ 5 ) didn 't fit . Good {mega -changer} - really !")
    assert detokenise(tokenised) == record(
        "It's small, the {car/usb adapter} ($5) didn't fit. Good {mega-changer} - really!"
    )


def test_targets_survive_detokenising_and_joining():
    shuffler = random.Random(0)
    pieces = ["{fan}", "{chef 's pie}", "{( x )}", "{.}", "is", ",", ".", "(", ")", "'s", "🎉", "$"]
    records = [record(" ".join(shuffler.choices(pieces, k=shuffler.randint(1, 12)))) for _ in range(200)]
    assert words(join_records(list(map(detokenise, records)))) == [word for row in records for word in words(row)]


class Rows(list):
    def to_list(self):
        return list(self)


@pytest.fixture
def small_corpora(monkeypatch):
    def products(split):
        return [record(f"Good {{{domain}}} , {split} .", domain=domain) for domain in ("home", "electronics")]

    corpora = {
        "products": {split: products(split) for split in ("train", "validation", "test")},
        "restaurant": {"train": [record("Fine {soup}.")], "test": [record("Secret {pie}.")]},
        "laptop": {"train": [record("Fast {disk}.")], "test": []},
        "restaurant16": {"train": [record("fine {soup} ."), record("secret  {pie}")], "test": []},
        "mams": {"train": [record("Held {tea}.")], "validation": [record("Held {tea}.")]},
    }
    monkeypatch.setattr(mixture, "load_corpus", lambda name, *_: {k: Rows(v) for k, v in corpora[name].items()})


def test_repeats_held_out_texts_and_the_left_out_domain_are_not_trained_on(small_corpora):
    splits = load_mixture(leave_out_domain="electronics")
    assert {split: [row["text"] for row in records] for split, records in splits.items()} == {
        "train": ["Good home, train.", "Fine soup.", "Fast disk."],
        "validation": ["Good electronics, validation."],
        "test": ["Good electronics , test ."],
    }
    with pytest.raises(ValueError, match="Choose one of: beauty, electronics"):
        load_mixture(leave_out_domain="toys")


def test_a_users_test_text_is_not_hidden_in_a_joined_review(small_corpora, tmp_path):
    file = write_jsonl(tmp_path / "test.jsonl", [record("FINE {SOUP}")])
    data = load_mixed_splits("general", {"train": None, "test": file}, False, ReadOptions(), None)
    assert [row["text"] for row in data.splits["train"]][2:] == ["Fast disk."]


def test_the_general_preset_needs_no_data_flag_and_credits_every_corpus(small_corpora, encoder_dir, tmp_path):
    run = tdbert.train(tmp_path, preset="general", model_name_or_path=encoder_dir, max_steps=1)
    assert {split: counts["texts"] for split, counts in run["data"].items()} == {"train": 4, "validation": 2, "test": 2}
    assert "end_to_end_f1" in run["metrics"]["test"]
    card = (tmp_path / "README.md").read_text()
    assert all(name in card for name in ("Xu et al. (2023)", "Pontiki et al. (2014)", "(2016)", "Jiang et al."))
    with pytest.raises(ValueError, match="`leave_out_domain` is for `preset='general'`"):
        tdbert.train(tmp_path / "other", dataset_name="sample", leave_out_domain="home")


def test_no_real_test_sentence_is_in_the_mixture(data_dir):
    trained = "\n".join(row["text"] for row in load_mixture()["train"])
    # Some of these are in the training splits of restaurant16 and mams.
    tested = [text for text in tdbert.load_corpus("restaurant")["test"]["text"] if len(text) > 40]
    assert len(tested) > 500
    assert [text for text in tested if text in trained] == []
