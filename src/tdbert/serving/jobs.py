"""The queue of reports. It runs apart from any request, so a report outlives the page that asked for it."""

import re
import secrets
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from threading import Lock
from typing import Literal

from tdbert.files.tables import Table
from tdbert.files.terminal import logger
from tdbert.reporting.source import holds_predictions

from .controls import ASK_THE_OWNER, LABELS, find_advice, reword
from .report_process import Flags, ReportProcess, read_refusal

KEPT_REPORTS = MAX_UNFINISHED = 20
# Beside the upload's folder, so that no upload can have this name.
_TOPICS_FILE = "../topics.txt"

State = Literal["waiting", "running", "done", "failed", "cancelled"]


@dataclass(eq=False)
class Job:
    """A report that a visitor asked for. Whoever knows its `id` can read its results.

    Attributes:
        number: Its place among the visitor's reports, which tells two files of one name apart.
        failure: Why it failed, in words for the visitor.
        advice: Which controls would give a fuller report.
    """

    visitor: str
    number: int
    upload: Path
    flags: Flags
    id: str = field(default_factory=lambda: secrets.token_hex(16))
    state: State = "waiting"
    started: float = 0.0
    process: ReportProcess | None = None
    results: list[Path] = field(default_factory=list)
    failure: str = ""
    advice: list[str] = field(default_factory=list)

    @property
    def is_unfinished(self) -> bool:
        return self.state in ("waiting", "running")


class Jobs:
    """Makes one report at a time in `folder`, and keeps the last few. `fixed_flags` go to every one.

    Attributes:
        controls: The flags that visitors may set.
    """

    def __init__(self, folder: Path, fixed_flags: Flags) -> None:
        self._folder = folder
        self._fixed_flags = {flag: value for flag, value in fixed_flags.items() if value}
        self.controls = [flag for flag in LABELS if flag not in self._fixed_flags]
        self._jobs: list[Job] = []
        self._lock = Lock()
        self._worker = ThreadPoolExecutor(max_workers=1)

    def submit(self, visitor: str, upload: Path, flags: Flags) -> None:
        """Queue a report, unless the visitor is waiting for this very one. `topics` is what they typed."""
        with self._lock:
            unfinished = [job for job in self._jobs if job.is_unfinished]
            if any((job.visitor, job.upload, job.flags) == (visitor, upload, flags) for job in unfinished):
                return
            if len(unfinished) >= MAX_UNFINISHED:
                raise ValueError(f"{MAX_UNFINISHED} reports are in the queue already. Try again later.")
            job = Job(visitor, 1 + max((job.number for job in self.of(visitor)), default=0), upload, flags)
            self._jobs = [*self._jobs, job]
        self._worker.submit(self._run, job)

    def of(self, visitor: str) -> list[Job]:
        """Give a visitor's reports, the newest first."""
        return [job for job in reversed(self._jobs) if job.visitor == visitor]

    def count_ahead(self, job: Job) -> int:
        """Count the reports that must end before this one starts."""
        return sum(other.is_unfinished for other in takewhile(lambda other: other is not job, self._jobs))

    def cancel(self, job: Job) -> None:
        """Stop a report, or take it out of the queue. One that has ended stays as it is."""
        with self._lock:
            if job.is_unfinished:
                job.state = "cancelled"
                if job.process:
                    job.process.kill()

    def forget_failures(self, visitor: str) -> None:
        """Drop a visitor's failed and cancelled reports."""
        with self._lock:
            self._jobs = [job for job in self._jobs if job.visitor != visitor or job.is_unfinished or job.results]

    def is_result(self, path: str) -> bool:
        """Whether a report wrote this very path, and it is still kept."""
        return any(Path(path) in job.results for job in self._jobs)

    def close(self) -> None:
        """Cancel every report, and wait until none is running."""
        for job in reversed(self._jobs):
            self.cancel(job)
        self._worker.shutdown()

    def _run(self, job: Job) -> None:
        folder = self._folder / job.id
        try:
            failure = self._report(job, folder) if job.is_unfinished else ""
        except Exception:  # Else the executor would swallow it, and the report would seem to run for ever.
            logger.exception("A report could not be started.")
            failure = f"The report could not be started. Upload the file again. {ASK_THE_OWNER}"
        shutil.rmtree(folder / "input", ignore_errors=True)
        with self._lock:
            if job.is_unfinished and not failure:
                job.results, job.state = sorted(folder.glob("report.*")), "done"
            else:
                shutil.rmtree(folder, ignore_errors=True)
                if job.is_unfinished:
                    job.failure, job.state = failure, "failed"
            self._drop_oldest()

    def _report(self, job: Job, folder: Path) -> str:
        """Make the report. Give the cause if that fails, or else ""."""
        (inputs := folder / "input").mkdir(parents=True)
        shutil.copyfile(job.upload, inputs / job.upload.name)
        flags = {**job.flags, **self._fixed_flags, "output": "../report.html"}
        flags["topics"] = _save_topics(str(job.flags.get("topics") or ""), inputs)
        if "model" in self._fixed_flags and holds_predictions(Table(job.upload)):
            del flags["model"]  # The command would refuse it, and the visitor cannot leave it out.
        with self._lock:
            if job.state == "cancelled":
                return ""
            process = job.process = ReportProcess(inputs, job.upload.name, flags)
            job.started, job.state = time.monotonic(), "running"
        status = process.wait()
        if status == 0 or not job.is_unfinished:
            job.advice = find_advice(process.log, self.controls)
            return ""
        if refusal := read_refusal(process.log):
            failure = reword(refusal.replace(str(Path(_TOPICS_FILE)), "--topics"), self.controls)
        else:
            failure = f"{_describe_crash(status, process.log)} {ASK_THE_OWNER}"
        if failure.endswith(ASK_THE_OWNER):
            logger.error(f"A report ended with status {status}:\n{refusal or process.log}")
        return failure

    def _drop_oldest(self) -> None:
        # Counted apart, so that failures push out nobody's results.
        done = [job for job in self._jobs if job.state == "done"]
        failed = [job for job in self._jobs if job.state in ("failed", "cancelled")]
        dropped = done[:-KEPT_REPORTS] + failed[:-KEPT_REPORTS]
        self._jobs = [job for job in self._jobs if job not in dropped]
        for job in dropped:
            shutil.rmtree(self._folder / job.id, ignore_errors=True)


def _save_topics(typed: str, inputs: Path) -> str:
    """Give the value of `--topics`. Names go in a file of ours, since the flag would take some for a path."""
    typed = typed.strip()
    if typed.lower() in ("", "auto", "none"):
        return typed
    is_list = "\n" not in typed and ":" not in typed
    (inputs / _TOPICS_FILE).write_text(typed.replace(",", "\n") if is_list else typed, "utf-8", "replace")
    return _TOPICS_FILE


def _describe_crash(status: int, log: str) -> str:
    """Name the exception but not its message, which may hold the server's paths."""
    errors = re.findall(r"^(?:\w+\.)*(\w*(?:Error|Exception))\b", log, re.MULTILINE)
    if status == -9 or (errors and errors[-1].endswith("MemoryError")):  # Linux kills a process that takes too much.
        return "The report was stopped, probably because the server ran out of memory. Try a file with fewer rows."
    return f"The report crashed ({errors[-1] if errors else f'exit status {status}'}). This is a fault in tdbert."
