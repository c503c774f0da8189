"""From the runs' files and the paper's printed figures to the rows of Tables 4 to 7."""

import csv
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from statistics import fmean, stdev
from typing import NamedTuple

from tdbert.files.terminal import logger
from tdbert.research.baselines.catalogue import METHODS, NOT_BUILT
from tdbert.research.baselines.method import PAPER_TASKS, Method, Task
from tdbert.scoring.bootstrap import Bootstrap

from .run_files import RunFile, identify_test_split

REFERENCE = "td-bert"
# These groups of methods have no preset, so no TD-BERT shares their settings.
_WITHOUT_ENCODER = ("I", "II")


class Figure(NamedTuple):
    """A mean and its standard deviation over seeds, in percent."""

    mean: float
    std: float | None


@cache
def paper_figures() -> dict[tuple[str, str, str, str], Figure]:
    """Return each figure by its group, method, task and metric."""
    lines = (files(__package__) / "paper.csv").read_text(encoding="utf-8").splitlines()
    figures = {}
    for row in csv.DictReader(lines):
        task = f"{row['corpus']}-4way" if row["classes"] == "4" else row["corpus"]
        std = float(row["std"]) if row["std"] else None
        figures[row["group"], row["method"], task, row["metric"]] = Figure(float(row["mean"]), std)
    return figures


class Table(NamedTuple):
    """One of the paper's tables, with the `tasks` that the paper has.

    A slice scores only some of the targets, and lists only the methods that were run or that the paper has figures for.
    """

    number: int
    title: str
    tasks: Sequence[str]
    metrics: Sequence[str]
    is_slice: bool = False


TABLES = (
    Table(4, "three classes", PAPER_TASKS[:3], ("accuracy", "macro_f1")),
    Table(5, "four classes, with conflict", PAPER_TASKS[3:], ("accuracy", "macro_f1")),
    Table(6, "neutral targets", PAPER_TASKS[:3], ("neutral_accuracy",), is_slice=True),
    Table(7, "hard targets", PAPER_TASKS[:2], ("hard_accuracy",), is_slice=True),
)


class Difference(NamedTuple):
    """Our mean minus TD-BERT's, with its 95% interval, in points."""

    points: float
    low: float
    high: float


class Cell(NamedTuple):
    """One metric of one row."""

    paper: Figure | None
    ours: Figure | None = None
    difference: Difference | None = None


@dataclass
class MethodRow:
    """A method with one set of settings on one task. `against` names the settings of the TD-BERT it is compared to."""

    group: str
    method: str
    cells: dict[str, Cell] = field(default_factory=dict)
    settings: str = ""
    seeds: int = 0
    status: str = ""
    stand_in: str = ""
    against: str = ""

    @property
    def absence(self) -> str:
        """Why a row without seeds has none."""
        return "failed" if self.settings else self.status.partition(":")[0]


class Section(NamedTuple):
    """A table's rows for one task."""

    table: Table
    task: str
    rows: list[MethodRow]


def make_sections(runs: Sequence[RunFile], tasks: Mapping[str, Task]) -> list[Section]:
    """Return the paper's sections, and one for each other task that has runs."""
    names = dict.fromkeys([*PAPER_TASKS, *sorted(run["corpus"] for run in runs)])
    results = {name: _Results(tasks[name], [run for run in runs if run["corpus"] == name]) for name in names}
    sections = []
    for table in TABLES:
        conflict = tasks[table.tasks[0]].conflict
        others = [name for name in names if name not in PAPER_TASKS and tasks[name].conflict == conflict]
        sections += [Section(table, name, list(results[name].rows(table))) for name in (*table.tasks, *others)]
    return sections


