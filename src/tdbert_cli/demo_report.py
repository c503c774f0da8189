"""The process in which the demo makes a report. `tdbert.serving.report_process` starts it and reads its events."""

import json
import os
import sys
import traceback
from collections.abc import Callable, Collection
from functools import partial

from safetensors import SafetensorError

import tdbert
from tdbert.files.terminal import Watcher, watcher
from tdbert.options import spelling_options
from tdbert.serving.controls import Refusal, as_control


def make_report(report: Callable[[], object], controls: Collection[str], send: Callable[[str, object], None]) -> None:
    """Call `report`, and send each event's kind and content."""
    watcher.set(Watcher(lambda *rows: send("progress", rows), lambda *advice: send("advice", advice)))
    try:
        with spelling_options(partial(as_control, controls)):
            report()
    except (ValueError, OSError, ImportError, SafetensorError) as error:
        send("refusal", Refusal.of(error))
    except Exception as error:
        traceback.print_exc()
        # NumPy raises a subclass of `MemoryError`, which has another name.
        send("crash", "MemoryError" if isinstance(error, MemoryError) else type(error).__name__)


if __name__ == "__main__":
    request = json.loads(sys.argv[1])
    with open(os.dup(1), "w", buffering=1) as events:
        os.dup2(2, 1)  # Whatever else is printed goes to the log.
        report = partial(tdbert.report, **request["options"])
        make_report(report, request["controls"], lambda *event: print(json.dumps(event), file=events))
