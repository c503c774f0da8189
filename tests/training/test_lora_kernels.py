"""LoRA's faster passes on a CPU, against the formula that they stand for."""

import pytest
import torch
from safetensors.torch import load_file
from tiny_models import make_model
from transformers import TrainingArguments

import tdbert
from tdbert.runtime.devices import has_native_bf16, is_x86
from tdbert.training import lora

pytestmark = pytest.mark.skipif(not is_x86(), reason="These passes are for Intel and AMD processors.")


def lora_layers(encoder, folder, **kind):
    model = make_model(encoder)[0].train()
    lora.add_lora(model, 2, TrainingArguments(folder, use_cpu=True, bf16=kind.pop("bf16", False)), **kind)
    layers = [module for module in model.modules() if hasattr(module, "lora_A")]
    assert layers and all("forward" in vars(layer) for layer in layers)
    torch.manual_seed(0)
    for layer in layers:
        layer.lora_B.default.weight.data.normal_(std=0.1)
    return layers


def formula(layer, inputs):
    frozen, down, up = layer.base_layer, layer.lora_A.default.weight, layer.lora_B.default.weight
    return torch.nn.functional.linear(inputs, frozen.weight + up @ down, frozen.bias)


@pytest.mark.parametrize("family", ["bert", "modernbert"])
@pytest.mark.parametrize("kind", [["bf16"], ["int8"], ["bf16", "int8"]], ids="+".join)
def test_a_layer_gives_the_values_and_gradients_of_its_formula(encoders, family, kind, tmp_path):
    if "bf16" in kind and not has_native_bf16(on_cpu=True):
        pytest.skip("The processor has no bf16.")
    for layer in lora_layers(encoders[family], tmp_path, **dict.fromkeys(kind, True)):
        inputs = torch.randn(3, 5, layer.in_features, requires_grad=True)
        expected = formula(layer, inputs)
        with torch.autocast("cpu", enabled="bf16" in kind):
            actual = layer(inputs)
        pull, wrt = torch.randn_like(expected), (inputs, layer.lora_A.default.weight, layer.lora_B.default.weight)
        results = [(output, *torch.autograd.grad((output * pull).sum(), wrt)) for output in (actual, expected)]
        assert all((ours - true).norm() < 0.02 * true.norm() for ours, true in zip(*results, strict=True))


def test_int8_keeps_small_features_beside_a_large_one_and_scores_unrounded(encoder_dir, tmp_path):
    layer = lora_layers(encoder_dir, tmp_path, int8=True)[0]
    inputs = torch.randn(4, layer.in_features)
    inputs[0] = 0  # As the gradient of padding is.
    large = torch.zeros_like(inputs).index_fill(1, torch.tensor([3]), 500)
    error = layer(inputs + large) - formula(layer, inputs + large)
    assert 0 < error.norm() < 0.02 * formula(layer, inputs).norm()
    assert torch.allclose(layer.eval()(inputs), formula(layer, inputs), atol=1e-5)


def test_an_int8_run_learns_what_a_plain_one_does(encoder_dir, tmp_path):
    options = {"model_name_or_path": encoder_dir, "dataset_name": "sample", "max_steps": 4, "do_predict": False}
    updates = []
    for int8 in (False, True):
        folder = tmp_path / str(int8)
        run = tdbert.train(folder, lora=not int8 or None, lora_int8=int8, bf16=False, **options)
        assert (run["recipe"]["lora_rank"], run["recipe"]["lora_int8"]) == (16, int8)
        adapter = load_file(folder / "lora.safetensors")
        updates.append(torch.cat([up.flatten().float() for name, up in adapter.items() if name.endswith(lora.UP)]))
    assert not torch.equal(*updates) and torch.cosine_similarity(*updates, dim=0) > 0.95


def test_int8_is_refused_where_it_cannot_help(encoder_dir, tmp_path, monkeypatch):
    options = {"model_name_or_path": encoder_dir, "dataset_name": "sample", "lora_int8": True}
    with pytest.raises(ValueError, match="needs `lora=True`"):
        tdbert.train(tmp_path, lora=False, **options)
    monkeypatch.setattr(lora, "is_x86", lambda: False)
    with pytest.raises(ValueError, match="Intel or AMD"):
        tdbert.train(tmp_path, **options)
