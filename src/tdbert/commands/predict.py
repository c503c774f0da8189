"""The `predict` command: check the input, score it block by block, then write the output."""

import logging
import os
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from tdbert.data.reading_predictions import FORMAT_VERSION
from tdbert.data.survey import Survey, survey_source
from tdbert.data.texts import BLOCK_LIMITS, Item, Source, split_targets
from tdbert.data.writing_predictions import Blocks, find_writer, plan_layout
from tdbert.modeling.pipeline_tdbert import TargetSentimentPipeline
from tdbert.runtime.devices import choose_device, choose_precision
from tdbert.runtime.hardware import describe_hardware, describe_versions
from tdbert.runtime.identity import digest_model, name_model
from tdbert.runtime.loading import load_checkpoint_config, pipeline
from tdbert.runtime.onnx.layout import is_export
from tdbert.runtime.processes import Processes
from tdbert.runtime.workspace import Workspace

logger = logging.getLogger(__name__)

# Between updates of the progress bar, where each becomes a line in a log.
_LOG_SECONDS = 30


def predict(
    model: str | os.PathLike[str],
    file: str | os.PathLike[str],
    *,
    output: str | os.PathLike[str],
    text_column: str | None = None,
    targets: str | Sequence[str] | None = None,
    target_column: str | None = None,
    extract: bool = False,
    min_score: float | None = None,
    explain: bool = False,
    precision: str = "auto",
    batch_size: int | None = None,
    device: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    skip_bad_rows: bool = False,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Label the targets of every text in a file, and give the facts that are also written beside the output.

    If a run is killed, the same call resumes it.

    Args:
        model: The folder or Hub id of a checkpoint or an ONNX export.
        file: A CSV, TSV, Excel, JSON or Parquet table, or plain text with a text on each line.
        output: A .jsonl, .parquet or .csv file.
        text_column: The column that holds the text, `text` by default.
        targets: What to look for in every text, as a list or as "food,service".
        target_column: The column that holds each row's targets. By default `targets` or `target`, if there is one.
        extract: Have the model find the targets even though the file has such a column.
        min_score: Mark predictions that score less as `doubtful`. None is dropped.
        explain: Add the words that drove each label. It takes an encoder pass for each word.
        precision: "fp32", "bf16", "int8", or "auto" for bf16 where the device has it natively.
        batch_size: The most rows that go through the encoder at once.
        device: Where to run, such as "cpu" or "cuda:1". By default, the first GPU if there is one.
        encoding: The encoding of a text file that is not UTF-8.
        sheet: The sheet to read, in a workbook that has several with the text column.
        skip_bad_rows: Leave out the rows that cannot be read, and list them, instead of stopping.
        overwrite: Replace a finished output, or an unfinished run that had other settings.
    """
    file, output = Path(file).expanduser(), Path(output).expanduser()
    write = find_writer(output)
    _check_files(file, output, overwrite)
    if (targets is not None) + extract + (target_column is not None) > 1:
        raise ValueError("Give only one of --targets, --target_column and --extract.")
    if batch_size is not None and batch_size < 1:
        raise ValueError(f"--batch_size is {batch_size}. Make it 1 or more.")
    listed = None if targets is None else _list_targets(targets)
    named = {"text_column": text_column, "target_column": target_column}
    source = Source(
        file,
        text_column or "text",
        listed,
        () if listed or extract else (target_column,) if target_column else ("targets", "target"),
        {flag: [name] for flag, name in named.items() if name and (flag, name) != ("text_column", "text")},
        encoding,
        sheet,
    )

    exported = is_export(load_checkpoint_config(os.path.expanduser(model)))
    processes = Processes(choose_device(device, precision, exported))
    precision = choose_precision(precision, processes.device, exported)
    options = {"batch_size": batch_size, "device": processes.device}
    classify = pipeline(model, precision=precision, min_score=min_score, explain=explain, **options)
    survey = survey_source(source, skip_bad_rows)
    targets_from = "targets" if listed else "extraction" if survey.target_column is None else "target_column"
    if targets_from == "extraction" and not classify.extracts:
        raise ValueError(
            f"{model} cannot find targets itself. Name them, as in --targets food,service, or name their column with "
            "--target_column, or use a model that was trained with --extract."
        )
    left_out = {"doubtful": min_score is None, "explanation": not explain}
    layout = plan_layout(survey.columns, survey.text_column, file, output, {key for key in left_out if left_out[key]})
    settings = {
        "format_version": FORMAT_VERSION,
        "input_sha256": source.digest(),
        "model_sha256": digest_model(classify.model, classify.tokenizer),
        "precision": precision,
        "text_column": layout.names[survey.text_column],
        "targets": listed,
        "target_column": survey.target_column and layout.names[survey.target_column],
        "min_score": min_score,
        "explain": explain or None,  # As an unfinished run from before there was such a setting has it.
        "encoding": encoding,
        "sheet": sheet,
    }
    facts = {
        **settings,
        "model": name_model(model),
        "labels": classify.labels,
        "batch_size": batch_size,
        "input": file.name,
        "targets_from": targets_from,
        "renamed_columns": {column: name for column, name in layout.names.items() if column != name},
        "rows": survey.rows,
        "skipped_rows": survey.skipped_rows,
        "complete": False,
        "hardware": describe_hardware(processes.device, processes.count),
        "versions": describe_versions(),
    }

    workspace = Workspace(output)

    def claim() -> set[int]:
        done = workspace.claim({**settings, "block_limits": BLOCK_LIMITS}, overwrite)
        _check_files(file, output, overwrite)  # Another run may have finished in the meantime.
        if not output.exists():
            workspace.save_facts(facts)
        logger.info("\n".join(_describe_plan(facts, survey)))
        return done

    def finish() -> dict[str, Any]:
        with workspace.finishing(facts) as draft:
            counts = dict.fromkeys(("predictions", "rows_without_predictions", "unscored", "doubtful"), 0)
            write(draft, _answered(source, workspace, counts), layout)
            facts.update(counts=counts, complete=True)
        logger.info(_describe_result(facts, output))
        return facts

    try:
        done = processes.decide(claim)
        _score(classify, source, facts, done, workspace, processes)
        processes.wait()
        return processes.decide(finish)
    finally:
        workspace.release()


def _check_files(file: Path, output: Path, overwrite: bool) -> None:
    if not file.exists():
        raise FileNotFoundError(f"There is no file {file}. Check the path, which is read from {Path.cwd()}.")
    if not file.is_file():
        raise ValueError(f"{file} is a folder or a pipe. Name a file, since it is read more than once.")
    if output.is_dir():
        raise ValueError(f"{output} is a folder. Give --output a file name, such as predictions.jsonl.")
    if output.exists() and output.samefile(file):
        raise ValueError(f"{output} is the input itself. Choose another --output.")
    if output.exists() and not overwrite:
        raise FileExistsError(f"{output} already exists. Choose another --output, or pass --overwrite.")


def _list_targets(targets: str | Sequence[str]) -> list[str]:
    listed = split_targets(targets) if isinstance(targets, str) else list(targets)
    if not listed or not all(isinstance(target, str) and target.strip() for target in listed):
        raise ValueError("--targets needs some words to look for, as in --targets 'food,wait staff'.")
    return list(dict.fromkeys(listed))


def _score(
    classify: TargetSentimentPipeline,
    source: Source,
    facts: dict[str, Any],
    done: set[int],
    workspace: Workspace,
    processes: Processes,
) -> None:
    """Score this process's share of the blocks that are left. The processes take them in turn."""

    def as_input(item: Item) -> dict[str, Any]:
        return {"text": item.text, "targets": None if facts["targets_from"] == "extraction" else item.targets}

    done_rows = sum(len(workspace.load_block(number)) for number in done)
    if done and processes.index == 0:
        logger.info(f"Resuming: {done_rows:,} rows are done already.")
    pending = ((number, block) for number, block in enumerate(source.blocks()) if number not in done)
    started: deque[tuple[int, int]] = deque()  # The number and size of each block that the pipeline has read ahead.

    def own_blocks() -> Iterator[Iterable[dict[str, Any]]]:
        for turn, (number, block) in enumerate(pending):
            if turn % processes.count == processes.index:
                started.append((number, len(block)))
                yield map(as_input, block)
            else:
                progress.update(len(block))

    with tqdm(
        desc="Predicting",
        total=facts["rows"],
        initial=done_rows,
        unit=" rows",
        mininterval=0.1 if sys.stderr.isatty() else _LOG_SECONDS,
        smoothing=0,
        disable=processes.index > 0,
    ) as progress:
        # Block by block, so that a row has the same neighbours however the run is resumed or split.
        answers = classify._stream(own_blocks())
        for first in answers:
            number, size = started.popleft()
            workspace.save_block(number, [first, *islice(answers, size - 1)])
            progress.update(size)


def _answered(source: Source, workspace: Workspace, counts: dict[str, int]) -> Blocks:
    """Pair the input's rows with their saved predictions, and count those."""
    for number, block in enumerate(source.blocks()):
        answers = workspace.load_block(number)
        for predictions in answers:
            scored = [prediction for prediction in predictions if prediction["label"] is not None]
            counts["predictions"] += len(scored)
            counts["rows_without_predictions"] += not scored
            counts["unscored"] += len(predictions) - len(scored)
            counts["doubtful"] += sum(prediction.get("doubtful", False) for prediction in scored)
        yield list(zip((item.cells for item in block), answers, strict=True))


def _describe_plan(facts: dict[str, Any], survey: Survey) -> Iterable[str]:
    origin = {
        "targets": "given by --targets",
        "target_column": f"from the column {survey.target_column!r}",
        "extraction": "found by the model (extraction)",
    }[facts["targets_from"]]
    hardware = facts["hardware"]
    yield (
        f"{facts['input']}: {facts['rows']:,} rows, with texts from {survey.text_column!r} and targets {origin}.\n"
        f"Running {facts['model']} in {facts['precision']} on {hardware['device']}"
        + (f", in {hardware['processes']} processes." if hardware["processes"] > 1 else ".")
    )
    yield from survey.remarks
    if survey.empty_rows:
        yield f"Rows with an empty text, which keep their place: {survey.empty_rows:,}."
    for column, name in facts["renamed_columns"].items():
        yield f"The input's column {column!r} is written as {name!r}, since the output has one of that name."


def _describe_result(facts: dict[str, Any], output: Path) -> str:
    counts = facts["counts"]
    lines = [
        f"Wrote {output}: {counts['predictions']:,} predictions for {facts['rows']:,} rows.",
        f"Rows with none: {counts['rows_without_predictions']:,}.",
    ]
    if counts["unscored"]:
        lines.append(f"Targets with a `reason` in place of a label, such as not in the text: {counts['unscored']:,}.")
    if facts["min_score"] is not None:
        lines.append(f"Doubtful, with a score under {facts['min_score']}: {counts['doubtful']:,}.")
    return " ".join(lines)
