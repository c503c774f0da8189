"""The one pass over a file of predictions, which gives a table of its rows and a table of their opinions."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import pandas as pd

from tdbert.files.columns import is_blank
from tdbert.modeling.decoding import whole_contractions
from tdbert.modeling.schema import Prediction, Span, is_unnamed, span_of

from .rows import Row, plain
from .statements import StatementFinder

_SPANS = (
    ("statement", "start", "end"),
    ("opinion", "opinion_start", "opinion_end"),
    ("spelling", "target_start", "target_end"),
)
OFFSETS = [name for _, *names in _SPANS for name in names]
_COLUMNS = {
    "row": "int32",
    **dict.fromkeys(OFFSETS, "Int32"),
    **dict.fromkeys(["statement", "opinion", "spelling", "label", "kind", "target_label"], pd.StringDtype("pyarrow")),
    "score": "float64",
    **dict.fromkeys(["doubtful", "target_doubtful"], "bool"),
    "explained": "object",
}
_ABSENT = "not in the text"
# Rows are converted to a DataFrame in blocks of this size, since Python objects take several times the memory.
_BLOCK = 2000
_MAX_EXPLAINED, _LEAST_SHARE_OF_TOP_EFFECT = 3, 1 / 3


@dataclass
class Scan:
    """What a file of predictions holds.

    Attributes:
        rows: By number from 1: `text`, `likely_id`, a hash of the `answers`, whether the row `is_total`, `is_repaired`
            or `is_masked`, and the other cells that were asked for, under "cell NAME".
        opinions: Their offsets are into the text of their `row`.
        likely_id_column: The column that `likely_id` is from.
        doubtful: How many predictions and opinions are doubtful.
        absent: How many targets were asked for, and are not in their text.
        unscored: How many other predictions have no label, by cause.
    """

    rows: pd.DataFrame = field(init=False)
    opinions: pd.DataFrame = field(init=False)
    likely_id_column: str | None = None
    doubtful: int = 0
    absent: int = 0
    unscored: Counter[str] = field(default_factory=Counter)


def scan_rows(rows: Iterator[Row], skip_doubtful: bool) -> Scan:
    """Read all the rows."""
    scan, numbered = Scan(), enumerate(rows, 1)
    row_blocks, opinion_blocks = [], []
    while block := list(islice(numbered, _BLOCK)):
        row_blocks.append(pd.DataFrame([_describe_row(scan, row) for _, row in block], [number for number, _ in block]))
        opinions = [
            {"row": number, **opinion}
            for number, row in block
            if row.text
            for opinion in _opinions_of(row.text, _scored(scan, row.predictions, skip_doubtful))
        ]
        opinion_blocks.append(pd.DataFrame(opinions, columns=list(_COLUMNS)).astype(_COLUMNS))
    scan.rows, scan.opinions = pd.concat(row_blocks), pd.concat(opinion_blocks, ignore_index=True)
    return scan


def _describe_row(scan: Scan, row: Row) -> dict[str, object]:
    if row.likely_id:
        scan.likely_id_column = row.likely_id[0]
    return {
        "text": row.text,
        "likely_id": row.likely_id[1] if row.likely_id else "",
        "answers": hash(tuple((*span_of(prediction), prediction["label"]) for prediction in row.predictions)),
        "is_total": row.is_total,
        "is_repaired": row.is_repaired,
        "is_masked": row.is_masked,
        **{f"cell {name}": cell for name, cell in row.cells.items()},
    }


def _scored(scan: Scan, predictions: list[Prediction], skip_doubtful: bool) -> list[Prediction]:
    """Return the predictions that count, and tally the others. A confident target is kept even if no opinion is."""
    scored = []
    for prediction in predictions:
        if prediction.get("reason") == _ABSENT:
            scan.absent += 1
        elif prediction["label"] is None:
            scan.unscored[plain(prediction.get("reason")) or "no reason given"] += 1
        elif prediction["target"] is not None and is_blank(prediction["target"]):
            scan.unscored["it lies within markup"] += 1
        else:
            opinions = prediction.get("opinions") or []
            sure = [opinion for opinion in opinions if not opinion.get("doubtful")]
            scan.doubtful += 1 if prediction.get("doubtful") else len(opinions) - len(sure)
            if not skip_doubtful:
                scored.append(prediction)
            elif not prediction.get("doubtful") and (sure or not is_unnamed(prediction)):
                scored.append({**prediction, "opinions": sure})
    return scored


def _opinions_of(text: str, predictions: list[Prediction]) -> Iterator[dict[str, object]]:
    """Yield a row for each opinion, and for each target that has none."""
    items: list[tuple[Prediction, Mapping[str, Any], Span | None, Span | None]] = []
    for prediction in predictions:
        target = _span(text, prediction)
        for opinion in prediction.get("opinions") or ():
            words = _span(text, opinion)
            items.append((prediction, opinion, target, words and whole_contractions(text, *words)))
        if not prediction.get("opinions"):
            items.append((prediction, prediction, target, None))
    statements = None
    for prediction, judged, target, words in items:
        if not (target or words):
            continue  # It lay within markup.
        if not (statement := _span(text, judged.get("statement") or {})):
            statements = statements or StatementFinder(text, [span for item in items for span in item[2:] if span])
            statement = statements.of(target, words)
        row = {
            "label": plain(judged["label"]),
            "score": judged["score"],
            "doubtful": bool(judged.get("doubtful")),
            "kind": judged.get("kind"),
            "target_label": plain(prediction["label"]),
            "target_doubtful": bool(prediction.get("doubtful")),
            "explained": _explained(text, prediction),
        }
        for (name, start, end), span in zip(_SPANS, (statement, words, target), strict=True):
            if span:
                row[name], row[start], row[end] = " ".join(text[span[0] : span[1]].split()), *span
        yield row


def _span(text: str, item: Mapping[str, Any]) -> Span | None:
    start, end = item.get("start"), item.get("end")
    return (start, end) if start is not None and end is not None and text[start:end].strip() else None


def _explained(text: str, prediction: Prediction) -> list[Span] | None:
    """Return the strongest words of what `predict --explain` found."""
    words = (prediction.get("explanation") or [])[:_MAX_EXPLAINED]
    strong = (word for word in words if word["effect"] >= _LEAST_SHARE_OF_TOP_EFFECT * words[0]["effect"])
    return [
        (word["start"], word["end"]) for word in strong if text[word["start"] : word["end"]] == word["word"]
    ] or None
