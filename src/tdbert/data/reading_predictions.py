"""Reading back what `predict` wrote: the predictions, and the facts beside them."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

from tdbert.files.columns import Row, find_column
from tdbert.files.findings import Findings, quote, quote_all
from tdbert.files.json_files import parse_json
from tdbert.files.spreadsheet import unguard
from tdbert.files.tables import read_rows

FORMAT_VERSION = 1
# What a CSV has in place of `predictions`, besides `row`. `doubtful` is there only with --min_score.
CSV_COLUMNS = ("target", "start", "end", "label", "score", "doubtful", "reason", "window_start", "window_end")

# The keys that every prediction has. The others are left out where they do not apply.
_KEYS: dict[str, Any] = {"target": str, "start": int, "end": int, "label": str, "score": int | float}
_WORD_KEYS: dict[str, Any] = {"word": str, "start": int, "end": int, "effect": int | float}
_CURE = "Give a file that `tdbert predict` wrote."
# A word of an explanation in a CSV, as in "dreadful (31-39: 0.42)".
_WORD = re.compile(r"(\S+) \((\d+)-(\d+): (\d[.\d]*(?:e-\d+)?)\)")


def format_explanation(words: Iterable[dict[str, Any]]) -> str:
    """Give an explanation as one cell."""
    return ", ".join("{word} ({start}-{end}: {effect:.4g})".format(**word) for word in words)


def facts_path(output: Path) -> Path:
    """Name the file of facts that goes beside an output."""
    return output.with_name(f"{output.name}.run.json")


def read_facts(path: str | os.PathLike[str]) -> dict[str, Any] | None:
    """Give the facts about the run that wrote these predictions, or `None` if their file is not there."""
    beside = facts_path(Path(path).expanduser())
    if not beside.exists():
        return None
    try:
        facts = parse_json(beside.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{beside} is not valid JSON ({error}). Restore it, or remove it.") from None
    if not isinstance(facts, dict) or facts.get("format_version") != FORMAT_VERSION:
        raise ValueError(f"{beside} does not have format_version {FORMAT_VERSION}. Upgrade tdbert, or remove the file.")
    return facts


def check_exists(path: Path) -> None:
    """Refuse a file that is not there, and say so if `predict` was stopped before it wrote it."""
    if not path.is_file():
        unfinished = path.name and (read_facts(path) or {}).get("complete") is False
        resume = "Its run has not finished: repeat the `tdbert predict` command to resume it."
        raise FileNotFoundError(f"There is no file {path}. {resume if unfinished else 'Check its name and folder.'}")


def read_predictions(path: str | os.PathLike[str]) -> Iterator[dict[str, Any]]:
    """Stream JSON Lines, Parquet or CSV predictions as one dict per input row: its columns, plus `predictions`."""
    path = Path(path).expanduser()
    check_exists(path)
    findings = Findings(str(path))
    rows = _stop_at_bad_rows(_read_rows(path, findings), findings)
    for line, row in _regroup(rows, findings) if path.suffix.lower() == ".csv" else rows:
        try:
            if not isinstance(row.get("predictions"), list):
                raise ValueError(f"there is no list named 'predictions'. Found: {quote_all(row)}.")
            row["predictions"] = list(map(_checked, row["predictions"]))
        except ValueError as error:
            raise ValueError(f"{findings.where(line)}: {error} {_CURE}") from None
        yield row


def _read_rows(path: Path, findings: Findings) -> Iterator[Row]:
    if path.suffix.lower() not in (".jsonl", ".ndjson", ".json", ".parquet", ".pq", ".csv"):
        raise ValueError(f"{path} is not a .jsonl, .parquet or .csv file. {_CURE}")
    names = ["row", *_KEYS] if path.suffix.lower() == ".csv" else ["predictions"]
    try:
        yield from read_rows(path, {name: [name] for name in names}, findings)
    except ValueError as error:
        # The readers advise flags that name other columns, and these columns have fixed names.
        cause, advice, _ = str(error).partition(" Say which to use")
        raise ValueError(f"{cause} {_CURE}" if advice else cause) from None


def _stop_at_bad_rows(rows: Iterable[Row], findings: Findings) -> Iterator[Row]:
    for row in rows:
        if findings.bad_rows:
            break
        yield row
    if findings.bad_rows:
        raise ValueError(findings.describe_bad_rows()[0])


def _regroup(rows: Iterable[Row], findings: Findings) -> Iterator[Row]:
    """Join the rows that a CSV has for each target of a text."""
    last = 0
    rows = ((line, {_own_name(name): cell for name, cell in cells.items()}) for line, cells in rows)
    for number, group in groupby(rows, lambda row: row[1].get("row", "")):
        predictions = []
        own = list(group)
        for line, cells in own:
            try:
                predictions += _from_cells(cells, _pop_explanation(cells))
            except ValueError as error:
                raise ValueError(f"{findings.where(line)}: {error} {_CURE}") from None
        line, cells = own[0]
        if not number.isdecimal() or int(number) <= last:
            raise ValueError(
                f"{findings.where(line)}: `row` is {quote(number)}, where a number above {last} should be. "
                "Sort the file by that column."
            )
        last = int(number)
        columns = {unguard(name): unguard(cell) for name, cell in cells.items() if name not in ("row", *CSV_COLUMNS)}
        yield line, {**columns, "predictions": predictions}


@lru_cache(maxsize=1024)
def _own_name(column: str) -> str:
    """Undo a change of letter case or spacing in a column that `predict` added."""
    return next((name for name in ("row", *CSV_COLUMNS) if find_column([column], name)), column)


def _pop_explanation(cells: dict[str, str]) -> list[dict[str, Any]] | None:
    """Take out what --explain wrote. A user's own column of that name stands elsewhere, or has another form."""
    if ("window_end", "explanation") not in pairwise(cells):
        return None
    words = [_WORD.fullmatch(part) for part in unguard(cells["explanation"]).split(", ") if part]
    if not all(words):
        return None
    del cells["explanation"]
    return [{"word": w[1], "start": int(w[2]), "end": int(w[3]), "effect": float(w[4])} for w in words if w]


