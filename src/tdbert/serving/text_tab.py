"""The tab that reads a typed text."""

from collections.abc import Iterator

import gradio as gr

from tdbert.files.terminal import logger
from tdbert.runtime.languages import MULTILINGUAL_MODEL

from .answering import TextReader
from .controls import ASK_THE_OWNER
from .markup import note, show_reading

_EXAMPLE = "The pasta was cold and bland, but our waiter was lovely. Way too expensive."
# So that English texts are still read while a few visitors wait for the multilingual model.
_VISITORS_AT_ONCE = 8


def add_text_tab(reader: TextReader) -> None:
    """Add its components to the tab that is being built."""

    def show(text: str | None, names: str | None) -> Iterator[str]:
        text = text or ""
        targets = [name.strip() for name in (names or "").split(",") if name.strip()]
        try:
            if reader.must_load_for(text):
                yield f'<p role="status">Loading {MULTILINGUAL_MODEL}. Its first use downloads it.</p>'
            yield show_reading(text, reader.read(text, targets))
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
    button = gr.Button("Read it", variant="primary")
    answer = gr.HTML(elem_id="answer", min_height=80)
    triggers = [button.click, text.submit, names.submit]
    gr.on(triggers, show, [text, names], answer, api_visibility="private", concurrency_limit=_VISITORS_AT_ONCE)
