"""Joined pairs, layer-wise rates and averaged weights, and `--preset best` as a whole."""

import random
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
import torch
from launching import launch_two, linux_only
from safetensors.torch import load_file
from tiny_models import FAMILIES, make_model, without_dropout
from transformers import TrainerState, TrainingArguments

import tdbert
from tdbert.training.arguments import shorten_epochs
from tdbert.training.epochs import EpochDataset
from tdbert.training.examples import join_unlike
from tdbert.training.learning_rates import layers_above
from tdbert.training.recipes import PRESETS


def record(word, *labels):
    targets = [{"start": 0, "end": len(word), "label": label} for label in labels]
    return {"text": f"{word} here", "targets": targets, "ignored": []}


def weights(folder):
    return load_file(folder / "model.safetensors")


@pytest.fixture
def train(encoder_dir):
    return partial(tdbert.train, model_name_or_path=encoder_dir, dataset_name="sample", max_steps=2, do_predict=False)


@pytest.mark.parametrize("seed", range(20))
def test_joining_keeps_every_target_once_and_pairs_only_unlike_texts(seed):
    shuffler = random.Random(seed)
    labels = {f"w{n}": shuffler.choices(range(3), k=shuffler.randint(0, 2)) for n in range(shuffler.randint(1, 60))}
    joined = join_unlike([record(word, *ids) for word, ids in labels.items()], shuffler.random(), str(seed))
    kept = Counter((r["text"][t["start"] : t["end"]], t["label"]) for r in joined for t in r["targets"])
    assert kept == Counter((word, label) for word, ids in labels.items() for label in ids)
    groups = [r["text"].split()[::2] for r in joined]
    assert sorted(word for group in groups for word in group) == sorted(labels)
    for first, second in (group for group in groups if len(group) > 1):
        assert labels[first] and labels[second] and set(labels[first]) != set(labels[second])


def test_the_share_of_texts_that_is_joined():
    records = [record(f"w{n}", n % 2) for n in range(100)] + [record("none")] * 50
    assert len(join_unlike(records, 0.5, "1")) == 150 - 25
    assert len(join_unlike([record("a", 2)] * 10, 1, "1")) == 10


def test_each_epoch_takes_the_next_draw():
    args = TrainingArguments(use_cpu=True)
    epochs, seen = EpochDataset([["a", "b"], ["c", "d"]], args), []
    for epoch in range(3):
        epochs.on_epoch_begin(args, TrainerState(epoch=epoch), None)
        seen.append(sorted(epochs))
    assert seen == [["a", "b"], ["c", "d"], ["a", "b"]]


