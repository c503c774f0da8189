"""The parts of `--preset best`: joined texts, layer-wise rates, and a first stage on other corpora."""

import json
import random
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
import torch
from launching import launch_two, linux_only
from safetensors.torch import load_file
from tiny_models import FAMILIES, make_model

import tdbert
from tdbert.dataset_scripts import mixture
from tdbert.training import first_stage, recipes, splits
from tdbert.training.joining import join_unlike
from tdbert.training.layer_rates import layers_above
from tdbert.training.rows import EpochSampler, RowCollator, even_out


def record(word, *labels):
    targets = [{"start": 0, "end": len(word), "label": label} for label in labels]
    return {"text": f"{word} here", "targets": targets, "ignored": []}


def weights(folder):
    return load_file(folder / "model.safetensors")


@pytest.fixture
def train(encoder_dir):
    return partial(tdbert.train, model_name_or_path=encoder_dir, dataset_name="sample", max_steps=2, do_predict=False)


@pytest.fixture
def own_file(tmp_path):
    file = tmp_path / "own.csv"
    file.write_text("text,target,label\ngood food,food,positive\nbad food,food,negative\nthe food,food,neutral\n")
    return {"dataset_name": None, "train_file": file}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    (folder := tmp_path / "cache").mkdir()
    monkeypatch.setattr(first_stage, "cached_assets_path", lambda *names: folder)
    return folder


@pytest.mark.parametrize("seed", range(20))
def test_joining_keeps_every_target_once_and_pairs_only_unlike_texts(seed):
    shuffler = random.Random(seed)
    labels = {f"w{n}": shuffler.choices(range(3), k=shuffler.randint(0, 2)) for n in range(shuffler.randint(1, 60))}
    joined = join_unlike([record(word, *own) for word, own in labels.items()], shuffler.random(), str(seed))
    found = Counter((r["text"][t["start"] : t["end"]], t["label"]) for r in joined for t in r["targets"])
    assert found == Counter((word, label) for word, own in labels.items() for label in own)
    groups = [r["text"].split()[::2] for r in joined]
    assert sorted(word for group in groups for word in group) == sorted(labels)
    for first, second in (group for group in groups if len(group) > 1):
        assert labels[first] and labels[second] and set(labels[first]) != set(labels[second])


def test_the_share_of_texts_that_is_joined():
    records = [record(f"w{n}", n % 2) for n in range(100)] + [record("none")] * 50
    assert len(join_unlike(records, 0.5, "1")) == 150 - 25
    assert len(join_unlike([record("a", 2)] * 10, 1, "1")) == 10


def test_each_epoch_takes_the_next_draw():
    assert even_out([[1, 2, 3], [4, 5]]) == [1, 2, 3, 4, 5, 4]
    epochs = [sorted(EpochSampler([1] * 6, 2, 0, lambda n=n: n, draws=2)) for n in range(3)]
    assert epochs == [[0, 1, 2], [3, 4, 5], [0, 1, 2]]


