"""Training with LoRA, and a ready model's first use, with a tiny encoder on a loopback Hub."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from huggingface_hub import constants
from safetensors.torch import load_file
from tiny_models import make_model
from transformers import TrainingArguments

import tdbert
from tdbert.runtime import ready
from tdbert.runtime.adapters import merge_adapter
from tdbert.runtime.languages import LanguageWatch, language_of
from tdbert.runtime.loading import find_model
from tdbert.training.lora import add_lora, save_adapter
from tdbert.training.recipes import get_preset

pytest_plugins = ["hub_fixtures"]

ENCODER = "me/roberta-base"
TEXT = {"text": "the food was cold", "targets": ["food"]}


@pytest.fixture(scope="module")
def lora_run(encoder_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lora") / "model"
    options = {"max_steps": 6, "save_steps": 3, "bf16": False, "do_predict": False}
    tdbert.train(folder, model_name_or_path=encoder_dir, dataset_name="sample", extract=True, lora_rank=2, **options)
    return folder


@pytest.fixture(scope="module")
def package(lora_run, tmp_path_factory):
    """A stand-in for the package's own files, in which that run is `tdbert:fast`."""
    folder = tmp_path_factory.mktemp("package")
    (folder / "fast").mkdir()
    for name in ("lora.safetensors", "run.json"):
        shutil.copy(lora_run / name, folder / "fast")
    config = json.loads((lora_run / "config.json").read_bytes()) | {"encoder_name": ENCODER}
    (folder / "fast" / "config.json").write_text(json.dumps(config))
    (folder / "fast.md").write_text("# The card\n")
    return folder


@pytest.fixture
def snapshot(package, encoder_dir, tmp_path, monkeypatch):
    """The encoder, as if it had been downloaded into an empty cache."""
    for name, value in (("MODELS", package), ("CARDS", package)):
        monkeypatch.setattr(ready, name, value)
    monkeypatch.setattr(ready, "cached_assets_path", lambda *_: tmp_path)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    repository = tmp_path / "hub" / "models--me--roberta-base"
    (repository / "refs").mkdir(parents=True)
    (repository / "refs" / "main").write_text("a" * 40)
    return shutil.copytree(encoder_dir, repository / "snapshots" / ("a" * 40))


@pytest.mark.parametrize("family", ["bert", "modernbert", "distilbert"])
def test_merged_weights_give_what_peft_gave(encoders, family, tmp_path):
    (model, tokenizer), plain = make_model(encoders[family]), make_model(encoders[family])[0]
    add_lora(model, 2, TrainingArguments(tmp_path, use_cpu=True))
    for weight in (weight for weight in model.parameters() if weight.requires_grad):
        weight.data = (torch.randn_like(weight) / 5).half().float()
    batch = tdbert.DataCollatorForTargetClassification(tokenizer)(
        [{"text": "cold food", "targets": [{"start": 5, "end": 9}]}]
    )
    del batch["labels"]
    before = plain(**batch).logits
    plain.load_state_dict(save_adapter(model.state_dict(), find_model(encoders[family], "encoder"), tmp_path))
    assert torch.allclose(plain(**batch).logits, model.eval()(**batch).logits, atol=1e-4)
    assert not torch.allclose(plain(**batch).logits, before, atol=1e-2)


def test_a_lora_run_changes_only_linear_layers_by_its_rank_and_resumes(lora_run, encoder_dir, tmp_path):
    start, end = make_model(encoder_dir)[0].state_dict(), load_file(lora_run / "model.safetensors")
    changes = {name: end[name] - start[name] for name in start if name.startswith("encoder.")}
    ranks = [int(torch.linalg.matrix_rank(change, rtol=1e-2)) for change in changes.values() if change.any()]
    assert ranks == [2] * 12
    recipe = json.loads((lora_run / "run.json").read_bytes())["recipe"]
    assert (recipe["lora_rank"], recipe["learning_rate"]) == (2, 5e-4)

    options = {"max_steps": 6, "save_steps": 3, "bf16": False, "do_predict": False, "extract": True, "lora_rank": 2}
    options["resume_from_checkpoint"] = lora_run / "checkpoint-3"
    tdbert.train(tmp_path, model_name_or_path=encoder_dir, dataset_name="sample", **options)
    assert all(
        torch.allclose(own, end[name], atol=1e-5) for name, own in load_file(tmp_path / "model.safetensors").items()
    )


def test_lora_sets_its_rate_once():
    rates = [get_preset(*own).arguments["learning_rate"] for own in [("ready-fast", True), ("ready-fast", False)]]
    assert rates == [1e-3, 1e-4] and get_preset("default", True, opinions=True).head_rate == 1


