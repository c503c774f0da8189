"""A figure as a PNG file. The page's chart library would need a browser to make one."""

import textwrap
import warnings
from pathlib import Path
from typing import Any

import matplotlib.axis
import matplotlib.figure
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from .figures import Axis, Figure, Series

_MARKERS = {"circle": "o", "square": "s", "diamond": "D", "x": "X", "star": "*"}
_MARKERS |= {"triangle-up": "^", "triangle-down": "v", "triangle-left": "<", "triangle-right": ">"}


def save_picture(figure: Figure, path: Path) -> None:
    # A "$" in a user's text must not start a formula.
    with matplotlib.rc_context({"text.parse_math": False, "text.usetex": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The page has the browser's fonts.
        picture = matplotlib.figure.Figure(figsize=(7, 4.8), dpi=150, layout="constrained")
        axes = picture.subplots()
        handles = [_draw(axes, series) for series in figure.series]
        picture.suptitle(figure.title, fontweight="bold")
        axes.set_title("\n".join([figure.model, *textwrap.wrap(figure.note, 100)]), fontsize=9)
        _lay_out(axes.xaxis, figure.x)
        _lay_out(axes.yaxis, figure.y)
        axes.set(xlim=figure.x.limits, ylim=figure.y.limits)
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_frame_on(bool(figure.y.title))
        names = [series.name for series in figure.series]
        picture.legend(handles, names, loc="outside lower center", ncols=min(len(names), 5), frameon=False, fontsize=9)
        picture.savefig(path)


def _draw(axes: Axes, series: Series) -> Any:
    if series.style == "bars":
        return axes.bar(series.x, series.y, color=series.colour)
    line = {"points": "none", "line": "solid", "dashes": "dashed"}[series.style]
    marker = None if series.style == "dashes" else _MARKERS[series.symbol]
    return axes.plot(series.x, series.y, ls=line, marker=marker, color=series.colour, ms=series.size * 0.8, mew=0)[0]


def _lay_out(drawn: matplotlib.axis.Axis, axis: Axis) -> None:
    drawn.set_visible(bool(axis.title or axis.ticks))
    drawn.set_label_text(axis.title)
    if axis.ticks:
        slant: dict[str, Any] = {} if axis.title else {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        drawn.set_ticks(*zip(*axis.ticks, strict=True), **slant)
    if axis.percent:
        drawn.set_major_formatter(PercentFormatter(1, decimals=0))
