"""Training in real processes: two at once, and one that is killed."""

import json
import subprocess
import sys
import time
from pathlib import Path

import torch
from launching import flags, launch_two, linux_only
from safetensors.torch import load_file
from tiny_models import make_model, without_dropout

import tdbert

TRAIN = Path(__file__).parents[2] / "train.py"
pytestmark = linux_only


def weights(folder):
    return load_file(folder / "model.safetensors")


def test_two_processes_and_accumulation_train_as_one_large_batch_and_score_each_target_once(encoder_dir, tmp_path):
    model, tokenizer = make_model(without_dropout(encoder_dir, tmp_path / "encoder"), classifier_dropout=0.0)
    model.save_pretrained(tmp_path / "start")
    tokenizer.save_pretrained(tmp_path / "start")
    shared = {"model_name_or_path": tmp_path / "start", "dataset_name": "sample", "validation_fraction": 0.1}
    shared |= {"optim": "sgd", "learning_rate": 0.1, "max_grad_norm": 0, "warmup_steps": 0, "max_steps": 3}
    shared |= {"bf16": False, "per_device_eval_batch_size": 7}

    one = tdbert.train(tmp_path / "one", per_device_train_batch_size=24, **shared)
    tdbert.train(tmp_path / "summed", per_device_train_batch_size=6, gradient_accumulation_steps=4, **shared)
    printed = launch_two(
        TRAIN, output_dir=tmp_path / "two", per_device_train_batch_size=6, gradient_accumulation_steps=2, **shared
    )

    two = json.loads((tmp_path / "two" / "run.json").read_text())
    assert two["hardware"]["processes"] == 2
    assert (weights(tmp_path / "one")["classifier.weight"] - model.classifier.weight).abs().max() > 1e-2
    for name in ("summed", "two"):
        torch.testing.assert_close(weights(tmp_path / name), weights(tmp_path / "one"), atol=1e-5, rtol=1e-4)
    assert printed.count("On the test split") == 1
    assert two["metrics"]["test"]["num_targets"] == sum(map(len, tdbert.load_corpus("sample")["test"]["targets"]))
    assert two["metrics"]["test"]["confusion_matrix"] == one["metrics"]["test"]["confusion_matrix"]
    # 49 texts do not divide over two processes, so the last batch is filled up with repeats.
    assert two["data"]["validation"]["texts"] % 2 == 1
    assert two["history"][-2]["eval_num_targets"] == two["data"]["validation"]["targets"]


def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(encoder_dir, tmp_path):
    shared = {"model_name_or_path": encoder_dir, "dataset_name": "sample", "num_train_epochs": 6, "save_steps": 30}
    shared |= {"learning_rate": 1e-3, "use_cpu": True}
    tdbert.train(tmp_path / "unbroken", **shared)

    folder = tmp_path / "killed"
    with subprocess.Popen([sys.executable, TRAIN, *flags(output_dir=folder, **shared)]) as process:
        while not (folder / "checkpoint-30" / "resume.json").exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert not (folder / "model.safetensors").exists()
    (folder / "checkpoint-120").mkdir(exist_ok=True)  # As if the kill had come while it was being written.

    assert tdbert.train(folder, resume_from_checkpoint=True, **shared)["resumed"]
    torch.testing.assert_close(weights(folder), weights(tmp_path / "unbroken"), atol=0, rtol=0)


def test_two_processes_resume_in_the_middle_of_a_later_epoch(encoder_dir, tmp_path):
    shared = {"model_name_or_path": encoder_dir, "dataset_name": "sample", "num_train_epochs": 3, "save_steps": 17}
    launch_two(TRAIN, output_dir=tmp_path / "unbroken", **shared)
    launch_two(
        TRAIN, output_dir=tmp_path / "resumed", resume_from_checkpoint=tmp_path / "unbroken" / "checkpoint-17", **shared
    )
    torch.testing.assert_close(weights(tmp_path / "resumed"), weights(tmp_path / "unbroken"), atol=0, rtol=0)


def test_no_thread_of_the_process_group_outlives_the_command(encoder_dir, tmp_path):
    script = tmp_path / "train.py"
    script.write_text(
        f"{TRAIN.read_text()}\n"
        "from pathlib import Path\n"
        "print('gloo threads:', sum('gloo' in name.read_text() for name in Path('/proc/self/task').glob('*/comm')))"
    )
    shared = {"model_name_or_path": encoder_dir, "dataset_name": "sample", "max_steps": 2}
    assert launch_two(script, output_dir=tmp_path / "model", **shared).count("gloo threads: 0") == 2
