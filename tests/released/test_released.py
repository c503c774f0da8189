"""What each release stored still opens. `make.py` writes the files."""

import json
import shutil
from pathlib import Path

import pytest
import transformers
from released.comparing import about

import tdbert
from tdbert.data.reading_predictions import read_predictions

HERE = Path(__file__).parent
RELEASES = sorted(path.stem for path in HERE.glob("*.zip"))
OPTIONS = {"targets": "food,screen,staff", "min_score": 0.8, "explain": True, "precision": "fp32"}


@pytest.fixture(params=RELEASES)
def release(request):
    return request.param


@pytest.fixture
def stored(release, tmp_path, monkeypatch):
    """Works in a copy of the release's files, and gives the answers that it got from its models."""
    shutil.unpack_archive(HERE / f"{release}.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("expected.json").read_bytes())


def test_checkpoints_and_exports_give_the_same_answers(stored):
    for name in ("extractor", "qa", "export"):
        assert tdbert.pipeline(name)(stored["given"]) == about(stored[name])
    for name in ("extractor", "export"):
        assert tdbert.pipeline(name)(stored["texts"]) == about(stored["found"])
    assert tdbert.pipeline("export", precision="int8")(stored["texts"][0])[0]["target"] == "food"
    assert tdbert.evaluate("extractor", dataset_name="sample") == about(
        json.loads(Path("extractor/metrics.json").read_bytes())
    )


def test_a_checkpoints_own_pipeline_runs_the_installed_model(stored):
    classify = transformers.pipeline("target-sentiment", model="extractor", trust_remote_code=True)
    assert type(classify.model) is tdbert.BertForTargetDependentClassification
    assert classify([*stored["given"], *stored["texts"]]) == about(stored["extractor"] + stored["found"])


def test_a_checkpoint_keeps_its_results_when_saved_again_and_can_be_trained_further(stored):
    card = Path("extractor/README.md").read_bytes()
    tdbert.pipeline("extractor").save_pretrained("extractor")
    assert (Path("extractor/README.md").read_bytes(), Path("extractor/run.json").exists()) == (card, True)
    tdbert.train("further", model_name_or_path="qa", dataset_name="sample", max_steps=1, learning_rate=0.0)
    assert tdbert.pipeline("further")(stored["given"]) == about(stored["qa"])


@pytest.mark.parametrize("ending", ["jsonl", "csv", "parquet"])
def test_predictions_open_whole_and_give_the_same_report(stored, ending):
    written = [json.loads(line) for line in Path("predictions.jsonl").read_bytes().splitlines()]
    assert list(read_predictions(Path(f"predictions.{ending}"))) == about(written)
    tdbert.report(f"predictions.{ending}", output="new.html", group_by="shop", date_column="day")
    for table in ("summary", "by_group", "by_period"):
        new, old = (Path(f"{stem}.{table}.csv").read_bytes().splitlines() for stem in ("new", "report"))
        assert all(
            (ours + b",").startswith(theirs + b",") for ours, theirs in zip(new, old, strict=True)
        )  # New columns last.


def test_an_unfinished_prediction_run_is_finished_with_the_same_answers(stored):
    tdbert.predict("extractor", "reviews.jsonl", output="unfinished.csv", **OPTIONS)
    assert list(read_predictions("unfinished.csv")) == about(list(read_predictions("predictions.csv")))


def test_a_finished_run_of_reproduce_is_skipped_and_gives_the_same_tables(stored):
    (before,) = (json.loads(path.read_bytes()) for path in Path("tables/by_run").iterdir())
    table = Path("tables/table4.csv").read_bytes()
    assert tdbert.reproduce("tables", methods="svm", corpora="sample", seeds=1, model_name_or_path="encoder") == [
        before
    ]
    assert Path("tables/table4.csv").read_bytes() == table
