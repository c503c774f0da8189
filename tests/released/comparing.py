import pytest


def about(value):
    """Let every score in some answers differ by rounding."""
    if isinstance(value, dict):
        return {key: about(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(about, value))
    return pytest.approx(value, abs=2e-4) if isinstance(value, float) else value
