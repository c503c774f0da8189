"""Predictions in, a page on what people like and dislike out."""

from .job import report

__all__ = ["report"]
