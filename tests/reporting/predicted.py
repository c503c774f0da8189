"""Files of predictions whose counts are known."""

import csv
import re

from reading import write_jsonl

LABELS = {"+": "positive", "-": "negative", "0": "neutral"}


def review(marked, **columns):
    """Return a row for a text whose targets are marked, as in "good [+soup], bad [-wait staff]"."""
    text, *pieces = marked.split("[")
    predictions = []
    for piece in pieces:
        target, rest = piece[1:].split("]")
        span = {"target": target, "start": len(text), "end": len(text + target)}
        predictions.append({**span, "label": LABELS.get(piece[0], piece[0]), "score": 0.9})
        text += target + rest
    return {"text": text, **columns, "predictions": predictions}


def opinions(marked, **columns):
    """Return a row for a text whose opinions are marked, as in "[seat|-cramped]. [|-never got a refund]"."""
    text, *pieces = marked.split("[")
    predictions = []
    for piece in pieces:
        target, words, rest = re.split(r"[|\]]", piece, maxsplit=2)
        span = {"target": target, "start": len(text), "end": len(text + target)} if target else {}
        text += f"{target} " if target else ""
        judged = {"label": LABELS[words[0]], "score": 0.9}
        opinion = {"text": words[1:], "start": len(text), "end": len(text + words[1:]), **judged}
        predictions.append({**dict.fromkeys(("target", "start", "end")), **span, **judged, "opinions": [opinion]})
        text += words[1:] + rest
    return {"text": text, **columns, "predictions": predictions}


def write_reviews(folder, rows):
    return write_jsonl(folder / "in.jsonl", [review(row) if isinstance(row, str) else row for row in rows])


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))
