"""Checkpoints in int8, and when `auto` chooses it."""

import copy
import json
import shutil

import numpy as np
import onnx
import pytest
import torch
from reading import write_jsonl
from tiny_models import make_model, make_pipeline, make_statement_pipeline

import tdbert
from tdbert.runtime.onnx import checkpoints, encoder
from tdbert.runtime.onnx.agreement import Agreement, measure_agreement
from tdbert.runtime.onnx.bert_layers import layers_graph
from tdbert.runtime.onnx.drafts import OPSET, Draft
from tdbert.runtime.onnx.quantising import quantise_graph, round_weight
from tdbert.runtime.onnx.sessions import open_session, rows_of_equal_length

TEXT = "great food but the service was dreadful"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """An empty cache, and a processor without bf16, on which the tiny encoders are wide enough for int8."""
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr("tdbert.runtime.devices.has_native_bf16", lambda *_: False)
    monkeypatch.setattr(encoder, "_LEAST_WIDTH", 32)
    return tmp_path / "cache"


@pytest.fixture(scope="module")
def records():
    return tdbert.load_corpus("sample")["test"].to_list()


def run(draft, **inputs):
    return open_session(draft.serialise(), 1).run(None, inputs)[0]


@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta"])
@torch.no_grad()
def test_the_written_layers_are_the_encoders_and_in_int8_ignore_a_rows_neighbours(encoders, family, records, tmp_path):
    model, tokenizer = make_model(encoders[family])
    for name, weight in model.encoder.named_parameters():  # They start as ones and zeros, which would hide a mix-up.
        if "LayerNorm" in name or "bias" in name:
            weight.add_(torch.randn_like(weight) / 5)
    texts = [record["text"] for record in records[:40]]
    batch = tokenizer(texts, padding=True, return_tensors="pt")
    exact = model.encoder(**batch).last_hidden_state
    first = tokenizer(texts[0], return_tensors="pt").input_ids
    written = run(layers_graph(model.encoder), embeddings=model.encoder.embeddings(first).numpy())
    np.testing.assert_allclose(written[0], exact[0, : first.shape[1]], atol=1e-4)

    encoder.write_int8_layers(model.encoder, tokenizer, 90, tmp_path)
    int8 = encoder.Int8Encoder(model.encoder, tmp_path)
    together, is_token = int8(**batch).last_hidden_state, batch.attention_mask.bool()
    alone = [int8(**tokenizer(text, return_tensors="pt")).last_hidden_state[0] for text in texts]
    assert torch.equal(together[is_token], torch.cat(alone))
    assert 0 < (together - exact)[is_token].norm() < 0.06 * exact[is_token].norm()


def one_layer(operator, weight, *constants):
    """The graph of an operator, and then a linear layer."""
    ends = [[onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)] for name in "xy"]
    opsets = [onnx.helper.make_opsetid("", OPSET)]
    draft = Draft(onnx.helper.make_model(onnx.helper.make_graph([], "one", *ends), opset_imports=opsets, ir_version=11))
    draft.add("MatMul", draft.add(operator, "x", *constants), weight, output="y")
    return draft


def test_an_outlying_channel_of_a_layer_norm_does_not_drown_the_others():
    rng = np.random.default_rng(0)
    weight, sample, inputs = (rng.normal(size=shape).astype("f") for shape in [(32, 16), (500, 32), (50, 32)])
    gain, shift = np.ones(32, "f"), np.zeros(32, "f")
    gain[0], weight[0], shift[1] = 300, weight[0] / 300, 100  # One step for all channels would be about 8.
    exact = one_layer("LayerNormalization", weight, gain, shift)
    errors = run(quantise_graph(exact, [{"x": torch.from_numpy(sample)}]), x=inputs) - run(exact, x=inputs)
    assert 0 < errors.std() < 0.15  # The outputs vary by the root of 32, which is 5.7.