def test_every_epoch_has_all_targets_in_pairs_of_its_own(train, tmp_path, monkeypatch):
    rows, collate = [], tdbert.DataCollatorForTargetClassification.__call__
    monkeypatch.setattr(
        tdbert.DataCollatorForTargetClassification,
        "__call__",
        lambda self, batch: rows.extend(batch) or collate(self, batch),
    )
    run = train(tmp_path / "out", join_fraction=0.5, max_steps=-1, num_train_epochs=2)
    epochs = rows[: len(rows) // 2], rows[len(rows) // 2 :]
    assert [sum(len(row.labels) for row in epoch) for epoch in epochs] == [run["data"]["train"]["targets"]] * 2
    assert len(epochs[0]) < 0.8 * run["data"]["train"]["texts"]
    first, second = ({tuple(row.inputs["input_ids"]) for row in epoch} for epoch in epochs)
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


@pytest.mark.parametrize(("steps", "ends"), [(12, [6, 9, 12]), (11, [6, 9, 11]), (4, [3, 4])])
def test_the_model_is_the_mean_of_the_last_epochs(train, tmp_path, steps, ends):
    # 532 texts in batches of 200 take three steps an epoch.
    recipe = {"per_device_train_batch_size": 200, "learning_rate": 1e-2, "max_steps": steps}
    train(tmp_path / "out", average_epochs=3, save_steps=1, **recipe)
    epochs = [weights(tmp_path / "out" / f"checkpoint-{step}") for step in ends]
    mean = {name: sum(epoch[name] for epoch in epochs) / len(ends) for name in epochs[0]}
    torch.testing.assert_close(weights(tmp_path / "out"), mean)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_layers_of_each_family_are_found(encoders, family):
    model, _ = make_model(encoders[family])
    above = layers_above(model)
    assert (above[model.classifier.weight], above[model.encoder.get_input_embeddings().weight]) == (0, 2)
    assert set(above.values()) == {0, 1, 2}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"join_fraction": 0.5, "train_sampling_strategy": "sequential"}, "add `join_fraction=0`"),
        ({"average_epochs": 0}, "`average_epochs` is 0"),
        ({"preset": "best", "validation_fraction": 0.1, "load_best_model_at_end": True}, "add `average_epochs=1`"),
        ({"layer_decay": 0}, "`layer_decay` is 0"),
        ({"join_fraction": 50}, "`join_fraction` is 50"),
    ],
)
def test_bad_settings_are_refused(train, tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        train(tmp_path / "out", **options)


@pytest.mark.parametrize(
    ("options", "steps"),
    [
        ({"max_steps": 12}, (2, 6, 7, 12)),
        ({"max_steps": 7, "validation_fraction": 0.1}, (3, 4, 7)),
        ({"max_steps": 7, "preset": "large"}, (4,)),
    ],
    ids=["whole epochs", "validation, and a last epoch cut short", "large"],
)
def test_a_run_resumed_at_any_step_ends_as_an_unbroken_one(train, tmp_path, options, steps):
    shared = {"preset": "best", "per_device_train_batch_size": 150, "save_steps": 1, **options}
    train(tmp_path / "unbroken", **shared)
    for step in steps:
        train(tmp_path / str(step), resume_from_checkpoint=tmp_path / "unbroken" / f"checkpoint-{step}", **shared)
        torch.testing.assert_close(weights(tmp_path / str(step)), weights(tmp_path / "unbroken"), atol=0, rtol=0)


@linux_only
def test_two_processes_train_as_one_with_twice_the_batch(encoder_dir, tmp_path):
    model, tokenizer = make_model(without_dropout(encoder_dir, tmp_path / "encoder"), classifier_dropout=0.0)
    model.save_pretrained(tmp_path / "start")
    tokenizer.save_pretrained(tmp_path / "start")
    shared = {"model_name_or_path": tmp_path / "start", "dataset_name": "sample", "preset": "best", "bf16": False}
    shared |= {"optim": "sgd", "learning_rate": 0.1, "max_steps": 3, "do_predict": False}
    tdbert.train(tmp_path / "one", per_device_train_batch_size=16, **shared)
    script = Path(__file__).parents[2] / "train.py"
    launch_two(script, output_dir=tmp_path / "two", per_device_train_batch_size=8, **shared)
    torch.testing.assert_close(weights(tmp_path / "two"), weights(tmp_path / "one"), atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize(("texts", "epochs"), [(1, 4), (4500, 4), (4501, 3), (6000, 3), (6001, 2), (10**6, 2)])
def test_the_default_has_fewer_epochs_for_more_texts(texts, epochs):
    assert shorten_epochs(PRESETS["default"], 4, texts) == epochs
    assert shorten_epochs(PRESETS["best"], 4, texts) == 4


@pytest.mark.parametrize(("options", "epochs"), [({}, 2), ({"num_train_epochs": 3}, 3), ({"extract": True}, 4)])
def test_a_run_is_shortened_unless_it_extracts_or_is_given_its_length(train, tmp_path, monkeypatch, options, epochs):
    # The sample has 487 training texts with targets, and 532 in all.
    monkeypatch.setitem(PRESETS, "default", replace(PRESETS["default"], min_steps=0, max_texts_seen=1000))
    train = partial(tdbert.train, **{name: value for name, value in train.keywords.items() if name != "max_steps"})
    run = train(tmp_path / "out", per_device_train_batch_size=600, **options)
    assert run["recipe"]["num_train_epochs"] == epochs
