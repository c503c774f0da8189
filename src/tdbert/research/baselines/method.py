"""The interface that every method has."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from tdbert.research.baselines.settings import Settings, Setup
from tdbert.research.baselines.task import Task


class Cost(NamedTuple):
    """About how much work a run is."""

    operations: float
    steps: float


class Outcome(NamedTuple):
    """What a run gives.

    Attributes:
        predictions: The label id of each test target, in the corpus's order.
        recipe: The values that it was trained with.
        origin: `hardware`, and for a model that was trained earlier its `seconds` and `versions`.
    """

    predictions: list[int]
    recipe: dict[str, Any]
    origin: dict[str, Any]


@dataclass(frozen=True)
class Method(ABC):
    """A row of the paper's tables.

    Attributes:
        key: Its name in `--methods` and in result files.
        group: The part of the tables, "I" to "V".
        name: Its name in the tables, which is unique within its group.
        stand_in: What takes the place of a resource that the original had.
    """

    key: str
    group: str
    name: str
    stand_in: str = ""

    @abstractmethod
    def settings(self, setup: Setup) -> Settings:
        """Give the part of the setup that bears on this method's results."""

    @abstractmethod
    def cost(self, task: Task, setup: Setup) -> Cost:
        """Estimate one run's work, without doing any of it."""

    @abstractmethod
    def run(self, task: Task, setup: Setup, seed: int, folder: Path) -> Outcome:
        """Train on the task's training split, and label its test split. `folder` is for scratch files."""
