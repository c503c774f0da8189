"""The demo's page, with a tab for a text and one for a file, and its API."""

from collections.abc import Iterator
from html import escape
from typing import Any

import gradio as gr

from tdbert.files.terminal import logger
from tdbert.runtime.languages import MULTILINGUAL_MODEL

from .answering import TextReader
from .controls import ASK_THE_OWNER
from .file_tab import FileTab
from .guards import API_NAME
from .jobs import Jobs
from .markup import note, show_reading

_HOUR, _DAY = 3_600, 86_400
_EXAMPLE = "The pasta was cold and bland, but our waiter was lovely. Way too expensive."
# So that English texts are still read while a few visitors wait for the multilingual model.
_VISITORS_AT_ONCE = 8


def build_page(reader: TextReader, jobs: Jobs, max_megabytes: int) -> gr.Blocks:
    """Return the Gradio app. Only a model that finds targets itself can report on a file."""

    def predict(inputs: Any) -> Any:
        """Label a text, an object with `text` and perhaps `targets` and `heading`, or a list of those."""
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
            _add_text_tab(reader)
        if reader.default.extracts:
            FileTab(page, tabs, jobs, max_megabytes)
        gr.api(predict, api_name=API_NAME)
    return page.queue(api_open=True, max_size=100)


def _add_text_tab(reader: TextReader) -> None:
    def show(text: str | None, names: str | None, heading: str | None) -> Iterator[str]:
        text = text or ""
        targets = [name.strip() for name in (names or "").split(",") if name.strip()]
        try:
            if reader.must_load_for(text):
                yield f'<p role="status">Loading {MULTILINGUAL_MODEL}. Its first use downloads it.</p>'
            yield show_reading(text, reader.read(text, targets, heading))
        except ValueError as error:
            yield note(str(error))
        except Exception as error:  # Gradio would show only "Error".
            logger.exception("A text could not be read.")
            yield note(f"Reading the text crashed ({type(error).__name__}). {ASK_THE_OWNER}")

    text = gr.Textbox(_EXAMPLE, label="Text", lines=3)
    hint = "With commas between them."
    if reader.default.extracts:
        hint += " Left empty, the model finds them."
    names = gr.Textbox(label="Targets", info=hint, max_lines=1)
    example = "The question that the text answers, if any, such as “What could we do better?”"
    heading = gr.Textbox(label="Heading", info=example, max_lines=1)
    button = gr.Button("Read it", variant="primary")
    answer = gr.HTML(elem_id="answer", min_height=80)
    triggers = [button.click, text.submit, names.submit, heading.submit]
    inputs = [text, names, heading]
    gr.on(triggers, show, inputs, answer, api_visibility="private", concurrency_limit=_VISITORS_AT_ONCE)
