"""`tdbert compare`."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Annotated, Any

from tdbert.data.leaks import leave_out_trained
from tdbert.data.loading import load_data
from tdbert.data.read_options import ReadOptions
from tdbert.files.outputs import claim_file, write_json
from tdbert.files.tables import Files, PathLike, as_names
from tdbert.files.terminal import logger, summary
from tdbert.files.writing_csv import write_csv
from tdbert.modeling.schema import Record
from tdbert.options import option
from tdbert.runtime.identity import name_model
from tdbert.runtime.loading import pipeline
from tdbert.scoring.comparison import compare_predictions, format_comparison
from tdbert.scoring.evaluation import RecordPredictions, predict_records
from tdbert.scoring.mistakes import GIVEN, find_mistakes

from .dataset_flag import DATASET
from .flags import COUNT, PRECISION, REPEATED, public, take_group

_SHOWN = 5
_COLUMNS = ("text_number", "text", "mistakes_a", "mistakes_b")


@public
def compare(
    model_a: PathLike,
    model_b: PathLike,
    *,
    dataset_name: Annotated[str | None, DATASET] = None,
    dataset_config_name: str | None = None,
    test_file: Annotated[Files | None, REPEATED] = None,
    split: str = "test",
    include_trained: bool = False,
    output: PathLike | None = None,
    differences: PathLike | None = None,
    overwrite: bool = False,
    precision: Annotated[str, PRECISION] = "fp32",
    batch_size: Annotated[int | None, COUNT] = None,
    device: str | None = None,
    **read_options: Annotated[object, ReadOptions],
) -> dict[str, Any]:
    """Score two models on the same texts, with paired confidence intervals, and show where they differ.

    Args:
        model_a: A ready model such as tdbert:fast, or the folder or Hub id of a checkpoint or an ONNX export.
        model_b: The model to compare it with. It must have the same labels.
        dataset_name: A built-in corpus or several, as in books+hotels; a Hub dataset id; or an exported folder.
        dataset_config_name: Which config of a Hub dataset or an exported folder.
        test_file: A labelled file or a folder of them, in place of a dataset. It can be repeated.
        split: Which split of the dataset.
        include_trained: Also score the texts that either model was trained on.
        output: A JSON file for the whole comparison.
        differences: A CSV file for the texts on which they differ, with each one's mistakes.
        overwrite: Replace those files if they exist.
        precision: The numeric precision in which both models run.
        batch_size: The most rows that go through the encoder at once. By default it suits the device.
        device: Where to run, such as cpu or cuda:1. By default, the first GPU if there is one.
        **read_options: How to read the file, such as `text_column`.

    Returns:
        `metrics`, each with `a`, `b`, their `difference`, and its confidence interval from `low` to `high`; a `verdict`
        on the second model; and the `differences`.
    """
    options = take_group(ReadOptions, read_options)
    if (dataset_name is None) == (test_file is None):
        raise ValueError(f"Say what to score, with either {option('dataset_name')} or {option('test_file')}.")
    inputs = as_names(test_file)
    with ExitStack() as stack:
        json_file, csv_file = (claim_file(stack, path, overwrite, inputs) for path in (output, differences))
        first, second = (
            pipeline(name, precision=precision, batch_size=batch_size, device=device) for name in (model_a, model_b)
        )
        if set(first.labels) != set(second.labels):
            raise ValueError(
                f"{model_a} has the labels {', '.join(first.labels)}, and {model_b} has {', '.join(second.labels)}. "
                "Score each with `tdbert evaluate`."
            )
        logger.info(f"Running {model_a} in {first.precision}, and {model_b} in {second.precision}.")
        data = load_data(
            dataset_name=dataset_name,
            dataset_config_name=dataset_config_name,
            files={split: test_file},
            options=options,
            model_labels=first.labels,
            splits=[split],
            opinions=first.finds_opinions and second.finds_opinions,
        )
        if not include_trained:
            leave_out_trained(data, split, [model_a, model_b])
        data.log_summary()
        records = data.splits[split]
        both_extract = first.extracts and second.extracts
        answers = [predict_records(classify, records, find=both_extract) for classify in (first, second)]
        names = [name_model(model_a), name_model(model_b)]
        result = {"models": names, **compare_predictions(records, answers[0], answers[1], first.labels)}
        mistakes_a, mistakes_b = (_describe_mistakes(records, answer, first.labels) for answer in answers)
        rows: list[dict[str, Any]] = [
            dict(zip(_COLUMNS, (number, record["text"], a, b), strict=True))
            for number, (record, a, b) in enumerate(zip(records, mistakes_a, mistakes_b, strict=True), 1)
            if a != b
        ]
        columns = list(_COLUMNS)
        if any(record.get("heading") for record in records):
            columns.append("heading")
            for row in rows:
                row["heading"] = records[row["text_number"] - 1].get("heading")
        result["differences"] = rows
        if json_file:
            write_json(json_file, result)
        if csv_file:
            write_csv(csv_file, [columns, *(row.values() for row in rows)])
    shown = (
        f"{_name_text(row)}\n  A: {row['mistakes_a'] or 'right'}\n  B: {row['mistakes_b'] or 'right'}"
        for row in rows[:_SHOWN]
    )
    more = f" Write them all with {option('differences')}." if len(rows) > _SHOWN and differences is None else ""
    table = format_comparison(result, f"A ({names[0]})", f"B ({names[1]})")
    summary.info("\n".join(["", table, "", f"Texts on which their mistakes differ: {len(rows):,}.{more}", *shown]))
    return result


def _name_text(row: dict[str, Any]) -> str:
    return f"[{row['heading']:.100}] {row['text']:.200}" if row.get("heading") else f"{row['text']:.200}"


def _describe_mistakes(records: Sequence[Record], answers: RecordPredictions, labels: list[str]) -> list[str]:
    """Return a line for each record, which is empty if the model got it right."""
    described: list[list[str]] = [[] for _ in records]
    for mistake in find_mistakes(records, answers, labels):
        kind = f"{mistake.kind} of a {GIVEN}" if mistake.part == GIVEN else mistake.kind
        words = " for ".join(filter(None, (mistake.found, mistake.expected)))
        described[mistake.text_number - 1].append(f"{kind}: {words}")
    return [" | ".join(mistakes) for mistakes in described]
