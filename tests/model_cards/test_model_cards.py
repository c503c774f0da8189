import csv
import json
import shutil

import pytest
import torch
from fake_hub import card_errors, code_blocks
from huggingface_hub import ModelCard
from markdown_it import MarkdownIt
from tiny_models import FAMILIES, make_model
from transformers import AutoModel

import tdbert
from tdbert.dataset_scripts.corpora import CORPORA
from tdbert.model_cards.card_files import fingerprint
from tdbert.model_cards.model_card import model_card
from tdbert.model_cards.plain_card import plain_card
from tdbert.runtime.ready import CARDS, MODELS

pytest_plugins = ["hub_fixtures"]

LABELS = ["<b>bad</b> | *very*", "[good](//x) & `fine`"]


def read(folder):
    return (folder / "README.md").read_text(encoding="utf-8")


@pytest.fixture
def folder(checkpoint, tmp_path):
    return shutil.copytree(checkpoint, tmp_path / "copy")


@pytest.fixture(scope="module")
def users_run(encoder_dir, tmp_path_factory):
    """A run on the user's file, with awkward labels, that keeps a mid-training checkpoint."""
    home = tmp_path_factory.mktemp("secret-project")
    with open(home / "customers.csv", "w", newline="") as file:
        rows = [(f"The zeppelin was late {number} times", "zeppelin", LABELS[number % 2]) for number in range(20)]
        csv.writer(file).writerows([("text", "target", "label"), *rows])
    options = {"variant": "qa-con", "question": "Is <i>{target}</i> | OK?\n# Why", "max_steps": 1, "save_steps": 1}
    data = {"train_file": home / "customers.csv", "validation_fraction": 0.25}
    tdbert.train(home / "hidden-name", model_name_or_path=encoder_dir, **data, **options)
    return home / "hidden-name"


def test_the_card_holds_the_figures_that_evaluate_measures(checkpoint):
    metrics = tdbert.evaluate(checkpoint, dataset_name="sample")
    results = ModelCard(read(checkpoint)).data.eval_results
    assert {(result.dataset_split, result.metric_type): result.metric_value for result in results} == {
        ("test", "accuracy"): metrics["accuracy"],
        ("test", "f1"): metrics["macro_f1"],
    }
    assert f"| {metrics['num_targets']} | {metrics['accuracy']:.1%} | {metrics['macro_f1']:.1%} |" in read(checkpoint)
    for part in ("| Labels | negative, neutral, positive |", "| `learning_rate` | 0.005 |", "## Limits"):
        assert part in read(checkpoint)


def test_the_sample_is_never_presented_as_a_benchmark(checkpoint):
    names = {result.dataset_name for result in ModelCard(read(checkpoint)).data.eval_results}
    assert names == {"sample (model-labelled, not a benchmark)"}
    assert "agreement with a language model's labels" in read(checkpoint)


def test_the_usage_example_runs_without_tdbert(bare, checkpoint, users_run):
    for bare.folder in (checkpoint, users_run, users_run / "checkpoint-1"):
        [usage] = code_blocks(read(bare.folder), "python")
        text = "The soup was cold but the staff were lovely."
        [expected] = tdbert.pipeline(bare.folder)({"text": text, "targets": ["staff"]})
        assert f"staff {expected['label']} {round(expected['score'], 2)}\n" in bare.run(usage).output


def test_the_card_names_no_path_and_quotes_no_text(users_run, encoder_dir):
    for text in (read(users_run), read(users_run / "checkpoint-1"), (users_run / "run.json").read_text()):
        for private in ("zeppelin", "customers", "secret-project", "hidden-name", str(encoder_dir.parent)):
            assert private not in text
    assert {(result.dataset_name, result.dataset_split) for result in ModelCard(read(users_run)).data.eval_results} == {
        ("Own data", "validation")
    }


def test_labels_and_the_question_stay_text(users_run):
    page = MarkdownIt("commonmark").enable("table").render(ModelCard(read(users_run)).text)
    assert "<td>&lt;b&gt;bad&lt;/b&gt; | *very*</td>" in page
    assert "<td>[good](//x) &amp; `fine`</td>" in page
    assert "<td>Is &lt;i&gt;{target}&lt;/i&gt; | OK? # Why</td>" in page
    assert not any(tag in page for tag in ("<b>", "<i>", "<a "))


def test_each_split_is_credited_to_its_own_source(checkpoint):
    run = json.loads((checkpoint / "run.json").read_text()) | {"dataset": "restaurant", "continued": True}
    config = tdbert.TargetDependentConfig(encoder_name="google-bert/bert-base-uncased", max_seq_length=128)
    card = ModelCard(model_card(run, config, "TD-BERT", own_splits=["test"]).text)
    assert card.data.base_model == "google-bert/bert-base-uncased"
    assert {result.dataset_name for result in card.data.eval_results} == {"Own data"}
    for part in (
        "| train | restaurant |",
        "Pontiki et al. (2014)",
        "research use only",
        "an earlier tdbert checkpoint",
    ):
        assert part in card.text


