"""Noticing that an English model is given another language."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

from tdbert.files.terminal import logger

# A config does not say which language its encoder knows.
_ENGLISH_ENCODERS = {
    *("bert-base-uncased", "bert-base-cased", "bert-large-uncased", "bert-large-cased", "distilbert-base-uncased"),
    *("roberta-base", "roberta-large", "ModernBERT-base", "ModernBERT-large", "e5-small-v2", "e5-base-v2"),
    *("all-MiniLM-L6-v2", "all-MiniLM-L12-v2", "all-mpnet-base-v2"),
}
_TEXTS_PER_BLOCK = 40
# A few words, or a share of texts this small, are often taken for the wrong language.
_MIN_BYTES, _MAX_CHARACTERS, _MIN_SHARE = 18, 300, 0.1
# How much likelier than English, as a logarithm, another language must be. This finds 97% or more of M-ABSA's
# translated sentences, and none of 300 English ones.
_MARGIN = 20


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE)


def knows_only_english(config: Any) -> bool:
    """Whether a model's encoder is one of the well-known English ones."""
    return str(config.encoder_name).rpartition("/")[2] in _ENGLISH_ENCODERS


def language_of(text: str) -> str | None:
    """Give a text's language, which is "en" unless it is clearly another, or `None` if it is too short to tell."""
    if len((start := text[:_MAX_CHARACTERS]).encode()) < _MIN_BYTES:
        return None
    ranked = _identifier().rank(start.lower())
    language, score = ranked[0]
    return language if score - dict(ranked)["en"] > _MARGIN and language != "zxx" else "en"  # That is no language.


def describe_other_languages(texts: Sequence[str]) -> str | None:
    """Give a warning for an English model, if many of a sample of these texts are in another language."""
    counts = Counter(filter(None, map(language_of, texts[:: math.ceil(len(texts) / _TEXTS_PER_BLOCK) or 1])))
    others = [language for language, _ in counts.most_common() if language != "en"]
    if not others or (share := 1 - counts["en"] / counts.total()) < _MIN_SHARE:
        return None
    which = "A text is" if counts.total() == 1 else f"About {share:.0%} of the texts just read are"
    return (
        f"{which} not in English ({', '.join(others[:3])}), which is all that this model knows, so its answers "
        "cannot be trusted. Use the model tdbert:multilingual."
    )


class LanguageWatch:
    """Looks at each block that a pipeline reads, and warns once if many of its texts are not English."""

    warning: str | None = None

    def __call__(self, texts: Sequence[str]) -> None:
        if not self.warning and (warning := describe_other_languages(texts)):
            self.warning = warning
            logger.warning(warning)
