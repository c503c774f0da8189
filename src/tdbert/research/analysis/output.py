"""The page, the pictures and `analysis.json`."""

import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tdbert.files.outputs import Output, check_folder, write_json
from tdbert.files.terminal import format_table, summary
from tdbert.html.page import render_page

from . import heads, observing, views
from .figures import make_figures
from .model_analysis import headlines
from .pictures import save_picture

FORMAT_VERSION = 1
PAGE_FILE = "index.html"
RESULT_FILE = "analysis.json"
FIGURES_FOLDER = "figures"


def earlier_analysis(folder: Path) -> str:
    """Name a file in the folder that an analysis would replace."""
    check_folder(folder / FIGURES_FOLDER)
    paths = (folder / name for name in (RESULT_FILE, PAGE_FILE, FIGURES_FOLDER))
    return next((f"{path} already exists" for path in paths if path.exists()), "")


def write_analysis(output: Output, findings: dict[str, Any]) -> dict[str, Any]:
    """Write everything in place of any earlier analysis, show the headline figures, and give the whole analysis."""
    analysis = {"format_version": FORMAT_VERSION, **findings}
    results = [analysis, *filter(None, [analysis["compared"]])]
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
    table = format_table([["", *(result["model"] for result in results)], *_table(results)])
    summary.info("\n".join(["", *table, *analysis["left_out"], "", f"Open {output.folder / PAGE_FILE} in a browser."]))
    return analysis


def _table(results: list[dict[str, Any]]) -> list[list[str]]:
    columns = list(map(headlines, results))
    return [[title, *(column.get(title, "") for column in columns)] for title in columns[0] | columns[-1]]
