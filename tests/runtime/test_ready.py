"""Training with LoRA, and a ready model's first use, with a tiny encoder on a loopback Hub."""

import hashlib
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import xxhash
from fake_hub import DROP
from huggingface_hub import constants
from safetensors import safe_open
from safetensors.torch import load_file
from tiny_models import make_model
from transformers import TrainingArguments

import tdbert
from tdbert.reporting.grouping import embedding
from tdbert.runtime import pinned, ready
from tdbert.runtime.adapters import merge_adapter
from tdbert.runtime.languages import LanguageWatch, language_of
from tdbert.runtime.loading import find_model
from tdbert.training.lora import add_lora, save_adapter
from tdbert.training.recipes import get_preset

pytest_plugins = ["hub_fixtures"]

ENCODER = "me/roberta-base"
REVISION = "a" * 40
# For a process on the loopback Hub: the stand-in package, empty caches, and its encoder for topics too.
WITH_PACKAGE = """
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch
import tdbert, tdbert.reporting.grouping.embedding
with ExitStack() as stack:
    stack.enter_context(patch.multiple("tdbert.runtime.ready", MODELS=Path(package), CARDS=Path(package)))
    stack.enter_context(patch("tdbert.runtime.pinned.PINS_FILE", Path(package, "pins.json")))
    stack.enter_context(patch("tdbert.reporting.grouping.embedding.ENGLISH", "me/roberta-base"))
    stack.enter_context(patch.multiple("huggingface_hub.constants", HF_HUB_CACHE="hub", HF_ASSETS_CACHE="assets"))
    """
TEXT = {"text": "the food was cold", "targets": ["food"]}


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def damage(file):
    """Change one byte, and keep the size."""
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)


@pytest.fixture(scope="module")
def lora_run(encoder_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lora") / "model"
    options = {"max_steps": 6, "save_steps": 3, "bf16": False, "do_predict": False}
    tdbert.train(folder, model_name_or_path=encoder_dir, dataset_name="sample", extract=True, lora_rank=2, **options)
    return folder


@pytest.fixture(scope="module")
def package(lora_run, encoder_dir, tmp_path_factory):
    """A stand-in for the package's own files, in which that run is `tdbert:fast`."""
    folder = tmp_path_factory.mktemp("package")
    (folder / "fast").mkdir()
    for name in ("lora.safetensors", "run.json"):
        shutil.copy(lora_run / name, folder / "fast")
    config = json.loads((lora_run / "config.json").read_bytes()) | {"encoder_name": ENCODER}
    (folder / "fast" / "config.json").write_text(json.dumps(config))
    (folder / "fast.md").write_text("# The card\n")
    files = {
        name: {
            "bytes": len(data),
            "sha256": hashlib.sha256(data).hexdigest(),
            "xxh3_128": xxhash.xxh128_hexdigest(data),
        }
        for name, data in contents(encoder_dir).items()
    }
    (folder / "pins.json").write_text(json.dumps({ENCODER: {"revision": REVISION, "files": files}}))
    return folder


@pytest.fixture
def snapshot(package, encoder_dir, tmp_path, monkeypatch):
    """The encoder, as if it had been downloaded into an empty cache."""
    for name, value in (("MODELS", package), ("CARDS", package)):
        monkeypatch.setattr(ready, name, value)
    monkeypatch.setattr(pinned, "PINS_FILE", package / "pins.json")
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    repository = tmp_path / "hub" / "models--me--roberta-base"
    (repository / "refs").mkdir(parents=True)
    (repository / "refs" / "main").write_text(REVISION)
    return shutil.copytree(encoder_dir, repository / "snapshots" / REVISION)


@pytest.fixture
def served(hub, encoder_dir):
    """The encoder's repository on the loopback Hub, with the pinned revision as `main`."""
    repository = hub.add(ENCODER, private=False)
    repository.commits[REVISION], repository.branches["main"] = contents(encoder_dir), REVISION
    return repository


@pytest.fixture
def online(installed, package):
    """Runs a line of Python against the loopback Hub."""
    return lambda line, **names: installed.attempt(WITH_PACKAGE + line, package=package, **names)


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
        torch.allclose(weight, end[name], atol=1e-5)
        for name, weight in load_file(tmp_path / "model.safetensors").items()
    )


def test_a_second_lora_run_gives_one_adapter_for_both(lora_run, encoder_dir, tmp_path):
    options = {"max_steps": 3, "bf16": False, "do_predict": False, "learning_rate": 0.01}
    tdbert.train(tmp_path, model_name_or_path=lora_run, dataset_name="sample", lora_rank=3, **options)
    adapter, trained = load_file(tmp_path / "lora.safetensors"), load_file(tmp_path / "model.safetensors")
    assert {len(weight) for name, weight in adapter.items() if name.endswith(".down")} == {5}
    merged = merge_adapter(make_model(encoder_dir)[0].state_dict(), adapter)
    assert all(torch.allclose(merged[name], weight, atol=1e-6) for name, weight in trained.items())


