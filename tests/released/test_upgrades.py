"""What an earlier tdbert, or an earlier transformers, stored still opens."""

import json
import os
import pickle
import sys

import pytest
import torch
import transformers
import yaml
from packaging.version import Version
from safetensors.torch import save_file
from tiny_models import VARIANTS
from venvs import run

import tdbert

INPUT = {"text": "great food but the service was slow", "targets": ["food", "service"]}

# Checkpoint format 1, spelt out. Do not edit this when the code changes: add the new format beside it.
FORMAT_1_CONFIG = {
    "model_type": "tdbert",
    "format_version": 1,
    "encoder_name": None,
    "question": "and the {target}?",
    "classifier_dropout": 0.1,
    "max_seq_length": 64,
    "id2label": {"0": "bad", "1": "good"},
}
FORMAT_1_HEADS = {
    "td": {"classifier.weight": (2, 32)},
    "qa-mul": {
        "classifier.weight": (2, 32),
        "pair_dense.weight": (32, 32),
        "pair_dense.bias": (32,),
        "target_norm.weight": (32,),
        "target_norm.bias": (32,),
    },
    "qa-con": {"classifier.weight": (2, 64), "pair_dense.weight": (32, 32), "pair_dense.bias": (32,)},
}


def save_format_1(folder, encoder_dir, encoder, head, **settings):
    weights = {**head, **{f"encoder.{name}": weight for name, weight in encoder.state_dict().items()}}
    save_file(weights, folder / "model.safetensors", metadata={"format": "pt"})
    config = {**FORMAT_1_CONFIG, **settings, "encoder_config": encoder.config.to_diff_dict()}
    (folder / "config.json").write_text(json.dumps(config))
    transformers.AutoTokenizer.from_pretrained(encoder_dir).save_pretrained(folder)


@pytest.mark.parametrize("variant", FORMAT_1_HEADS)
def test_a_format_1_checkpoint_keeps_its_scores(encoder_dir, tmp_path, variant):
    encoder = transformers.BertModel.from_pretrained(encoder_dir, add_pooling_layer=False)
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder_dir)
    torch.manual_seed(0)
    head = {
        name: torch.randn(shape) / 5 for name, shape in {**FORMAT_1_HEADS[variant], "classifier.bias": (2,)}.items()
    }
    save_format_1(tmp_path, encoder_dir, encoder, head, variant=variant)

    question = [] if variant == "td" else ["and the food?"]
    states = encoder(**tokenizer(INPUT["text"], *question, return_tensors="pt")).last_hidden_state[0]
    features = states[2]
    if variant == "qa-mul":
        features = torch.layer_norm(features, (32,), head["target_norm.weight"], head["target_norm.bias"])
    if question:
        pair = torch.tanh(head["pair_dense.weight"] @ states[0] + head["pair_dense.bias"])
        features = features * pair if variant == "qa-mul" else torch.cat([features, pair])
    bad, good = (head["classifier.weight"] @ features + head["classifier.bias"]).softmax(0).tolist()

    scores = tdbert.pipeline(tmp_path)(INPUT, top_k=None)[0]["scores"]
    assert scores == pytest.approx({"bad": bad, "good": good}, abs=1e-5)


def test_a_format_1_checkpoint_keeps_its_tagger_and_temperature(encoder_dir, tmp_path):
    encoder = transformers.BertModel.from_pretrained(encoder_dir, add_pooling_layer=False)
    head = {
        "classifier.weight": torch.zeros(2, 32),
        "classifier.bias": torch.tensor([1.0, 9.0]).log(),
        "tagger.weight": torch.zeros(3, 32),
        "tagger.bias": torch.tensor([0.0, 9.0, 0.0]),  # Outside, begin, inside: every word begins a target.
    }
    save_format_1(tmp_path, encoder_dir, encoder, head, variant="td", extract=True, temperature=2.0)

    found = [(item["target"], item["label"], item["score"]) for item in tdbert.pipeline(tmp_path)("great food")]
    # A temperature of 2 turns odds of 9 to 1 into 3 to 1.
    assert found == [("great", "good", pytest.approx(0.75)), ("food", "good", pytest.approx(0.75))]


TRAIN_ON_OLDEST = """
import json, sys, transformers, tdbert
encoder, item, variants = sys.argv[1], json.loads(sys.argv[2]), sys.argv[3:]
for variant in variants:
    tdbert.train(variant, model_name_or_path=encoder, dataset_name="sample", variant=variant, max_steps=2)
print(json.dumps([transformers.__version__, [tdbert.pipeline(variant)(item) for variant in variants]]))
"""


def test_a_checkpoint_from_the_oldest_transformers_loads_on_this_one(encoder_dir, tmp_path):
    if not (oldest := os.environ.get("TDBERT_OLDEST_TRANSFORMERS")):
        pytest.skip("needs TDBERT_OLDEST_TRANSFORMERS: a folder with that release, from `pip install --target`")
    command = (sys.executable, "-c", TRAIN_ON_OLDEST, encoder_dir, json.dumps(INPUT), *VARIANTS)
    printed = run(*command, cwd=tmp_path, env={**os.environ, "PYTHONPATH": oldest})

    version, results = json.loads(printed.splitlines()[-1])
    assert Version(version) < Version(transformers.__version__)
    for variant, expected in zip(VARIANTS, results, strict=True):
        shipped = transformers.pipeline(model=str(tmp_path / variant), trust_remote_code=True)
        for classify in (shipped, tdbert.pipeline(tmp_path / variant)):
            assert classify(INPUT) == [{**item, "score": pytest.approx(item["score"], abs=1e-5)} for item in expected]


def test_public_names_pickle_and_a_configs_dictionary_is_plain(checkpoint):
    for name in tdbert.__all__:
        assert pickle.loads(pickle.dumps(getattr(tdbert, name))) is getattr(tdbert, name)
    assert "target-sentiment" in yaml.safe_dump(tdbert.pipeline(checkpoint).model.config.to_dict())
