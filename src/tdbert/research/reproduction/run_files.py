"""One JSON file for each run. It holds no text, true label or path, so it can be published."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NotRequired, TypedDict, cast

from tdbert.files.outputs import write_json
from tdbert.research.baselines.method import Method, Outcome, Settings, Task
from tdbert.runtime.devices import describe_versions
from tdbert.scoring.metrics import compute_metrics

FORMAT_VERSION = 1
RUNS_FOLDER = "by_run"


class RunFile(TypedDict):
    """What the tables read of a run's file. A failed run has an `error` in place of the last three."""

    format_version: int
    method: str
    corpus: str
    seed: int
    settings_id: str
    settings_label: str
    settings: dict[str, object]
    error: NotRequired[str]
    test_id: NotRequired[str]
    metrics: NotRequired[dict[str, Any]]
    predictions: NotRequired[str]


@dataclass
class PlannedRun:
    """A method on a task with one seed."""

    method: Method
    task: Task
    seed: int
    settings: Settings

    @property
    def name(self) -> str:
        """Runs with different settings have different names, so one never passes for another."""
        return _name(self._identity())

    def path(self, folder: Path) -> Path:
        return folder / RUNS_FOLDER / f"{self.name}.json"

    def is_finished(self, folder: Path) -> bool:
        return self.path(folder).exists() and "error" not in _read(self.path(folder))

    def save(self, folder: Path, outcome: Outcome, seconds: float) -> dict[str, Any]:
        """Score the predictions, write the file, and give the metrics."""
        targets = self.task.targets("test")
        references, hard = ([target[name] for target in targets] for name in ("id", "hard"))
        metrics = compute_metrics(references, outcome.predictions, self.task.labels, hard=hard)
        content = {
            **self._identity(),
            "recipe": outcome.recipe,
            "seconds": round(seconds, 1),
            "versions": describe_versions(),
            **outcome.origin,
            "labels": self.task.labels,
            "test_id": identify_test_split(self.task),
            "metrics": metrics,
            "predictions": "".join(map(str, outcome.predictions)),
        }
        write_json(self.path(folder), content)
        return metrics

    def save_failure(self, folder: Path, error: Exception) -> None:
        """Keep only the kind of error: its message may quote a path or a text."""
        write_json(self.path(folder), {**self._identity(), "error": type(error).__name__})

    def _identity(self) -> RunFile:
        return {
            "format_version": FORMAT_VERSION,
            "method": self.method.key,
            "corpus": self.task.name,
            "seed": self.seed,
            "settings_id": _digest(self.settings.values),
            "settings_label": self.settings.label,
            "settings": self.settings.values,
        }


def read_runs(folder: Path) -> list[RunFile]:
    """Read the file of every run, finished or failed. A copy under another name would count its seed twice."""
    runs = []
    for path in sorted((folder / RUNS_FOLDER).glob("[!.]*.json")):
        runs.append(_read(path))
        if path.stem != _name(runs[-1]):
            raise ValueError(f"{path} holds the run {_name(runs[-1])}. Give it that name, or move it away.")
    return runs


def identify_test_split(task: Task) -> str:
    """Hash the test split, so that predictions are never paired with other targets than their own."""
    return _digest([[record["text"] for record in task.records("test")], task.targets("test")])


def _read(path: Path) -> RunFile:
    damaged = ValueError(f"{path} is damaged, or is not a run's file. Move it away, and the run is done again.")
    try:
        run = json.loads(path.read_text(encoding="utf-8"))
    except ValueError:
        raise damaged from None
    if not isinstance(run, dict) or not isinstance(run.get("format_version"), int):
        raise damaged
    if run["format_version"] > FORMAT_VERSION:
        raise ValueError(f"{path} has format {run['format_version']}, which this tdbert cannot read. Upgrade tdbert.")
    results = set() if "error" in run else {"metrics", "predictions", "test_id"}
    if not run.keys() >= RunFile.__required_keys__ | results:
        raise damaged
    return cast(RunFile, run)


def _name(run: RunFile) -> str:
    return f"{run['method']}_{run['corpus']}_{run['settings_id']}_seed{run['seed']}"


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]
