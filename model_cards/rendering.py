"""Filling a template."""

import html
import re
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from tdbert.files.quoting import printable


def render(template: str, **values: object) -> str:
    """Fill one of this package's templates. Values are escaped only where it applies the `text` filter."""
    environment = Environment(undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    environment.filters.update(text=escape, count="{:,}".format, percent=_percent)
    return environment.from_string((files(__package__) / template).read_text(encoding="utf-8")).render(values)


def escape(value: object) -> str:
    """Escape a user's text for Markdown, so that it is also safe in a table's cell."""
    text = re.sub(r"[\\`*_\[\]|~$:@#]", r"\\\g<0>", printable(" ".join(str(value).split())))
    return html.escape(text, quote=False)


def _percent(fraction: float | None) -> str:
    return "–" if fraction is None else f"{100 * fraction:.1f}%"
