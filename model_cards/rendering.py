"""Filling a template."""

from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined

from tdbert.modeling.cards import escape


def render(template: str, **values: Any) -> str:
    """Fill one of this package's templates. Values are escaped only where it applies the `text` filter."""
    environment = Environment(undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    environment.filters.update(text=escape, count="{:,}".format, percent=_percent)
    return environment.from_string((files(__package__) / template).read_text(encoding="utf-8")).render(values)


def _percent(fraction: float | None) -> str:
    return "–" if fraction is None else f"{100 * fraction:.1f}%"
