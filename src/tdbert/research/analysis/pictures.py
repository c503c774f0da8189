"""A figure as a PNG file. The page's chart library would need a browser to make one."""

import textwrap
import warnings
from pathlib import Path
from typing import Any

import matplotlib
import matplotlib.figure
from matplotlib.ticker import PercentFormatter

from .figures import Axis, Figure, Series

_MARKERS = {"circle": "o", "square": "s", "diamond": "D", "x": "X", "star": "*"}
_MARKERS |= {"triangle-up": "^", "triangle-down": "v", "triangle-left": "<", "triangle-right": ">"}
# A "$" in a user's text must not start a formula.
_STYLE: Any = {"text.parse_math": False, "text.usetex": False, "axes.spines.top": False, "axes.spines.right": False}


def save_picture(figure: Figure, model: str, path: Path) -> None:
    """Draw a figure, with the name of its model."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The page has the browser's fonts.
        picture = matplotlib.figure.Figure(figsize=(7, 4.8), dpi=150, layout="constrained")
        axes = picture.subplots()
        handles = [_draw(axes, series) for series in figure.series]
        picture.suptitle(figure.title, fontweight="bold")
        axes.set_title("\n".join([model, *textwrap.wrap(figure.note, 100)]), fontsize=9)
        _lay_out(axes, "x", figure.x)
        _lay_out(axes, "y", figure.y)
        axes.set_frame_on(bool(figure.y.title))
        names = [series.name for series in figure.series]
        picture.legend(handles, names, loc="outside lower center", ncols=min(len(names), 5), frameon=False, fontsize=9)
        picture.savefig(path)


def _draw(axes: Any, series: Series) -> Any:
    if series.style == "bars":
        return axes.bar(series.x, series.y, color=series.colour)
    line = {"points": "none", "line": "solid", "dashes": "dashed"}[series.style]
    marker = None if series.style == "dashes" else _MARKERS[series.symbol]
    look = {"color": series.colour, "markersize": series.size * 0.8, "markeredgewidth": 0}
    return axes.plot(series.x, series.y, linestyle=line, marker=marker, **look)[0]


def _lay_out(axes: Any, name: str, axis: Axis) -> None:
    own = getattr(axes, f"{name}axis")
    own.set_visible(bool(axis.title or axis.ticks))
    own.set_label_text(axis.title)
    if axis.ticks:
        slant = {} if axis.title else {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        own.set_ticks(*zip(*axis.ticks, strict=True), **slant)
    if axis.percent:
        own.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set(**{f"{name}lim": axis.limits} if axis.limits else {})
