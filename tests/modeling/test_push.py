import json
import shutil

import pytest
from fake_hub import OTHER_TOKEN, READ_TOKEN, TOKEN, code_blocks
from huggingface_hub import ModelCard

import tdbert
from tdbert.model_cards.card_files import Card

pytest_plugins = ["hub_fixtures"]

INPUT = {"text": "The soup was cold but the staff were lovely.", "targets": ["soup", "staff"]}
RESULTS = {"run.json", "metrics.json"}
LOAD = """
import importlib.util, torch
if importlib.util.find_spec("tdbert"):
    import tdbert
from transformers import AutoModel, AutoTokenizer, pipeline
model = AutoModel.from_pretrained(source, trust_remote_code=True)
"""
TRAIN_FURTHER = LOAD + "model.classifier.bias.data[0] += 1\n"


@pytest.fixture
def train(installed, encoder_dir):
    def run(*flags, **options):
        common = ["--model_name_or_path", encoder_dir, "--dataset_name", "sample", "--max_steps", 2]
        return installed.command("train", *common, "--output_dir", "out", "--push_to_hub", *flags, **options)

    return run


@pytest.fixture
def folder(checkpoint, tmp_path):
    return shutil.copytree(checkpoint, tmp_path / "copy")


def assert_loads_back(bare, repo_id, folder):
    """By repository id and without tdbert, the model and the pipeline give what the local checkpoint gives."""
    code = "classify = pipeline('target-sentiment', model=source, trust_remote_code=True)\n"
    code += "result = classify(text), model.classifier.bias.tolist()"
    predictions, bias = bare.run(LOAD + code, source=repo_id, text=INPUT).result
    local = tdbert.pipeline(folder)
    assert predictions == [pytest.approx(expected, abs=1e-5) for expected in local(INPUT)]
    assert bias == local.model.classifier.bias.tolist()


def shows_results(hub, name):
    has_index = ModelCard(hub.card(name)).data.eval_results is not None
    assert has_index == ("Macro-F1" in hub.card(name))
    assert RESULTS & hub.repo(name).files().keys() == (RESULTS if has_index else set())
    return has_index


