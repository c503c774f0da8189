"""`--extra_data`: which texts it takes, and the first stage on them."""

import json
from functools import partial
from pathlib import Path

import pytest
import torch
from launching import launch_two, linux_only
from reading import write_jsonl
from safetensors.torch import load_file
from tiny_models import make_model, without_dropout

import tdbert
from tdbert.data import extra_data
from tdbert.data.extra_data import add_extra_data
from tdbert.data.loading import Data, load_data
from tdbert.data.same_text import text_hash
from tdbert.dataset_scripts.records import text_key

LABELS = ["negative", "neutral", "positive"]
LONG = "The waiter forgot our order twice in one evening"


def record(text, label="positive", **more):
    return {"text": text, "targets": [{"start": 0, "end": 3, "label": label}], "ignored": [], **more}


def weights(folder):
    return load_file(folder / "model.safetensors")


def extra_texts(monkeypatch, corpora, names, data):
    monkeypatch.setattr(extra_data, "load_records", lambda name, *_: corpora[name])
    add_extra_data(data, names)
    return [record["text"] for record in data.extra]


@pytest.fixture
def train(encoder_dir, tmp_path):
    own = [record(f"The soup number {number} is here", LABELS[number % 3]) for number in range(12)]
    write_jsonl(tmp_path / "own.jsonl", own)
    options = {"train_file": tmp_path / "own.jsonl", "num_train_epochs": 2, "per_device_train_batch_size": 100}
    return partial(tdbert.train, model_name_or_path=encoder_dir, extra_data="sample", **options)


def test_no_text_that_the_run_has_or_that_a_corpus_holds_out_is_taken(monkeypatch):
    mams = [record(text) for text in ("New one", "MINE !", "my test", "Published test", "Its own test", LONG)]
    mams += [record("Headed", heading="Cons"), {"text": "No target", "targets": [], "ignored": []}]
    corpora = {
        "mams": {"train": mams, "test": [record("Its own test")]},
        "dining": {"train": [record("new one."), record("Another")]},
        "restaurant": {"train": [record("Not asked for")], "test": [record("published test")]},
    }
    data = Data({"train": [record("Mine")], "test": [record("My test"), record(f"Bad. {LONG}.")]}, LABELS, "restaurant")
    assert extra_texts(monkeypatch, corpora, "mams+dining", data) == ["New one", "Another"]
    assert [note.rpartition(" ")[2] for note in data.notes] == ["5.", "1."]


def test_a_translation_of_one_of_the_users_texts_is_not_taken(monkeypatch):
    corpora = {
        "mabsa-en": {"train": [record("Pie is old"), record("Tea is new")]},
        "mabsa-de": {"train": [record("Kuchen ist alt"), record("Tee ist neu")]},
    }
    data = Data({"train": [record("Mine")], "test": [record("Pie is old!")]}, LABELS)
    assert extra_texts(monkeypatch, corpora, ["mabsa-de"], data) == ["Tee ist neu"]


@pytest.mark.parametrize(("own", "extra"), [("en", "de"), ("de", "en"), ("de", "fr")])
def test_no_text_of_the_runs_corpus_is_taken_in_another_language(monkeypatch, own, extra):
    texts = {"en": ("Old pie", "New tea"), "de": ("Alter Kuchen", "Neuer Tee"), "fr": ("Tarte dure", "Thé frais")}
    corpora = {
        f"mabsa-{language}": {"train": [record(old), record(new)], "test": [record(old)]}
        for language, (old, new) in texts.items()
    }
    corpora["mams"] = {"train": [record("Unrelated")]}
    data = Data({"train": corpora[f"mabsa-{own}"]["train"][1:]}, LABELS, f"mabsa-{own}")
    assert extra_texts(monkeypatch, corpora, f"mabsa-{extra}+mams", data) == ["Unrelated"]


def test_the_real_corpora_share_texts_with_the_test_split_and_those_are_removed(data_dir):
    data = load_data(dataset_name="restaurant")
    tested = {text_key(record["text"]) for record in data.splits["test"]}
    assert tested & set(map(text_key, tdbert.load_corpus("mams")["train"]["text"]))
    add_extra_data(data, "mams+restaurant16")
    assert len(data.extra) > 4000
    assert tested.isdisjoint(text_key(record["text"]) for record in data.extra)


