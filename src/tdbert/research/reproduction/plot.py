"""A picture of our accuracy beside the paper's."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tdbert.extras import require_extra

from .tables import MethodRow, Section

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_OURS, _PAPER = "#1f5fbf", "#8a8a8a"


class _Line(NamedTuple):
    group: str
    method: str
    settings: str


def write_plot(sections: Sequence[Section], path: Path) -> None:
    """Draw a panel for each task of Tables 4 and 5, and a line for each method and settings."""
    require_extra("analysis", "matplotlib")
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    panels = [section for section in sections if not section.table.is_slice]
    lines = _lines([row for section in panels for row in section.rows])
    figure = Figure(figsize=(4.5 + 2.3 * len(panels), 1.4 + 0.3 * len(lines)), layout="constrained")
    axes = figure.subplots(1, len(panels), sharey=True)
    for panel, section in zip(axes, panels, strict=True):
        _draw(panel, section, lines)
    labels = [f"{group}  {method}" + (f" ({settings})" if settings else "") for group, method, settings in lines]
    axes[0].set_yticks(range(len(lines)), labels, fontsize=8, parse_math=False)
    axes[0].set_ylim(len(lines) - 0.5, -0.5)
    figure.supxlabel("Test accuracy (%), with the standard deviation over seeds. n is our number of seeds.", fontsize=9)
    ours = Line2D([], [], ls="", marker="o", color=_OURS, label="Ours")
    paper = Line2D([], [], ls="", marker="D", color=_PAPER, mfc="white", label="Gao et al. (2019)")
    figure.legend(handles=[ours, paper], loc="outside upper right", ncols=2, frameon=False)
    figure.savefig(path, dpi=110, metadata={"Software": None})


def _lines(rows: Sequence[MethodRow]) -> list[_Line]:
    settings: dict[tuple[str, str], set[str]] = {}
    for row in rows:
        settings.setdefault((row.group, row.method), set()).add(row.settings)
    return [_Line(*method, label) for method, labels in settings.items() for label in sorted(labels - {""}) or [""]]


def _draw(panel: "Axes", section: Section, lines: Sequence[_Line]) -> None:
    rows = {(row.group, row.method, row.settings): row for row in section.rows}
    papers = {(row.group, row.method): row.cells["accuracy"].paper for row in section.rows}
    for height, line in enumerate(lines):
        if paper := papers[line.group, line.method]:
            panel.errorbar(paper.mean, height + 0.17, xerr=paper.std, fmt="D", color=_PAPER, mfc="white", ms=4, lw=1)
        row = rows.get(line)
        if row and (ours := row.cells["accuracy"].ours):
            panel.errorbar(ours.mean, height - 0.17, xerr=ours.std, fmt="o", color=_OURS, ms=5, lw=1.2)
        note, colour = (f"n={row.seeds}", _OURS) if row and row.seeds else (row.absence if row else "not run", _PAPER)
        panel.text(1.02, height, note, transform=panel.get_yaxis_transform(), va="center", fontsize=7, color=colour)
        if height and line.group != lines[height - 1].group:
            panel.axhline(height - 0.5, color="#444444", lw=0.6)
        if height % 2:
            panel.axhspan(height - 0.5, height + 0.5, color="#f3f3f3", lw=0, zorder=0)
    panel.set_title(section.task, fontsize=10)
    panel.tick_params(labelsize=8, left=False)
    panel.grid(axis="x", color="#dddddd", lw=0.6)
    panel.set_axisbelow(True)
