"""Checkpoints load with the package, and where there are only torch and transformers."""

import ast
import json
import shutil
import sys
from graphlib import TopologicalSorter

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from tiny_models import FAMILIES, VARIANTS, make_pipeline
from transformers.dynamic_module_utils import get_relative_imports
from venvs import run

import tdbert
from tdbert.runtime.ready import MODELS

INPUT = {"text": "great food but " + "the " * 200 + "service was dreadful", "targets": ["food", "service"]}

# Loads each folder, saves it again in both ways, and loads the copies. All variants share one process, in which
# `AutoModel` remembers the first class that it was given.
WITHOUT_TDBERT = """
import importlib.util, json, sys, torch
from transformers import AutoModel, AutoTokenizer, pipeline
from transformers.pipelines.pt_utils import KeyDataset

assert not any(importlib.util.find_spec(name) for name in ("tdbert", "accelerate", "datasets", "pandas"))
item, results = json.loads(sys.argv[1]), {}
for folder in sys.argv[2:]:
    model = AutoModel.from_pretrained(folder, trust_remote_code=True)
    tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=True)
    inputs = tokenizer("great food", return_tensors="pt")
    logits = model(**inputs, target_mask=torch.tensor([[[0, 0, 1, 0]]])).logits
    model.save_pretrained(folder + "-model")
    tokenizer.save_pretrained(folder + "-model")
    classify = pipeline("target-sentiment", model=folder, trust_remote_code=True)
    assert list(classify(KeyDataset([{"row": item}], "row"))) == [classify(item)]
    classify.save_pretrained(folder + "-pipeline")
    copies = [pipeline(model=folder + kind, trust_remote_code=True) for kind in ("-model", "-pipeline")]
    results[folder] = [type(model).__name__, logits.tolist(), [run(item) for run in (classify, *copies)]]
print(json.dumps(results))
"""


def assert_same(predictions, expected):
    assert predictions == [{**item, "score": pytest.approx(item["score"], abs=1e-6)} for item in expected]


def test_plain_transformers_gives_the_trained_models_scores(bare_python, encoder_dir, tmp_path, monkeypatch):
    trained = {}

    def remember(model, folder, *args, **kwargs):
        """Keep the weights that are in memory at each save, so that the comparison does not go through a file."""
        final = str(folder).partition("/.tdbert.partial")[0]
        trained[final] = type(model)(model.config).eval()
        trained[final].load_state_dict(model.state_dict())
        return save(model, folder, *args, **kwargs)

    save = VARIANTS["td"].save_pretrained
    with monkeypatch.context() as patch:
        for variant, model_class in VARIANTS.items():
            patch.setattr(model_class, "save_pretrained", remember)
            options = {"max_steps": 3, "save_steps": 2, "learning_rate": 1e-2, "variant": variant, "use_cpu": True}
            tdbert.train(tmp_path / variant, model_name_or_path=encoder_dir, dataset_name="sample", **options)
    folders = [str(tmp_path / variant / name) for variant in VARIANTS for name in ("", "checkpoint-2")]

    printed = run(bare_python, "-c", WITHOUT_TDBERT, json.dumps(INPUT), *folders, cwd=tmp_path)

    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder_dir)
    results = json.loads(printed.splitlines()[-1])
    assert list(results) == folders
    for folder, (class_name, logits, copies) in results.items():
        model = trained[folder]
        assert class_name == type(model).__name__
        inputs = {**tokenizer("great food", return_tensors="pt"), "target_mask": torch.tensor([[[0, 0, 1, 0]]])}
        torch.testing.assert_close(torch.tensor(logits), model(**inputs).logits)
        expected = tdbert.TargetSentimentPipeline(model=model, tokenizer=tokenizer, device="cpu")(INPUT)
        for predictions in (*copies, tdbert.pipeline(folder + "-model")(INPUT)):
            assert_same(predictions, expected)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("variant", VARIANTS)
def test_the_package_loads_every_variant_without_trust(encoders, tmp_path, family, variant):
    classify = make_pipeline(encoders[family], variant, id2label={0: "-1", 1: "0", 2: "1"})
    classify.save_pretrained(tmp_path)
    assert type(transformers.AutoModel.from_pretrained(tmp_path)) is VARIANTS[variant]
    assert_same(tdbert.pipeline(tmp_path)(INPUT), classify(INPUT))
    assert set(tdbert.pipeline(tmp_path)(INPUT, top_k=None)[0]["scores"]) == {"-1", "0", "1"}


