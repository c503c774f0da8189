"""The queue of reports. It runs apart from any request, so a report outlives the page that asked for it."""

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

from .controls import ASK_THE_OWNER, LABELS
from .report_process import ReportOptions, ReportProcess

KEPT_REPORTS = MAX_UNFINISHED = 20
# The file is named after the control, so that an error in one of its lines names the control.
_TOPICS_FILE = f"“{LABELS['topics']}”"
_LOG_TAIL = 65_536

State = Literal["waiting", "running", "done", "failed", "cancelled"]


@dataclass(eq=False)
class Job:
    """A report that a visitor asked for. Whoever knows its `id` can read its results.

    Attributes:
        number: Its place among the visitor's reports, which tells two files of one name apart.
        failure: Why it failed, in words for the visitor.
        refused_option: The option that the failure is about, if it has a control.
        advice: Which controls would give a fuller report.
    """

    visitor: str
    number: int
    upload: Path
    options: ReportOptions
    id: str = field(default_factory=lambda: secrets.token_hex(16))
    state: State = "waiting"
    started: float = 0.0
    process: ReportProcess | None = None
    results: list[Path] = field(default_factory=list)
    failure: str = ""
    refused_option: str = ""
    advice: list[str] = field(default_factory=list)

    @property
    def is_unfinished(self) -> bool:
        return self.state in ("waiting", "running")


class Jobs:
    """Makes one report at a time in `folder`, and keeps the last few. The `fixed` options go to every one.

    Attributes:
        controls: The options that visitors may set.
    """

    def __init__(self, folder: Path, fixed: ReportOptions) -> None:
        self._folder = folder
        self._fixed = {name: value for name, value in fixed.items() if value}
        self.controls = [name for name in LABELS if name not in self._fixed]
        self._jobs: list[Job] = []
        self._lock = Lock()
        self._worker = ThreadPoolExecutor(max_workers=1)

    def submit(self, visitor: str, upload: Path, options: ReportOptions) -> None:
        """Queue a report, unless the visitor has an identical unfinished one. `topics` is the text that they typed."""
        with self._lock:
            unfinished = [job for job in self._jobs if job.is_unfinished]
            if any((job.visitor, job.upload, job.options) == (visitor, upload, options) for job in unfinished):
                return
            if len(unfinished) >= MAX_UNFINISHED:
                raise ValueError(f"{MAX_UNFINISHED} reports are in the queue already. Try again later.")
            job = Job(visitor, 1 + max((job.number for job in self.of(visitor)), default=0), upload, options)
            self._jobs = [*self._jobs, job]
        self._worker.submit(self._run, job)

    def of(self, visitor: str) -> list[Job]:
        """Return a visitor's reports, the newest first."""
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
        with self._lock:
            self._jobs = [job for job in self._jobs if job.visitor != visitor or job.is_unfinished or job.results]

    def is_result(self, path: str) -> bool:
        """Whether this path is a result of a report that is still kept."""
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
        inputs, log = folder / "input", folder / "log"
        inputs.mkdir(parents=True)
        shutil.copyfile(job.upload, inputs / job.upload.name)
        options = {**job.options, **self._fixed, "predictions": f"./{job.upload.name}", "output": "../report.html"}
        options["topics"] = _save_topics(str(job.options.get("topics") or ""), inputs)
        if "model" in self._fixed and holds_predictions(Table(job.upload)):
            del options["model"]  # The report would refuse it, and the visitor cannot leave it out.
        with self._lock, log.open("wb") as stream:
            if job.state == "cancelled":
                return ""
            options = {name: value for name, value in options.items() if value}
            process = job.process = ReportProcess(inputs, options, self.controls, stream)
            job.started, job.state = time.monotonic(), "running"
        status = process.follow()
        if process.refusal:
            job.refused_option = process.refusal.option if process.refusal.option in self.controls else ""
            return process.refusal.for_visitor()
        if job.is_unfinished and (status or process.crash):
            logger.error(f"A report crashed, with status {status}:\n{log.read_text('utf-8', 'replace')[-_LOG_TAIL:]}")
            return f"{_describe_crash(status, process.crash)} {ASK_THE_OWNER}"
        job.advice = [message for message, option in process.advice.items() if option in self.controls]
        return ""

    def _drop_oldest(self) -> None:
        # Counted apart, so that failures never evict results.
        done = [job for job in self._jobs if job.state == "done"]
        failed = [job for job in self._jobs if job.state in ("failed", "cancelled")]
        dropped = done[:-KEPT_REPORTS] + failed[:-KEPT_REPORTS]
        self._jobs = [job for job in self._jobs if job not in dropped]
        for job in dropped:
            shutil.rmtree(self._folder / job.id, ignore_errors=True)


def _save_topics(typed: str, inputs: Path) -> str:
    """Return the value of `topics`. Typed names go in a file, since the option could mistake one for a path."""
    typed = typed.strip()
    if typed.lower() in ("", "auto", "none"):
        return typed
    is_list = "\n" not in typed and ":" not in typed
    with (inputs / _TOPICS_FILE).open("x", encoding="utf-8", errors="replace") as file:
        file.write(typed.replace(",", "\n") if is_list else typed)
    return _TOPICS_FILE


def _describe_crash(status: int, exception: str) -> str:
    """Name the exception but not its message, which may hold the server's paths."""
    if status == -9 or exception.endswith("MemoryError"):  # Linux kills a process that takes too much.
        return "The report was stopped, probably because the server ran out of memory. Try a file with fewer rows."
    return f"The report crashed ({exception or f'exit status {status}'}). This is a fault in tdbert."
