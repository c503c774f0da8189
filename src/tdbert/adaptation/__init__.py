"""Further masked-language-model training of an encoder, on unlabelled texts."""

from .job import adapt

__all__ = ["adapt"]
