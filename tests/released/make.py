"""Store what the installed tdbert writes, for `test_released.py`: python tests/released/make.py NAME

Run it once for each release, with that release installed. Never make an earlier release's files again with later code.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import openpyxl

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))

from opinion_texts import make_records  # noqa: E402
from reading import write_jsonl  # noqa: E402
from tiny_models import save_encoder, without_dropout  # noqa: E402

import tdbert  # noqa: E402
from tdbert.reporting.grouping.topics_file import read_topics  # noqa: E402

TEXTS = [
    "great food but the service was dreadful",
    "",
    "=1+1 🎉 The battery is great; the screen is dim.",
    "The room was clean. " * 30 + "The staff were rude.",
]
GIVEN = [{"text": text, "targets": ["food", "screen", "staff"]} for text in TEXTS]


def store_results(encoder: Path) -> None:
    options = {"model_name_or_path": encoder, "dataset_name": "sample", "bf16": False, "learning_rate": 1e-2}
    tdbert.train("extractor", extract=True, validation_fraction=0.15, max_steps=150, **options)
    tdbert.train("qa", variant="qa-mul", max_steps=20, **options)
    tdbert.export("extractor", output_dir="export")
    expected = {name: tdbert.pipeline(name)(GIVEN) for name in ("extractor", "qa", "export")}
    expected["found"] = tdbert.pipeline("extractor")(TEXTS)
    Path("expected.json").write_text(json.dumps({"texts": TEXTS, "given": GIVEN, **expected}))

    rows = [{"text": text, "shop": "AB"[n % 2], "day": f"2024-0{n + 1}-15"} for n, text in enumerate(TEXTS)]
    Path("reviews.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    options = {"targets": "food,screen,staff", "min_score": 0.8, "explain": True, "precision": "fp32"}
    for ending in ("jsonl", "csv", "parquet"):
        tdbert.predict("extractor", "reviews.jsonl", output=f"predictions.{ending}", **options)
    tdbert.report("predictions.jsonl", output="report.html", group_by="shop", date_column="day")
    Path("report.html").unlink()  # It is large, and nothing reads it.
    with patch("csv.writer", side_effect=KeyboardInterrupt):
        try:
            tdbert.predict("extractor", "reviews.jsonl", output="unfinished.csv", **options)
        except KeyboardInterrupt:
            print("Stopped, as intended.")
    tdbert.reproduce("tables", methods="svm", corpora="sample", seeds=1, model_name_or_path=encoder)
    Path("tables/accuracy.png").unlink()
    shutil.copytree(encoder, "encoder")


def store_opinions(encoder: Path) -> None:
    """Store a model with opinions, and all that an analyst keeps of its work, in the folder `opinions`."""
    os.mkdir("opinions")
    os.chdir("opinions")
    with tempfile.TemporaryDirectory() as scratch:
        files = {
            f"{split}_file": write_jsonl(Path(scratch, f"{split}.jsonl"), make_records(count, seed))
            for seed, (split, count) in enumerate({"train": 600, "validation": 130}.items())
        }
        start = without_dropout(encoder, Path(scratch, "encoder"))
        options = {"max_steps": 200, "learning_rate": 2e-3, "bf16": False, "average_epochs": 1}
        tdbert.train("model", model_name_or_path=start, categories=True, **files, **options)
    tdbert.export("model", output_dir="export")
    texts = [record["text"] for record in make_records(40, 7)]
    expected = {name: tdbert.pipeline(name)(texts) for name in ("model", "export")}

    write_jsonl(Path("reviews.jsonl"), [{"text": text, "shop": "AB"[n % 2]} for n, text in enumerate(texts)])
    for ending in ("jsonl", "csv", "parquet", "xlsx"):
        tdbert.predict("model", "reviews.jsonl", output=f"predictions.{ending}", precision="fp32")
    tdbert.report("reviews.jsonl", output="report.html", model="model", topic_model=encoder, precision="fp32")
    Path("report.html").unlink()
    expected["topics"] = [[topic.name, topic.words] for topic in read_topics("report.topics.txt")]

    tdbert.pick("predictions.jsonl", output="to_check.xlsx", count=12)
    book = openpyxl.load_workbook("to_check.xlsx")
    for row in book.active.iter_rows(min_row=3):
        row[5].value = "yes"
    book.save("checked.xlsx")
    tdbert.pick("predictions.jsonl", output="tasks.json", count=12)
    tasks = json.loads(Path("tasks.json").read_bytes())
    # As Label Studio exports tasks whose suggestions were all accepted.
    Path("annotated.json").write_text(json.dumps([task | {"annotations": task["predictions"]} for task in tasks]))
    checked = ("checked.xlsx", "annotated.json")
    expected["records"] = {name: tdbert.read_records(name, opinions=True) for name in checked}
    Path("expected.json").write_text(json.dumps({"texts": texts, **expected}))
    os.chdir("..")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as encoder, tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        store_results(save_encoder("bert", Path(encoder)))
        store_opinions(Path(encoder))
        shutil.make_archive(str(HERE / sys.argv[1]), "zip")
