"""Running the demo until it is stopped."""

import os
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tdbert.files.terminal import logger, summary
from tdbert.options import option

from .answering import TextReader
from .guards import API_NAME, guard_options, is_loopback
from .jobs import Jobs
from .markup import STYLE
from .page import build_page
from .report_process import ReportOptions

# Each of these can otherwise be switched on by a GRADIO_ variable that was set for another app.
_OFF = dict.fromkeys(("share", "mcp_server", "ssr_mode", "pwa", "enable_monitoring", "run_history"), False)


def serve(reader: TextReader, host: str, port: int, max_megabytes: int, fixed: ReportOptions) -> None:
    """Serve the demo until Ctrl+C or SIGTERM. The `fixed` options go to every report."""
    with running(reader, host, port, max_megabytes, fixed) as address, ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            previous = signal.signal(signal.SIGTERM, signal.default_int_handler)  # Treat it as Ctrl+C.
            stack.callback(signal.signal, signal.SIGTERM, previous)
        if not is_loopback(host):
            logger.warning(f"Anyone who can reach {host} can use the demo: it has no login.")
        summary.info(f"Open {address} in a browser. Ctrl+C stops the demo, and deletes its uploads and results.")
        with suppress(KeyboardInterrupt):
            while not threading.Event().wait(1):  # On Windows, an endless wait would miss Ctrl+C.
                pass


@contextmanager
def running(reader: TextReader, host: str, port: int, max_megabytes: int, fixed: ReportOptions) -> Iterator[str]:
    """Start the server, and give its address. Uploads and results are in a folder that is deleted at the end."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tdbert-demo-"))).resolve()
        uploads, results, max_bytes = folder / "uploads", folder / "results", max_megabytes * 2**20
        # By default, all Gradio apps share one folder for uploads.
        stack.enter_context(_environment_variable("GRADIO_TEMP_DIR", str(uploads)))
        jobs = Jobs(results, fixed)
        stack.callback(jobs.close)
        page = build_page(reader, jobs, max_megabytes)
        stack.callback(page.close, verbose=False)
        (api_index,) = (index for index, function in page.fns.items() if function.api_name == API_NAME)
        try:
            # Gradio calls its own server as it starts, which a proxy cannot reach. Later downloads need the proxy.
            with _environment_variable("no_proxy", "*"):
                _, address, _ = page.launch(
                    server_name=host,
                    server_port=port,
                    max_file_size=max_bytes,
                    allowed_paths=[str(results)],
                    app_kwargs=guard_options(host, max_bytes, uploads, jobs.is_result, api_index),
                    css=STYLE,
                    footer_links=["api"],
                    prevent_thread_lock=True,
                    quiet=True,
                    **_OFF,
                )
        except OSError as error:
            cure = f"Choose another {option('port')}, or check {option('host')}."
            raise OSError(f"Cannot listen on {host}, port {port}. {cure}") from error
        except Exception as error:  # Gradio raises a plain `Exception` if its call to itself fails.
            raise OSError(
                f"The demo started on {host}, port {port}, but cannot reach itself there. Check {option('host')} "
                f"and any firewall. ({error})"
            ) from error
        yield address


@contextmanager
def _environment_variable(name: str, value: str) -> Iterator[None]:
    before = os.environ.get(name)
    os.environ[name] = value
    try:
        yield
    finally:
        if before is None:
            del os.environ[name]
        else:
            os.environ[name] = before