@pytest.mark.parametrize("operator", ["Gelu", "Identity"])
def test_an_outlying_token_is_not_clipped_and_does_not_drown_the_others(operator):
    rng = np.random.default_rng(0)
    weight, inputs = (rng.normal(size=shape).astype("f") for shape in [(33, 16), (50, 33)])
    exact = one_layer(operator, weight)
    rounded = quantise_graph(exact, [{"x": torch.from_numpy(inputs.copy())}])
    inputs[0] *= 1000
    inputs[1] = 0
    found, expected = run(rounded, x=inputs), run(exact, x=inputs)
    assert (np.linalg.norm(found - expected, axis=1) < 0.04 * np.linalg.norm(expected, axis=1) + 0.1).all()
    assert [array.dtype for array in rounded.constants.values() if array.ndim == 2] == [np.int8]


def test_neighbouring_products_fit_in_sixteen_bits():
    weight = np.hstack([np.random.default_rng(0).normal(size=(64, 500)), np.ones((64, 1)), np.zeros((64, 1))])
    levels, scale = round_weight(weight)
    assert np.abs(255 * (levels[::2].astype(int) + levels[1::2])).max() < 2**15
    assert (np.abs(levels * scale - weight) <= 0.5001 * scale).all()


def test_rows_are_grouped_by_length_in_even_parts_that_fit_a_cores_cache():
    mask = torch.arange(300) < torch.tensor([300, 100, 5, 100, 100, 5, 100])[:, None]
    assert rows_of_equal_length(mask) == [([0], 300), ([1, 4], 100), ([3, 6], 100), ([2, 5], 5)]


def without_scores(answer):
    if isinstance(answer, dict):
        return {name: without_scores(value) for name, value in answer.items() if name != "score"}
    return list(map(without_scores, answer)) if isinstance(answer, list) else answer


def test_a_text_gets_the_same_opinions_alone_as_among_others_on_any_number_of_cores(encoder_dir, records, tmp_path):
    make_statement_pipeline(encoder_dir).save_pretrained(tmp_path / "model")
    classify = tdbert.pipeline(tmp_path / "model", precision="int8")
    texts = [record["text"] for record in records]
    texts = [*texts, " ".join(texts[:30]), ""]
    alone = without_scores([classify(text, heading="What went well?") for text in texts])
    assert sum(len(item["opinions"]) for items in alone for item in items) > 100
    threads = torch.get_num_threads()
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            assert without_scores(copy.deepcopy(classify)(texts, heading="What went well?")) == alone
        classify.model.classify = lambda *_: torch.tensor([[[torch.nan]]])
        with pytest.raises(ValueError, match="not a number"):  # It is raised in another thread.
            classify(texts)
    finally:
        torch.set_num_threads(threads)


def test_the_graph_is_made_once_and_never_serves_other_weights(extractor, cache, tmp_path, monkeypatch):
    model = shutil.copytree(extractor, tmp_path / "model")
    expected = tdbert.pipeline(extractor, precision="int8")(TEXT)
    with monkeypatch.context() as read_only:
        read_only.delattr("tdbert.runtime.caches.locked")
        assert tdbert.pipeline(model, precision="int8")(TEXT) == expected

    (file,) = cache.rglob("*.onnx")
    graph = onnx.load(file)  # With zeros for weights, it has the same size and still runs.
    largest = max(graph.graph.initializer, key=lambda weights: len(weights.raw_data))
    largest.raw_data = bytes(len(largest.raw_data))
    onnx.save(graph, file)
    assert tdbert.pipeline(model, precision="int8")(TEXT) == expected

    retrained = tdbert.pipeline(model)
    retrained.model.encoder.encoder.layer[0].output.dense.bias.data[0] += 1
    retrained.save_pretrained(model)
    assert tdbert.pipeline(model, precision="int8")(TEXT) != expected
    tdbert.pipeline(model, precision="int8", cache_dir=tmp_path / "elsewhere")
    assert [len(list(folder.rglob("*.onnx"))) for folder in (cache, tmp_path / "elsewhere")] == [2, 1]


