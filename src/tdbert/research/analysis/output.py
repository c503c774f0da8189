"""The page, the pictures and `analysis.json`."""

import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tdbert.files.outputs import Output, write_json
from tdbert.files.terminal import format_table
from tdbert.html.page import render_page
from tdbert.research.analysis import heads, observing, views
from tdbert.research.analysis.figures import make_figures
from tdbert.research.analysis.findings import headlines
from tdbert.research.analysis.layout import FIGURES_FOLDER, PAGE_FILE, RESULT_FILE
from tdbert.research.analysis.pictures import save_picture


def earlier_analysis(folder: Path) -> str:
    """Name a file in the folder that an analysis would replace."""
    paths = (folder / name for name in (RESULT_FILE, PAGE_FILE, FIGURES_FOLDER))
    return next((f"{path} already exists" for path in paths if path.exists()), "")


def write_analysis(output: Output, analysis: dict[str, Any]) -> None:
    """Write everything, in place of any earlier analysis. `analysis` gets the names of the pictures."""
    results = _results(analysis)
    drawn = [
        (figure, result["model"], f"{figure.name}{suffix}.png")
        for result, suffix in zip(results, ("", "_compared"), strict=False)
        for figure in make_figures(result)
    ]
    order = {name: place for place, name in enumerate(dict.fromkeys(figure.name for figure, *_ in drawn))}
    drawn.sort(key=lambda each: order[each[0].name])  # The two models' versions of a figure, side by side.
    page = render_page(
        "analysis.html",
        package=__package__,
        styles=["analysis.css"],
        scripts=["analysis.js"],
        data=[asdict(figure) for figure, *_ in drawn],
        drawn=drawn,
        results=results,
        table=_table(results),
        left_out=dict.fromkeys(reason for result in results for reason in result["left_out"]),
        heads=heads,
        observing=observing,
        views=views,
    )
    (output.draft / FIGURES_FOLDER).mkdir()
    for figure, model, name in drawn:
        save_picture(figure, model, output.draft / FIGURES_FOLDER / name)
    (output.draft / PAGE_FILE).write_bytes(page)
    analysis["figures"] = [name for *_, name in drawn]
    write_json(output.draft / RESULT_FILE, analysis)
    earlier = []
    with suppress(OSError, ValueError, KeyError, TypeError):  # An earlier picture would pass for one of this analysis.
        earlier = [Path(name).name for name in json.loads((output.folder / RESULT_FILE).read_bytes())["figures"]]
    output.commit(RESULT_FILE, stale=[Path(FIGURES_FOLDER, name) for name in earlier])


def format_summary(analysis: dict[str, Any]) -> str:
    """Lay the headline figures out for a terminal."""
    results = _results(analysis)
    rows = [["", *(result["model"] for result in results)], *_table(results)]
    return "\n".join([*format_table(rows), *analysis["left_out"]])


def _results(analysis: dict[str, Any]) -> list[dict[str, Any]]:
    return [analysis, *filter(None, [analysis["compared"]])]


def _table(results: list[dict[str, Any]]) -> list[list[str]]:
    columns = list(map(headlines, results))
    return [[title, *(column.get(title, "") for column in columns)] for title in columns[0] | columns[-1]]