def test_a_ready_model_is_the_run_that_made_it_wherever_a_model_is_taken(snapshot, lora_run, tmp_path):
    expected = tdbert.pipeline(lora_run)(TEXT)
    with ThreadPoolExecutor(2) as pool:
        (folder,) = set(pool.map(ready.ready_checkpoint, ["tdbert:fast", "TDBERT:Fast"]))
    assert tdbert.pipeline()(TEXT) == expected
    assert (folder / "README.md").read_text().startswith("# The card")

    tdbert.export("tdbert:fast", format="checkpoint", output_dir=tmp_path / "own")
    assert tdbert.pipeline(tmp_path / "own")(TEXT) == expected
    assert (tmp_path / "own" / "README.md").read_text() == (folder / "README.md").read_text()
    (tmp_path / "in.txt").write_text("cold food\n")
    assert tdbert.predict("tdbert:fast", tmp_path / "in.txt", output=tmp_path / "out.csv")["model"] == "tdbert:fast"
    run = tdbert.train(tmp_path / "more", model_name_or_path="tdbert:fast", dataset_name="sample", max_steps=1)
    assert run["continued"]
    with pytest.raises(ValueError, match="Did you mean tdbert:fast"):
        tdbert.pipeline("tdbert:fats")


def test_a_damaged_or_stale_merge_is_never_used(snapshot, package, monkeypatch):
    folder = ready.ready_checkpoint("tdbert:fast")
    whole = (folder / "model.safetensors").read_bytes()
    (folder / "model.safetensors").write_bytes(whole[:100])
    assert (ready.ready_checkpoint("tdbert:fast") / "model.safetensors").read_bytes() == whole
    monkeypatch.setattr(ready, "version", lambda _: "9.0")
    assert ready.ready_checkpoint("tdbert:fast") != folder


def test_a_changed_or_missing_encoder_is_refused_with_the_cure(snapshot):
    with (snapshot / "model.safetensors").open("ab") as stream:
        stream.write(b" ")
    with pytest.raises(ValueError, match=f"SHA-256 differs.*hf download {ENCODER} model.safetensors --force-download"):
        tdbert.pipeline()
    shutil.rmtree(snapshot)
    with pytest.raises(OSError, match=r"HF_HUB_OFFLINE is set.*tdbert export tdbert:fast --format checkpoint"):
        tdbert.pipeline()


def test_first_use_says_what_it_downloads_and_the_checkpoint_can_be_pushed(hub, installed, package, encoder_dir):
    hub.add(ENCODER, private=False).commit({file.name: file.read_bytes() for file in encoder_dir.iterdir()})
    code = """
        from pathlib import Path
        from unittest.mock import patch
        import tdbert
        with patch.multiple("tdbert.runtime.ready", MODELS=Path(package), CARDS=Path(package)):
            tdbert.export("tdbert:fast", format="checkpoint", output_dir="mine", push_to_hub=True)
    """
    assert f"tdbert:fast needs the encoder {ENCODER} (0 MB)" in installed.run(code, package=package).output
    assert hub.card("mine").startswith("# The card") and "model.safetensors" in hub.repo("mine").files()


def test_an_english_model_says_once_that_it_is_given_another_language(snapshot, caplog):
    assert [language_of(text) for text in ("La comida estaba deliciosa", "Way too expensive.", "ok")] == [
        "es",
        "en",
        None,
    ]
    LanguageWatch()(["The room was small but clean."] * 19 + ["Das Zimmer war klein, aber sehr sauber."])
    assert "not in English" not in caplog.text
    classify = tdbert.pipeline()
    for _ in range(2):
        classify(["The room was small but clean.", "Das Zimmer war klein, aber sehr sauber."])
    assert caplog.text.count("50% of the texts just read are not in English (de)") == 1
    assert "tdbert:multilingual" in caplog.text


def test_a_report_says_that_its_model_could_not_read_the_reviews(snapshot, tmp_path):
    (file := tmp_path / "in.txt").write_text("Das Zimmer war klein, aber sehr sauber.\n" * 3)
    for page in (tmp_path / "first.html", tmp_path / "from-the-same-predictions.html"):
        tdbert.report(file, output=page, topics="none")
        assert "Many of these reviews are not in English" in page.read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ready.ready_names())
def test_a_shipped_adapter_is_small_and_fits_its_config(name):
    folder = ready.MODELS / name.removeprefix(ready.PREFIX)
    assert (folder / "lora.safetensors").stat().st_size <= 10_000_000
    config, adapter = tdbert.TargetDependentConfig.from_pretrained(folder), load_file(folder / "lora.safetensors")
    with torch.device("meta"):
        shapes = {key: weight.shape for key, weight in config.model_class(config).state_dict().items()}
    merged = merge_adapter({key: torch.zeros(shape) for key, shape in shapes.items() if ".layer." in key}, adapter)
    assert {key: own.shape for key, own in merged.items()} == {
        k: own for k, own in shapes.items() if "embeddings" not in k
    }
    assert config.opinions and config.temperature != 1 and (ready.CARDS / f"{folder.name}.md").exists()
