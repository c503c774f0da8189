"""The demo's page, with a tab for a text and one for a file, and its API."""

import html
import re
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import gradio as gr

from tdbert.data.text_column import sample_rows
from tdbert.files.tables import Table
from tdbert.reporting.dates import ORDERS

from .answering import COLUMNS, Answerer, highlight, tabulate
from .jobs import RESULTS, Jobs

_EXAMPLE = "The pasta was cold and bland, but our waiter was lovely. Way too expensive."
_COLOURS = {"negative": ("#b91c1c", "#c2410c"), "neutral": ("#475569", "#78716c"), "positive": ("#2563eb", "#0e7490")}
_COLUMN_FLAGS = {"text_column": "Text", "rating_column": "Rating", "date_column": "Date", "group_by": "Compare by"}
_FLAGS = {**_COLUMN_FLAGS, "date_order": "Date order", "sheet": "Sheet", "encoding": "Encoding"}
_LABELS = {**_FLAGS, "skip_bad_rows": "Skip bad rows", "topics": "Topics"}
_BAR = re.compile(r"(.+?): +(\d+)%\|")
_PRIVATE: dict[str, Any] = {"api_visibility": "private"}
_DAY = 86_400


def build_page(name: str, extracts: bool, answer: Answerer, jobs: Jobs, max_megabytes: int) -> Any:
    """Give the Gradio app for the model of this name. Only one that `extracts` can report on a file."""

    def predict(inputs: Any) -> Any:
        """Label a text, an object with `text` and `targets`, or a list of those."""
        try:
            return answer(inputs)
        except (ValueError, TypeError) as error:
            raise gr.Error(str(error), print_exception=False) from None

    with gr.Blocks(title="tdbert", analytics_enabled=False, delete_cache=(_DAY // 24, _DAY)) as page:
        gr.HTML(f"<h1>tdbert</h1><p>What people like and dislike, and why. The model is {html.escape(name)}.</p>")
        with gr.Tab("A text"):
            _text_tab(answer, extracts)
        with gr.Tab("A file of reviews", visible=extracts):
            _file_tab(jobs, max_megabytes)
        gr.api(predict, api_name="predict")
    return page.queue(api_open=True, max_size=100)


def _text_tab(answer: Answerer, extracts: bool) -> None:
    def show(text: str, names: str) -> tuple[Any, ...]:
        targets = [name.strip() for name in (names or "").split(",") if name.strip()]
        try:
            if not targets and not extracts:
                raise ValueError("This model cannot find targets itself. Name them under “Targets”.")
            found = answer({"text": text, "targets": targets} if targets else text)
        except ValueError as error:
            return None, None, _note(str(error))
        note = answer.warning(text) or (not found and "No opinion was found.")
        return highlight(text, found), tabulate(found), _note(note) if note else ""

    text = gr.Textbox(_EXAMPLE, label="Text", lines=3)
    names = gr.Textbox(
        label="Targets", info=f"With commas between them.{' Left empty, the model finds them.' * extracts}"
    )
    button, note = gr.Button("Read it", variant="primary"), gr.HTML(elem_id="text-note")
    colours = {
        f"{label} {kind}": colour
        for label, own in _COLOURS.items()
        for kind, colour in zip(("target", "opinion"), own, strict=True)
    }
    marked = gr.HighlightedText(label="Targets and opinions", color_map=colours, elem_id="marked", interactive=False)
    table = gr.Dataframe(headers=list(COLUMNS), wrap=True, elem_id="found", interactive=False)
    gr.on([button.click, text.submit, names.submit], show, [text, names], [marked, table, note], **_PRIVATE)


def _file_tab(jobs: Jobs, max_megabytes: int) -> None:
    def offer_columns(upload: str | None, sheet: str, encoding: str) -> list[Any]:
        names: list[str] = []
        with suppress(ValueError, OSError):  # The report will give the cause.
            rows = sample_rows(Table(upload, encoding or None, sheet or None)) if upload else []
            names = list(dict.fromkeys(str(name) for row in rows for name in row))
        return [*(gr.update(choices=names, value=None) for _ in _COLUMN_FLAGS), ""]

    def report(upload: str | None, topics: str, skip: bool, *values: Any) -> str:
        bar = gr.Progress()

        def tell(line: str) -> None:
            if (match := _BAR.match(line)) and match[2] == "100":
                bar(None, "Sorting the opinions and writing the report")
            elif match:
                bar(int(match[2]) / 100, match[1])

        if not upload:
            return _note("Choose a file first.")
        bar(0, "Loading the model")
        flags = dict(zip(_FLAGS, values, strict=True))
        try:
            results = jobs.run(Path(upload), topics or "", {**flags, "skip_bad_rows": bool(skip)}, tell)
        except ValueError as error:
            return _note(re.sub(rf"--({'|'.join(_LABELS)})\b", lambda flag: f"“{_LABELS[flag[1]]}”", str(error)))
        links = (
            f'<li><a href="gradio_api/file={quote(path.as_posix())}" '
            f"{'target=_blank' if path.suffix == '.html' else f'download={path.name}'}>{RESULTS[path.name]}</a></li>"
            for path in results
        )
        return f"<ul>{''.join(links)}</ul><p>Save what you need: these are deleted when the demo stops.</p>"

    upload = gr.File(label=f"CSV, Excel, JSON, Parquet or text, up to {max_megabytes:,} MB", elem_id="upload")
    gr.HTML("<p>All else is optional. The column of reviews is found if it is plain to see.</p>")
    with gr.Row():
        columns = [
            gr.Dropdown([], label=label, multiselect=flag == "text_column", allow_custom_value=True, value=None)
            for flag, label in _COLUMN_FLAGS.items()
        ]
    topics = gr.Textbox(label="Topics", info="With commas between them, or a line each. Left empty, they are found.")
    with gr.Accordion("If the file needs it", open=False), gr.Row():
        order = gr.Dropdown(list(ORDERS), label=_FLAGS["date_order"], value=None)
        sheet, encoding = (gr.Textbox(label=_FLAGS[flag]) for flag in ("sheet", "encoding"))
        skip = gr.Checkbox(label=_LABELS["skip_bad_rows"])
    button = gr.Button("Make the report", variant="primary")
    outcome = gr.HTML(elem_id="outcome", min_height=80)
    changes = [upload.change, sheet.submit, encoding.submit]
    gr.on(changes, offer_columns, [upload, sheet, encoding], [*columns, outcome], **_PRIVATE)
    button.click(report, [upload, topics, skip, *columns, order, sheet, encoding], outcome, **_PRIVATE)


def _note(message: str) -> str:
    return f'<p role="alert" style="white-space: pre-wrap">{html.escape(message)}</p>'
