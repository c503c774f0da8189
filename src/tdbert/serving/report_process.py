"""One `tdbert report` in a process of its own, which can be stopped, and gives its memory back."""

import os
import re
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tdbert.files.tables import as_names

Flags = Mapping[str, str | bool | list[str] | None]

# Without -P, an upload named tdbert.py would be imported.
COMMAND = [sys.executable, "-P", "-m", "tdbert", "report"]
_REFUSAL = re.compile(r"^tdbert report: (.*)", re.MULTILINE | re.DOTALL)
_BAR = re.compile(r"Predicting: +\d+%\|[^|]*\| (\d+)/(\d+) ")
_KEPT_BYTES = 65_536


@dataclass(frozen=True)
class Progress:
    """How many of a file's rows the model has read."""

    done: int
    total: int


def read_progress(log: str) -> Progress | None:
    """Read the last progress bar that the command drew."""
    return Progress(*map(int, bars[-1])) if (bars := _BAR.findall(log)) else None


def read_refusal(log: str) -> str | None:
    """Give the message with which the command refused its input, if it did."""
    return match[1].strip() if (match := _REFUSAL.search(log)) else None


class ReportProcess:
    """Starts a report on the file `name` in `folder`.

    Attributes:
        progress: `None` until the model starts to read.
        log: The end of what the process printed.
    """

    def __init__(self, folder: Path, name: str, flags: Flags) -> None:
        values = ((flag, value) for flag, given in flags.items() if given for value in as_names(given))
        words = [f"--{flag}" if value is True else f"--{flag}={value}" for flag, value in values]
        # A process that is killed leaves its temporary files, so they go where the upload is deleted.
        environment = {**os.environ, "PYTHONIOENCODING": "utf-8", "TQDM_MININTERVAL": "0", "TMPDIR": str(folder)}
        if search := environment.get("PYTHONPATH"):
            environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, search.split(os.pathsep)))
        self.progress: Progress | None = None
        self.log = ""
        self._process = subprocess.Popen(
            [*COMMAND, *words, f"./{name}"],
            cwd=folder,
            env=environment,
            bufsize=0,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )

    def wait(self) -> int:
        """Follow the report to its end, and give its exit status."""
        written = b""
        with self._process as process:
            # Not by line: a bar's line ends only when the next one starts.
            while process.stdout and (piece := process.stdout.read(_KEPT_BYTES)):
                written = (written + piece)[-_KEPT_BYTES:]
                self.log = written.decode(errors="replace")
                self.progress = read_progress(self.log) or self.progress
        return process.returncode

    def kill(self) -> None:
        """Stop the report. `wait` then returns."""
        self._process.kill()
