import json
import shutil
from functools import partial

import pytest
import torch
from safetensors.torch import load_file
from tiny_models import VARIANTS, make_model, without_dropout
from transformers import Trainer, TrainingArguments

import tdbert
from tdbert.data.splits import hold_out
from tdbert.training.arguments import make_arguments
from tdbert.training.epochs import shuffle
from tdbert.training.examples import make_examples
from tdbert.training.recipes import PRESETS, Preset


@pytest.fixture
def train(encoder_dir, tmp_path):
    return partial(tdbert.train, tmp_path / "out", model_name_or_path=encoder_dir, dataset_name="sample", max_steps=2)


@pytest.fixture(scope="module")
def records():
    return tdbert.load_corpus("sample")["train"].to_list()


def test_training_learns_every_label(train):
    train(max_steps=500, learning_rate=5e-3, do_predict=False, bf16=False)
    metrics = tdbert.evaluate(train.args[0], dataset_name="sample", split="train")
    assert {label: figures["recall"] > 0.8 for label, figures in metrics["per_class"].items()} == {
        "negative": True,
        "neutral": True,
        "positive": True,
    }


@pytest.mark.parametrize("variant", VARIANTS)
def test_training_starts_from_the_pretrained_weights(train, encoder_dir, variant):
    train(variant=variant, learning_rate=0.0, do_predict=False)
    pretrained, saved = (load_file(folder / "model.safetensors") for folder in (encoder_dir, train.args[0]))
    origins = {name: name.replace("encoder.", "bert.", 1) for name in saved if name.startswith("encoder.")}
    if variant != "td":
        origins["pair_dense.weight"] = "bert.pooler.dense.weight"
    assert len(origins) > 30
    assert all(torch.equal(saved[name], pretrained[origin]) for name, origin in origins.items())


def test_a_checkpoint_is_trained_further_with_its_head_unless_the_labels_differ(train, checkpoint):
    before = load_file(checkpoint / "model.safetensors")
    train(model_name_or_path=checkpoint, learning_rate=0.0)
    torch.testing.assert_close(load_file(train.args[0] / "model.safetensors"), before)

    train(model_name_or_path=checkpoint, learning_rate=0.0, variant="qa-con", overwrite=True)
    after = load_file(train.args[0] / "model.safetensors")
    assert after["classifier.weight"].shape == (3, 64)
    assert all(torch.equal(after[name], before[name]) for name in before if name.startswith("encoder."))


def test_a_finished_folder_has_its_facts_and_no_pickle_or_local_path(checkpoint):
    run = json.loads((checkpoint / "run.json").read_text())
    assert (run["seed"], run["dataset"], run["encoder"], run["variant"]) == (42, "sample", None, "td")
    assert run["versions"]["torch"].startswith(torch.__version__.partition("+")[0])
    assert run["hardware"]["processes"] == 1
    assert {path.suffix for path in checkpoint.iterdir()} <= {".json", ".md", ".py", ".safetensors"}
    assert [path.name for path in checkpoint.iterdir() if b"pytest-" in path.read_bytes()] == []


def test_the_test_split_is_scored_once_at_the_end_and_never_during_training(train, monkeypatch):
    scored = []
    original = tdbert.TargetSentimentPipeline.__call__

    def spy(self, inputs):
        inputs = list(inputs)
        scored.extend(item["text"] for item in inputs)
        return original(self, inputs)

    monkeypatch.setattr(tdbert.TargetSentimentPipeline, "__call__", spy)
    run = train(max_steps=30)
    assert scored == list(tdbert.load_corpus("sample")["test"]["text"])
    assert not any(key.startswith("eval") for entry in run["history"] for key in entry)


@pytest.mark.parametrize("flags", [{"eval_strategy": "epoch"}, {"load_best_model_at_end": True}])
def test_the_test_split_cannot_pick_the_checkpoint(train, flags):
    with pytest.raises(ValueError, match=r"`validation_fraction=0\.1`"):
        train(**flags)


def test_held_out_texts_pick_the_best_epoch(train):
    run = train(
        max_steps=-1,
        num_train_epochs=4,
        learning_rate=1e-2,
        validation_fraction=0.2,
        load_best_model_at_end=True,
        metric_for_best_model="accuracy",
        greater_is_better=False,  # The worst epoch, which is surely not simply the last.
        do_predict=False,
        bf16=False,
    )
    epochs = [entry["eval_accuracy"] for entry in run["history"] if "eval_accuracy" in entry]
    assert list(run["metrics"]) == ["validation"]
    assert run["metrics"]["validation"]["accuracy"] == min(epochs) < epochs[-1]