def test_lora_sets_its_rate_once():
    rates = [
        get_preset(*arguments).arguments["learning_rate"] for arguments in [("ready-fast", True), ("ready-fast", False)]
    ]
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


def test_a_ready_model_is_in_int8_with_auto_and_in_torch_by_default(snapshot, tmp_path, monkeypatch):
    monkeypatch.setattr("tdbert.runtime.onnx.encoder._LEAST_WIDTH", 32)
    (tmp_path / "in.txt").write_text("cold food\n")
    assert tdbert.predict("tdbert:fast", tmp_path / "in.txt", output=tmp_path / "out.csv")["precision"] == "int8"
    assert not list(tmp_path.rglob("agreement.json"))
    assert isinstance(tdbert.pipeline().model, tdbert.BertForTargetDependentClassification)


@pytest.mark.parametrize("file", ["model.safetensors", "config.json", "tokenizer.json", ".checksums.json"])
def test_a_damaged_merge_is_made_again(snapshot, file, caplog):
    folder = ready.ready_checkpoint("tdbert:fast")
    whole = contents(folder)
    for spoil in (damage, lambda path: path.write_bytes(bytes(path.stat().st_size)), lambda path: path.unlink()):
        spoil(folder / file)
        assert contents(ready.ready_checkpoint("tdbert:fast")) == whole
    assert f"The cached copy of tdbert:fast is damaged ({file} in {folder})" in caplog.text


def test_a_damaged_merge_that_cannot_be_made_again_is_refused_with_the_cause(snapshot):
    folder = ready.ready_checkpoint("tdbert:fast")
    damage(folder / "model.safetensors")
    lock = folder.with_name(f"{folder.name}.lock")
    lock.unlink(missing_ok=True)
    lock.symlink_to(folder / "no" / "where")  # As in a read-only cache, it cannot be written, even by root.
    with pytest.raises(OSError, match=r"is damaged \(model.safetensors.*cannot be made in.*HF_ASSETS_CACHE"):
        tdbert.pipeline()
    lock.unlink()
    shutil.rmtree(snapshot)
    with pytest.raises(OSError, match=r"is damaged \(model.safetensors.*HF_HUB_OFFLINE is set.*tdbert export"):
        tdbert.pipeline()


def test_a_new_release_never_takes_an_old_merge(snapshot, monkeypatch):
    folder = ready.ready_checkpoint("tdbert:fast")
    monkeypatch.setattr(ready, "version", lambda _: "9.0")
    assert ready.ready_checkpoint("tdbert:fast") != folder


def test_cache_dir_holds_the_merge_too(snapshot, tmp_path):
    cache = (tmp_path / "hub").rename(tmp_path / "elsewhere")
    tdbert.pipeline(cache_dir=cache)
    assert list(cache.glob("assets/tdbert/ready/fast-*/model.safetensors"))
    assert [path.name for path in tmp_path.iterdir()] == ["elsewhere"]


@pytest.mark.parametrize("file", ["model.safetensors", "config.json", "tokenizer.json", "tokenizer_config.json"])
def test_a_changed_file_of_a_pinned_encoder_is_never_used(snapshot, file):
    damage(snapshot / file)
    for load in (tdbert.pipeline, lambda: embedding.Embedder(ENCODER)):
        with pytest.raises(OSError, match=rf"{ENCODER} is damaged, or of another version \({file}\).*OFFLINE is set"):
            load()


def test_a_pinned_encoder_gives_its_folders_vectors_whatever_else_is_cached_beside_it(snapshot, encoder_dir):
    (snapshot / "added_tokens.json").write_text('{"cold food": 5}')
    texts = ["cold food", "the staff were lovely"]
    assert (embedding.Embedder(ENCODER)(texts).vectors == embedding.Embedder(encoder_dir)(texts).vectors).all()


def test_first_use_says_what_it_downloads_and_the_checkpoint_can_be_pushed(hub, served, online):
    done = online('tdbert.export("tdbert:fast", format="checkpoint", output_dir="mine", push_to_hub=True)')
    assert done.error is None and f"tdbert:fast needs the encoder {ENCODER} (0 MB)" in done.output
    assert hub.card("mine").startswith("# The card") and "model.safetensors" in hub.repo("mine").files()


def test_the_pinned_revision_is_taken_after_main_has_moved_on(served, online, lora_run):
    served.commit(served.files() | {"tokenizer.json": b"{}"})
    assert online("result = tdbert.pipeline()(text)", text=TEXT).result == tdbert.pipeline(lora_run)(TEXT)


