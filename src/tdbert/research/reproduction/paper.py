"""The figures of Tables 4 to 7 in Gao et al. (2019), as printed."""

import csv
from functools import cache
from importlib.resources import files
from typing import NamedTuple


class Figure(NamedTuple):
    """A mean and its standard deviation over seeds, in percent."""

    mean: float
    std: float | None


@cache
def paper_figures() -> dict[tuple[str, str, str, str], Figure]:
    """Give each figure by its group, method, task and metric."""
    lines = (files("tdbert.research.reproduction") / "paper.csv").read_text(encoding="utf-8").splitlines()
    return {
        (row["group"], row["method"], row["corpus"] + "-4way" * (row["classes"] == "4"), row["metric"]): Figure(
            float(row["mean"]), float(row["std"]) if row["std"] else None
        )
        for row in csv.DictReader(lines)
    }
