import json
import math
import random
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers
from launching import launch_two, linux_only
from safetensors.torch import load_file
from tiny_models import FAMILIES, without_dropout

import tdbert
from tdbert.data.rated_texts import Review, Reviews
from tdbert.data.texts import profile_texts
from tdbert.files.tables import Table
from tdbert.training.language_model import AdaptationModel
from tdbert.training.masking import MaskingCollator, hold_out, tokenize_reviews
from tdbert_cli import main

QUICK = {"learning_rate": 5e-3, "bf16": False}


@pytest.fixture(scope="module")
def texts():
    return tdbert.load_corpus("sample")["train"]["text"][:160]


@pytest.fixture(scope="module")
def reviews(texts, tmp_path_factory):
    path = tmp_path_factory.mktemp("reviews") / "reviews.txt"
    path.write_text("\n".join(texts), encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def tokenizer(encoder_dir):
    return transformers.AutoTokenizer.from_pretrained(encoder_dir)


def unrated(texts):
    return [Review(text, math.nan) for text in texts]


@pytest.mark.parametrize("family", FAMILIES)
def test_the_loss_is_the_stock_models_though_only_hidden_tokens_reach_the_head(encoders, texts, family):
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoders[family])
    stock = transformers.AutoModelForMaskedLM.from_pretrained(encoders[family])
    batch = MaskingCollator(tokenizer, 0)(tokenize_reviews(unrated(texts[:6]), tokenizer, 64)[0])
    ours = AdaptationModel(stock, None).eval()(**batch)["loss"]
    del batch["ratings"]
    torch.testing.assert_close(ours, stock(**batch).loss)


def test_adapting_lowers_held_out_loss_and_its_output_goes_into_train(encoder_dir, reviews, tmp_path, capsys):
    main(
        [
            "adapt",
            str(reviews),
            f"--output_dir={tmp_path}/a",
            f"--model_name_or_path={encoder_dir}",
            "--learning_rate=5e-3",
        ]
    )
    run = json.loads((tmp_path / "a" / "adaptation.json").read_text())
    assert run["after"]["loss"] < run["before"]["loss"] - 0.5
    assert f"{run['before']['loss']:.3f} before, {run['after']['loss']:.3f} after" in capsys.readouterr().out
    assert (run["data"]["train"]["texts"], run["data"]["held_out"]["texts"], run["new_head"]) == (152, 8, False)
    assert not [path for path in (tmp_path / "a").iterdir() if path.suffix not in (".json", ".safetensors")]

    model, first = (tdbert.BertForTargetDependentQAMul.from_encoder(folder) for folder in (tmp_path / "a", encoder_dir))
    torch.testing.assert_close(model.pair_dense.weight, first.pair_dense.weight)  # The pooler is carried over.
    assert not torch.equal(*(version.encoder.embeddings.word_embeddings.weight for version in (model, first)))
    trained = tdbert.train(tmp_path / "m", model_name_or_path=tmp_path / "a", dataset_name="sample", max_steps=1)
    assert trained["metrics"]["test"]["num_targets"] > 100

    # Adapted again, it starts where it stopped: the head was saved, and the held-out masks are the same.
    again = tdbert.adapt(reviews, output_dir=tmp_path / "b", model_name_or_path=tmp_path / "a", max_steps=1)
    assert again["before"]["loss"] == pytest.approx(run["after"]["loss"], abs=1e-4)
    with pytest.raises(FileExistsError, match="finished run"):
        tdbert.adapt(reviews, output_dir=tmp_path / "a", model_name_or_path=encoder_dir)