def test_a_repeated_text_is_held_out_whole(records):
    kept, held = hold_out(records * 2, 0.25, seed=3)
    assert len(kept) + len(held) == 2 * len(records)
    assert not {record["text"] for record in kept} & {record["text"] for record in held}
    for has_targets in (True, False):
        count = sum(bool(record["targets"]) == has_targets for record in records)
        assert sum(bool(record["targets"]) == has_targets for record in held) == 2 * round(0.25 * count)


@pytest.mark.parametrize(
    ("variant", "per_target", "count"), [("td", False, 5), ("td", True, 250), ("qa-mul", False, 250)]
)
def test_no_training_target_is_lost_to_truncation(encoder_dir, variant, per_target, count):
    model, tokenizer = make_model(encoder_dir, variant)
    text = "food room " * 125
    targets = [{"start": 5 * n, "end": 5 * n + 4, "label": ("positive", "negative")[n % 2]} for n in range(250)]
    collator = tdbert.DataCollatorForTargetClassification(tokenizer, model.config)

    rows = make_examples([{"text": text, "targets": targets}], collator, Preset({}, row_per_target=per_target))

    assert len(rows) == count
    seen = [
        (tokenizer.decode(row.inputs["input_ids"][position]), label)
        for row in rows
        for (position,), label in zip(row.targets.values(), row.labels, strict=True)
    ]
    assert seen == [("food", 2), ("room", 0)] * 125


@pytest.mark.parametrize("count", [1, 7, 64, 1003])
def test_grouping_by_length_gives_every_row_once_in_an_order_set_by_seed_and_epoch(count):
    lengths = [(37 * row) % 101 for row in range(count)]
    examples = [range(row, row + 1 + length) for row, length in enumerate(lengths)]
    first, again, later = ([row.start for row in shuffle(examples, 8, seed)] for seed in ("0 0", "0 0", "0 1"))
    assert sorted(first) == sorted(later) == list(range(count))
    assert first == again
    if count > 1000:
        assert first != later
        assert sum(8 * max(lengths[row] for row in first[i : i + 8]) for i in range(0, count, 8)) < 1.1 * sum(lengths)


@pytest.mark.parametrize("variant", VARIANTS)
def test_accumulation_in_a_plain_trainer_gives_the_gradient_of_one_batch(encoder_dir, records, tmp_path, variant):
    model, tokenizer = make_model(without_dropout(encoder_dir, tmp_path / "e"), variant, classifier_dropout=0.0)
    collator = tdbert.DataCollatorForTargetClassification(tokenizer, model.config)
    assert len({len(record["targets"]) for record in records[:16]}) > 1
    model(**collator(records[:16])).loss.backward()
    expected = {name: (weight - weight.grad).detach() for name, weight in model.named_parameters()}
    model.zero_grad()

    plain_sgd = {"optim": "sgd", "learning_rate": 1.0, "max_grad_norm": 0, "max_steps": 1}
    args = TrainingArguments(
        tmp_path / "out",
        per_device_train_batch_size=2,
        gradient_accumulation_steps=8,
        remove_unused_columns=False,
        use_cpu=True,
        **plain_sgd,
    )
    Trainer(model, args, collator, records[:16]).train()

    torch.testing.assert_close(dict(model.named_parameters()), expected, atol=1e-5, rtol=1e-4)


def test_a_plain_trainer_that_removes_the_columns_is_told_the_cure(encoder_dir, tmp_path):
    model, tokenizer = make_model(encoder_dir)
    collator = tdbert.DataCollatorForTargetClassification(tokenizer)
    with pytest.raises(ValueError, match="remove_unused_columns=False"):
        Trainer(
            model, TrainingArguments(tmp_path, use_cpu=True), collator, tdbert.load_corpus("sample")["train"]
        ).train()


