"""`tdbert demo`."""

import os
from functools import partial
from typing import Annotated

from tdbert.extras import require_extra
from tdbert.files.tables import PathLike
from tdbert.runtime.loading import find_model, pipeline
from tdbert.runtime.ready import DEFAULT_MODEL

from .flags import COUNT, PRECISION, Flag, public


@public
def demo(
    model: PathLike | None = None,
    *,
    host: str = "127.0.0.1",
    port: Annotated[int, Flag(valid=lambda port: 1 <= port <= 65_535, wanted="from 1 to 65535")] = 7860,
    max_upload_mb: Annotated[int, COUNT] = 100,
    topic_model: PathLike | None = None,
    precision: Annotated[str, PRECISION] = "auto",
    device: str | None = None,
) -> None:
    """Serve a page that reads a text or reports on a file, and the pipeline over HTTP, until Ctrl+C.

    Args:
        model: A ready model, or the folder or Hub id of a checkpoint or an ONNX export. By default it is
            tdbert:fast, and the page takes tdbert:multilingual for texts and files that need it.
        host: The address to listen on. With 0.0.0.0, other machines can use the demo.
        port: The port to listen on.
        max_upload_mb: The largest file that can be uploaded, in megabytes.
        topic_model: As in `report`.
        precision: As in `predict`. With auto, the API and typed texts run in fp32, as `tdbert.pipeline` does.
        device: As in `predict`.
    """
    require_extra("demo", "gradio")
    from tdbert.serving.answering import Answerer, TextReader
    from tdbert.serving.server import serve

    load = partial(pipeline, precision="fp32" if precision == "auto" else precision, device=device)
    name = find_model(model or DEFAULT_MODEL, "checkpoint", "export").name
    reader = TextReader(Answerer(name, load(model or DEFAULT_MODEL)), None if model else load)
    models = {"model": _absolute_if_local(model), "topic_model": _absolute_if_local(topic_model)}
    serve(reader, host, port, max_upload_mb, {**models, "precision": precision, "device": device})


def _absolute_if_local(name: PathLike | None) -> str | None:
    """Make a model's path absolute, since reports are made in another folder."""
    path = os.path.expanduser(name or "")
    return os.path.abspath(path) if os.path.exists(path) else path or None
