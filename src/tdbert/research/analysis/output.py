"""The page, the pictures and `analysis.json`."""

import json
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from tdbert.files.outputs import Output, check_folder, write_json
from tdbert.files.terminal import format_table, summary
from tdbert.html.page import render_page

from . import heads, observing, views
from .figures import make_figures
from .model_analysis import ModelAnalysis, headlines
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


def write_analysis(output: Output, results: list[ModelAnalysis], facts: dict[str, object]) -> dict[str, Any]:
    """Replace any earlier analysis, show the headline figures, and give what `analysis.json` holds."""
    drawn = [
        replace(figure, model=result["model"], file=f"{figure.name}{suffix}.png")
        for result, suffix in zip(results, ("", "_compared"), strict=False)
        for figure in make_figures(result)
    ]
    names = [figure.name for figure in drawn]
    drawn.sort(key=lambda figure: names.index(figure.name))  # The two models' versions of a figure, side by side.
    compared = results[1] if len(results) > 1 else None
    analysis = {"format_version": FORMAT_VERSION, **results[0], "compared": compared, **facts}
    columns = list(map(headlines, results))
    rows = [[title, *(column.get(title, "") for column in columns)] for title in columns[0] | columns[-1]]
    page = render_page(
        "analysis.html",
        package=__package__,
        styles=["analysis.css"],
        scripts=["analysis.js"],
        data=[asdict(figure) for figure in drawn],
        drawn=drawn,
        analysis=analysis,
        results=results,
        table=rows,
        left_out=dict.fromkeys(reason for result in results for reason in result["left_out"]),
        heads=heads,
        observing=observing,
        views=views,
    )
    (output.draft / FIGURES_FOLDER).mkdir()
    for figure in drawn:
        save_picture(figure, output.draft / FIGURES_FOLDER / figure.file)
    (output.draft / PAGE_FILE).write_bytes(page)
    analysis["figures"] = [figure.file for figure in drawn]
    write_json(output.draft / RESULT_FILE, analysis)
    earlier = []
    with suppress(OSError, ValueError, KeyError, TypeError):  # Remove the pictures of an earlier analysis.
        earlier = [Path(name).name for name in json.loads((output.folder / RESULT_FILE).read_bytes())["figures"]]
    output.commit(RESULT_FILE, stale=[Path(FIGURES_FOLDER, name) for name in earlier])
    table = format_table([["", *(result["model"] for result in results)], *rows])
    last_line = f"Open {output.folder / PAGE_FILE} in a browser."
    summary.info("\n".join(["", *table, *results[0]["left_out"], "", last_line]))
    return analysis
