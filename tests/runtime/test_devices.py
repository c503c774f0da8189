"""Several GPUs, as far as a CPU can stand in for them."""

import math
import runpy
from pathlib import Path

import pytest
import torch
import transformers
from tiny_models import make_model

import tdbert


@pytest.fixture
def two_gpus(monkeypatch):
    monkeypatch.setattr(transformers.TrainingArguments, "n_gpu", property(lambda self: 2))
    monkeypatch.setattr(torch.nn.DataParallel, "__init__", lambda *_: pytest.fail("DataParallel was used"))


def test_under_a_launcher_the_model_goes_to_the_device_that_was_asked_for(checkpoint, monkeypatch):
    monkeypatch.setattr(torch.distributed, "is_initialized", lambda: True)
    model, tokenizer = make_model(checkpoint)
    classify = tdbert.TargetSentimentPipeline(model=model, tokenizer=tokenizer, device=torch.device("meta"))
    assert (classify.device.type, {weight.device.type for weight in model.parameters()}) == ("meta", {"meta"})


def test_without_a_launcher_training_keeps_to_one_gpu_and_its_batch(encoder_dir, tmp_path, two_gpus, caplog):
    run = tdbert.train(tmp_path, model_name_or_path=encoder_dir, dataset_name="sample", num_train_epochs=1)
    texts = sum(map(bool, tdbert.load_corpus("sample")["train"]["targets"]))
    assert run["history"][-1]["step"] == math.ceil(texts / 20)
    assert "one of 2 GPUs" in caplog.text


def test_the_plain_trainers_example_keeps_to_one_gpu(encoder_dir, tmp_path, two_gpus):
    runpy.run_path(Path(__file__).parents[2] / "examples/plain_trainer.py")["main"](str(tmp_path), str(encoder_dir))
    assert (tmp_path / "model.safetensors").exists()


def test_a_batch_that_data_parallel_has_split_is_refused_with_the_cure(encoder_dir):
    model, tokenizer = make_model(encoder_dir)
    batch = tdbert.DataCollatorForTargetClassification(tokenizer)([tdbert.load_corpus("sample")["train"][0]])
    with pytest.raises(ValueError, match="accelerate launch"):
        model._replicate_for_data_parallel()(**batch)
