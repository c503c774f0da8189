"""Metrics and their intervals."""

from typing import Any


def load_metric() -> Any:
    """Return the metrics as an `evaluate` module. It works offline."""
    from .metric_module import TargetSentiment  # `evaluate` takes a second to import.

    return TargetSentiment(keep_in_memory=True)