def test_auto_is_int8_for_a_checkpoint_that_passes_and_a_run_says_so(checkpoint, tmp_path, caplog):
    caplog.set_level("INFO", "tdbert")
    file = write_jsonl(tmp_path / "in.jsonl", [{"text": TEXT}])
    assert tdbert.predict(checkpoint, file, output=tmp_path / "out.jsonl", targets="food")["precision"] == "int8"
    assert "in int8 on cpu" in caplog.text
    assert isinstance(tdbert.pipeline(checkpoint).model, tdbert.BertForTargetDependentClassification)
    with pytest.raises(ValueError, match="load its checkpoint in fp32"):
        tdbert.pipeline(checkpoint, precision="auto").save_pretrained(tmp_path / "saved")


def test_auto_passes_over_a_checkpoint_that_int8_spoils(encoder_dir, tmp_path, caplog):
    caplog.set_level("INFO", "tdbert")
    classify = make_pipeline(encoder_dir)
    for layer in classify.model.encoder.encoder.layer:  # Nothing reads this channel, and it drowns all the others.
        layer.attention.self.value.bias.data[0] = 1e5
        layer.attention.output.dense.weight.data[:, 0] = 0
    classify.save_pretrained(tmp_path / "model")
    assert tdbert.pipeline(tmp_path / "model", precision="auto").precision == "fp32"
    assert "scores. That is too few, so int8 is not chosen." in caplog.text
    assert tdbert.pipeline(tmp_path / "model", precision="int8").precision == "int8"
    assert "That is low: check it" in caplog.text


def test_auto_does_without_int8_where_it_is_slow_or_cannot_be_kept(checkpoint, cache, monkeypatch, caplog):
    cache.touch()
    assert tdbert.pipeline(checkpoint, precision="auto").precision == "fp32"
    assert "Set HF_ASSETS_CACHE" in caplog.text
    monkeypatch.setattr("tdbert.runtime.devices.has_native_bf16", lambda *_: True)
    monkeypatch.setattr(encoder, "_LEAST_WIDTH", 33)
    monkeypatch.delattr(checkpoints, "make_once")
    assert tdbert.pipeline(checkpoint, precision="auto").precision == "bf16"


@pytest.mark.parametrize(
    ("bias", "changed"),
    [("classifier", {"labels", "scores"}), ("tagger", {"spans", "links"}), ("linker.output", {"links"})],
    ids=["classifier", "tagger", "linker"],
)
def test_the_check_sees_a_change_in_each_kind_of_answer(encoder_dir, bias, changed):
    classify = make_statement_pipeline(encoder_dir)
    other = copy.deepcopy(classify.model)
    other.get_submodule(bias).bias.data[1] += 3
    agreement = measure_agreement(classify.model, other, classify.tokenizer)
    assert not agreement.passes
    assert {kind for kind, (same, total) in agreement.counts.items() if same < 0.9 * total} >= changed
    assert ("labels" in changed) == (agreement.counts["labels"][0] < agreement.counts["labels"][1])


def test_the_check_needs_enough_answers_of_every_kind():
    assert Agreement({"labels": [98, 100], "spans": [95, 100]}).passes
    assert not Agreement({"labels": [97, 100], "spans": [100, 100]}).passes
    assert not Agreement({"labels": [100, 100], "spans": [3, 3]}).passes


def test_the_verdict_is_kept_with_the_graph(checkpoint, records, cache, monkeypatch):
    tdbert.pipeline(checkpoint, precision="auto")
    (file,) = cache.rglob("agreement.json")
    assert json.loads(file.read_bytes())["labels"][1] == sum(len(record["targets"]) for record in records)
    monkeypatch.delattr(checkpoints, "measure_agreement")
    assert tdbert.pipeline(checkpoint, precision="auto").precision == "int8"
