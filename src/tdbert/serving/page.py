"""The demo's page, with a tab for a text and one for a file, and its API."""

from html import escape
from typing import Any

import gradio as gr

from tdbert.runtime.languages import MULTILINGUAL_MODEL

from .answering import TextReader
from .file_tab import FileTab
from .guards import API_NAME
from .jobs import Jobs
from .text_tab import add_text_tab

_HOUR, _DAY = 3_600, 86_400


def build_page(reader: TextReader, jobs: Jobs, max_megabytes: int) -> gr.Blocks:
    """Give the Gradio app. Only a model that finds targets itself can report on a file."""

    def predict(inputs: Any) -> Any:
        """Label a text, an object with `text` and `targets`, or a list of those."""
        try:
            return reader.default(inputs)
        except (ValueError, TypeError) as error:
            raise gr.Error(str(error), print_exception=False) from None

    models = f"The model is {reader.default.name}."
    if reader.chooses_model:
        models = (
            f"English is read by {reader.default.name}. A text in another language is read by "
            f"{MULTILINGUAL_MODEL}, as is a file in which a tenth of the texts need it."
        )
    with gr.Blocks(title="tdbert", analytics_enabled=False, delete_cache=(_HOUR, _DAY)) as page:
        gr.HTML(f"<h1>tdbert</h1><p>What people like and dislike, and why. {escape(models)}</p>")
        with gr.Tabs() as tabs, gr.Tab("A text"):
            add_text_tab(reader)
        if reader.default.extracts:
            FileTab(page, tabs, jobs, max_megabytes)
        gr.api(predict, api_name=API_NAME)
    return page.queue(api_open=True, max_size=100)
