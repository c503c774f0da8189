"""Running the demo until it is stopped."""

import os
import signal
import tempfile
import threading
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from tdbert.files.terminal import logger, summary

from .answering import Answerer
from .guards import guards, is_loopback
from .jobs import Jobs
from .page import build_page

# Each of these can otherwise be switched on by a GRADIO_ variable that was set for another app.
_OFF = dict.fromkeys(("share", "mcp_server", "ssr_mode", "pwa", "enable_monitoring", "run_history"), False)


def serve(classify: Any, name: str, host: str, port: int, max_megabytes: int, report_flags: Mapping[str, Any]) -> None:
    """Serve a pipeline. Uploads and results are in a folder of their own, which is deleted at the end."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tdbert-demo-"))).resolve()
        uploads, results, max_bytes = folder / "uploads", folder / "results", max_megabytes * 2**20
        _set_variable(stack, "GRADIO_TEMP_DIR", str(uploads))  # By default, all Gradio apps share one.
        jobs = Jobs(results, report_flags)
        page = build_page(name, classify.extracts, Answerer(classify), jobs, max_megabytes)
        try:
            _, address, _ = page.launch(
                server_name=host,
                server_port=port,
                max_file_size=max_bytes,
                allowed_paths=[str(results)],
                app_kwargs=guards(host, max_bytes, uploads, jobs.is_result),
                footer_links=["api"],
                prevent_thread_lock=True,
                quiet=True,
                **_OFF,
            )
        except OSError as error:
            raise OSError(f"Cannot listen on {host}, port {port}. Choose another --port, or check --host.") from error
        stack.callback(page.close, verbose=False)
        stack.callback(jobs.stop)
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler))
        if not is_loopback(host):
            logger.warning(f"Anyone who can reach {host} can use the demo: it has no login.")
        summary.info(f"Open {address} in a browser. Ctrl+C stops the demo, and deletes its uploads and results.")
        with suppress(KeyboardInterrupt):
            while not threading.Event().wait(1):  # On Windows, an endless wait would miss Ctrl+C.
                pass


def _set_variable(stack: ExitStack, name: str, value: str) -> None:
    if name in os.environ:
        stack.callback(os.environ.__setitem__, name, os.environ[name])
    stack.callback(os.environ.pop, name)
    os.environ[name] = value