def test_the_run_equals_an_epoch_on_the_extra_data_and_then_a_run_on_its_own(train, encoder_dir, tmp_path):
    model, tokenizer = make_model(without_dropout(encoder_dir, tmp_path / "encoder"), classifier_dropout=0.0)
    model.save_pretrained(tmp_path / "start")
    tokenizer.save_pretrained(tmp_path / "start")
    # One batch for each epoch, so that the order of the texts does not matter.
    shared = {"model_name_or_path": tmp_path / "start", "per_device_train_batch_size": 1000, "bf16": False}
    train = partial(train, optim="sgd", learning_rate=0.5, warmup_steps=0, do_predict=False, **shared)
    train(tmp_path / "both")
    train(tmp_path / "first", extra_data=None, train_file=None, dataset_name="sample", num_train_epochs=1)
    train(tmp_path / "second", extra_data=None, model_name_or_path=tmp_path / "first")
    torch.testing.assert_close(weights(tmp_path / "both"), weights(tmp_path / "second"))


def test_the_record_and_the_card_name_the_extra_data(train, tmp_path):
    run = train(tmp_path / "out")
    sample = [record for record in tdbert.load_corpus("sample")["train"] if record["targets"]]
    texts, targets = len(sample), sum(len(record["targets"]) for record in sample)
    assert run["extra_data"] == {"corpora": ["sample"], "texts": texts, "targets": targets}
    assert run["data"] == {"train": {"texts": 12, "targets": 12}}
    card = (tmp_path / "out/README.md").read_text(encoding="utf-8")
    assert f"| extra | sample (model-labelled, not a benchmark) | {texts} | {targets} |" in card.replace("\\", "")
    assert text_hash(sample[0]["text"]) in json.loads((tmp_path / "out/trained_texts.json").read_bytes())


def test_extra_data_does_not_teach_which_words_are_targets(train, tmp_path):
    # Only the first stage has a rate above zero: the run's one step is its first of warm-up.
    options = {"extract": True, "num_train_epochs": 1, "weight_decay": 0.0, "learning_rate": 1e-2}
    train(tmp_path / "with", **options)
    train(tmp_path / "without", extra_data=None, **options)
    staged, plain = weights(tmp_path / "with"), weights(tmp_path / "without")
    moved = {name.split(".")[0] for name in plain if not torch.equal(staged[name], plain[name])}
    assert moved == {"encoder", "classifier"}


def test_it_serves_a_model_with_opinions(train, tmp_path):
    write_jsonl(tmp_path / "few.jsonl", tdbert.load_corpus("everyday")["validation"].to_list()[:20])
    run = train(tmp_path / "out", train_file=tmp_path / "few.jsonl", opinions=True)
    assert run["extra_data"]["texts"] > 400
    assert tdbert.pipeline(tmp_path / "out").model.config.opinions


@pytest.mark.parametrize("options", [{"preset": "best"}, {"lora": True}])
def test_a_resumed_run_does_not_repeat_the_first_stage(train, tmp_path, options):
    train = partial(train, save_steps=1, num_train_epochs=3, **options)
    train(tmp_path / "unbroken")
    checkpoint = tmp_path / "unbroken/checkpoint-1"
    train(tmp_path / "resumed", resume_from_checkpoint=checkpoint)
    torch.testing.assert_close(weights(tmp_path / "resumed"), weights(tmp_path / "unbroken"), atol=0, rtol=0)
    with pytest.raises(ValueError, match="extra_data was"):
        train(tmp_path / "other", resume_from_checkpoint=checkpoint, extra_data=None)


@linux_only
def test_two_processes_go_through_both_stages_as_one(train, encoder_dir, tmp_path):
    model, tokenizer = make_model(without_dropout(encoder_dir, tmp_path / "encoder"), classifier_dropout=0.0)
    model.save_pretrained(tmp_path / "start")
    tokenizer.save_pretrained(tmp_path / "start")
    shared = {**train.keywords, "model_name_or_path": tmp_path / "start", "optim": "sgd", "learning_rate": 0.1}
    shared |= {"bf16": False, "dataloader_drop_last": True}
    tdbert.train(tmp_path / "one", **shared | {"per_device_train_batch_size": 12})
    script = Path(__file__).parents[2] / "train.py"
    launch_two(script, output_dir=tmp_path / "two", **shared | {"per_device_train_batch_size": 6})
    torch.testing.assert_close(weights(tmp_path / "two"), weights(tmp_path / "one"), atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"extra_data": "more.csv"}, "repeat `train_file`"),
        ({"preset": "general"}, "has its own mixture"),
        ({"preset": "correct"}, "keeps what a model knows"),
        ({"extra_data": "laptop-arts"}, "has no train split"),
        ({"labels": "negative=bad,neutral=fine,positive=good"}, "this run has bad, fine, good"),
        ({"train_file": None, "dataset_name": "sample"}, "in this run's data already"),
    ],
)
def test_extra_data_that_cannot_be_used_is_refused(train, tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        train(tmp_path / "out", **options)