def test_transformers_pipeline_works_beside_the_package(checkpoint):
    classify = transformers.pipeline("target-sentiment", model=checkpoint, trust_remote_code=True, batch_size=2)
    assert_same(classify(INPUT), tdbert.pipeline(checkpoint)(INPUT))


def test_the_package_runs_none_of_a_checkpoints_code(checkpoint, tmp_path):
    folder = shutil.copytree(checkpoint, tmp_path / "copy")
    for path in folder.glob("*.py"):
        path.write_text("raise RuntimeError('this file was run')")
    assert_same(tdbert.pipeline(folder)(INPUT), tdbert.pipeline(checkpoint)(INPUT))


def test_a_local_model_needs_no_network_even_when_not_told_to_stay_offline(checkpoint, monkeypatch):
    monkeypatch.delenv("HF_HUB_OFFLINE")
    script = """
import sys
attempts = []
def watch(event, details):
    if event in ("socket.connect", "socket.getaddrinfo"):
        attempts.append(details)
        raise OSError("no network in this test")
sys.addaudithook(watch)
import tdbert
print(len(tdbert.pipeline(sys.argv[1])({"text": "good food", "targets": ["food"]})), attempts)
"""
    assert run(sys.executable, "-c", script, checkpoint).split() == ["1", "[]"]


def test_no_device_is_stored_and_half_precision_weights_load_in_float32(encoder_dir, tmp_path):
    classify = make_pipeline(encoder_dir)
    classify.model.to(torch.bfloat16)
    classify.save_pretrained(tmp_path)
    assert "device" not in (tmp_path / "config.json").read_text()
    assert tdbert.pipeline(tmp_path, device="cpu").model.dtype == torch.float32
    assert tdbert.pipeline(tmp_path, dtype=torch.bfloat16)(INPUT)[0]["label"] == classify(INPUT)[0]["label"]


def test_a_checkpoint_without_its_head_is_refused(checkpoint, tmp_path):
    folder = shutil.copytree(checkpoint, tmp_path / "copy")
    weights = load_file(folder / "model.safetensors")
    del weights["classifier.bias"]
    save_file(weights, folder / "model.safetensors", metadata={"format": "pt"})
    with pytest.raises(ValueError, match=r"lacks 1 weights, such as classifier\.bias"):
        tdbert.pipeline(folder)


def test_a_checkpoint_without_its_tokenizer_is_refused(encoder_dir, tmp_path):
    make_pipeline(encoder_dir).model.save_pretrained(tmp_path)
    with pytest.raises(ValueError, match=r"tokenizer\.save_pretrained"):
        tdbert.pipeline(tmp_path)


def test_shipped_code_imports_only_what_a_checkpoint_can_count_on(checkpoint):
    allowed = {*sys.stdlib_module_names, "torch", "transformers", "huggingface_hub", "ftfy"}  # The last is optional.
    sources = list(checkpoint.glob("*.py"))
    assert sources
    for path in sources:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                assert {alias.name.partition(".")[0] for alias in node.names} <= allowed, path.name
            elif isinstance(node, ast.ImportFrom) and node.level:
                assert node.level == 1 and node.module and "." not in node.module, path.name
            elif isinstance(node, ast.ImportFrom):
                assert node.module.partition(".")[0] in allowed, path.name


def test_a_checkpoint_of_the_ready_model_carries_at_most_2300_lines_with_no_import_cycle(encoder_dir, tmp_path):
    config = tdbert.TargetDependentConfig.from_pretrained(MODELS / "fast")
    config.encoder_config = transformers.AutoConfig.from_pretrained(encoder_dir)  # The code is that of any encoder.
    transformers.AutoModel.from_config(config).save_pretrained(tmp_path)
    files = list(tmp_path.glob("*.py"))
    assert sum(len(file.read_bytes().splitlines()) for file in files) <= 2300
    # It raises on a cycle. Imports within functions count too.
    order = list(TopologicalSorter({file.stem: get_relative_imports(file) for file in files}).static_order())
    assert order[-2:] == ["pipeline_tdbert", "modeling_tdbert"]
    assert sorted(order) == sorted(file.stem for file in files)
