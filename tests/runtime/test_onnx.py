"""ONNX exports."""

import copy
import json
import random
import shutil
import sys
from pathlib import Path

import onnx
import pytest
import transformers
from reading import write_jsonl
from tiny_models import make_pipeline, make_statement_pipeline
from venvs import run

import tdbert
from tdbert.runtime.onnx import writing
from tdbert_cli import main

TEXT = "great food but the service was dreadful"


@pytest.fixture(scope="module")
def exported(extractor, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported") / "onnx"
    (folder / ".tdbert.partial" / "draft").mkdir(parents=True)  # As a killed export leaves it.
    (folder / ".tdbert.partial" / "draft" / "stale").touch()
    main(["export", str(extractor), "--output_dir", str(folder)])
    assert {file.suffix for file in folder.iterdir()} == {".json", ".onnx", ".py"}
    return folder


@pytest.fixture(scope="module")
def records():
    return tdbert.load_corpus("sample")["test"].to_list()


def flat(results):
    return [prediction for predictions in results for prediction in predictions]


def assert_same(found, expected):
    assert list(map(len, found)) == list(map(len, expected))
    assert flat(found) == list(map(roughly, flat(expected)))


def roughly(item):
    opinions = {"opinions": list(map(roughly, item["opinions"]))} if "opinions" in item else {}
    return item | {"score": pytest.approx(item["score"], abs=1e-4)} | opinions


def test_an_export_labels_and_finds_what_its_checkpoint_does(extractor, exported, records):
    texts = [record["text"] for record in records]
    inputs = [*records, *texts, " ".join(texts[:30]), "", "on"]
    expected = tdbert.pipeline(extractor)(inputs)
    assert len(flat(expected)) > 200
    assert "window" in expected[-3][0]
    for batch_size in (1, None):
        assert_same(tdbert.pipeline(exported)(inputs, batch_size=batch_size), expected)


@pytest.mark.parametrize(
    ("family", "variant"), [("roberta", "qa-mul"), ("distilbert", "qa-con"), ("modernbert", "td")], ids=str
)
def test_other_encoders_and_variants_export(encoders, records, tmp_path, family, variant):
    classify = (
        make_statement_pipeline(encoders[family]) if variant == "td" else make_pipeline(encoders[family], variant)
    )
    classify.save_pretrained(tmp_path / "model")
    folder = tdbert.export(tmp_path / "model", output_dir=tmp_path / "onnx")

    rng = random.Random(family)
    texts = [" ".join(rng.choices(["room", "not", "🎉", "and"], k=size)) + " knife" for size in (0, 3, 200, 40, 1)]
    expected = classify(texts, targets=["knife", "room"])
    assert_same(tdbert.pipeline(folder)(texts, targets=["knife", "room"]), expected)
    int8_source = tmp_path / "model" if family == "distilbert" else folder  # A checkpoint of this kind is traced too.
    rounded = tdbert.pipeline(int8_source, precision="int8")(texts, targets=["knife", "room"])
    assert [item["score"] for item in flat(rounded)] == pytest.approx([i["score"] for i in flat(expected)], abs=0.15)
    if classify.finds_opinions:
        texts = [*texts, *(record["text"] for record in records[:20])]
        expected = classify(texts, heading="What went well?")
        opinions = [opinion for item in flat(expected) for opinion in item["opinions"]]
        assert len({opinion["start"] - opinion["statement"]["start"] for opinion in opinions}) > 3
        assert_same(tdbert.pipeline(folder)(texts, heading="What went well?"), expected)


def test_int8_is_in_integers_and_keeps_nearly_every_label(extractor, exported, records):
    operators = [node.op_type for node in onnx.load(exported / "model_int8.onnx").graph.node]
    assert operators.count("MatMulIntegerToFloat") == 2 * 6  # Two layers of query, key, value, output, up and down.
    exact = flat(tdbert.pipeline(extractor)(records))
    rounded = flat(tdbert.pipeline(exported, precision="int8")(records))
    assert sum(a["label"] == b["label"] for a, b in zip(exact, rounded, strict=True)) >= 0.98 * len(exact)
    assert 0 < max(abs(a["score"] - b["score"]) for a, b in zip(exact, rounded, strict=True)) < 0.2


def test_in_int8_a_text_gets_the_same_scores_alone_as_among_others(exported, records):
    texts = [record["text"] for record in records]
    inputs = [*records, *texts, " ".join(texts[:30])]
    classify = tdbert.pipeline(exported, precision="int8")
    assert_same(classify(inputs), [classify(one) for one in inputs])


def test_an_exports_pipeline_can_be_copied(exported):
    classify = tdbert.pipeline(exported)
    assert copy.deepcopy(classify)(TEXT) == classify(TEXT) != []


def test_predict_and_evaluate_take_an_export(extractor, exported, tmp_path):
    file = write_jsonl(tmp_path / "in.jsonl", [{"text": TEXT}])
    facts = [
        tdbert.predict(exported, file, output=tmp_path / f"{precision}.csv", precision=precision)
        for precision in ("auto", "int8")
    ]
    assert [run["precision"] for run in facts] == ["fp32", "int8"]
    assert facts[0]["model_sha256"] != facts[1]["model_sha256"]
    expected = json.loads((extractor / "metrics.json").read_bytes())
    assert tdbert.evaluate(exported, dataset_name="sample")["end_to_end_f1"] == expected["end_to_end_f1"]
    assert tdbert.evaluate(exported, dataset_name="sample", precision="int8")["ece"] != pytest.approx(expected["ece"])


@pytest.mark.parametrize("targets", [["service", "food"], []], ids=["given", "found"])
def test_the_example_gives_the_pipelines_answers_without_torch(extractor, exported, make_venv, targets):
    example = Path(__file__).parents[2] / "examples" / "onnx_predict.py"
    printed = run(make_venv("onnxruntime", "tokenizers"), example, exported / "model.onnx", TEXT, *targets)
    expected = tdbert.pipeline(extractor)({"text": TEXT, "targets": targets or None})
    assert expected
    assert printed.splitlines() == [f"{item['target']}: {item['label']} ({item['score']:.3f})" for item in expected]


def test_an_export_has_the_files_and_tensors_of_format_1_and_no_local_path(extractor, exported):
    def names(file):
        graph = onnx.load(exported / file).graph
        return {value.name for value in graph.input}, [value.name for value in graph.output]

    inputs = {"input_ids", "attention_mask", "token_type_ids", "target_mask"}
    assert names("model.onnx") == names("model_int8.onnx") == (inputs, ["logits", "tag_logits", "last_hidden_state"])
    assert names("head.onnx") == ({"last_hidden_state", "target_mask"}, ["logits"])
    assert json.loads((exported / "config.json").read_bytes())["onnx_format_version"] == 2
    for file in exported.iterdir():
        for path in (sys.prefix, extractor.parent, Path(tdbert.__file__).parent):
            assert str(path).encode() not in file.read_bytes(), file.name


def test_attention_splits_its_own_heads(extractor, exported):
    heads = tdbert.TargetDependentConfig.from_pretrained(extractor).encoder_config.num_attention_heads
    for file in ("model.onnx", "model_int8.onnx"):
        nodes = [node for node in onnx.load(exported / file).graph.node if node.op_type == "Attention"]
        assert {onnx.helper.get_node_attr_value(node, "q_num_heads") for node in nodes} == {heads}


def test_what_cannot_be_done_is_refused_with_its_cure(extractor, exported, encoder_dir, tmp_path, monkeypatch):
    new = tmp_path / "new"
    for call, message in [
        (lambda: tdbert.export(extractor, output_dir=exported), "not empty.*overwrite=True"),
        (lambda: tdbert.export(extractor, output_dir=extractor, overwrite=True), "holds a checkpoint"),
        (lambda: tdbert.export(exported, output_dir=new), "is an ONNX export"),
        (lambda: tdbert.export(encoder_dir, output_dir=new), "not a tdbert checkpoint"),
        (lambda: tdbert.train(new, model_name_or_path=exported, dataset_name="sample"), "only predicts"),
        (lambda: tdbert.pipeline(exported, precision="bf16"), "use the checkpoint"),
        (lambda: tdbert.pipeline(extractor, precision="int8", device="cuda"), "run on the CPU"),
        (lambda: tdbert.pipeline(extractor, precision="int8", dtype="float16"), "`precision` alone"),
        (lambda: tdbert.pipeline(exported).save_pretrained(new), "load its checkpoint"),
    ]:
        with pytest.raises((ValueError, FileExistsError), match=message):
            call()
    monkeypatch.setattr(writing, "MAX_PARAMETERS", 1000)
    with pytest.raises(ValueError, match="the limit for an ONNX export is 1,000"):
        tdbert.export(extractor, output_dir=new)
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[onnx\]"'):
        tdbert.export(extractor, output_dir=new)
    assert not any(tmp_path.iterdir())


def test_a_damaged_or_later_export_is_refused(exported, tmp_path):
    folder = shutil.copytree(exported, tmp_path / "copy")
    (folder / "model.onnx").write_bytes((exported / "model.onnx").read_bytes()[:5000])
    with pytest.raises(OSError, match="Export the model again"):
        tdbert.pipeline(folder)
    (folder / "model.onnx").unlink()
    with pytest.raises(OSError, match="another `precision`"):
        tdbert.pipeline(folder)
    config = json.loads((folder / "config.json").read_bytes()) | {"onnx_format_version": 3}
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(ValueError, match="Upgrade tdbert"):
        tdbert.pipeline(folder)


def test_transformers_opens_an_export_where_tdbert_is_installed_and_else_says_so(exported, bare_python):
    script = f"""
import json, transformers
try:
    classify = transformers.pipeline("target-sentiment", model={str(exported)!r}, trust_remote_code=True)
    print(json.dumps(classify({TEXT!r})))
except ImportError as error:
    print(error)
"""
    expected = [tdbert.pipeline(exported)(TEXT)]
    assert_same([json.loads(run(sys.executable, "-c", script))], expected)
    assert_same([transformers.pipeline("target-sentiment", model=exported)(TEXT)], expected)
    assert "This is an ONNX export" in run(bare_python, "-c", script)
