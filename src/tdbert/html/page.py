"""Rendering a self-contained HTML file, with its styles, scripts, chart library and data inlined."""

import base64
import hashlib
import json
from collections.abc import Sequence
from importlib.resources import files

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined


def render_page(
    template: str,
    *,
    package: str,
    styles: Sequence[str],
    scripts: Sequence[str],
    data: object,
    with_plotly: bool = True,
    **context: object,
) -> bytes:
    """Fill a package's template, which extends `page.html`. Values in `context` are HTML-escaped.

    Its `styles` follow `page.css`. Its `scripts` follow `page.js`, which gives them `el` and `DATA`.
    `with_plotly` also gives them `drawChart`, and adds about 5 MB.
    """
    scripts = _read(package, *scripts)
    if with_plotly:
        # The library comes last, so that the page can be read while the browser is still parsing it.
        scripts = [*_read(__package__, "charts.js"), *scripts, *_read("plotly", "package_data/plotly.min.js")]
    scripts = [*_read(__package__, "page.js"), *scripts]
    digests = (base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts)
    loader = ChoiceLoader([PackageLoader(package, ""), PackageLoader(__package__, "")])
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    page = environment.get_template(template).render(
        styles=[*_read(__package__, "page.css"), *_read(package, *styles)],
        scripts=scripts,
        allowed_scripts=" ".join(f"'sha256-{digest}'" for digest in digests),
        data=_to_json(data),
        **context,
    )
    return page.encode(errors="replace")


def _read(package: str, *names: str) -> list[str]:
    return [(files(package) / name).read_text("utf-8") for name in names]


def _to_json(value: object) -> str:
    """Return JSON that is safe inside a script element, where "</script>" and "<!--" would be read as HTML."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