def test_the_paper_preset_counts_targets_and_flags_override_it(train, records):
    run = train(preset="paper", max_steps=-1, num_train_epochs=1, do_predict=False)
    assert run["history"][-1]["step"] == -(-sum(len(record["targets"]) for record in records) // 32)
    assert (run["recipe"]["learning_rate"], run["recipe"]["num_train_epochs"]) == (2e-5, 1)


@pytest.mark.parametrize(
    ("native", "chosen", "expected"), [(True, {}, True), (False, {}, False), (True, {"bf16": False}, False)]
)
def test_bf16_comes_by_itself_only_where_it_is_native(monkeypatch, tmp_path, native, chosen, expected):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": native}, raising=False)
    chosen = {"output_dir": tmp_path, "use_cpu": True, **chosen}
    assert make_arguments(PRESETS["default"], chosen, can_validate=False).bf16 is expected


def test_conflict_is_a_fourth_class(train, data_dir):
    run = train(dataset_name="laptop", conflict=True)
    assert run["metrics"]["test"]["per_class"]["conflict"]["support"] == 16
    assert list(tdbert.pipeline(train.args[0]).model.config.id2label.items())[3] == (3, "conflict")


def test_earlier_results_are_replaced_only_when_asked(train, checkpoint):
    folder = shutil.copytree(checkpoint, train.args[0])
    (folder / "README.md").write_text("mine")
    for flags in ({}, {"resume_from_checkpoint": True}):
        with pytest.raises(FileExistsError, match="`overwrite=True`"):
            train(**flags)
    with pytest.raises(ValueError, match="restaurant"):
        train(overwrite=True, dataset_name="resturant")
    with pytest.raises(ValueError, match=r"diverged.*`learning_rate`"):
        train(overwrite=True, model_name_or_path=folder, learning_rate=1e30, max_steps=4)
    assert (folder / "model.safetensors").read_bytes() == (checkpoint / "model.safetensors").read_bytes()

    train(overwrite=True, do_predict=False)
    assert (folder / "README.md").read_text() == "mine"
    assert not (folder / "metrics.json").exists()


def test_a_resume_with_another_recipe_is_refused(train, encoders):
    train(save_steps=1)
    (train.args[0] / "run.json").unlink()
    with pytest.raises(FileExistsError, match="`resume_from_checkpoint=True`"):
        train()
    with pytest.raises(ValueError, match="seed was 42, and is now 7"):
        train(resume_from_checkpoint=True, save_steps=1, seed=7)
    with pytest.raises(ValueError, match="vocabulary"):
        train(resume_from_checkpoint=True, save_steps=1, model_name_or_path=encoders["roberta"])


def test_no_resume_costs_checkpoints_that_the_user_asked_for(train, tmp_path):
    folder = train.args[0]
    train(save_steps=1)
    (folder / "run.json").unlink()
    with pytest.raises(ValueError, match="keeping checkpoints"):
        train(resume_from_checkpoint=True)
    with pytest.raises(FileExistsError, match="unfinished run"):
        train(resume_from_checkpoint=shutil.copytree(folder / "checkpoint-1", tmp_path / "other"), save_steps=1)
    with pytest.raises(FileExistsError, match="which it starts from"):
        train(model_name_or_path=folder / "checkpoint-1", overwrite=True)

    train(save_steps=1, save_only_model=True, overwrite=True)
    (folder / "run.json").unlink()
    with pytest.raises(FileExistsError, match="save_only_model"):
        train(resume_from_checkpoint=True, save_steps=1)
    assert sorted(path.name for path in folder.glob("checkpoint-*")) == ["checkpoint-1", "checkpoint-2"]


def test_no_flag_drops_a_validation_target(train):
    flags = {"dataloader_drop_last": True, "batch_eval_metrics": True, "eval_do_concat_batches": False}
    run = train(validation_fraction=0.1, load_best_model_at_end=True, eval_steps=1, **flags)
    counts = [entry["eval_num_targets"] for entry in run["history"] if "eval_loss" in entry]
    assert counts == [run["data"]["validation"]["targets"]] * 2


@pytest.mark.parametrize(
    "name", ["optimizer.pt", "scheduler.pt", "rng_state.pth", "model.safetensors", "trainer_state.json"]
)
def test_a_checkpoint_with_a_file_cut_short_is_named_and_an_earlier_one_is_used(train, name, caplog):
    folder, options = train.args[0], {"save_steps": 1, "do_predict": False}
    train(**options)
    unbroken = load_file(folder / "model.safetensors")
    (folder / "run.json").unlink()
    damaged = folder / "checkpoint-2" / name
    damaged.write_bytes(damaged.read_bytes()[: damaged.stat().st_size // 2])
    with pytest.raises(ValueError, match=rf"checkpoint-2.{name} is missing or damaged.*`overwrite=True`"):
        train(resume_from_checkpoint=damaged.parent, **options)
    assert train(resume_from_checkpoint=True, **options)["resumed"]
    assert f"{name} is missing or damaged" in caplog.text
    torch.testing.assert_close(load_file(folder / "model.safetensors"), unbroken, atol=0, rtol=0)


def test_an_edited_card_with_the_earlier_results_is_moved_aside_by_a_new_run(train, checkpoint):
    folder = shutil.copytree(checkpoint, train.args[0])
    edited = (folder / "README.md").read_text(encoding="utf-8") + "A note of my own."
    (folder / "README.md").write_text(edited, encoding="utf-8")
    run = train(overwrite=True)
    assert (folder / "_earlier-results-1/README.md").read_text(encoding="utf-8") == edited
    assert run["fingerprint"] in (folder / "README.md").read_text(encoding="utf-8")
