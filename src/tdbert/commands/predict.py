"""`tdbert predict`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from tdbert.data.texts import Texts, split_targets
from tdbert.files.tables import PathLike, Source, Table
from tdbert.modeling.pipeline_inputs import Options
from tdbert.options import OptionError, option
from tdbert.runtime.predicting import predict_table

from .flags import COUNT, FILES, PRECISION, REPEATED, SHARE, public


@public
def predict(
    model: PathLike,
    file: Annotated[Source, FILES],
    *,
    output: PathLike,
    text_column: Annotated[str | Sequence[str] | None, REPEATED] = None,
    heading: str | None = None,
    targets: str | Sequence[str] | None = None,
    target_column: str | None = None,
    extract: bool = False,
    min_score: Annotated[float | None, SHARE] = None,
    explain: bool = False,
    precision: Annotated[str, PRECISION] = "auto",
    batch_size: Annotated[int | None, COUNT] = None,
    device: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    skip_bad_rows: bool = False,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Label the targets of every text in a table. If a run is killed, repeating it resumes it.

    Args:
        model: A ready model such as tdbert:fast, or the folder or Hub id of a checkpoint or an ONNX export.
        file: A CSV, TSV, Excel, JSON or Parquet table, or plain text with a text on each line. Also several, a
            folder, or - for standard input. From Python, also a DataFrame or Dataset.
        output: A .jsonl or .parquet file with a row per text, or a .csv or .xlsx file with one per target.
        text_column: The column that holds the text, `text` by default. Repeat the flag for a title and a body.
        heading: The question that the texts of a single column answer. By default it is the column's heading.
        targets: What to look for in every text, as in 'food,wait staff'.
        target_column: The column that holds each row's targets. By default `targets` or `target`, if there is one.
        extract: Have the model find the targets, as it does if none are given.
        min_score: Mark predictions that score less as `doubtful`. They stay in the output.
        explain: Add the words that drove each label. It takes an encoder pass for each word.
        precision: On a CPU, auto is int8 for a ready model, and for a checkpoint that gives the same answers in it.
            Otherwise it is bf16 where the device has that natively, or else fp32.
        batch_size: The most rows that go through the encoder at once. By default it suits the device.
        device: Where to run, such as cpu or cuda:1. By default, the first GPU if there is one.
        encoding: The encoding of a text file that is not UTF-8, such as cp1252 or utf-16.
        sheet: The sheet to read, in a workbook that has several with the text column.
        skip_bad_rows: Leave out the rows that cannot be read, and list them, instead of stopping.
        overwrite: Replace a finished output, or an unfinished run that had other settings.

    Returns:
        The run's metadata, which is also written beside the output as a `.run.json` file.
    """
    if sum([targets is not None, target_column is not None, extract]) > 1:
        raise ValueError(f"Give only one of {option('targets')}, {option('target_column')} and {option('extract')}.")
    listed = None if targets is None else _list_targets(targets)
    table = Table(file, encoding, sheet)
    return predict_table(
        model,
        Texts(table, text_column, target_column, listed, reads_targets=not (listed or extract), heading=heading),
        Path(output).expanduser(),
        Options(min_score=min_score, explain=explain),
        precision=precision,
        batch_size=batch_size,
        device=device,
        skip_bad_rows=skip_bad_rows,
        overwrite=overwrite,
    )


def _list_targets(targets: str | Sequence[str]) -> list[str]:
    listed = split_targets(targets) if isinstance(targets, str) else list(targets)
    if not listed or not all(isinstance(target, str) and target.strip() for target in listed):
        example = option("targets", "food,wait staff")
        raise OptionError("targets", f"{option('targets')} needs some words to look for, as in {example}.")
    return list(dict.fromkeys(listed))
