"""Running a report in a subprocess, so that it can be cancelled and its memory is freed afterwards."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from .controls import Refusal

ReportOptions = Mapping[str, str | bool | list[str] | None]

# Without -P, an upload named tdbert.py would be imported.
COMMAND = [sys.executable, "-P", "-m", "tdbert_cli.demo_report"]


class Progress(NamedTuple):
    """How many of a file's rows the model has read."""

    done: int
    total: int


class ReportProcess(subprocess.Popen[bytes]):
    """Starts `tdbert.report(**options)` in `folder`. Its events come as lines of JSON, and all else goes to `log`.

    Attributes:
        progress: `None` until the model starts to read.
        advice: Each message that suggests an option, with that option's name.
        crash: The class of an unexpected exception.
    """

    def __init__(self, folder: Path, options: ReportOptions, controls: Sequence[str], log: IO[bytes]) -> None:
        # A process that is killed leaves its temporary files, so they go where the upload is deleted.
        environment = {**os.environ, "PYTHONIOENCODING": "utf-8", "TMPDIR": str(folder)}
        environment["TDBERT_VECTOR_CACHE"] = str(folder / ".vectors")  # They are deleted with the upload.
        if search := environment.get("PYTHONPATH"):
            environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, search.split(os.pathsep)))
        self.progress: Progress | None = None
        self.advice: dict[str, str] = {}
        self.refusal: Refusal | None = None
        self.crash = ""
        command = [*COMMAND, json.dumps({"options": options, "controls": controls})]
        super().__init__(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log
        )

    def follow(self) -> int:
        """Read the report's events until it ends or is killed, and give its exit status."""
        with self:
            for line in self.stdout or ():
                # A line is cut short if the process is killed, and a library may print as it is imported.
                match json.loads(line) if line.startswith(b'["') and line.endswith(b"\n") else None:
                    case ["progress", [done, total]]:
                        self.progress = Progress(done, total)
                    case ["advice", [option, message]]:
                        self.advice[message] = option
                    case ["refusal", fields]:
                        self.refusal = Refusal(*fields)
                    case ["crash", name]:
                        self.crash = name
        return self.returncode
