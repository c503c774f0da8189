"""Runs of `predict` that stream, are killed, resume or split over processes."""

import json
import os
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import pandas as pd
import pytest
from launching import flags, launch_two, linux_only
from reading import write_jsonl
from venvs import run

import tdbert
from tdbert.data import texts as source
from tdbert.data.reading_predictions import read_facts, read_predictions
from tdbert.files.outputs import Output, claim_files


def write_reviews(path, count):
    texts = [record["text"] for record in tdbert.load_corpus("sample")["train"]]
    return write_jsonl(path, ({"id": n, "text": texts[n % len(texts)] if n % 50 else ""} for n in range(count)))


@pytest.fixture(scope="module")
def reviews(tmp_path_factory):
    return write_reviews(tmp_path_factory.mktemp("reviews") / "in.jsonl", 3000)


@pytest.fixture(scope="module")
def unbroken(extractor, reviews):
    tdbert.predict(extractor, reviews, output=reviews.with_name("out.jsonl"), precision="fp32")
    return list(read_predictions(reviews.with_name("out.jsonl")))


def assert_same(path, expected):
    rows = list(read_predictions(path))
    assert sum(len(row["predictions"]) for row in rows) > len(rows) / 2
    assert [row["id"] for row in rows] == [row["id"] for row in expected]
    for row, other in zip(rows, expected, strict=True):
        for prediction, wanted in zip(row["predictions"], other["predictions"], strict=True):
            assert prediction == wanted | {"score": pytest.approx(wanted["score"], abs=1e-4)}


def test_a_killed_run_resumes_and_keeps_the_blocks_that_were_done(extractor, reviews, unbroken, tmp_path, caplog):
    output, blocks = tmp_path / "out.jsonl", tmp_path / "out.jsonl.partial" / "blocks"
    command = [sys.executable, "-m", "tdbert", "predict", extractor, reviews, *flags(output=output, precision="fp32")]
    with subprocess.Popen(command) as process:
        while not (blocks / "1.json").exists() and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    with pytest.raises(FileNotFoundError, match="has not finished"):
        list(read_predictions(output))
    done = len(list(blocks.glob("[0-9]*.json")))
    (blocks / "0.json").write_text("[[")  # As a full disk might leave it.

    with caplog.at_level("INFO", "tdbert"):
        tdbert.predict(extractor, reviews, output=output, precision="fp32", batch_size=5)
    assert f"Resuming: {512 * (done - 1):,} rows are done already." in caplog.text
    assert_same(output, unbroken)
    assert not blocks.parent.exists()


@linux_only
def test_two_processes_write_the_rows_of_one(extractor, reviews, unbroken, tmp_path):
    launch_two("-m", "tdbert", "predict", extractor, reviews, output=tmp_path / "out.parquet", precision="fp32")
    assert read_facts(tmp_path / "out.parquet")["hardware"]["processes"] == 2
    assert_same(tmp_path / "out.parquet", unbroken)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("file", "input file"),
        ("model", "model"),
        ({"precision": "bf16"}, "`precision`"),
        ({"targets": "screen"}, "`targets`"),
        ({"min_score": 0.5}, "`min_score`"),
        ({"text_column": "id"}, "`text_column`"),
        ({"heading": "What went well?"}, "`heading`"),
    ],
)
def test_a_resume_with_other_settings_is_refused(extractor, checkpoint, tmp_path, monkeypatch, change, named):
    file = write_reviews(tmp_path / "in.jsonl", 20)
    options = {"model": extractor, "file": file, "output": tmp_path / "o.csv", "precision": "fp32", "targets": "food"}
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Output, "commit", lambda *_: 1 / 0)
        tdbert.predict(**options)

    if change == "file":
        file.write_text(file.read_text(encoding="utf-8").replace('"id": 7,', '"id": 8,'), encoding="utf-8")
    options |= {"model": checkpoint} if change == "model" else {} if change == "file" else change
    with pytest.raises(ValueError, match=f"had another {named}.*overwrite=True"):
        tdbert.predict(**options)
    assert tdbert.predict(**options, overwrite=True)["complete"]


def test_two_runs_cannot_write_one_output(extractor, reviews, tmp_path):
    with (
        claim_files([tmp_path / "out.jsonl"], overwrite=False),
        pytest.raises(ValueError, match="Another run is writing"),
    ):
        tdbert.predict(extractor, reviews, output=tmp_path / "out.jsonl")


@pytest.mark.parametrize("kind", ["jsonl", "parquet", "csv"])
def test_memory_does_not_grow_with_the_file(checkpoint, tmp_path, monkeypatch, kind):
    monkeypatch.setitem(source.BLOCK_LIMITS, "rows", 50)
    peaks = []
    for count in (100, 1500):
        file = write_jsonl(tmp_path / "in.jsonl", [{"text": "Firm bed.", "other": "x" * 10_000}] * count)
        tracemalloc.start()
        tdbert.predict(checkpoint, file, output=tmp_path / f"{count}.{kind}", targets="bed", precision="fp32")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 3e6  # The larger file has 15 MB.


def test_the_ray_example_gives_the_rows_of_predict(extractor, reviews, unbroken, tmp_path):
    pytest.importorskip("ray.data", reason="needs the extra `ray`")
    pd.DataFrame(map(json.loads, reviews.read_text(encoding="utf-8").splitlines())).to_parquet(tmp_path / "in.parquet")
    # Keep Ray on the loopback interface. Without this file it asks cloud metadata servers where it is running, even
    # with its usage statistics off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    local = {"RAY_ADDRESS": "local", "RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    env = {**os.environ, **local, "HOME": str(tmp_path), "USERPROFILE": str(tmp_path)}
    example = Path(__file__).parents[2] / "examples" / "ray_predict.py"
    run(sys.executable, example, extractor, tmp_path / "in.parquet", tmp_path / "parts", env=env, timeout=600)

    pd.read_parquet(tmp_path / "parts").sort_values("id").to_parquet(tmp_path / "out.parquet", index=False)
    assert_same(tmp_path / "out.parquet", unbroken)
