"""What the package and its commands import."""

import json
import pickle
import sys

import pytest
from reading import write_jsonl
from venvs import run

import tdbert

SCRIPT = """
import json, sys
import tdbert_cli

model, encoder, file = sys.argv[1:]
heavy = {"datasets", "evaluate", "transformers.trainer", "transformers.training_args", "sklearn", "openpyxl", "pandas"}
imported = {}
import tdbert
from transformers import AutoConfig
from transformers.pipelines import PIPELINE_REGISTRY

assert type(AutoConfig.from_pretrained(model)) is tdbert.TargetDependentConfig
assert PIPELINE_REGISTRY.check_task("target-sentiment")[1]["impl"] is tdbert.TargetSentimentPipeline
imported["package"] = sorted(heavy & sys.modules.keys())
tdbert_cli.main(["predict", model, file, "--output", "predictions.jsonl", "--precision", "fp32"])
imported["predict"] = sorted(heavy & sys.modules.keys())
tdbert_cli.main(["report", "predictions.jsonl", "--output", "report.html", "--topic_model", encoder])
imported["report"] = sorted(heavy & sys.modules.keys())
print(json.dumps(imported))
"""


def test_predicting_and_reporting_import_nothing_that_only_training_needs(opinion_model, encoder_dir, tmp_path):
    records = tdbert.read_records(opinion_model.with_name("test.jsonl"))
    file = write_jsonl(tmp_path / "in.jsonl", [{"text": record["text"]} for record in records])
    printed = run(sys.executable, "-c", SCRIPT, opinion_model, encoder_dir, file, cwd=tmp_path)
    assert json.loads(printed.splitlines()[-1]) == {"package": [], "predict": [], "report": ["pandas"]}
    assert (tmp_path / "report.reasons.csv").exists()


def test_every_public_name_is_listed_and_can_be_sent_to_another_process():
    assert set(tdbert.__all__) <= set(dir(tdbert))
    for name in tdbert.__all__:
        value = getattr(tdbert, name)
        assert (value.__name__, pickle.loads(pickle.dumps(value))) == (name, value)
    with pytest.raises(AttributeError, match="no attribute 'flags'"):
        _ = tdbert.flags
