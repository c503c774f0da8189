"""The pipeline, shared by many callers, and its answers as the page shows them."""

import json
from collections.abc import Sequence
from itertools import groupby
from threading import Lock
from typing import Any

from tdbert.modeling.schema import Prediction
from tdbert.runtime.languages import describe_other_languages

MAX_CHARACTERS = 200_000
COLUMNS = ("Target", "Label", "Score", "Why")


class Answerer:
    """Takes calls one at a time, each in batches of its own, so that no answer depends on another caller's texts."""

    def __init__(self, classify: Any) -> None:
        self._classify, self._turn = classify, Lock()

    def __call__(self, inputs: Any) -> Any:
        """Give what the pipeline gives for one input, or for a list of them."""
        if (size := len(json.dumps(inputs, ensure_ascii=False))) > MAX_CHARACTERS:
            raise ValueError(
                f"A call takes up to {MAX_CHARACTERS:,} characters, and this has {size:,}. Split it, or upload a file."
            )
        with self._turn:
            return self._classify(inputs)

    def warning(self, text: str) -> str | None:
        """Say if the model does not know a text's language. The pipeline itself says so only once, in the log."""
        return describe_other_languages([text]) if self._classify.watch else None


def highlight(text: str, predictions: Sequence[Prediction]) -> list[tuple[str, str | None]]:
    """Cut a text into pieces, each with a mark such as "negative target" or none. A target shows within a clause."""
    marks: list[str | None] = [None] * len(text)
    opinions = [opinion for own in predictions for opinion in own.get("opinions", ())]
    spans: list[tuple[Any, str]] = [(own, "opinion") for own in opinions]
    spans.sort(key=lambda pair: pair[0]["start"] - pair[0]["end"])
    spans += [(own, "target") for own in predictions]
    for own, kind in spans:
        if own["start"] is not None and own["label"] is not None:
            marks[own["start"] : own["end"]] = [f"{own['label']} {kind}"] * (own["end"] - own["start"])
    pieces = groupby(zip(text, marks, strict=True), key=lambda pair: pair[1])
    return [("".join(character for character, _ in own), mark) for mark, own in pieces]


def tabulate(predictions: Sequence[Prediction]) -> list[list[str]]:
    """Give a row of `COLUMNS` for each prediction."""
    return [
        [
            own["target"] or "(not named)",
            own["label"] or own.get("reason", ""),
            "" if own["score"] is None else f"{own['score']:.2f}",
            "; ".join(opinion["text"] for opinion in own.get("opinions", ())),
        ]
        for own in predictions
    ]
