import random
import re

import pytest
import transformers
from reading import write_jsonl
from tiny_models import FAMILIES, make_pipeline
from venvs import run

import tdbert
from tdbert.data.reading_predictions import read_predictions
from tdbert.runtime import explanations

TEXT = "the food was great but the service was slow"
INPUT = {"text": TEXT, "targets": ["food", "service"]}


def by_deleting_from_the_text(classify, text, prediction):
    """The five strongest words, each found by scoring a text that lacks it."""
    found = []
    for word in re.finditer(r" \w+", text):  # With the space, which byte-level tokens hold.
        if word.start() + 1 != prediction["start"]:
            shift = len(word[0]) if word.start() < prediction["start"] else 0
            span = {"start": prediction["start"] - shift, "end": prediction["end"] - shift}
            (after,) = classify({"text": text[: word.start()] + text[word.end() :], "targets": [span]}, top_k=None)
            found.append((prediction["score"] - after["scores"][prediction["label"]], word.start() + 1, word.end()))
    return [entry for entry in sorted(found, reverse=True)[:5] if entry[0] > 0]


@pytest.mark.parametrize(("family", "variant"), [*((family, "td") for family in FAMILIES), ("bert", "qa-mul")])
def test_an_effect_is_the_fall_in_score_when_the_word_is_deleted(encoders, family, variant):
    classify = make_pipeline(encoders[family], variant)
    text = f"- {TEXT}"
    predictions = classify({"text": text, "targets": ["food", "service", "great", "was"]}, explain=True)
    assert any(prediction["explanation"] for prediction in predictions)
    for prediction in predictions:
        expected = by_deleting_from_the_text(classify, text, prediction)
        assert [(word["start"], word["end"]) for word in prediction["explanation"]] == [entry[1:] for entry in expected]
        assert [word["effect"] for word in prediction["explanation"]] == pytest.approx(
            [e[0] for e in expected], abs=1e-5
        )


@pytest.mark.parametrize("family", ["bert", "roberta", "modernbert"])
def test_words_keep_contractions_and_emoji_whole_and_leave_out_punctuation(encoders, family):
    text = "It didn't work,  'naïve' (12.5%) 😀 早餐!"
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoders[family])
    offsets = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)["offset_mapping"]
    words = [text[word.start : word.end] for word in explanations.words_of(text, offsets)]
    assert words == ["It", "didn't", "work", "naïve", "12", "5", "😀", "早", "餐"]


@pytest.mark.parametrize("seed", range(4))
def test_in_a_long_text_words_are_exact_near_their_target_and_free_of_other_targets(encoders, monkeypatch, seed):
    monkeypatch.setattr(explanations, "REACH", 4)
    shuffler = random.Random(seed)
    text = " ".join(shuffler.choices([*TEXT.split(), "😀", "Café"], k=150))
    words = list(re.finditer(r"\S+", text))
    chosen = shuffler.sample(range(150), 8)
    spans = [{"start": words[n].start(), "end": words[n].end()} for n in chosen]
    classify = make_pipeline(encoders[FAMILIES[seed]], max_seq_length=24)
    together = classify({"text": text, "targets": spans}, explain=True)
    assert sum(len(prediction["explanation"]) for prediction in together) > 8
    for number, span, prediction in zip(chosen, spans, together, strict=True):
        near = {(word[0], *word.span()) for word in words[max(number - 4, 0) : number] + words[number + 1 : number + 5]}
        assert {(word["word"], word["start"], word["end"]) for word in prediction["explanation"]} <= near
        (alone,) = classify({"text": text, "targets": [span]}, explain=True)
        effects = [[word["effect"] for word in item["explanation"]] for item in (alone, prediction)]
        assert effects[0] == pytest.approx(effects[1], abs=1e-5)


def test_explaining_changes_no_prediction_and_skips_what_was_not_scored(extractor):
    classify = tdbert.pipeline(extractor)
    texts = list(tdbert.load_corpus("sample")["train"]["text"][:20])  # A tiny model finds nothing in some.
    inputs = [*texts, " ".join(texts[:3]), "", {"text": "food", "targets": ["food", "wine"]}]
    explained = classify(inputs, explain=True)
    assert [word for predictions in explained[:-1] for item in predictions for word in item.pop("explanation")]
    assert explained[-1][0].pop("explanation") == []
    assert explained == classify(inputs)


def test_a_checkpoints_own_pipeline_says_that_explaining_needs_the_package(checkpoint, bare_python):
    script = (
        "import sys, transformers\n"
        "classify = transformers.pipeline('target-sentiment', model=sys.argv[1], trust_remote_code=True)\n"
        f"try: classify({INPUT}, explain=True)\n"
        "except ValueError as error: print(error)"
    )
    assert "needs the tdbert package" in run(bare_python, "-c", script, checkpoint)


@pytest.mark.parametrize("ending", ["jsonl", "parquet", "csv"])
def test_predict_stores_explanations_and_leaves_a_users_column_of_that_name(checkpoint, tmp_path, ending):
    file = write_jsonl(tmp_path / "in.jsonl", [{"text": text, "explanation": "mine"} for text in (TEXT, "food")])
    expected = tdbert.pipeline(checkpoint)(INPUT, explain=True)
    options = {"targets": "food,service", "precision": "fp32"}
    tdbert.predict(checkpoint, file, output=tmp_path / f"with.{ending}", explain=True, **options)
    row, lone = read_predictions(tmp_path / f"with.{ending}")
    assert (lone.keys(), [item.get("explanation") for item in lone["predictions"]]) == (row.keys(), [[], None])
    for stored, prediction in zip(row.pop("predictions"), expected, strict=True):
        assert stored["explanation"] == [pytest.approx(word, abs=1e-4) for word in prediction["explanation"]]
    assert row == {"text": TEXT, "input_explanation" if ending == "csv" else "explanation": "mine"}

    tdbert.predict(checkpoint, file, output=tmp_path / f"without.{ending}", **options)
    row, _ = read_predictions(tmp_path / f"without.{ending}")
    assert (row["explanation"], "explanation" in row["predictions"][0]) == ("mine", False)
