"""A model with opinions, from its training to every way of running it."""

import json
import zipfile
from pathlib import Path

import datasets
import pytest
from reading import write, write_csv, write_jsonl
from venvs import run

import tdbert
from tdbert.data.reading_predictions import read_predictions
from tdbert.training.examples import join_unlike
from tdbert_cli import main

TEXTS = ["the food was cold. too tiny.", "we came on a day.", "they never came back. the screen was good.", ""]
EXPECTED = [
    [("food", "cold", "negative", "eating", None), (None, "too tiny", "negative", "all", None)],
    [],
    [(None, "they never came back", "negative", "all", True), ("screen", "good", "positive", "device", None)],
    [],
]
SHORT = {"max_steps": 2, "save_strategy": "no", "bf16": False}


def quads(results):
    fields = ("text", "label", "category", "implied")
    return [
        [(item["target"], *map(opinion.get, fields)) for item in items for opinion in item["opinions"]]
        for items in results
    ]


def read_json(path):
    return json.loads(path.read_bytes())


def test_a_run_learns_every_layer_and_records_it(opinion_model):
    assert quads(tdbert.pipeline(opinion_model)(TEXTS)) == EXPECTED
    config, metrics = read_json(opinion_model / "config.json"), read_json(opinion_model / "metrics.json")
    assert (config["format_version"], config["window_step"], config["extract"]) == (2, 0.5, True)
    assert config["categories"] == ["all", "device", "eating", "staff"] and config["opinion_temperature"] != 1
    assert min(metrics[f"{name}_f1"] for name in ("opinion", "triplet", "unnamed", "category", "quad")) > 0.8
    assert f"| Quad F1 | {metrics['quad_f1']:.1%} |" in (opinion_model / "README.md").read_text(encoding="utf-8")
    again = tdbert.evaluate(opinion_model, test_file=opinion_model.with_name("test.jsonl"))
    assert again["quad_f1"] == metrics["quad_f1"] and again["num_targets"] == metrics["num_targets"]


def test_a_model_without_opinions_keeps_the_shape_of_its_predictions(extractor):
    assert list(tdbert.pipeline(extractor)("food", targets=["food"])[0]) == ["target", "start", "end", "label", "score"]


@pytest.mark.usefixtures("topic_encoder")
@pytest.mark.parametrize("ending", ["jsonl", "csv", "parquet", "xlsx"])
def test_every_format_holds_the_pipelines_predictions_and_is_reported_on(opinion_model, tmp_path, ending, capsys):
    texts = write_csv(tmp_path / "in.csv", [["id", "text"], *enumerate(TEXTS)])
    options = {"min_score": 0.5, "explain": ending not in ("csv", "xlsx")}
    tdbert.predict(opinion_model, texts, output=tmp_path / f"out.{ending}", precision="fp32", **options)
    expected = tdbert.pipeline(opinion_model)(TEXTS, **options)
    assert [row["predictions"] for row in read_predictions(tmp_path / f"out.{ending}")] == expected
    main(["report", str(tmp_path / f"out.{ending}"), "--output", str(tmp_path / "report.html")])
    assert "Of 3 reviews, 67% have a complaint and 33% have praise." in capsys.readouterr().out


def test_the_feature_holds_opinions(opinion_model):
    classify, rows = tdbert.pipeline(opinion_model), datasets.Dataset.from_dict({"text": TEXTS})
    features = datasets.Features({**rows.features, "found": classify.feature(top_k=None)})
    mapped = rows.map(lambda row: {"found": classify(row["text"], top_k=None)}, features=features)
    assert quads(mapped["found"]) == EXPECTED


def test_an_export_finds_the_same(opinion_model, make_venv, tmp_path):
    tdbert.export(opinion_model, output_dir=tmp_path)
    assert read_json(tmp_path / "config.json")["onnx_format_version"] == 2
    long = " ".join(TEXTS * 12)
    assert quads(tdbert.pipeline(tmp_path)([*TEXTS, long])) == quads(tdbert.pipeline(opinion_model)([*TEXTS, long]))
    assert quads(tdbert.pipeline(tmp_path, precision="int8")(TEXTS)) == EXPECTED
    assert quads(tdbert.pipeline(opinion_model, precision="bf16")(TEXTS)) == EXPECTED

    example = Path(__file__).parents[2] / "examples" / "onnx_predict.py"
    printed = run(make_venv("onnxruntime", "tokenizers"), example, tmp_path / "model.onnx", TEXTS[0])
    assert printed.split()[:-1] == ["food:", "negative"]


def test_transformers_alone_finds_the_same_after_a_released_checkpoint(opinion_model, bare_python, tmp_path):
    zipfile.ZipFile(Path(__file__).parents[1] / "released" / "29fa897.zip").extractall(tmp_path)
    released = next(path.parent for path in sorted(tmp_path.rglob("modeling_tdbert.py")))
    script = """
import json, sys
from transformers import pipeline
old, new, old_again = (pipeline("target-sentiment", model=sys.argv[n], trust_remote_code=True) for n in (1, 2, 1))
assert old("good food", targets=["food"]) == old_again("good food", targets=["food"])
print(json.dumps(new(json.loads(sys.argv[3]))))
"""
    printed = run(bare_python, "-c", script, released, opinion_model, json.dumps(TEXTS), cwd=tmp_path)
    assert quads(json.loads(printed.splitlines()[-1])) == EXPECTED


