"""A batch too large to keep its activations is recomputed, to the same weights."""

import pytest
import torch
from safetensors.torch import load_file
from tiny_models import FAMILIES, make_model

import tdbert
from tdbert.training import activation_checkpointing


def kept_for_backward(encoder, rows):
    """Count the numbers that a forward pass keeps."""
    input_ids, sizes = torch.full((rows, 64), 7), []
    counting = torch.autograd.graph.saved_tensors_hooks(lambda kept: sizes.append(kept.numel()), lambda _: None)
    with activation_checkpointing.checkpointing_if_large(encoder, input_ids), counting:
        encoder(input_ids=input_ids)
    return sum(sizes)


@pytest.mark.parametrize("family", FAMILIES)
def test_only_a_batch_past_the_limit_keeps_less(family, encoders, monkeypatch):
    encoder = make_model(encoders[family])[0].encoder.train()
    monkeypatch.setattr(activation_checkpointing, "MAX_ACTIVATIONS", 8 * 64 * 32 * 2)
    at_limit = kept_for_backward(encoder, 8)
    assert kept_for_backward(encoder, 9) < at_limit / 3
    assert kept_for_backward(encoder, 8) == at_limit


def test_recomputing_changes_no_weight(encoder_dir, tmp_path, monkeypatch):
    def train(name):
        options = {"dataset_name": "sample", "max_steps": 3, "do_predict": False, "bf16": False}
        tdbert.train(tmp_path / name, model_name_or_path=encoder_dir, **options)
        return load_file(tmp_path / name / "model.safetensors")

    kept = train("kept")
    monkeypatch.setattr(activation_checkpointing, "MAX_ACTIVATIONS", 0)
    torch.testing.assert_close(train("recomputed"), kept, rtol=0, atol=0)