def test_every_epoch_has_all_targets_in_pairs_of_its_own(train, tmp_path, monkeypatch):
    rows, collate = [], RowCollator.__call__
    monkeypatch.setattr(RowCollator, "__call__", lambda self, batch: rows.extend(batch) or collate(self, batch))
    run = train(tmp_path / "out", join_fraction=0.5, max_steps=-1, num_train_epochs=2)
    epochs = rows[: len(rows) // 2], rows[len(rows) // 2 :]
    assert [sum(len(row.labels) for row in epoch) for epoch in epochs] == [run["data"]["train"]["targets"]] * 2
    assert len(epochs[0]) < 0.8 * run["data"]["train"]["texts"]
    first, second = ({tuple(row.window.inputs["input_ids"]) for row in epoch} for epoch in epochs)
    assert len(first - second) > 0.3 * len(first)


def test_a_step_shrinks_by_the_decay_with_each_layer(train, checkpoint, tmp_path):
    plain = {"model_name_or_path": checkpoint, "optim": "sgd", "learning_rate": 1.0, "max_steps": 1, "warmup_steps": 0}
    train(tmp_path / "even", weight_decay=0.0, **plain)
    train(tmp_path / "falling", weight_decay=0.0, layer_decay=0.5, **plain)
    start, even, falling = map(weights, (checkpoint, tmp_path / "even", tmp_path / "falling"))
    shares = {
        "classifier.weight": 1,
        "encoder.encoder.layer.1.output.dense.weight": 1,
        "encoder.encoder.layer.0.output.dense.weight": 0.5,
        "encoder.embeddings.word_embeddings.weight": 0.25,
    }
    moved = {name: float((falling[name] - start[name]).norm() / (even[name] - start[name]).norm()) for name in shares}
    assert moved == pytest.approx(shares, rel=1e-3)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_layers_of_each_family_are_found(encoders, family):
    model, _ = make_model(encoders[family])
    above = layers_above(model)
    assert (above[model.classifier.weight], above[model.encoder.get_input_embeddings().weight]) == (0, 2)
    assert set(above.values()) == {0, 1, 2}


def test_no_text_of_the_run_or_of_a_test_split_is_in_the_first_stage(monkeypatch):
    corpora = {
        "a": {"train": [record(word, 0) for word in ("kept", "own", "tested", "kept")], "test": []},
        "b": {"train": [record("also", 2)], "validation": [record("TESTED,", 0)]},
    }
    monkeypatch.setattr(mixture, "_load_corpora", lambda names, conflict: corpora)
    texts = [r["text"] for r in mixture.load_other_texts(["a", "b"], [record("Own", 1)])]
    assert texts == ["kept here", "also here"]


def test_the_first_stage_is_trained_once_and_the_cache_changes_nothing(train, own_file, tmp_path, capsys):
    for name in ("fresh", "cached"):
        run = train(tmp_path / name, train_first_on="Sample", **own_file)
    assert capsys.readouterr().out.count("First, an epoch on") == 1
    torch.testing.assert_close(weights(tmp_path / "cached"), weights(tmp_path / "fresh"), atol=0, rtol=0)
    assert run["recipe"]["train_first_on"] == ["sample"]
    assert "Written and labelled by a language model" in (tmp_path / "cached" / "README.md").read_text()


def test_a_run_starts_from_the_first_stage_and_keeps_its_head_only_if_that_fits(train, own_file, tmp_path, cache):
    train(tmp_path / "same", train_first_on="sample", learning_rate=0.0, **own_file)
    train(tmp_path / "other", train_first_on="sample", learning_rate=0.0, variant="qa-con", seed=2, **own_file)
    train(tmp_path / "without", learning_rate=0.0, **own_file)
    (first,) = map(load_file, cache.glob("*.safetensors"))
    torch.testing.assert_close(weights(tmp_path / "same"), first)
    name = "encoder.encoder.layer.0.output.dense.weight"
    assert torch.equal(weights(tmp_path / "other")[name], first[name])
    assert not torch.equal(weights(tmp_path / "without")[name], first[name])


def test_a_preset_adds_other_corpora_only_to_its_related_ones(train, own_file, tmp_path, monkeypatch):
    choose = partial(first_stage.choose_corpora, related=("laptop", "mams", "restaurant"))
    assert choose(None, dataset="mams") == ["laptop", "restaurant"]
    assert choose(None, dataset="twitter") == choose("None", dataset="mams") == []
    assert choose(["news, mams", "news"], dataset="twitter") == ["mams", "news"]
    monkeypatch.setitem(recipes.PRESETS, "best", replace(recipes.PRESETS["best"], related_corpora=("sample", "mams")))
    assert train(tmp_path / "own", preset="best", **own_file)["recipe"]["train_first_on"] == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"train_first_on": "laptop-arts"}, "has no train split"),
        ({"train_first_on": "lapto"}, "Did you mean 'laptop'"),
        ({"train_first_on": "sample"}, "in this run's own data"),
        ({"join_fraction": 0.5, "train_sampling_strategy": "sequential"}, "add --join_fraction 0"),
        ({"layer_decay": 0}, "--layer_decay is 0"),
        ({"join_fraction": 50}, "--join_fraction is 50"),
    ],
)
def test_bad_settings_are_refused(train, tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        train(tmp_path / "out", **options)


def test_a_first_stage_is_refused_before_a_checkpoint_or_the_mixture(train, checkpoint, tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="this checkpoint's head"):
        train(tmp_path / "out", model_name_or_path=checkpoint, train_first_on="mams")
    monkeypatch.setattr(splits, "load_mixture", lambda **_: {"train": [record("food", "positive")]})
    with pytest.raises(ValueError, match="already mixes"):
        train(tmp_path / "out", dataset_name=None, preset="general", train_first_on="products")


def test_a_resumed_run_ends_as_an_unbroken_one(train, tmp_path):
    shared = {"preset": "best", "layer_decay": 0.5, "join_fraction": 0.5, "max_steps": 50, "save_steps": 35}
    train(tmp_path / "unbroken", **shared)
    train(tmp_path / "resumed", resume_from_checkpoint=tmp_path / "unbroken" / "checkpoint-35", **shared)
    torch.testing.assert_close(weights(tmp_path / "resumed"), weights(tmp_path / "unbroken"), atol=0, rtol=0)


@linux_only
def test_all_the_parts_run_in_two_processes(encoder_dir, own_file, tmp_path):
    parts = {"train_first_on": "sample", "layer_decay": 0.5, "join_fraction": 1, "max_steps": 2}
    printed = launch_two(
        Path(__file__).parents[1] / "train.py",
        output_dir=tmp_path / "out",
        model_name_or_path=encoder_dir,
        train_file=own_file["train_file"],
        **parts,
    )
    assert printed.count("First, an epoch on") == 1
    assert json.loads((tmp_path / "out" / "run.json").read_text())["hardware"]["processes"] == 2
