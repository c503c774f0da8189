"""Reports on uploaded files. Each is `tdbert report` in a process of its own, which gives its memory back."""

import os
import secrets
import shutil
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Mapping
from pathlib import Path
from threading import Lock
from typing import Any

from tdbert.files.tables import as_names

KEPT_REPORTS = 20
RESULTS = {"report.html": "Open the report", "report.xlsx": "Workbook", "report.predictions.jsonl": "Predictions"}
_REFUSAL = "tdbert report: "
_KEPT_BYTES = 65_536


class Jobs:
    """Makes one report at a time in `folder`, and keeps the last few. `flags` go to every one."""

    def __init__(self, folder: Path, flags: Mapping[str, Any]) -> None:
        self._folder, self._flags, self._turn = folder, flags, Lock()
        self._done: deque[Path] = deque()
        self._running: subprocess.Popen[bytes] | None = None

    def run(self, upload: Path, topics: str, flags: Mapping[str, Any], tell: Callable[[str], None]) -> list[Path]:
        """Give the results of a report. `tell` gets each line of its progress."""
        with self._turn:
            job = self._folder / secrets.token_hex(16)  # Whoever knows this name can read the results.
            (own := job / "input").mkdir(parents=True)
            try:
                shutil.copyfile(upload, own / upload.name)
                if topics.strip():  # As a file of ours, since `--topics` would take a visitor's words for a path.
                    file = job / "topics.txt"
                    is_list = "\n" not in topics.strip() and ":" not in topics
                    file.write_text(topics.replace(",", "\n") if is_list else topics, "utf-8", "replace")
                    flags = {**flags, "topics": "../topics.txt"}
                self._report(own, upload.name, {**flags, **self._flags, "output": "../report.html"}, tell)
            except BaseException:
                shutil.rmtree(job)
                raise
            shutil.rmtree(own)
            self._done.append(job)
            if len(self._done) > KEPT_REPORTS:
                shutil.rmtree(self._done.popleft())
            return [job / name for name in RESULTS if (job / name).exists()]

    def is_result(self, path: str) -> bool:
        """Whether `run` gave this very path, and it is still kept."""
        return Path(path).name in RESULTS and Path(path).parent in tuple(self._done)

    def stop(self) -> None:
        """End the report that is being made, if any."""
        if self._running:
            self._running.kill()
            self._running.wait()

    def _report(self, folder: Path, name: str, flags: Mapping[str, Any], tell: Callable[[str], None]) -> None:
        values = ((flag, own) for flag, value in flags.items() if value for own in as_names(value))
        words = [f"--{flag}" if own is True else f"--{flag}={own}" for flag, own in values]
        # Without -P, an upload named tdbert.py would be imported.
        command = [sys.executable, "-P", "-m", "tdbert", "report", *words, f"./{name}"]
        environment = {**os.environ, "PYTHONIOENCODING": "utf-8", "TQDM_MININTERVAL": "1"}
        if search := environment.get("PYTHONPATH"):
            environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, search.split(os.pathsep)))
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        said = b""
        with subprocess.Popen(command, cwd=folder, env=environment, bufsize=0, **streams) as process:
            self._running = process
            # Not by line: a bar's line ends only when the next one starts.
            while process.stderr and (piece := process.stderr.read(_KEPT_BYTES)):
                said = (said + piece)[-_KEPT_BYTES:]
                for line in piece.decode(errors="replace").splitlines():
                    tell(line)
        if process.returncode:
            _, is_refusal, cause = (text := said.decode(errors="replace")).partition(_REFUSAL)
            if is_refusal:
                raise ValueError(cause.strip())
            raise RuntimeError(f"The report ended with status {process.returncode}:\n{text}")
