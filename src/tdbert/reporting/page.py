"""One HTML file with its styles, scripts, chart library and data inside it. It knows nothing of what it shows."""

import base64
import hashlib
import json
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined


def render_page(
    template: str,
    *,
    styles: Sequence[str],
    scripts: Sequence[str],
    data: Any,
    package: str = __package__,
    **context: Any,
) -> bytes:
    """Fill a template that extends `page.html`.

    Args:
        template: Its name in `package`.
        styles: CSS to follow `page.css`.
        scripts: JavaScript to follow `page.js`, which gives it `DATA`, `el` and `drawChart`.
        data: What becomes `DATA`.
        package: Where the template is.
        **context: The template's own variables, which are escaped.
    """
    # The library comes last, so that the page can be read while the browser is still parsing it.
    scripts = [asset("page.js"), *scripts, (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")]
    digests = (base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts)
    loader = ChoiceLoader([PackageLoader(package, ""), PackageLoader(__package__, "")])
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    page = environment.get_template(template).render(
        styles=[asset("page.css"), *styles],
        scripts=scripts,
        allowed_scripts=" ".join(f"'sha256-{digest}'" for digest in digests),
        data=to_json(data),
        **context,
    )
    return page.encode(errors="replace")


def asset(name: str, package: str = __package__) -> str:
    """Give one of a package's files."""
    return (files(package) / name).read_text("utf-8")


def to_json(value: Any) -> str:
    """Give JSON that is safe inside a script element, where "</script>" and "<!--" would be read as HTML."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
