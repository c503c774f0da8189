"""What docs/architecture.md promises, tried on a copy of the package."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from fake_hub import code_blocks
from venvs import run

ROOT = Path(__file__).parents[1]
SCRIPT = """
import json, sys, tdbert, tdbert_cli
from tdbert.data.reading_predictions import read_predictions
assert "copy" in tdbert.__file__
flags = ["--model_name_or_path", sys.argv[1], "--dataset_name", "sample", "--max_steps", "2", "--extract"]
tdbert_cli.main(["train", "--variant", "td-first", "--output_dir", "model", *flags])
tdbert.export("model", output_dir="export")
results = [tdbert.pipeline("export")("great food", targets=["food"])]
for ending in ("jsonl", "csv", "parquet"):
    tdbert.predict("model", "in.txt", output=f"out.{ending}", targets="food", precision="fp32")
    results += [row["predictions"] for row in read_predictions(f"out.{ending}")]
print(json.dumps(results))
"""
BARE = """
import json, transformers
print(json.dumps(transformers.pipeline(model="model", trust_remote_code=True)("great food", targets=["food"])))
"""


def insert(path, before, line):
    text = path.read_text(encoding="utf-8")
    assert text.count(before) == 1
    path.write_text(text.replace(before, f"{line}\n{before}"), encoding="utf-8")


def test_a_variant_takes_one_file_and_a_field_one_line(encoder_dir, bare_python, tmp_path):
    package = shutil.copytree(ROOT / "src/tdbert", tmp_path / "copy/tdbert")
    for name in ("modeling", "dataset_scripts", "model_cards"):
        shutil.copytree(ROOT / name, package / name)
    (variant,) = code_blocks((ROOT / "docs/architecture.md").read_text(encoding="utf-8"), "python")
    (package / "modeling/variant_first.py").write_text(variant, encoding="utf-8")
    insert(package / "modeling/predictions.py", "\n\ndef span_of", "    runner_up: NotRequired[str]")
    insert(package / "modeling/decoding.py", "        return fields", '        fields["runner_up"] = names[ranking[1]]')
    (tmp_path / "in.txt").write_text("great food")

    env = {**os.environ, "PYTHONPATH": str(package.parent)}
    results = json.loads(run(sys.executable, "-c", SCRIPT, encoder_dir, cwd=tmp_path, env=env).splitlines()[-1])
    (expected,) = json.loads(run(bare_python, "-c", BARE, cwd=tmp_path).splitlines()[-1])
    assert expected["runner_up"] in {"negative", "neutral", "positive"} - {expected["label"]}
    assert results == [[pytest.approx(expected, abs=1e-4)]] * 4
    assert "# TD-BERT-FIRST" in (tmp_path / "model/README.md").read_text(encoding="utf-8")
