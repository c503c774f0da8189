"""The GPU check at its tiny size, and a GPU's running out of memory, which is faked."""

import gc
import json
import runpy
from pathlib import Path

import pytest
import torch
from tiny_models import make_pipeline

import tdbert
from tdbert.options import OptionError, as_flag, spelling_options

CUDA_FULL = torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")
MPS_FULL = RuntimeError("MPS backend out of memory (MPS allocated: 9.00 GB, max allowed: 9.07 GB).")
INPUT = {"text": "great food", "targets": ["food"]}


def fail(monkeypatch, error, in_training=False):
    """Make the encoder raise, either in training or outside it."""
    forward = torch.nn.Embedding.forward

    def failing(layer, ids):
        if layer.training == in_training:
            raise error
        return forward(layer, ids)

    monkeypatch.setattr(torch.nn.Embedding, "forward", failing)


def test_the_gpu_check_passes_on_a_cpu(tmp_path, capsys, request):
    main = runpy.run_path(Path(__file__).parents[2] / "benchmarks/check_gpu.py")["main"]
    gc.freeze()  # As the script does, for speed.
    request.addfinalizer(gc.unfreeze)
    status = main(["--tiny", "--output", str(tmp_path / "gpu.json")])
    results = json.loads((tmp_path / "gpu.json").read_bytes())
    assert {name: result for name, result in results.items() if result["status"] != "ok"} == {}
    assert status == 0 and capsys.readouterr().out.count("ok      ") == len(results) == 18


@pytest.mark.parametrize(
    ("error", "size", "cure"),
    [(CUDA_FULL, 32, "--batch_size 16 or less, or --device cpu"), (MPS_FULL, 1, "--device cpu")],
)
def test_a_full_gpu_in_prediction_names_the_cure(encoder_dir, monkeypatch, error, size, cure):
    classify = make_pipeline(encoder_dir)
    fail(monkeypatch, error)
    with spelling_options(as_flag), pytest.raises(OptionError) as caught:
        classify(INPUT, batch_size=size)
    assert str(caught.value) == f"The GPU ran out of memory. Try {cure}."
    assert isinstance(caught.value, torch.OutOfMemoryError)


def test_another_fault_is_not_taken_for_a_full_gpu(encoder_dir, monkeypatch):
    classify = make_pipeline(encoder_dir)
    fail(monkeypatch, RuntimeError("CUDA error: an illegal memory access was encountered"))
    with pytest.raises(RuntimeError, match="illegal memory access"):
        classify(INPUT)


@pytest.mark.parametrize(
    ("error", "in_training", "cure"),
    [
        (CUDA_FULL, True, "--per_device_train_batch_size 10 with --gradient_accumulation_steps 2"),
        (MPS_FULL, False, "--per_device_eval_batch_size 16 or less"),
    ],
)
def test_a_full_gpu_in_training_names_the_cure(encoder_dir, tmp_path, monkeypatch, error, in_training, cure):
    fail(monkeypatch, error, in_training)
    with spelling_options(as_flag), pytest.raises(OptionError, match=f"ran out of memory. Try {cure}"):
        tdbert.train(
            tmp_path, model_name_or_path=encoder_dir, dataset_name="sample", max_steps=1, validation_fraction=0.1
        )


def test_training_and_prediction_go_without_cudnn_attention(encoder_dir, tmp_path, monkeypatch):
    attend, was_enabled = torch.nn.functional.scaled_dot_product_attention, set()

    def watched(*args, **kwargs):
        was_enabled.add((torch.is_grad_enabled(), torch.backends.cuda.cudnn_sdp_enabled()))
        return attend(*args, **kwargs)

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", watched)
    tdbert.train(tmp_path, model_name_or_path=encoder_dir, dataset_name="sample", max_steps=1)
    assert was_enabled == {(True, False), (False, False)}
    assert torch.backends.cuda.cudnn_sdp_enabled()