def test_a_planted_rating_is_learnt(encoder_dir, tmp_path):
    shuffler = random.Random(0)
    rows = [(shuffler.choice(["great", "bad"]), n) for n in range(200)]
    lines = [f"{word} {word} {word} {n};{'' if n % 9 == 0 else 5 if word == 'great' else 1}" for word, n in rows]
    (tmp_path / "r.csv").write_text("\n".join(["Review;Stars", *lines]))
    options = {"text_column": "review", "rating_column": "stars", "validation_fraction": 0.2, "num_train_epochs": 6}
    run = tdbert.adapt(
        tmp_path / "r.csv", output_dir=tmp_path / "a", model_name_or_path=encoder_dir, **options, **QUICK
    )
    assert run["before"]["rating_error"] == pytest.approx(2, abs=0.1)  # The mean is about 3.
    assert run["after"]["rating_error"] < 0.7
    assert not any("rater" in name for name in load_file(tmp_path / "a" / "model.safetensors"))


@pytest.mark.parametrize(
    ("cell", "rating"),
    [
        ("4", 4),
        (" 4.5 ", 4.5),
        ("4,5", 4.5),
        ("5 Stars", 5),
        ("-1", -1),
        ("2.5E+00", 2.5),
        ("4/5", 4.0),
        ("1,000", None),
        ("good", None),
    ],
)
def test_a_rating_is_read_or_refused(tmp_path, cell, rating):
    (tmp_path / "r.tsv").write_text(f"text\tstars\nfine\t{cell}\n\t{cell}\n")
    reviews = Reviews(Table(tmp_path / "r.tsv"), rating_column="stars")
    if rating is None:
        with pytest.raises(ValueError, match=f"line 2: the rating is '{cell}'"):
            profile_texts(reviews, skip_bad_rows=False)
    else:
        assert list(reviews) == [("fine", rating)]


def test_every_token_of_a_long_text_is_in_one_row_and_no_text_is_on_both_sides(tokenizer, texts):
    documents = [" ".join(texts[:30]), *texts[:40], *(f" {text.upper()}" for text in texts[:40])]
    rows = tokenize_reviews(unrated(documents), tokenizer, 16)[0]
    expected = tokenizer(documents, add_special_tokens=False)["input_ids"]
    assert [token for row in rows for token in row.tokens[1:-1]] == [token for ids in expected for token in ids]
    for seed in range(5):
        kept, held = ({row.text_hash for row in side} for side in hold_out(rows, 0.25, seed))
        assert (len(kept), len(held), kept & held) == (31, 10, set())


def test_masks_follow_berts_shares_and_change_by_epoch_only_in_training(tokenizer, texts):
    rows = tokenize_reviews(unrated([" ".join(texts)] * 4), tokenizer, 42)[0]
    collator = MaskingCollator(tokenizer, 0)
    batch = collator(rows)
    hidden = batch["labels"] != -100
    assert set(hidden.sum(1)[batch["attention_mask"].sum(1) == 42].tolist()) == {6}  # 15% of 40.
    assert not np.isin(batch["labels"], tokenizer.all_special_ids).any()
    assert (batch["input_ids"][hidden] == tokenizer.mask_token_id).float().mean() == pytest.approx(0.8, abs=0.04)
    assert (batch["input_ids"] == batch["labels"])[hidden].float().mean() == pytest.approx(0.1, abs=0.03)

    held = [replace(row, held_out=True) for row in rows]
    first = collator(held)["labels"]
    collator.epoch = 1
    assert torch.equal(collator(held)["labels"], first)
    assert not torch.equal(collator(rows)["labels"], batch["labels"])


def test_a_resumed_run_ends_with_the_same_weights(encoder_dir, reviews, tmp_path):
    options = {"model_name_or_path": without_dropout(encoder_dir, tmp_path / "e"), "save_steps": 7, **QUICK}
    whole = tdbert.adapt(reviews, output_dir=tmp_path / "whole", **options)
    shutil.copytree(tmp_path / "whole" / "checkpoint-7", tmp_path / "cut" / "checkpoint-7")
    with pytest.raises(ValueError, match="different run: seed"):
        tdbert.adapt(reviews, output_dir=tmp_path / "cut", resume_from_checkpoint=True, seed=3, **options)
    resumed = tdbert.adapt(reviews, output_dir=tmp_path / "cut", resume_from_checkpoint=True, **options)
    assert (resumed["resumed"], resumed["before"]) == (True, whole["before"])
    torch.testing.assert_close(*(load_file(tmp_path / name / "model.safetensors") for name in ("cut", "whole")))