def test_training_uploads_a_private_checkpoint_and_nothing_else(train, hub, bare, tmp_path):
    (tmp_path / "out").mkdir()
    for stray in ("customers.csv", "notes.json", "my_script.py"):
        (tmp_path / "out" / stray).write_text("private")
    done = train("--overwrite", "--save_steps", 1, "--hub_token", OTHER_TOKEN, token="")

    assert done.error is None
    assert f"Uploaded to {hub.url}/me/out (private)" in done.output
    assert hub.repo("out").private
    files = hub.repo("out").files()
    assert {name for name in files if not name.endswith(".py")} == RESULTS | {
        *(".gitattributes", "README.md", "config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")
    }
    assert "my_script.py" not in files
    assert len(hub.repo("out").commits) == 2  # Its creation, and one upload.
    assert shows_results(hub, "out")
    assert not any(str(tmp_path.parent).encode() in content for content in files.values())
    assert {token for method, _, token in hub.requests if method == "POST"} == {OTHER_TOKEN}
    assert (tmp_path / "out/checkpoint-1/training_args.bin").exists()
    assert not any(OTHER_TOKEN.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert_loads_back(bare, "me/out", tmp_path / "out")


def test_a_stored_card_of_a_mixture_is_pushed_with_a_dataset_type_that_the_hub_takes(installed, hub, folder):
    card = Card.read(folder / "README.md")
    Card.stamped(card.text.replace("type: sample", "type: laptop+sample"), card.weights).write(folder)
    as_it_is = "import huggingface_hub; huggingface_hub.upload_folder(repo_id='me/mixed', folder_path=folder)"
    hub.add("me/mixed")
    assert '"laptop+sample" fails to match' in installed.attempt(as_it_is, folder=folder).error

    installed.run("import tdbert; tdbert.pipeline(folder).push_to_hub('mixed')", folder=folder)
    assert {result.dataset_type for result in ModelCard(hub.card("mixed")).data.eval_results} == {"mixture"}
    assert shows_results(hub, "mixed") and not Card(hub.card("mixed")).is_users


def test_flags_choose_the_name_the_branch_and_a_public_repository(train, hub, bare):
    done = train("--hub_model_id", "me/named", "--hub_revision", "trial", "--hub_private_repo", "false")
    assert done.error is None
    assert not hub.repo("named").private
    assert list(hub.repo("named").files()) == [".gitattributes"]
    [usage] = code_blocks(hub.card("named", "trial"), "python")
    assert 'model="me/named", revision="trial"' in usage
    assert "\nstaff " in bare.run(usage).output


@pytest.mark.parametrize(
    ("flags", "token", "failures", "message"),
    [
        ([], "", {}, "needs a login. Run `hf auth login`"),
        ([], "hf_dummy_expired", {}, "rejected the token (401)"),
        ([], READ_TOKEN, {}, "read-only"),
        ([], OTHER_TOKEN, {"whoami": 503}, "busy or down (503)"),
        (["--hub_model_id", "other/new"], OTHER_TOKEN, {}, "Cannot write to other/new: the Hub refused (403"),
        (["--hub_model_id", "other/old"], OTHER_TOKEN, {}, "Cannot write to other/old: the Hub refused (403"),
        (["--hub_model_id", "open"], OTHER_TOKEN, {}, "me/open exists and is public"),
        (["--hub_model_id", "my model"], OTHER_TOKEN, {}, "cannot name a Hub repository"),
        (["--hub_strategy", "checkpoint"], OTHER_TOKEN, {}, "uploads once"),
    ],
)
def test_an_upload_that_cannot_work_is_refused_before_training(train, hub, tmp_path, flags, token, failures, message):
    hub.add("me/open", private=False)
    hub.add("other/old")
    hub.failures.update(failures)
    assert message in train(*flags, token=token).error
    assert not list(tmp_path.glob("out/*"))
    assert [len(repo.commits) for repo in hub.repos.values()] == [1, 1]


@pytest.mark.parametrize("status", [403, 503])
def test_a_failed_upload_keeps_the_checkpoint_and_its_advice_works(train, installed, hub, status):
    hub.failures["/commit/"] = status
    error = train().error
    assert f"({status}" in error
    assert "The model is safe in out" in error
    assert list(hub.repo("out").files()) == [".gitattributes"]

    hub.failures.clear()
    installed.run(error.splitlines()[-1].strip())
    assert shows_results(hub, "out")


@pytest.mark.parametrize("client", ["installed", "bare"])
@pytest.mark.parametrize(
    "push",
    [
        "model.push_to_hub('pushed', private=True)",
        "model.save_pretrained('pushed', push_to_hub=True, private=True)",
        "pipeline(model=source, trust_remote_code=True).push_to_hub('pushed', private=True)",
        "pipeline(model=source, trust_remote_code=True).save_pretrained('pushed', push_to_hub=True, private=True)",
    ],
)
def test_each_push_from_python_gives_a_whole_checkpoint(request, client, push, hub, bare, checkpoint):
    request.getfixturevalue(client).run(LOAD + push, source=checkpoint)
    assert hub.repo("pushed").private
    assert shows_results(hub, "pushed") == (client == "installed")
    assert_loads_back(bare, "me/pushed", checkpoint)


def test_a_model_from_the_hub_takes_its_own_commits_tokenizer_and_card(installed, bare, hub, checkpoint):
    installed.run(LOAD + "model.push_to_hub('first')", source=checkpoint)
    moves_on = (
        "import huggingface_hub; huggingface_hub.upload_file(path_or_fileobj=b'?', path_in_repo=name, repo_id=source)"
    )
    code = f"for name in ('README.md', 'tokenizer.json'):\n    {moves_on}\nmodel.push_to_hub('second')"
    installed.run(LOAD + code, source="me/first")
    assert shows_results(hub, "second")
    assert 'model="me/second"' in hub.card("second")
    assert_loads_back(bare, "me/second", checkpoint)


def test_weights_trained_further_replace_the_earlier_results(installed, bare, hub, checkpoint):
    installed.run(LOAD + "model.push_to_hub('model')", source=checkpoint)
    assert shows_results(hub, "model")
    installed.run(TRAIN_FURTHER + "model.push_to_hub('model')", source="me/model")
    assert not shows_results(hub, "model")
    assert "\nstaff " in bare.run(code_blocks(hub.card("model"), "python")[0]).output


def test_the_same_weights_keep_their_results_however_they_are_pushed(installed, bare, hub, checkpoint):
    installed.run(LOAD + "model.push_to_hub('model', tags=['mine'])", source=checkpoint)
    assert "mine" in ModelCard(hub.card("model")).data.tags
    copy = "pipeline(model=source, trust_remote_code=True).save_pretrained('plain')"
    installed.run(LOAD + copy, source=checkpoint)
    installed.run(LOAD + "model.push_to_hub('model', max_shard_size='100KB')", source="plain")
    assert shows_results(hub, "model")
    assert "model.safetensors" not in hub.repo("model").files()
    assert_loads_back(bare, "me/model", checkpoint)


def test_a_model_with_no_tokenizer_is_refused_until_it_is_given_one(installed, bare, hub, encoder_dir, tmp_path):
    start = """
import tdbert, transformers
model = tdbert.BertForTargetDependentQAMul.from_encoder(encoder)
tokenizer = transformers.AutoTokenizer.from_pretrained(encoder)
"""
    for push in (
        "model.push_to_hub('new')",
        "model.save_pretrained('new', push_to_hub=True)",
        "model.save_pretrained('lone'); transformers.AutoModel.from_pretrained('lone').push_to_hub('new')",
    ):
        assert "tokenizer=tokenizer" in installed.attempt(start + push, encoder=encoder_dir).error
    assert not hub.repos

    push = "model.push_to_hub('new', tokenizer=tokenizer)\n"
    push += "model.save_pretrained('local'); tokenizer.save_pretrained('local')"
    installed.run(start + push, encoder=encoder_dir)
    assert not shows_results(hub, "new")
    assert_loads_back(bare, "me/new", tmp_path / "local")


@pytest.mark.parametrize("client", ["installed", "bare"])
def test_a_resized_model_does_not_take_its_checkpoints_tokenizer(request, client, hub, checkpoint):
    push = "model.resize_token_embeddings(5000, mean_resizing=False); model.push_to_hub('model')"
    assert "has been resized" in request.getfixturevalue(client).attempt(LOAD + push, source=checkpoint).error
    assert not hub.repos


@pytest.mark.parametrize("client", ["installed", "bare"])
def test_a_private_push_from_python_is_refused_by_a_public_repository(request, client, hub, checkpoint):
    repo = hub.add("me/open", private=False)
    done = request.getfixturevalue(client).attempt(LOAD + "model.push_to_hub('open', private=True)", source=checkpoint)
    assert "is public" in done.error
    assert len(repo.commits) == 1


@pytest.mark.parametrize("revision", [None, "trial"])
def test_a_pull_request_leaves_its_branch_alone(installed, hub, checkpoint, revision):
    hub.add("me/model", {"model-1-of-2.safetensors": "old"})
    installed.run(
        LOAD + "model.push_to_hub('model', create_pr=True, revision=branch)", source=checkpoint, branch=revision
    )
    assert list(hub.repo("model").files(revision or "main")) == [".gitattributes", "model-1-of-2.safetensors"]
    assert [name for name in hub.repo("model").files("refs/pr/1") if "safetensors" in name] == ["model.safetensors"]
    assert ("POST", f"/api/models/me/model/commit/{revision or 'main'}", TOKEN) in hub.requests


@pytest.mark.parametrize("client", ["installed", "bare"])
def test_the_hubs_own_snippet_runs(request, client, installed, hub, checkpoint):
    installed.run(LOAD + "model.push_to_hub('model')", source=checkpoint)
    snippet = "result = pipeline(task, model=source, trust_remote_code=True)(text)"
    task = ModelCard(hub.card("model")).data.pipeline_tag
    found = request.getfixturevalue(client).run(LOAD + snippet, task=task, source="me/model", text=INPUT).result
    assert found == [pytest.approx(expected, abs=1e-5) for expected in tdbert.pipeline(checkpoint)(INPUT)]


@pytest.mark.parametrize(
    ("earlier", "is_kept"),
    [
        ("# Our model\nAsk the data team before using it.\n", True),
        ("# Our model\nIts accuracy is 91.5%.\n", False),
        ("---\nmodel-index:\n- name: x\n  results: []\n---\n# Our model\n", False),
    ],
)
def test_a_card_written_on_the_hub_stays_unless_it_shows_results(installed, hub, checkpoint, earlier, is_kept):
    hub.add("me/model", {"README.md": earlier, "metrics.json": "theirs"})
    done = installed.run(TRAIN_FURTHER + "model.push_to_hub('model')", source=checkpoint)
    assert (hub.card("model") == earlier) == is_kept
    assert ("Keeping the card" if is_kept else "Replacing the card") in done.output
    assert hub.repo("model").files()["metrics.json"] == b"theirs"


@pytest.mark.parametrize("revision", [None, "trial"])
def test_without_tdbert_a_model_trains_saves_and_pushes_and_replaces_no_readme(bare, hub, folder, revision):
    hub.add("me/model", {"README.md": "# Ours\nAccuracy: 0.9", "model-1-of-2.safetensors": "old"})
    card, bias = (folder / "README.md").read_bytes(), tdbert.pipeline(folder).model.classifier.bias.tolist()
    code = """
batch = AutoTokenizer.from_pretrained(source, trust_remote_code=True)("great food", return_tensors="pt")
model(**batch, target_mask=torch.tensor([[[0, 0, 1, 0]]]), labels=torch.tensor([[0]])).loss.backward()
torch.optim.SGD(model.classifier.parameters(), lr=0.1).step()
model.save_pretrained(source)
model.push_to_hub("model", revision=branch)
"""
    bare.run(LOAD + code, source=folder, branch=revision)
    assert tdbert.pipeline(folder).model.classifier.bias[0] > bias[0]
    assert (folder / "README.md").read_bytes() == card
    files = hub.repo("model").files(revision or "main")
    assert files["README.md"] == b"# Ours\nAccuracy: 0.9"
    assert {name for name in files if "safetensors" in name} == {"model.safetensors"}
    assert files["model.safetensors"] == (folder / "model.safetensors").read_bytes()


def test_a_licence_chosen_on_the_website_joins_the_card(installed, hub, checkpoint):
    hub.add("me/model", {"README.md": "---\nlicense: mit\n---\n"})
    installed.run(LOAD + "model.push_to_hub('model')", source=checkpoint)
    assert ModelCard(hub.card("model")).data.license == "mit"
    assert shows_results(hub, "model")


def test_the_users_own_readme_goes_only_with_the_weights_that_it_lay_beside(installed, hub, folder):
    (folder / "README.md").write_text("# Mine\nAccuracy: 0.9\n")
    installed.run(LOAD + "model.push_to_hub('same')", source=folder)
    assert hub.card("same") == "# Mine\nAccuracy: 0.9\n"
    installed.run(TRAIN_FURTHER + "model.save_pretrained(source)", source=folder)
    installed.run(LOAD + "model.push_to_hub('other')", source=folder)
    assert "Mine" not in hub.card("other")
    assert not shows_results(hub, "other")


@pytest.mark.parametrize("client", ["installed", "bare"])
def test_only_the_main_process_uploads(request, client, hub, checkpoint):
    code = """
from unittest.mock import patch
with patch("torch.distributed.is_initialized", lambda: True), patch("torch.distributed.get_rank", lambda *_: 1):
    result = model.push_to_hub("model")
"""
    assert request.getfixturevalue(client).run(LOAD + code, source=checkpoint).result is None
    assert not hub.repos


@pytest.mark.parametrize("as_it_trains", [False, True])
def test_the_plain_trainers_push_has_no_pickle_and_no_earlier_results(installed, bare, hub, folder, as_it_trains):
    code = """
import tdbert, transformers
tokenizer = AutoTokenizer.from_pretrained(source)
trainer = transformers.Trainer(
    model,
    transformers.TrainingArguments(source, max_steps=1, use_cpu=True, remove_unused_columns=False, push_to_hub=push),
    tdbert.DataCollatorForTargetClassification(tokenizer, model.config),
    tdbert.load_corpus("sample")["train"],
)
trainer.train()
trainer.push_to_hub()
"""
    accuracy = json.loads((folder / "metrics.json").read_text())["accuracy"]
    for name in (*RESULTS, "README.md") if as_it_trains else ():  # The first upload then comes before any save there.
        (folder / name).unlink()
    installed.run(LOAD + code, source=folder, push=as_it_trains)
    assert (folder / "training_args.bin").exists()
    assert [files.keys() for files in hub.repo("copy").commits.values() if "training_args.bin" in files] == []
    assert not any(str(accuracy).encode() in content for content in hub.repo("copy").files().values())
    assert_loads_back(bare, "me/copy", folder)


def test_a_checkpoints_own_code_keeps_the_trainers_pickle_out_of_uploads(bare, checkpoint, tmp_path):
    bare.run(LOAD + "model.save_pretrained(folder)", source=checkpoint, folder=tmp_path / "run" / "checkpoint-5")
    for place in ("run", "run/checkpoint-5"):
        assert (tmp_path / place / ".gitignore").read_text().split() == ["training_args.bin"]


def test_a_checkpoints_own_code_refuses_a_batch_that_was_made_without_its_config(bare, extractor):
    code = "import torch; ids = torch.ones(1, 4, dtype=int); model(ids, ids[None] > 0, assumes_defaults=ids)"
    assert "the model's config" in bare.attempt(LOAD + code, source=extractor).error
