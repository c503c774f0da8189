"""`tdbert pick`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

from tdbert.data.correction_workbook import write_workbook
from tdbert.data.heading_column import heading_in
from tdbert.data.label_studio_tasks import write_tasks
from tdbert.data.picking import Picked, opinion_fields, pick_texts
from tdbert.data.reading_predictions import check_finished, read_facts, read_predictions
from tdbert.data.same_text import is_among, text_hashes
from tdbert.data.texts import check_heading
from tdbert.files.columns import check_columns, find_column, text_needs
from tdbert.files.outputs import claim_files
from tdbert.files.reading_log import ReadingLog
from tdbert.files.sources import Frame
from tdbert.files.tables import Files, PathLike, Table, as_names
from tdbert.files.terminal import summary
from tdbert.modeling.headings import read_heading
from tdbert.options import OptionError, as_flag, option
from tdbert.runtime.ready import DEFAULT_MODEL

from .flags import REPEATED, SEED, Flag, public

Headings = dict[str, str | None]  # By text column.
MAX_COUNT = 2000
_COUNT = Flag(valid=lambda count: 1 <= count <= MAX_COUNT, wanted=f"from 1 to {MAX_COUNT}")


@public
def pick(
    predictions: PathLike | Frame,
    *,
    output: PathLike,
    count: Annotated[int, _COUNT] = 100,
    exclude: Annotated[Files | None, REPEATED] = None,
    text_column: Annotated[str | Sequence[str] | None, REPEATED] = None,
    heading: str | None = None,
    seed: Annotated[int, SEED] = 0,
    overwrite: bool = False,
) -> list[int]:
    """Choose the texts that are most worth checking, and write them with the model's answers, to be corrected.

    Args:
        predictions: The output of `predict`, or the predictions beside a report. From Python, also a DataFrame.
        output: An .xlsx workbook, or a .json file of tasks for Label Studio, whose labelling config goes beside it.
        count: How many texts.
        exclude: An earlier output of `pick`, whose texts are not to be picked again. It can be repeated.
        text_column: The column with the text. By default the one that `predict` read, or else `text`.
        heading: The question that the texts of a single column answer. By default the one that `predict` read.
        seed: The seed for the choice among similar texts.
        overwrite: Replace the output if it exists, with any corrections in it.

    Returns:
        The rows that were picked, counting from 1.
    """
    path = Path(output).expanduser()
    if path.suffix.lower() not in (".xlsx", ".json"):
        raise OptionError("output", f"{option('output')} must end in .xlsx, or in .json for Label Studio.")
    check_finished(predictions)
    table = Table(predictions)
    paths = [path, path.with_suffix(".config.xml")] if path.suffix.lower() == ".json" else [path]
    facts = (table.path and read_facts(table.path)) or {}
    is_partial = facts.get("targets_from", "extraction") != "extraction"
    columns = as_names(text_column or facts.get("text_column") or "text")
    check_heading(heading, columns)
    with claim_files(paths, overwrite=overwrite, inputs=[*table.paths, *as_names(exclude)]) as claim:
        texts = list(_texts(table, columns, _headings(facts, columns, heading), is_partial))
        # Keep the headings only if something shows that the model reads them. One that gives statements does.
        if not (facts or heading or "statement" in opinion_fields(texts)):
            texts = [text._replace(heading=None) for text in texts]
        seen = text_hashes(text for file in as_names(exclude) for text in _earlier_texts(Table(file)))
        picked = pick_texts(
            (text for text in texts if not (seen and is_among(text.text, text.heading, seen))), count, seed
        )
        if not picked:
            raise ValueError(f"{table.name} has no texts to pick from.")
        items = [item for text in texts for item in text.predictions]
        labels = facts.get("labels") or sorted({item["label"] for item in items})
        has_opinions = any("opinions" in item for item in items)
        if len(paths) > 1:
            write_tasks(picked, labels, has_opinions, *(claim.draft / file.name for file in paths))
        else:
            write_workbook(picked, labels, has_opinions, claim.draft / path.name)
        claim.commit(path.name)
    model = facts.get("model", DEFAULT_MODEL)
    start = [] if model == DEFAULT_MODEL else [as_flag("model_name_or_path", model)]
    flags = " ".join([*start, as_flag("train_file", str(path) if len(paths) == 1 else "EXPORT.json")])
    summary.info(
        f"Wrote {len(picked):,} of {len(texts):,} texts to {' and '.join(map(str, paths))}. Check them, and then run "
        f"`tdbert train --preset correct {flags} --output_dir corrected`."
    )
    return [text.row for text in picked]


def _headings(facts: dict[str, Any], columns: list[str], heading: str | None) -> dict[int, Headings]:
    """Return the text columns' headings, by the first row that they apply to, or {} if the model read none."""
    if heading is not None:
        return {1: {columns[0]: read_heading(heading)}}
    if facts:
        return {run["first_row"]: run["by_column"] for run in facts.get("headings", ())}
    return {1: {name: read_heading(name) for name in columns}}


def _texts(table: Table, columns: list[str], headings: dict[int, Headings], is_partial: bool) -> Iterator[Picked]:
    """Yield each text with its predictions. With several text columns, each cell is a separate text."""
    by_column: Headings = {}
    for number, row in enumerate(read_predictions(table), 1):
        by_column = headings.get(number, by_column)
        if scored := [item for item in row["predictions"] if item["label"] is not None]:
            check_columns(table.name, list(row), text_needs(columns))
        for name in columns:
            text = str(row.get(find_column(row, name) or "") or "")
            items = [item for item in scored if len(columns) == 1 or item.get("column") == name]
            if any(item["start"] is not None and text[item["start"] : item["end"]] != item["target"] for item in items):
                cause = f"{table.name}, row {number}: its targets are not in {name!r}."
                raise OptionError("text_column", cause, f"Check {option('text_column')}.")
            yield Picked(number, text, items, is_partial, by_column.get(find_column(by_column, name) or ""))


def _earlier_texts(table: Table) -> Iterator[tuple[str, str | None]]:
    log = ReadingLog(table.name)
    for _, row in table.rows(text_needs(["text"]), log):
        data = row.get("data")
        cells = data if isinstance(data, dict) else row
        check_columns(table.name, list(cells), text_needs(["text"]))
        yield str(cells[find_column(cells, "text") or ""]), heading_in(cells, "heading")
    log.stop_at_bad_rows()
