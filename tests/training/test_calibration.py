import json
import math

import pytest
from tiny_models import make_pipeline, make_statement_pipeline

import tdbert
from tdbert.training import calibration
from tdbert.training.calibration import fit_temperature

INPUT = {"text": "great food but the service was slow", "targets": ["food", "service", "lid"]}


def test_the_temperature_makes_confidence_equal_accuracy():
    # Always sure at odds of e^4, but right 3 times in 4: the odds should be 3, so 4 / T = ln 3.
    labels, scores = ["a", "b"], [{"a": 1 / (1 + math.exp(-4)), "b": 1 / (1 + math.exp(4))}] * 4
    assert fit_temperature(labels, scores, list("aaab")) == pytest.approx(4 / math.log(3), rel=0.01)
    assert fit_temperature(labels, scores, list("aaaa")) == 0.5
    assert fit_temperature(labels, scores, list("bbbb")) == 8


def test_a_temperature_of_two_takes_the_root_of_the_odds(encoder_dir):
    plain, cooled = (make_pipeline(encoder_dir, temperature=t)(INPUT, top_k=None)[0]["scores"] for t in (1.0, 2.0))
    total = sum(map(math.sqrt, plain.values()))
    assert cooled == pytest.approx({label: math.sqrt(score) / total for label, score in plain.items()}, abs=1e-6)


def test_the_temperature_is_fitted_on_held_out_texts_alone_and_stored(encoder_dir, tmp_path, monkeypatch):
    seen, classify = [], calibration.classify_targets
    monkeypatch.setattr(
        calibration,
        "classify_targets",
        lambda model, records, **kw: seen.extend(records) or classify(model, records, **kw),
    )
    options = {"max_steps": 200, "learning_rate": 5e-3, "validation_fraction": 0.2, "bf16": False}
    run = tdbert.train(tmp_path, model_name_or_path=encoder_dir, dataset_name="sample", **options)

    assert len(seen) == run["data"]["validation"]["texts"]
    assert {record["text"] for record in seen} < set(tdbert.load_corpus("sample")["train"]["text"])
    assert json.loads((tmp_path / "config.json").read_text())["temperature"] == run["temperature"] > 1
    assert tdbert.evaluate(tmp_path, dataset_name="sample")["ece"] == pytest.approx(run["metrics"]["test"]["ece"])
    card = (tmp_path / "README.md").read_text()
    assert "Scores are calibrated" in card
    tdbert.pipeline(tmp_path).save_pretrained(tmp_path)  # The same weights, so their results stay.
    assert (tmp_path / "README.md").read_text() == card


@pytest.mark.parametrize("calibrate", [calibration.calibrate_opinions, calibration.calibrate_statements])
def test_calibrating_opinions_encodes_a_sample_of_the_texts_once(encoder_dir, monkeypatch, calibrate):
    monkeypatch.setattr(calibration, "_MAX_TEXTS", 12)
    monkeypatch.setattr(calibration, "MIN_TARGETS", 1)
    classify, rows = make_statement_pipeline(encoder_dir), []
    texts = [f"the food was too cold {number}" for number in range(20)]
    # The model's own answers are the truth, less the last of each, so that some are right and some are wrong.
    truths = zip(texts, classify(texts), strict=True)
    records = [{"text": text, "targets": found[:-1], "ignored": []} for text, found in truths]
    classify.model.register_forward_hook(lambda *call: rows.append(len(call[2].last_hidden_state)))
    assert "link_threshold" in calibrate(classify, records)
    assert sum(rows) == 12


def test_without_held_out_texts_the_card_says_that_scores_are_not_calibrated(checkpoint):
    assert tdbert.pipeline(checkpoint).model.config.temperature == 1
    assert "not a calibrated probability" in (checkpoint / "README.md").read_text()


def test_min_score_marks_and_drops_nothing(encoder_dir):
    classify = make_pipeline(encoder_dir)
    food, service, lid = classify(INPUT)
    higher = max(food["score"], service["score"])
    marked = [{**item, "doubtful": item["score"] != higher} for item in (food, service)]
    assert classify(INPUT, min_score=higher) == [*marked, lid]
    with pytest.raises(ValueError, match="from 0 to 1"):
        classify(INPUT, min_score=80)
