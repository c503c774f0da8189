"""The tab that reports on an uploaded file."""

import json
import secrets
from functools import partial
from pathlib import Path

import gradio as gr

from tdbert.data.text_column import sample_rows
from tdbert.data.texts import Texts
from tdbert.files.tables import Table
from tdbert.options import spelling_options
from tdbert.runtime.languages import MULTILINGUAL_MODEL
from tdbert.runtime.ready import DEFAULT_MODEL

from .controls import LABELS, Refusal, as_control
from .jobs import Jobs
from .markup import note, show_job

_TAB_ID = "file"
# A dropdown cannot be emptied once it has a value, so each has a choice that sets no option.
_NO_COLUMN, _AUTOMATIC = "(none)", "Automatic"
_ORDERS = [("dmy: day, month, year", "dmy"), ("mdy: month, day, year", "mdy"), ("ymd: year, month, day", "ymd")]
_COLUMNS = ("text_column", "rating_column", "date_column", "group_by", "id_column")
_MULTISELECT = ("text_column", "group_by")
_IN_ACCORDION = ("id_column", "rating_scale", "date_order", "sheet", "encoding", "model", "skip_bad_rows")
_CANCEL_ON_CLICK = """
element.addEventListener("click", (event) => {
  if (event.target.dataset.cancel) trigger("click", {job: event.target.dataset.cancel});
});
"""
_QUIET = {"api_visibility": "private", "show_progress": "hidden"}
# In one queue, so that an older list of reports never arrives after a newer one.
_IN_ORDER = {**_QUIET, "concurrency_id": "reports"}

Updates = dict[gr.blocks.Block, object]


