"""A report reads each text under its heading, and keeps the kinds and statements that the model gives."""

import pytest
from predicted import read_csv
from reading import write_csv
from tiny_models import make_statement_pipeline

import tdbert
from tdbert.data.reading_predictions import read_predictions

TEXT, QUESTION = "the food was great but the service was slow and the room was cold", "What was bad?"


@pytest.mark.usefixtures("topic_encoder")
def test_a_heading_reaches_the_model_and_predictions_under_another_are_not_reused(encoder_dir, tmp_path, capsys):
    classify = make_statement_pipeline(encoder_dir)
    classify.save_pretrained(tmp_path / "model")
    file = write_csv(tmp_path / "in.csv", [["text"], [TEXT]])
    options = {"model": tmp_path / "model", "precision": "fp32"}
    tdbert.report(file, output=tmp_path / "plain.html", topics="none", **options)
    tdbert.report(file, output=tmp_path / "r.html", heading=QUESTION, **options)
    assert f"The reviews are read from 'text', as answers to '{QUESTION}'." in capsys.readouterr().out

    expected = classify({"text": TEXT, "heading": QUESTION})
    (plain,), (asked,) = (read_predictions(tmp_path / f"{name}.predictions.jsonl") for name in ("plain", "r"))
    scores = pytest.approx([prediction["score"] for prediction in expected], abs=1e-5)
    assert [prediction["score"] for prediction in asked["predictions"]] == scores
    assert [prediction["score"] for prediction in plain["predictions"]] != scores
    stated = [
        (opinion["kind"], TEXT[opinion["statement"]["start"] : opinion["statement"]["end"]])
        for prediction in expected
        for opinion in prediction["opinions"]
    ]
    assert stated == [(row["kind"], row["quote"]) for row in read_csv(tmp_path / "r.opinions.csv") if row["opinion"]]
    assert stated

    with pytest.raises(ValueError, match="holds predictions already"):
        tdbert.report(tmp_path / "r.predictions.jsonl", output=tmp_path / "again.html", heading=QUESTION)