@pytest.mark.parametrize(
    ("dataset", "expected"),
    [("laptop+sample", "mixture"), ("owner/v1.2", "owner/v1.2"), ("équipe/avis", "custom"), ("a.b/c", "custom")],
)
def test_a_datasets_type_is_one_that_the_hub_takes(checkpoint, dataset, expected):
    run = json.loads((checkpoint / "run.json").read_text()) | {"dataset": dataset}
    text = model_card(run, tdbert.TargetDependentConfig(), "TD-BERT").text
    assert {(result.dataset_type, result.dataset_name) for result in ModelCard(text).data.eval_results} == {
        (expected, dataset)
    }
    assert card_errors(text) == []


def test_the_hub_takes_the_cards_of_every_corpus_and_ready_model(checkpoint):
    config = tdbert.TargetDependentConfig(encoder_name="my encoders/bert")
    run = json.loads((checkpoint / "run.json").read_text())
    runs = [run | {"dataset": name} for name in CORPORA]
    runs += [json.loads(file.read_bytes()) for file in MODELS.glob("*/run.json")]
    cards = [plain_card(config, "TD-BERT").text, *(model_card(record, config, "TD-BERT").text for record in runs)]
    cards += [file.read_text(encoding="utf-8") for file in CARDS.glob("*.md")]
    assert len(cards) == 1 + len(CORPORA) + 3 + 3
    assert [error for text in cards for error in card_errors(text)] == []


def test_a_run_that_scored_nothing_says_so(checkpoint):
    run = json.loads((checkpoint / "run.json").read_text()) | {"metrics": {}, "dataset": "owner/reviews"}
    card = ModelCard(model_card(run, tdbert.TargetDependentConfig(), "TD-BERT").text)
    assert (card.data.eval_results, card.data.datasets) == (None, ["owner/reviews"])
    assert "Not measured" in card.text


def test_plain_saves_and_mid_training_checkpoints_get_a_card_without_results(users_run, tmp_path):
    AutoModel.from_pretrained(users_run).save_pretrained(tmp_path)
    for saved in (tmp_path, users_run / "checkpoint-1"):
        card = ModelCard(read(saved))
        assert (card.data.library_name, card.data.eval_results) == ("transformers", None)
        assert "None are recorded" in card.text


@pytest.mark.parametrize("family", FAMILIES)
def test_a_fingerprint_survives_loading_and_sharding(encoders, family, tmp_path):
    make_model(encoders[family], "qa-mul")[0].save_pretrained(tmp_path / "first")
    AutoModel.from_pretrained(tmp_path / "first").save_pretrained(tmp_path / "second", max_shard_size="50KB")
    assert fingerprint(tmp_path / "first") == fingerprint(tmp_path / "second")


def test_saving_the_same_weights_over_their_folder_keeps_the_results(folder, checkpoint):
    AutoModel.from_pretrained(folder).save_pretrained(folder)
    assert read(folder) == read(checkpoint)
    assert (folder / "metrics.json").exists()


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model.classifier.bias.data.add_(1e-6),
        lambda model: model.to(torch.bfloat16),
        lambda model: setattr(model.config, "id2label", {0: "positive", 1: "neutral", 2: "negative"}),
    ],
    ids=["trained further", "rounded", "relabelled"],
)
def test_saving_another_model_over_a_folder_moves_its_results_aside(folder, checkpoint, change):
    (folder / "README.md").write_text(read(folder) + "\nA note of the user's.\n", encoding="utf-8")
    model = AutoModel.from_pretrained(checkpoint)
    change(model)
    model.save_pretrained(folder)
    assert "None are recorded" in read(folder)
    assert not {"run.json", "metrics.json"} & {path.name for path in folder.iterdir()}
    assert {path.name for path in (folder / "_earlier-results-1").iterdir()} == {
        "README.md",
        "run.json",
        "metrics.json",
    }
    assert "A note of the user's." in read(folder / "_earlier-results-1")


def test_a_readme_that_the_user_wrote_or_edited_is_never_overwritten(checkpoint, tmp_path):
    model = AutoModel.from_pretrained(checkpoint)
    model.save_pretrained(tmp_path)
    for text in (read(tmp_path).replace("## Limits", "## Our limits").encode(), "# Café".encode("cp1252")):
        (tmp_path / "README.md").write_bytes(text)
        model.save_pretrained(tmp_path)
        assert (tmp_path / "README.md").read_bytes() == text
