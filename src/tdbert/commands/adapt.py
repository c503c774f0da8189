"""`tdbert adapt`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any

from transformers import TrainingArguments

from tdbert.data.rated_texts import Reviews
from tdbert.files.tables import PathLike, Source, Table
from tdbert.options import OptionError, option
from tdbert.training.adapting import adapt_encoder
from tdbert.training.recipes import ADAPTING
from tdbert.training.run import start_run

from .flags import FILES, REPEATED, RESUME, WINDOW, Flag, public

_HELD_OUT = Flag(valid=lambda share: 0 < share < 1, wanted="more than 0 and less than 1, such as 0.1")


@public
def adapt(
    file: Annotated[Source, FILES],
    *,
    output_dir: PathLike,
    model_name_or_path: PathLike | None = None,
    text_column: Annotated[str | Sequence[str] | None, REPEATED] = None,
    rating_column: str | None = None,
    validation_fraction: Annotated[float | None, _HELD_OUT] = None,
    max_seq_length: Annotated[int, WINDOW] = 256,
    encoding: str | None = None,
    sheet: str | None = None,
    skip_bad_rows: bool = False,
    overwrite: bool = False,
    resume_from_checkpoint: Annotated[bool | PathLike | None, RESUME] = None,
    **options: Annotated[object, TrainingArguments],
) -> dict[str, Any] | None:
    """Continue an encoder's masked-language-model pre-training on unlabelled texts.

    Args:
        file: A CSV, TSV, Excel, JSON or Parquet table, or plain text with a text on each line. From Python, also a
            DataFrame or Dataset.
        output_dir: The folder for the encoder, which `train` and `analyze` then take.
        model_name_or_path: An encoder, BERT-base by default.
        text_column: The column that holds the text, `text` by default.
        rating_column: A column of star ratings, which the encoder also learns to predict.
        validation_fraction: The share of the texts that the loss is measured on. By default 5%, up to 2,000 texts.
        max_seq_length: Tokens in one window. A longer text gets several.
        encoding: The encoding of a text file that is not UTF-8, such as cp1252 or utf-16.
        sheet: The sheet to read, in a workbook that has several with the text column.
        skip_bad_rows: Leave out the rows that cannot be read, and list them, instead of stopping.
        overwrite: Replace an earlier run in the folder.
        resume_from_checkpoint: Resume from this mid-training checkpoint or, with no folder named, from the last one.
        **options: Fields of `TrainingArguments`.

    Returns:
        What `adaptation.json` holds, with held-out metrics `before` and `after`. `None` in all but the main process.
    """
    if options.get("push_to_hub"):
        raise ValueError("`adapt` does not upload. Its output is a plain encoder: use `hf upload` on the folder.")
    if options.get("label_smoothing_factor"):
        raise OptionError("label_smoothing_factor", f"{option('label_smoothing_factor')} is for `train`. Leave it out.")
    if options.get("metric_for_best_model") not in (None, "", "loss", "eval_loss"):
        raise OptionError("metric_for_best_model", f"With no labels, {option('metric_for_best_model')} must be loss.")
    encoder = model_name_or_path or ADAPTING.model_name_or_path
    recipe = replace(
        ADAPTING, model_name_or_path=encoder, validation_fraction=validation_fraction, max_seq_length=max_seq_length
    )
    reviews = Reviews(Table(file, encoding, sheet), text_column, rating_column=rating_column)
    options["prediction_loss_only"] = False
    with start_run(
        output_dir, recipe, options, can_validate=True, overwrite=overwrite, resume=resume_from_checkpoint
    ) as run:
        return adapt_encoder(run, recipe, reviews, skip_bad_rows)
