"""Reading back what `predict` wrote: the predictions, and the run's metadata ("facts") in a `.run.json` file."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

from tdbert.files.columns import Cells, NoTableError, Row, find_column
from tdbert.files.json_files import parse_json
from tdbert.files.quoting import quote, quote_all
from tdbert.files.reading_log import ReadingLog
from tdbert.files.sources import DELIMITED, EXCEL, PLAIN
from tdbert.files.tables import PathLike, Source, Table
from tdbert.files.value_types import for_text
from tdbert.files.writing_csv import unguard
from tdbert.modeling.schema import Fields, Prediction
from tdbert.options import OptionError

from .prediction_cells import COLUMNS, FIELDS, RESERVED, from_cells, parse_cell

FORMAT_VERSION = 1
REPORT_ENDING = ".predictions.jsonl"
# The keys that every prediction has. The others are left out where they do not apply.
_KEYS = [name for name in FIELDS if name in Prediction.__required_keys__]
_CURE = "Give what `tdbert predict` wrote."


def facts_path(output: Path) -> Path:
    """Return the path of the metadata file that goes beside an output."""
    return output.with_name(f"{output.name}.run.json")


def report_predictions(folder: Path) -> list[Path]:
    """List the predictions that reports have left in a folder."""
    return sorted(folder.glob(f"*{REPORT_ENDING}"))


def read_facts(path: PathLike) -> dict[str, Any] | None:
    """Return the facts about the run that wrote these predictions, or `None` if their file is not there."""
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


def check_finished(source: Source) -> None:
    """Raise a helpful error for a file that is missing because `predict` was stopped, or a report reused another."""
    names = source if isinstance(source, list | tuple) else [source]
    for path in (Path(name).expanduser() for name in names if isinstance(name, str | Path)):
        if not path.name or path.exists():
            continue
        if (read_facts(path) or {}).get("complete") is False:
            resume = "Its run has not finished: repeat the `tdbert predict` command to resume it."
            raise FileNotFoundError(f"There is no file {path}. {resume}")
        if path.name.endswith(REPORT_ENDING) and (others := report_predictions(path.parent)):
            raise FileNotFoundError(
                f"There is no file {path}. Check the name. A report writes none if its folder already has predictions "
                f"of the same reviews and model. This one has {quote_all([other.name for other in others])}."
            )


def read_predictions(source: Table | PathLike) -> Iterator[dict[str, Any]]:
    """Stream predictions as one dict per input row: its columns, plus `predictions`."""
    if not isinstance(source, Table):
        check_finished(source)
    table = source if isinstance(source, Table) else Table(source)
    if table.parts:
        raise ValueError(
            f"{table.name} are several files of predictions. Give `tdbert predict` all the reviews at once."
        )
    log = ReadingLog(table.name)
    is_flat = table.suffix in (*DELIMITED, *EXCEL, *PLAIN)
    if table.path is None:
        columns = next((row for _, row in table.rows({}, log)), {})
        is_flat = "predictions" not in columns and "row" in columns
    rows = _read_rows(table, ["row", *_KEYS] if is_flat else ["predictions"], log)
    for line, row in _regroup(rows, log, str if table.suffix in EXCEL else unguard) if is_flat else rows:
        try:
            if not isinstance(predictions := row.get("predictions"), list):
                raise ValueError(f"there is no list named 'predictions'. Found: {quote_all(row)}.")
            row["predictions"] = list(map(_checked, predictions))
        except ValueError as error:
            raise OptionError("predictions", f"{log.where(line)}: {error}", _CURE) from None
        yield row


def _read_rows(table: Table, names: list[str], log: ReadingLog) -> Iterator[Row]:
    try:
        for row in table.rows({name: [name] for name in names}, log):
            log.stop_at_bad_rows()
            yield row
    except NoTableError as error:  # These columns have fixed names, so no option can name others.
        raise OptionError("predictions", error.cause, _CURE) from None
    log.stop_at_bad_rows()


def _regroup(rows: Iterable[Row], log: ReadingLog, as_typed: Callable[[str], str]) -> Iterator[Row]:
    """Join the rows that a CSV has for each target of a text."""
    last = 0
    texts = (
        (line, {_restored_name(name): as_typed(for_text(cell) or "") for name, cell in cells.items()})
        for line, cells in rows
    )
    for number, group in groupby(texts, lambda row: row[1].get("row", "")):
        predictions: list[Cells] = []
        text_rows = list(group)
        for line, cells in text_rows:
            try:
                if prediction := from_cells(_pop_prediction_cells(cells)):
                    predictions.append(prediction)
            except ValueError as error:
                raise OptionError("predictions", f"{log.where(line)}: {error}", _CURE) from None
        line, cells = text_rows[0]
        if not number.isdecimal() or int(number) <= last:
            raise ValueError(
                f"{log.where(line)}: `row` is {quote(number)}, where a number above {last} should be. "
                "Sort the file by that column."
            )
        last = int(number)
        yield line, {**{name: cell for name, cell in cells.items() if name != "row"}, "predictions": predictions}


@lru_cache(maxsize=1024)
def _restored_name(column: str) -> str:
    """Undo a change of letter case or spacing in a column that `predict` added."""
    return next((name for name in RESERVED if find_column([column], name)), unguard(column))


def _pop_prediction_cells(cells: dict[str, str]) -> dict[str, str]:
    """Remove the prediction's cells from a row, and return them.

    A column that is not `RESERVED` may be the user's. It counts only if it is in the unbroken run of prediction columns
    after the reserved ones, and its value parses.
    """
    names = list(cells)
    taken = {name: cells.pop(name) for name in RESERVED[1:] if name in cells}
    after_reserved = names[names.index(RESERVED[-1]) + 1 :] if RESERVED[-1] in taken else []
    for column in after_reserved:
        with suppress(ValueError):
            if (name := column.strip().lower()) not in COLUMNS or name in taken:
                break
            if cells[column]:
                parse_cell(name, cells[column])
            taken[name] = cells.pop(column)
    # A valid list of opinions is unmistakable, so it counts wherever its column has been moved to.
    for column in (name for name in names if name in cells and name.strip().lower() == "opinions"):
        with suppress(ValueError, TypeError):
            if "opinions" not in taken and _conform(parse_cell("opinions", cells[column]), FIELDS["opinions"]):
                taken["opinions"] = cells.pop(column)
    return taken


def _checked(prediction: object) -> Cells:
    if not isinstance(prediction, dict):
        raise ValueError(f'{quote(prediction)} is not a prediction, such as {{"target": ..., "label": ...}}.')
    checked: Cells = dict.fromkeys(_KEYS)
    for key, value in prediction.items():
        try:
            if value is not None:
                checked[key] = _conform(value, FIELDS[key]) if key in FIELDS else value
        except TypeError:
            raise ValueError(f"a prediction's `{key}` cannot be {quote(value)}.") from None
    return checked


def _conform(value: object, kind: Any) -> object:
    """Return a value in its field's type. pandas saves integers and booleans as floats as soon as one is missing."""
    if type(value) is kind:
        return value
    if isinstance(kind, list) and isinstance(value, list):
        return [_conform(item, kind[0]) for item in value]
    if isinstance(kind, Fields) and isinstance(value, dict):
        keys = [key for key in kind if key in kind.required or value.get(key) is not None]
        return {key: _conform(value.get(key), kind[key]) for key in keys}
    if kind in (int, float, bool) and isinstance(value, int | float) and (kind is not int or value % 1 == 0):
        return kind(value)
    raise TypeError
