"""The pipelines that callers share, and the choice of one for a typed text."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from threading import Lock
from typing import Any

from tdbert.files.terminal import logger
from tdbert.modeling.schema import Prediction
from tdbert.modeling.spans import check_text
from tdbert.runtime.languages import MULTILINGUAL_MODEL, knows_only_english, language_of, needs_multilingual
from tdbert.runtime.tuned_pipeline import TargetSentimentPipeline

from .controls import ASK_THE_OWNER

MAX_CHARACTERS = 200_000


class Answerer:
    """A pipeline that runs one call at a time. Callers never share a batch, so they cannot affect each other."""

    def __init__(self, name: str, classify: TargetSentimentPipeline) -> None:
        self.name, self.extracts = name, classify.extracts
        self.knows_only_english = knows_only_english(classify.model.config)
        self._classify, self._lock = classify, Lock()

    def __call__(self, inputs: object) -> Any:
        """Return what the pipeline gives for one input, or for a list of them."""
        if (size := len(json.dumps(inputs, ensure_ascii=False))) > MAX_CHARACTERS:
            raise ValueError(
                f"A call takes up to {MAX_CHARACTERS:,} characters, and this has {size:,}. Split it, or upload a file."
            )
        with self._lock:
            return self._classify(inputs)


@dataclass(frozen=True)
class Reading:
    """What was found in a typed text, and a sentence that says by which model."""

    predictions: list[Prediction]
    credit: str


class TextReader:
    """Reads the texts that are typed on the page.

    Args:
        default: The demo's model, which also answers the API.
        load: Loads a model by its name. Without it, only `default` is used.
    """

    def __init__(self, default: Answerer, load: Callable[[str], TargetSentimentPipeline] | None) -> None:
        self.default, self.chooses_model = default, load is not None
        self._load, self._loading = load, Lock()
        self._multilingual: Answerer | None = None

    def must_load_for(self, text: str) -> bool:
        """Whether reading this text will first load the multilingual model."""
        return self.chooses_model and self._multilingual is None and needs_multilingual([text])

    def read(self, text: str, targets: list[str], heading: str | None = None) -> Reading:
        """Read a text with a model that knows its language, or raise a `ValueError` for the visitor."""
        if not text.strip():
            raise ValueError("Type a text first.")
        if not targets and not self.default.extracts:
            raise ValueError("This model cannot find targets itself. Name them under “Targets”.")
        answer, credit = self.default, f"Read by {self.default.name}."
        if self._load and needs_multilingual([text]):
            answer = self._load_multilingual(self._load)
            credit = f"Read by {answer.name}, because the text is not in English."
        elif answer.knows_only_english and language_of(text) not in ("en", None):
            raise ValueError(
                f"This text is not in English, the only language that {answer.name} knows, so it was not read. "
                "Translate it into English first."
            )
        try:
            check_text(text)  # Here, since the pipeline's message would number the input.
        except ValueError as error:
            raise ValueError(f"The text cannot be read: {error}") from None
        return Reading(answer({"text": text, "targets": targets or None, "heading": heading}), credit)

    def _load_multilingual(self, load: Callable[[str], TargetSentimentPipeline]) -> Answerer:
        with self._loading:
            try:
                self._multilingual = self._multilingual or Answerer(MULTILINGUAL_MODEL, load(MULTILINGUAL_MODEL))
            except (OSError, ValueError) as error:
                logger.error(str(error))
                raise ValueError(
                    f"This text is not in English, and {MULTILINGUAL_MODEL} could not be loaded to read it. "
                    f"{ASK_THE_OWNER}"
                ) from None
            return self._multilingual
