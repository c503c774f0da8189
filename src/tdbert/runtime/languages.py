"""Telling which language a text is in, and whether an English model will do."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache

from transformers import PreTrainedConfig

from tdbert.files.terminal import logger

MULTILINGUAL_MODEL = "tdbert:multilingual"
# A config does not say which language its encoder knows.
_ENGLISH_ENCODERS = {
    *("bert-base-uncased", "bert-base-cased", "bert-large-uncased", "bert-large-cased", "distilbert-base-uncased"),
    *("roberta-base", "roberta-large", "ModernBERT-base", "ModernBERT-large", "e5-small-v2", "e5-base-v2"),
    *("all-MiniLM-L6-v2", "all-MiniLM-L12-v2", "all-mpnet-base-v2"),
}
_TEXTS_PER_BLOCK = 40
_MAX_CHARACTERS = 300  # Only the start of a text is read.
_MIN_BYTES = 18  # Shorter texts are often misidentified.
_MIN_SHARE = 0.1  # A smaller share of texts in other languages may be the identifier's errors.
# The log-likelihood by which another language must beat English. This finds 97% or more of M-ABSA's translated
# sentences, and none of 300 English ones.
_MARGIN = 20
# Most English texts have two of these, and need not wait for the identifier.
_ENGLISH_WORDS = re.compile(r"\b(?:the|and|with|this|that|very|not|but|they|have|you|were|it|when|would)\b")
# Handles and addresses are in no language.
_NAMES = re.compile(r"[@#]\w+|https?://\S+")


@cache
def _ranker() -> Callable[[str], list[tuple[str, float]]]:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE).rank


def knows_only_english(config: PreTrainedConfig) -> bool:
    return str(config.encoder_name).rpartition("/")[2] in _ENGLISH_ENCODERS


def language_of(text: str) -> str | None:
    """Return a text's language, which is "en" unless it is clearly another, or `None` if it is too short to tell."""
    start = _NAMES.sub("", text[:_MAX_CHARACTERS]).strip().lower()
    if start.isascii() and len(set(_ENGLISH_WORDS.findall(start))) > 1:
        return "en"
    is_other_script = not start.isascii() and _is_other_script(start)
    if len(start.encode()) < _MIN_BYTES and not is_other_script:
        return None
    ranked = _ranker()(start)
    language, score = ranked[0]
    is_clear = is_other_script or score - dict(ranked)["en"] > _MARGIN
    return language if is_clear and language != "zxx" else "en"  # "zxx" is the code for no language.


def _is_other_script(text: str) -> bool:
    letters = [letter for letter in unicodedata.normalize("NFKC", text) if letter.isalpha()]
    return len(letters) > 1 and not any(unicodedata.name(letter, "").startswith("LATIN") for letter in letters)


def needs_multilingual(texts: Sequence[str]) -> bool:
    """Whether a tenth of these texts are clearly not in English."""
    others = sum(language_of(text) not in (None, "en") for text in texts)
    return others > 0 and others / len(texts) >= _MIN_SHARE


class LanguageWatch:
    """Looks at a sample of each block that a pipeline reads, and warns once if many of its texts are not English."""

    warning: str | None = None

    def __call__(self, texts: Sequence[str]) -> None:
        if self.warning or not texts:
            return
        counts = Counter(filter(None, map(language_of, texts[:: math.ceil(len(texts) / _TEXTS_PER_BLOCK)])))
        others = [language for language, _ in counts.most_common() if language != "en"]
        share = 1 - counts["en"] / counts.total() if others else 0
        if share >= _MIN_SHARE:
            which = "A text is" if counts.total() == 1 else f"About {share:.0%} of the texts just read are"
            self.warning = (
                f"{which} not in English ({', '.join(others[:3])}), which is all that this model knows, so its answers "
                f"cannot be trusted. Use the model {MULTILINGUAL_MODEL}."
            )
            logger.warning(self.warning)
