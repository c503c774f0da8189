"""Nothing that an earlier run left passes for this one's, and nothing of the user's is taken for a leftover."""

import pytest
from predicted import read_csv
from reading import write

import tdbert
from tdbert.reporting import source

pytestmark = pytest.mark.usefixtures("topic_encoder")
REVIEWS = "text,shop,day\nthe food was cold.,A,2024-01-01\nthe screen was great.,B,2024-02-01\n"


@pytest.fixture
def report(opinion_model, tmp_path):
    def call(content=REVIEWS, page="r", **options):
        file = write(tmp_path / "in.csv", content)
        return tdbert.report(file, output=tmp_path / f"{page}.html", model=opinion_model, **options)

    return call


@pytest.fixture
def runs(monkeypatch):
    """Gets an item each time that a table is predicted."""
    predict, runs = source.predict_table, []
    monkeypatch.setattr(source, "predict_table", lambda *args, **options: runs.append(1) or predict(*args, **options))
    return runs


def endings(folder):
    return {path.name.removeprefix("r.") for path in folder.glob("r.*")}


def test_overwriting_leaves_no_file_of_the_earlier_report(report, tmp_path):
    report(group_by="shop", date_column="day")
    report(topics="none", overwrite=True)
    assert endings(tmp_path) == {"html", "summary.csv", "predictions.jsonl", "predictions.jsonl.run.json"}


def test_leftovers_are_removed_only_when_asked_and_never_the_users_own_files(report, tmp_path):
    report(group_by="shop")
    for name in endings(tmp_path) - {"by_group.csv", "topics.txt"}:
        (tmp_path / f"r.{name}").unlink()
    with pytest.raises(FileExistsError, match=r"by_group\.csv already exists"):
        report(topics=tmp_path / "r.topics.txt")
    write(tmp_path / "r.by_period.csv", "my,own\n")
    report(topics=tmp_path / "r.topics.txt", overwrite=True)
    assert endings(tmp_path) & {"by_group.csv", "by_period.csv", "topics.txt"} == {"by_period.csv", "topics.txt"}


def test_predictions_of_other_reviews_do_not_stay_under_the_pages_name(report, tmp_path, runs):
    report(REVIEWS.replace("food", "service"))
    report(page="other")
    report(overwrite=True)
    assert len(runs) == 2 and "predictions.jsonl" not in endings(tmp_path)


def test_predictions_are_made_again_by_other_code_or_after_damage(report, tmp_path, runs, monkeypatch):
    report()
    report(overwrite=True)
    assert len(runs) == 1
    kept = tmp_path / "r.predictions.jsonl"
    kept.write_text(kept.read_text().replace("negative", "positive"))
    report(overwrite=True)
    assert len(runs) == 2 and read_csv(tmp_path / "r.opinions.csv")[0]["label"] == "negative"
    monkeypatch.setattr(source, "digest_code", lambda: "a later decoder")
    report(overwrite=True)
    assert len(runs) == 3


def test_a_report_that_failed_after_predicting_does_not_block_the_next_try(report, tmp_path):
    with pytest.raises(ValueError, match="no predictions to count"):
        report("text\nwe came on a day.\n")
    assert set(report().target) == {"food", "screen"}
    for name in endings(tmp_path) - {"predictions.jsonl", "predictions.jsonl.run.json"}:
        (tmp_path / f"r.{name}").unlink()
    with pytest.raises(FileExistsError, match=r"predictions\.jsonl already exists"):
        report(REVIEWS.replace("food", "service"))


def test_label_studios_tasks_are_reviews_and_not_predictions(tmp_path):
    for predictions in ("[]", "[7]", '[{"result": []}]'):
        file = write(tmp_path / "tasks.json", f'[{{"data": {{"text": "Cold soup"}}, "predictions": {predictions}}}]')
        assert not source.holds_predictions(source.Table(file))
