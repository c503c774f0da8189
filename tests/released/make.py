"""Store what the installed tdbert writes and accepts, for `test_released.py`: python tests/released/make.py NAME

Run it once for each release, with that release installed. Never make an earlier release's files again with later code.
"""

import inspect
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))

from tiny_models import save_encoder  # noqa: E402

import tdbert  # noqa: E402

TEXTS = [
    "great food but the service was dreadful",
    "",
    "=1+1 🎉 The battery is great; the screen is dim.",
    "The room was clean. " * 30 + "The staff were rude.",
]
GIVEN = [{"text": text, "targets": ["food", "screen", "staff"]} for text in TEXTS]


def describe_interface() -> dict:
    """Give each public function's parameters, and the methods and attributes that each class adds."""

    def parameters(function):
        return [
            [each.name, each.kind.name, "required" if each.default is each.empty else repr(each.default)]
            for each in inspect.signature(function).parameters.values()
        ]

    def own_names(kind):
        ours = [base for base in kind.__mro__ if base.__module__.startswith("tdbert")]
        return sorted({name for base in ours for name in vars(base) if not name.startswith("_")})

    found = {name: getattr(tdbert, name) for name in tdbert.__all__}
    return {name: own_names(each) if inspect.isclass(each) else parameters(each) for name, each in found.items()}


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


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as encoder, tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        store_results(save_encoder("bert", Path(encoder)))
        shutil.make_archive(str(HERE / sys.argv[1]), "zip")
    lines = (f" {json.dumps(name)}: {json.dumps(value)}" for name, value in describe_interface().items())
    (HERE / f"{sys.argv[1]}.python.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