def test_training_further_keeps_opinions_and_categories_and_adds_new_ones(opinion_model, tmp_path):
    file = write(tmp_path / "more.csv", "text,target,opinion,label,category\nbig bed,bed,big,pos,a\nodd,,odd,neg,a")
    tdbert.train(tmp_path / "a", model_name_or_path=opinion_model, train_file=file, learning_rate=1e-9, **SHORT)
    classify = tdbert.pipeline(tmp_path / "a")
    assert classify.model.config.categories == ["all", "device", "eating", "staff", "a"]
    assert quads(classify(TEXTS)) == EXPECTED
    tdbert.train(tmp_path / "b", model_name_or_path=opinion_model, dataset_name="sample", learning_rate=1e-9, **SHORT)
    assert quads(tdbert.pipeline(tmp_path / "b")(TEXTS)) == EXPECTED
    tdbert.train(tmp_path / "c", model_name_or_path=opinion_model, dataset_name="sample", opinions=False, **SHORT)
    assert read_json(tmp_path / "c" / "config.json")["opinions"] is False


def test_a_resumed_run_ends_with_the_same_weights(opinion_model, encoder_dir, tmp_path):
    options = {"model_name_or_path": encoder_dir, "train_file": opinion_model.with_name("test.jsonl"), "opinions": True}
    options |= {"max_steps": 6, "save_steps": 3, "preset": "best", "bf16": False}
    whole = tdbert.train(tmp_path / "a", **options)
    resumed = tdbert.train(tmp_path / "b", resume_from_checkpoint=tmp_path / "a" / "checkpoint-3", **options)
    assert resumed["resumed"] and resumed["fingerprint"] == whole["fingerprint"]


def test_without_the_flag_a_file_with_opinions_trains_on_its_named_targets(opinion_model, encoder_dir, tmp_path):
    file = opinion_model.with_name("test.jsonl")
    record = tdbert.train(tmp_path, model_name_or_path=encoder_dir, train_file=file, extract=True, **SHORT)
    assert record["data"]["train"]["targets"] == read_json(opinion_model / "metrics.json")["num_targets"]


@pytest.mark.parametrize(
    "options, message",
    [
        ({"opinions": True, "dataset_name": "sample"}, "needs training data that marks opinions"),
        ({"categories": True}, "whose opinions have categories"),
        ({"opinions": True, "variant": "qa-mul"}, "needs the variant td"),
        ({"opinions": True, "extract": False}, "needs the variant td"),
        ({"opinions": False, "categories": True}, "those of opinions"),
        ({"dataset_name": "sample+hotel"}, "Did you mean hotels"),
    ],
)
def test_what_cannot_be_learnt_is_refused(encoder_dir, tmp_path, options, message):
    targets = [
        {"target": word, "label": label, "opinions": ["odd"]} for word, label in (("bed", "neg"), ("fan", "pos"))
    ]
    file = write_jsonl(tmp_path / "in.jsonl", [{"text": "odd bed and fan", "targets": targets}])
    with pytest.raises(ValueError, match=message):
        data = {} if "dataset_name" in options else {"train_file": file}
        tdbert.train(tmp_path / "out", model_name_or_path=encoder_dir, **data, **options, **SHORT)


def test_label_smoothing_leaves_the_other_heads_their_loss(opinion_model, tmp_path):
    options = {"model_name_or_path": opinion_model, "train_file": opinion_model.with_name("test.jsonl"), **SHORT}
    tdbert.train(tmp_path, label_smoothing_factor=0.1, weight_decay=0, **options)
    before, after = (tdbert.pipeline(folder).model for folder in (opinion_model, tmp_path))
    assert not before.tagger.weight.equal(after.tagger.weight)


def test_a_records_unnamed_targets_are_passed_over_as_input(opinion_model, tmp_path):
    file = opinion_model.with_name("test.jsonl")
    count = read_json(opinion_model / "metrics.json")["num_targets"]
    assert tdbert.predict(opinion_model, file, output=tmp_path / "out.jsonl")["counts"]["predictions"] == count
    assert sum(map(len, tdbert.pipeline(opinion_model)(tdbert.read_records(file, opinions=True)))) == count


def test_data_that_marks_no_opinions_gives_them_no_score(opinion_model):
    assert tdbert.evaluate(opinion_model, dataset_name="sample")["triplet_f1"] is None


def test_only_texts_that_mark_the_same_layers_are_joined():
    cases = [(label, layers) for label in ("positive", "negative") for layers in (["words"], ["implied"])] * 5
    records = [
        {"text": "a", "targets": [{"start": 0, "end": 1, "label": label}], "ignored": [], "annotated": layers}
        for label, layers in cases
    ]
    assert sorted(record["annotated"] for record in join_unlike(records, 1, "")) == [["implied"]] * 5 + [["words"]] * 5


@pytest.mark.parametrize(
    "column, value, heads",
    [
        ("kind", "specific", ["kinds"]),
        ("statement", "big bed", ["statements"]),
        ("heading", "Pros", ["headings"]),
        ("heading", "Q7", []),
    ],
)
def test_a_model_gets_the_heads_that_its_data_marks(encoder_dir, tmp_path, column, value, heads):
    file = write(tmp_path / "in.csv", f"text,target,opinion,label,{column}\nbig bed,bed,big,pos,{value}\nodd,,odd,neg,")
    options = SHORT | ({"heading_column": column} if column == "heading" else {})
    tdbert.train(tmp_path / "a", model_name_or_path=encoder_dir, train_file=file, opinions=True, **options)
    config = read_json(tmp_path / "a" / "config.json")
    assert [name for name in ("kinds", "statements", "headings") if config[name]] == heads
