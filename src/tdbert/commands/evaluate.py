"""`tdbert evaluate`."""

from contextlib import ExitStack
from typing import Annotated, Any

from tdbert.data.leaks import leave_out_trained
from tdbert.data.loading import load_data
from tdbert.data.read_options import ReadOptions
from tdbert.files.outputs import claim_file, write_json
from tdbert.files.tables import Files, PathLike, as_names
from tdbert.files.terminal import logger, summary
from tdbert.files.writing_csv import write_csv
from tdbert.options import option
from tdbert.runtime.loading import pipeline
from tdbert.scoring.evaluation import format_metrics, predict_records, score_records
from tdbert.scoring.mistakes import Mistake, find_mistakes

from .dataset_flag import DATASET
from .flags import COUNT, PRECISION, REPEATED, public, take_group


@public
def evaluate(
    model: PathLike,
    *,
    dataset_name: Annotated[str | None, DATASET] = None,
    dataset_config_name: str | None = None,
    test_file: Annotated[Files | None, REPEATED] = None,
    split: str = "test",
    include_trained: bool = False,
    output: PathLike | None = None,
    errors: PathLike | None = None,
    overwrite: bool = False,
    precision: Annotated[str, PRECISION] = "fp32",
    batch_size: Annotated[int | None, COUNT] = None,
    device: str | None = None,
    **read_options: Annotated[object, ReadOptions],
) -> dict[str, Any]:
    """Score a model on a corpus or a labelled file, and give the metrics.

    Args:
        model: A ready model such as tdbert:fast, or the folder or Hub id of a checkpoint or an ONNX export.
        dataset_name: A built-in corpus or several, as in books+hotels; a Hub dataset id; or an exported folder.
        dataset_config_name: Which config of a Hub dataset or an exported folder.
        test_file: A labelled file or a folder of them, in place of a dataset. It can be repeated.
        split: Which split of the dataset.
        include_trained: Also score the texts that the model was trained on.
        output: A JSON file for the metrics.
        errors: A CSV file for each mistake, with its text and kind.
        overwrite: Replace those files if they exist.
        precision: The numeric precision to run in. Try a lower one to see what it costs in accuracy.
        batch_size: The most rows that go through the encoder at once. By default it suits the device.
        device: Where to run, such as cpu or cuda:1. By default, the first GPU if there is one.
        **read_options: How to read the file, such as `text_column`.
    """
    options = take_group(ReadOptions, read_options)
    if (dataset_name is None) == (test_file is None):
        raise ValueError(f"Say what to score, with either {option('dataset_name')} or {option('test_file')}.")
    inputs = as_names(test_file)
    with ExitStack() as stack:
        metrics_file, errors_file = (claim_file(stack, path, overwrite, inputs) for path in (output, errors))
        classify = pipeline(model, precision=precision, batch_size=batch_size, device=device)
        logger.info(f"Running {model} in {classify.precision}.")
        data = load_data(
            dataset_name=dataset_name,
            dataset_config_name=dataset_config_name,
            files={split: test_file},
            options=options,
            model_labels=classify.labels,
            splits=[split],
            opinions=classify.finds_opinions,
        )
        if not include_trained:
            leave_out_trained(data, split, [model])
        data.log_summary()
        answers = predict_records(classify, data.splits[split])
        metrics = score_records(classify, data.splits[split], answers)
        if metrics_file:
            write_json(metrics_file, metrics)
        if errors_file:
            write_csv(errors_file, [Mistake._fields, *find_mistakes(data.splits[split], answers, classify.labels)])
    summary.info(f"\n{format_metrics(metrics)}")
    return metrics