@linux_only
def test_two_processes_match_one(encoder_dir, texts, tmp_path):
    lines = (json.dumps({"text": text, "stars": n % 5 or None}) for n, text in enumerate(texts))
    (file := tmp_path / "r.jsonl").write_text("\n".join(lines))
    options = {"model_name_or_path": without_dropout(encoder_dir, tmp_path / "e"), "rating_column": "stars"}
    options |= {"max_steps": 4, "optim": "sgd", "learning_rate": 0.1, "bf16": False}
    launch_two("-m", "tdbert", "adapt", file, output_dir=tmp_path / "two", per_device_train_batch_size=8, **options)
    one = tdbert.adapt(file, output_dir=tmp_path / "one", **options)
    two = json.loads((tmp_path / "two" / "adaptation.json").read_text())
    assert two["hardware"]["processes"] == 2
    assert two["after"] == pytest.approx(one["after"], abs=1e-4)
    assert one["after"] != pytest.approx(one["before"], abs=1e-3)


def test_an_encoder_without_its_head_gets_a_new_one_and_a_warning(encoder_dir, tokenizer, reviews, tmp_path, caplog):
    transformers.AutoModel.from_pretrained(encoder_dir).save_pretrained(tmp_path / "bare")
    tokenizer.save_pretrained(tmp_path / "bare")
    assert tdbert.adapt(reviews, output_dir=tmp_path / "a", model_name_or_path=tmp_path / "bare", max_steps=1)[
        "new_head"
    ]
    assert "without the head" in caplog.text


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("text\none\nOne\n", "", "two different texts"),
        ("text,stars\na,5\nb,5\nc,5\n", "--rating_column stars", "two different ratings"),
        ("text\na\nb\n", "--rating_column stars", "no column is named 'stars'"),
        ("text\na\nb\n", "--model_name_or_path {checkpoint}", "Give a plain encoder"),
        ("text\na\nb\n", "--push_to_hub", "hf upload"),
        ("text\na\nb\n", "--validation_fraction 5", "less than 1"),
    ],
)
def test_bad_input_is_refused_with_its_cause(encoder_dir, checkpoint, tmp_path, content, flags, message):
    (tmp_path / "r.csv").write_text(content)
    if "--model_name_or_path" not in flags:
        flags += f" --model_name_or_path {encoder_dir}"
    command = f"adapt {tmp_path}/r.csv --output_dir {tmp_path}/a {flags}"
    with pytest.raises(SystemExit, match=message):
        main(command.format(checkpoint=checkpoint).split())


def test_what_is_left_out_is_counted_and_every_held_out_text_is_measured(encoder_dir, texts, tmp_path, capsys):
    (file := tmp_path / "r.txt").write_text("\n".join(["", "вкусно", "👍", *texts[:60]]), encoding="utf-8")
    options = {"model_name_or_path": encoder_dir, "max_steps": 1, "validation_fraction": 0.6}
    plain = tdbert.adapt(file, output_dir=tmp_path / "a", **options)
    assert plain["data"]["left_out"] == {"bad_rows": 0, "empty_rows": 1, "windows_with_no_known_word": 2}
    assert "Left out, windows with no known word: 2." in capsys.readouterr().out
    flagged = tdbert.adapt(
        file, output_dir=tmp_path / "b", dataloader_drop_last=True, prediction_loss_only=True, **options
    )
    assert flagged["before"] == plain["before"]


def test_a_run_that_diverges_saves_nothing(encoder_dir, reviews, tmp_path):
    with pytest.raises(ValueError, match="diverged"):
        tdbert.adapt(reviews, output_dir=tmp_path, model_name_or_path=encoder_dir, learning_rate=1e30, max_steps=2)
    assert not (tmp_path / "model.safetensors").exists()
