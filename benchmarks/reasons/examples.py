"""Join the labels of points to their texts, and write the examples that `train_encoder.py` learns from.

python benchmarks/reasons/examples.py examples.jsonl
"""

import json
import random
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import pandas as pd

from tdbert.dataset_scripts.open_labels import read_labelled
from tdbert.dataset_scripts.open_texts import read_texts

LABELS = Path(__file__).with_name("labels")
texts_of = cache(read_texts)


def read_lines(name: str) -> list[dict]:
    return [json.loads(line) for line in (LABELS / name).read_text(encoding="utf-8").splitlines()]


def statements_of(line: dict) -> list[tuple[str, bool]]:
    """Return each statement of a point, and whether it could be its headline."""
    real = [(texts_of(source)[row].text[a:b], bool(headline)) for source, row, a, b, headline in line.get("spans", ())]
    return real + [(text, key == "headlines") for key in ("headlines", "others") for text in line.get(key, ())]


def examples() -> Iterator[dict]:
    """Yield the training examples.

    Truncated statements have no `makes_point`: they are only negative examples for the headline score.
    """
    rng, lines = random.Random(0), read_lines("real.jsonl") + read_lines("written.jsonl")
    for line in lines:
        field = {"field": line["field"]}
        if "point" not in line:
            # The real ones are fragments and narration, on any topic. The written ones are mostly verdicts.
            topic = None if "spans" in line else "Overall"
            for text, _ in statements_of(line):
                yield field | {"text": text, "topic": topic, "makes_point": False, "is_headline": False}
            continue
        point = field | {"topic": line.get("topic"), "subject": line.get("subject"), "makes_point": True}
        point["point"] = f"{line['label']}: {line['point']}"
        yield point | {"text": line["point"], "is_headline": True}
        for text, is_headline in statements_of(line):
            yield point | {"text": text, "is_headline": is_headline}
            words = text.split()
            if len(words) > 5 and not is_headline:
                yield field | {"text": " ".join(words[: rng.randint(2, len(words) - 2)]), "is_headline": False}
    field_of_source = {span[0]: line["field"] for line in lines for span in line.get("spans", ())}
    for source, field in field_of_source.items():
        verdict = {"field": field, "topic": "Overall", "makes_point": False, "is_headline": False}
        for labelled in read_labelled(source):
            spans = (opinion.statement for opinion in labelled.opinions if opinion.kind == "verdict")
            yield from (verdict | {"text": labelled.text[start:end]} for start, end in spans)


if __name__ == "__main__":
    pd.DataFrame(examples()).to_json(sys.argv[1], orient="records", lines=True)