class FileTab:
    """Adds itself to `tabs`, on the page that is being built."""

    def __init__(self, page: gr.Blocks, tabs: gr.Tabs, jobs: Jobs, max_megabytes: int) -> None:
        self._jobs, self._tabs = jobs, tabs
        # A random name that the browser keeps, by which it finds its reports again after a reload.
        self._visitor = gr.BrowserState("", storage_key="tdbert-visitor")
        self._timer = gr.Timer(0.5, active=False)
        self._controls: dict[str, gr.components.Component] = {}
        with tabs, gr.Tab("A file of reviews", id=_TAB_ID, render_children=True):
            label = f"CSV, Excel, JSON, Parquet or text, up to {max_megabytes:,} MB"
            self._upload = gr.File(label=label, elem_id="upload", height=160)
            self._file_note = gr.HTML(elem_id="file-note")
            self._add_controls()
            button = gr.Button("Make the report", variant="primary")
            self._reports = gr.HTML(elem_id="reports", js_on_load=_CANCEL_ON_CLICK, min_height=80)

        controls = list(self._controls.values())
        shown = [self._reports, self._timer, self._accordion]
        file = [self._upload, self._controls["sheet"], self._controls["encoding"]]
        page.load(self._on_load, self._visitor, [self._visitor, tabs, *shown], **_IN_ORDER)
        self._timer.tick(self._show_reports, self._visitor, shown, **_IN_ORDER)
        # By default, Gradio drops an event while the previous one of its kind is waiting for the server.
        self._reports.click(self._cancel, self._visitor, shown, trigger_mode="multiple", **_IN_ORDER)
        button.click(
            self._submit, {self._visitor, self._upload, *controls}, shown, trigger_mode="multiple", **_IN_ORDER
        )
        self._reset_controls_on_clear()  # First, since each listener of an event waits for the one before it.
        self._upload.clear(self._forget_failures, self._visitor, shown, trigger_mode="multiple", **_IN_ORDER)
        columns = [self._controls[name] for name in _COLUMNS]
        changes = [component.change for component in file]
        gr.on(changes, self._offer_columns, file, [*columns, self._file_note], trigger_mode="always_last", **_QUIET)

    def _add_controls(self) -> None:
        def add(name: str, kind: type[gr.components.Component], **options: object) -> None:
            self._controls[name] = kind(label=LABELS[name], **options)

        column = {"choices": [_NO_COLUMN], "value": _NO_COLUMN, "allow_custom_value": True}
        gr.HTML("<p>These settings are optional. The text column is detected if there is an obvious one.</p>")
        with gr.Row():
            for name in ("text_column", "rating_column", "date_column", "group_by"):
                several = {"choices": [], "value": [], "multiselect": True} if name in _MULTISELECT else {}
                add(name, gr.Dropdown, **column | several)
        add("topics", gr.Textbox, lines=2, info="With commas between them, or a line each. Left empty, they are found.")
        with gr.Accordion("If the file needs it", open=False) as self._accordion:
            with gr.Row():
                add("id_column", gr.Dropdown, info="A column that is the same in the rows of one review.", **column)
                add("rating_scale", gr.Textbox, max_lines=1, info="Worst, then best: 1-5, or 5-1 where 1 is best.")
                orders = [_AUTOMATIC, *_ORDERS]
                add("date_order", gr.Dropdown, choices=orders, value=_AUTOMATIC, info="For dates such as 01/02/2024.")
            with gr.Row():
                add("sheet", gr.Textbox, max_lines=1, info="For a workbook that has several.")
                add("encoding", gr.Textbox, max_lines=1, info="If it is not UTF-8. Often cp1252.")
                if "model" in self._jobs.controls:
                    models = [_AUTOMATIC, DEFAULT_MODEL, MULTILINGUAL_MODEL]
                    add("model", gr.Dropdown, choices=models, value=_AUTOMATIC, info="The report names its model.")
            add("skip_bad_rows", gr.Checkbox)

    def _reset_controls_on_clear(self) -> None:
        """One file's scale or date order would silently misread the next. Topics suit any file, so they stay.

        The browser does this itself. A reply from a busy server could arrive after the next file was submitted with the
        old settings, or after the visitor had chosen new ones.
        """
        controls = [control for name, control in self._controls.items() if name != "topics"]
        defaults = json.dumps([control.value for control in controls])
        self._upload.clear(None, None, controls, js=f"() => {defaults}", **_QUIET)

    def _on_load(self, visitor: str | None) -> Updates:
        visitor = visitor or secrets.token_hex(16)
        updates = {self._visitor: visitor, **self._show_reports(visitor)}
        if self._jobs.of(visitor):
            updates[self._tabs] = gr.Tabs(selected=_TAB_ID)
        return updates

    def _show_reports(self, visitor: str, warning: str = "") -> Updates:
        jobs = self._jobs.of(visitor)
        # Checked before the cards are drawn, so that the timer ticks once more if a report ends in between.
        is_busy = any(job.is_unfinished for job in jobs)
        cards = "".join(show_job(job, self._jobs.count_ahead(job)) for job in jobs)
        updates = {self._reports: (note(warning) if warning else "") + cards, self._timer: gr.Timer(active=is_busy)}
        if jobs and jobs[0].refused_option in _IN_ACCORDION:
            updates[self._accordion] = gr.Accordion(open=True)
        return updates

    def _submit(self, values: dict[gr.blocks.Block, str | bool | list[str] | None]) -> Updates:
        visitor, upload = str(values[self._visitor] or ""), str(values[self._upload] or "")
        if not visitor:
            return self._show_reports(visitor, "The page has not finished loading. Reload it.")
        if not upload:
            return self._show_reports(visitor, "Choose a file first.")
        chosen = {name: values[control] for name, control in self._controls.items() if values[control] != control.value}
        self._jobs.forget_failures(visitor)
        try:
            self._jobs.submit(visitor, Path(upload), chosen)
        except ValueError as error:
            return self._show_reports(visitor, str(error))
        return self._show_reports(visitor)

    def _cancel(self, visitor: str, click: gr.EventData) -> Updates:
        for job in self._jobs.of(visitor):
            if job.id == click.job:
                self._jobs.cancel(job)
        return self._show_reports(visitor)

    def _forget_failures(self, visitor: str) -> Updates:
        self._jobs.forget_failures(visitor)
        return self._show_reports(visitor)

    def _offer_columns(self, upload: str | None, sheet: str | None, encoding: str | None) -> Updates:
        names: list[str] = []
        warning = ""
        try:
            with spelling_options(partial(as_control, self._jobs.controls)):
                if upload:
                    table = Table(upload, encoding or None, sheet or None, Path(upload).name)
                    rows = [] if Texts.is_plain(table) else sample_rows(table)
                    names = list(dict.fromkeys(str(name) for row in rows for name in row))
        except (ValueError, OSError) as error:
            warning = note(Refusal.of(error).for_visitor())
        choices = {name: names if name in _MULTISELECT else [_NO_COLUMN, *names] for name in _COLUMNS}
        updates = {self._controls[name]: gr.update(choices=choices[name]) for name in _COLUMNS}
        return {**updates, self._file_note: warning}