class _Results:
    """One task's runs, kept apart by method, settings and the version of the test split."""

    def __init__(self, task: Task, runs: Sequence[RunFile]) -> None:
        self.task = task
        self.repeats: dict[str, dict[str, list[RunFile]]] = defaultdict(lambda: defaultdict(list))
        finished = _finished(runs)
        self.has_versions = len({run["test_id"] for run in finished}) > 1
        for run in sorted(runs, key=lambda run: (run["settings_label"], run["settings_id"], run["seed"])):
            self.repeats[run["method"]][run["settings_id"] + self._version(run)].append(run)
        compared = {run["method"] for run in finished}
        self.bootstrap = self._bootstrap(finished) if REFERENCE in compared and len(compared) > 1 else None

    def rows(self, table: Table) -> Iterator[MethodRow]:
        if not table.is_slice:
            for name, reason in NOT_BUILT.items():
                yield MethodRow("I", name, self._paper_cells(table, "I", name), status=f"not built: {reason}")
        for method in METHODS.values():
            cells = self._paper_cells(table, method.group, method.name)
            if self.repeats[method.key]:
                yield from (self._row(method, runs, cells) for runs in self.repeats[method.key].values())
            elif not table.is_slice or any(cell.paper for cell in cells.values()):
                yield MethodRow(method.group, method.name, cells, status="not run", stand_in=method.stand_in)

    def _paper_cells(self, table: Table, group: str, name: str) -> dict[str, Cell]:
        return {metric: Cell(paper_figures().get((group, name, self.task.name, metric))) for metric in table.metrics}

    def _row(self, method: Method, runs: list[RunFile], cells: dict[str, Cell]) -> MethodRow:
        ours, theirs = _finished(runs), self._reference(method, runs[0])
        failures = "; ".join(f"seed {run['seed']} failed ({run['error']})" for run in runs if "error" in run)
        row = MethodRow(method.group, method.name, {}, self._label(runs[0]), len(ours), failures, method.stand_in)
        our_predictions, their_predictions = ([run["predictions"] for run in side] for side in (ours, theirs))
        for metric, cell in cells.items():
            figure, reference, difference = _figure(ours, metric), _figure(theirs, metric), None
            if figure and reference and self.bootstrap:
                low, high = self.bootstrap.interval(our_predictions, their_predictions, metric)
                difference = Difference(figure.mean - reference.mean, 100 * low, 100 * high)
                row.against = self._label(theirs[0])
            row.cells[metric] = Cell(cell.paper, figure, difference)
        return row

    def _reference(self, method: Method, run: RunFile) -> list[RunFile]:
        """TD-BERT's runs with the same settings or, for a method without an encoder, those with the most seeds."""
        candidates = [runs for runs in map(_finished, self.repeats[REFERENCE].values()) if runs]
        if method.group not in _WITHOUT_ENCODER:
            # A method may have settings of its own besides, as BERT-PT has.
            candidates = [runs for runs in candidates if runs[0]["settings"].items() <= run["settings"].items()]
        # Break ties in favour of the TD-BERT whose encoder gave the word vectors.
        candidates.sort(key=lambda runs: runs[0]["settings"].get("encoder") != run["settings"].get("encoder"))
        return [] if method.key == REFERENCE else max(candidates, key=len, default=[])

    def _label(self, run: RunFile) -> str:
        """Return a run's settings label, with its id if other settings share it, as two folders of one name do."""
        labels = {runs[0]["settings_id"]: runs[0]["settings_label"] for runs in self.repeats[run["method"]].values()}
        label = run["settings_label"]
        if list(labels.values()).count(label) > 1:
            label += f" ({run['settings_id']})"
        return label + self._version(run)

    def _version(self, run: RunFile) -> str:
        return f", test split {run['test_id']}" if self.has_versions and "test_id" in run else ""

    def _bootstrap(self, runs: Sequence[RunFile]) -> Bootstrap | None:
        try:
            if {run["test_id"] for run in runs} != {identify_test_split(self.task)}:
                raise ValueError("some runs were scored on another version of its test split")
        except (OSError, ValueError) as error:
            logger.warning("The tables have no intervals for %s, which need its labels: %s", self.task.name, error)
            return None
        return Bootstrap(self.task.targets("test"), len(self.task.labels))


def _finished(runs: Sequence[RunFile]) -> list[RunFile]:
    return [run for run in runs if "error" not in run]


def _figure(runs: Sequence[RunFile], metric: str) -> Figure | None:
    values = [100 * run["metrics"][metric] for run in runs if run["metrics"][metric] is not None]
    return Figure(fmean(values), stdev(values) if len(values) > 1 else None) if values else None
