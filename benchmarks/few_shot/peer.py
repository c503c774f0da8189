"""Train SetFit-ABSA on `job.json`, and write what it finds to `done.json`. It runs in a venv without tdbert."""

import json
import time
from pathlib import Path
from typing import Any

from datasets import Dataset
from setfit import AbsaModel, AbsaTrainer, TrainingArguments

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
# As in SetFit's paper. By default it trains on every pair of examples, whose number grows with their square.
PAIRS_PER_EXAMPLE = 20


def rows_of(record: dict[str, Any]) -> list[dict[str, object]]:
    """Return SetFit's training rows for a record.

    A text without targets gets a dummy span that is not in it. SetFit skips the span, but still takes the text's nouns
    as negative examples.
    """
    text = record["text"]
    spans = [(target["start"], target["end"], target["label"]) for target in record["targets"]]
    rows = [
        {"text": text, "span": text[start:end], "label": label, "ordinal": text[:start].count(text[start:end])}
        for start, end, label in spans
        if start is not None
    ]
    return rows or [{"text": text, "span": f"{text}.", "label": "neutral", "ordinal": 0}]


def find(model: AbsaModel, texts: list[str]) -> list[list[dict[str, object]]]:
    """The three steps of `AbsaModel.predict`, which itself gives no offsets."""
    documents, candidates = model.aspect_extractor(texts)
    aspects = model.aspect_model(documents, candidates)
    return [
        [
            {"start": document[span].start_char, "end": document[span].end_char, "label": str(label)}
            for span, label in zip(slices, labels, strict=True)
        ]
        for document, slices, labels in zip(documents, aspects, model.polarity_model(documents, aspects), strict=True)
    ]


if __name__ == "__main__":
    job = json.loads(Path("job.json").read_bytes())
    model = AbsaModel.from_pretrained(ENCODER, spacy_model="en_core_web_lg", device="cpu")
    train = Dataset.from_list([row for record in job["train"] for row in rows_of(record)])
    args = TrainingArguments(num_iterations=PAIRS_PER_EXAMPLE, seed=job["seed"], save_strategy="no", report_to="none")
    started = time.perf_counter()
    AbsaTrainer(model, args=args, train_dataset=train).train()
    done = {"seconds": time.perf_counter() - started, "found": find(model, job["test"])}
    Path("done.json").write_text(json.dumps(done), encoding="utf-8")