def _from_cells(cells: dict[str, str], explanation: list[Any] | None) -> list[dict[str, Any]]:
    found: dict[str, Any] = {name: unguard(cells[name]) for name in CSV_COLUMNS if cells.get(name)}
    for name in found.keys() & {"start", "end", "score", "window_start", "window_end"}:
        try:
            found[name] = _whole(float(found[name].replace(",", ".")))
        except ValueError:
            raise ValueError(f"`{name}` is {quote(found[name])}, which is not a number such as 12 or 0.5.") from None
    if "doubtful" in found:
        found["doubtful"] = found["doubtful"].lower() == "true"
    if "window_start" in found:
        found["window"] = {"start": found.pop("window_start"), "end": found.pop("window_end", None)}
    if explanation is not None and "label" in found:
        found["explanation"] = explanation
    return [found] if found else []


def _whole(number: Any) -> Any:
    """pandas saves a column of integers as floats as soon as one is missing."""
    return int(number) if isinstance(number, float) and number.is_integer() else number


def _checked(prediction: Any) -> dict[str, Any]:
    if not isinstance(prediction, dict):
        raise ValueError(f'{quote(prediction)} is not a prediction, such as {{"target": ..., "label": ...}}.')
    prediction = prediction | {key: _whole(prediction.get(key)) for key in ("start", "end")}
    for key, kind in _KEYS.items():
        if not isinstance(prediction.get(key), kind | None):
            raise ValueError(f"a prediction's `{key}` cannot be {quote(prediction[key])}.")
    words = prediction.get("explanation") or []
    if not (isinstance(words, list) and all(map(_is_word, words))):
        raise ValueError(f"a prediction's `explanation` cannot be {quote(words)}.")
    return dict.fromkeys(_KEYS) | {key: value for key, value in prediction.items() if value is not None}


def _is_word(word: Any) -> bool:
    return isinstance(word, dict) and all(isinstance(word.get(key), kind) for key, kind in _WORD_KEYS.items())