def test_a_mirror_that_has_only_main_serves_if_its_files_are_the_pinned_ones(hub, served, online):
    files = served.commits.pop(REVISION)
    served.commit(files | {"tokenizer.json": files["tokenizer.json"] + b" "})
    assert "tokenizer.json that was downloaded" in online("tdbert.pipeline()").error
    served.commit(files)
    assert online("tdbert.pipeline()").error is None
    hub.requests.clear()
    assert online("tdbert.reporting.grouping.embedding.Embedder(name)", name=ENCODER).error is None
    assert hub.requests == []


def test_with_a_warm_cache_no_request_is_made_and_a_damaged_file_alone_is_fetched(hub, served, online, tmp_path):
    (tmp_path / "in.txt").write_text("The food was cold.\nThe staff were lovely.\n")
    report = 'tdbert.report("in.txt", output="page.html", overwrite=True)'
    report += "; tdbert.reporting.grouping.embedding.Embedder(name)"
    assert online("tdbert.pipeline()").error is None
    hub.requests.clear()
    assert online(report, name=ENCODER).error is None
    assert hub.requests == []

    [weights] = tmp_path.glob("hub/*/snapshots/*/model.safetensors")
    damage(weights)
    assert "is damaged" in online("tdbert.reporting.grouping.embedding.Embedder(name)", name=ENCODER).output
    assert weights.read_bytes() == served.files()["model.safetensors"]
    assert {path.rpartition("/")[2] for _, path, _ in hub.requests} == {"model.safetensors"}


def test_a_dropped_connection_gives_a_plain_message(hub, served, online, checkpoint):
    hub.add("me/trained").commit(contents(checkpoint))
    for part in ("/", "model.safetensors"):
        hub.failures.clear()
        hub.failures[part] = DROP
        for call in ("pipeline()", "pipeline('me/trained')", f"reporting.grouping.embedding.Embedder({ENCODER!r})"):
            last_line = online(f"tdbert.{call}").error.splitlines()[-1]
            assert last_line.startswith("OSError: ") and "connection" in last_line, last_line


def test_a_failed_xet_download_gives_a_plain_message(hub, served, online, checkpoint):
    hub.add("me/trained").commit(contents(checkpoint))
    failing = "stack.enter_context(patch('huggingface_hub.file_download.http_get', side_effect=RuntimeError('CAS')))"
    for call in (
        "pipeline()",
        "pipeline('me/trained')",
        f"BertForTargetDependentClassification.from_encoder({ENCODER!r})",
    ):
        last_line = online(f"{failing}; tdbert.{call}").error.splitlines()[-1]
        assert last_line.startswith("OSError: ") and "(CAS)" in last_line, last_line


@pytest.mark.parametrize("failure", [DROP, 503])
def test_a_users_hub_model_follows_updates_and_costs_one_request_when_the_hub_is_down(hub, online, checkpoint, failure):
    repository, files = hub.add("me/trained"), contents(checkpoint)
    load = "result = tdbert.pipeline('me/trained').model.config.temperature"
    for temperature in (2, 3):
        config = json.loads(files["config.json"]) | {"temperature": float(temperature)}
        repository.commit(files | {"config.json": json.dumps(config).encode()})
        assert online(load).result == temperature
    hub.requests.clear()
    hub.failures["/"] = failure
    assert online(load).result == 3
    assert len(hub.requests) == 1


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


@pytest.mark.parametrize("name", ready.ready_names())
def test_a_shipped_adapter_is_small_and_fits_its_config(name):
    folder = ready.MODELS / name.removeprefix(ready.PREFIX)
    assert (folder / "lora.safetensors").stat().st_size <= 10_000_000
    config, adapter = tdbert.TargetDependentConfig.from_pretrained(folder), load_file(folder / "lora.safetensors")
    with torch.device("meta"):
        shapes = {
            key: weight.shape
            for key, weight in tdbert.BertForTargetDependentClassification(config).state_dict().items()
        }
    merged = merge_adapter({key: torch.zeros(shape) for key, shape in shapes.items() if ".layer." in key}, adapter)
    assert {key: weight.shape for key, weight in merged.items()} == {
        k: shape for k, shape in shapes.items() if "embeddings" not in k
    }
    assert config.opinions and config.temperature != 1 and (ready.CARDS / f"{folder.name}.md").exists()


def test_every_encoder_that_tdbert_chooses_is_pinned_to_the_weights_that_its_adapter_was_trained_on():
    pins = pinned.pinned_encoders()
    for adapter in ready.MODELS.glob("*/lora.safetensors"):
        weights = pins.pop(json.loads(adapter.with_name("config.json").read_bytes())["encoder_name"]).files
        with safe_open(adapter, "pt") as stored:
            assert stored.metadata()["sha256"] == weights["model.safetensors"]["sha256"]
    assert pins.keys() == embedding.ADAPTERS.keys() == {embedding.ENGLISH, embedding.MULTILINGUAL}
    assert all(adapter.is_file() for adapter in embedding.ADAPTERS.values())
