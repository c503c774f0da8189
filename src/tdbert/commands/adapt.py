"""One run of `adapt`, from its flags to an encoder with its held-out losses."""

import hashlib
import logging
import os
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn
from transformers import set_seed

from tdbert.commands.evaluate import write_json
from tdbert.data.reviews import open_reviews
from tdbert.modeling.configuration_tdbert import TargetDependentConfig
from tdbert.modeling.encoders import load_encoder, position_limit
from tdbert.runtime.hardware import describe_hardware, describe_versions
from tdbert.runtime.identity import name_model
from tdbert.runtime.loading import load_config, load_tokenizer
from tdbert.training import output_folder, recipes
from tdbert.training.language_model import Objective, held_out_metrics, load_language_model
from tdbert.training.masking import MaskingCollator, Row, hold_out, make_rows
from tdbert.training.rows import check_fraction
from tdbert.training.starting import check_window
from tdbert.training.trainer import RowTrainer

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
_RECIPE = recipes.Preset(
    arguments={
        **recipes.PRESETS["default"].arguments,
        "num_train_epochs": 2,
        "per_device_train_batch_size": 16,
        "label_names": ["labels"],
    }
)


def adapt(
    file: str | os.PathLike[str],
    *,
    output_dir: str | os.PathLike[str],
    model_name_or_path: str | os.PathLike[str] | None = None,
    text_column: str | None = None,
    rating_column: str | None = None,
    validation_fraction: float | None = None,
    max_seq_length: int = 256,
    encoding: str | None = None,
    sheet: str | None = None,
    skip_bad_rows: bool = False,
    overwrite: bool = False,
    resume_from_checkpoint: bool | str | os.PathLike[str] | None = None,
    **options: Any,
) -> dict[str, Any] | None:
    """Go on with an encoder's masked-language-model training, on unlabelled texts.

    Args:
        file: A CSV, TSV, Excel, JSON or Parquet table, or plain text with a text on each line.
        output_dir: The folder for the encoder, which `train` and `analyze` then take.
        model_name_or_path: An encoder, BERT-base by default.
        text_column: The column that holds the text, `text` by default.
        rating_column: A column of star ratings, which the encoder also learns to predict.
        validation_fraction: The share of the texts that the loss is measured on. By default 5%, up to 2,000 texts.
        max_seq_length: Tokens in one window. A longer text gets several.
        encoding: The encoding of a text file that is not UTF-8.
        sheet: The sheet to read, in a workbook that has several with the text column.
        skip_bad_rows: Leave out the rows that cannot be read, and list them, instead of stopping.
        overwrite: Whether an earlier run in `output_dir` may be replaced.
        resume_from_checkpoint: A mid-training checkpoint to go on from, or `True` for the last one.
        **options: Any field of `TrainingArguments`.

    Returns:
        What `adaptation.json` holds, with held-out figures `before` and `after`. `None` in all but the main process.
    """
    started = time.monotonic()
    folder = Path(output_dir).expanduser()
    source = os.path.expanduser(model_name_or_path or _RECIPE.model_name_or_path)
    _check_options(options, validation_fraction, max_seq_length)
    resume = output_folder.read_resume_flag(resume_from_checkpoint)
    output_folder.check_output_folder(folder, source=source, overwrite=overwrite, resume=resume)
    flags = {**options, "output_dir": str(folder), "prediction_loss_only": False}
    args = recipes.make_arguments(_RECIPE, flags, can_validate=True)
    reading: dict[str, Any] = {"encoding": encoding, "sheet": sheet, "skip_bad_rows": skip_bad_rows}
    reviews, survey = open_reviews(
        Path(file).expanduser(), text_column=text_column, rating_column=rating_column, **reading
    )

    set_seed(args.seed)
    language_model, has_new_head, pooler, tokenizer = _load(source)
    limit = int(min(max_seq_length, tokenizer.model_max_length, position_limit(language_model.base_model) or np.inf))
    data_seed = args.seed if args.data_seed is None else args.data_seed
    rows, unknown = make_rows(reviews, tokenizer, limit)
    rows, held = hold_out(rows, validation_fraction, data_seed)
    rating_scale = _rating_scale(rows, rating_column) if rating_column else None
    left_out = {"bad_rows": survey.skipped_rows, "empty_rows": survey.empty_rows, "windows_with_no_known_word": unknown}
    sizes = {"train": _count(rows), "held_out": _count(held), "left_out": left_out}
    if args.should_save:
        print(*survey.remarks, *_describe_data(sizes, rows), sep="\n", flush=True)
        if has_new_head:
            logger.warning(
                "%s comes without the head that predicts masked words, so a new one is trained. Much of the fall in "
                "loss will be that head's, and a small corpus may leave the encoder worse than it was.",
                source,
            )

    settings = {"max_seq_length": limit, "ratings": bool(rating_scale), **recipes.describe_arguments(args)}
    keep = recipes.keeps_checkpoints(options)
    identity = {
        **settings,
        "encoder": name_model(source),
        "the training tokens' hash": _digest(rows),
        "the number of processes": args.world_size,
        "keeping checkpoints (any --save flag)": keep,
    }
    checkpoint = output_folder.find_checkpoint(folder, resume, identity)
    collator = MaskingCollator(tokenizer, data_seed)
    make_trainer = partial(
        RowTrainer,
        args=args,
        train_dataset=rows,
        eval_dataset=held,
        data_collator=collator,
        compute_metrics=held_out_metrics,
        callbacks=[collator, output_folder.MarkResumable(identity)],
    )
    # With a trainer and a wrapper of its own: accelerate does not distribute a model that has been evaluated, and each
    # process would then train a copy alone.
    before = _measure(make_trainer(model=Objective(language_model, rating_scale)))
    trainer = make_trainer(model=Objective(language_model, rating_scale))
    weights = trainer.train_from(checkpoint, folder, was_asked=bool(resume))
    after = _measure(trainer)
    if not args.should_save:
        return None
    if not np.isfinite(after["loss"]):
        raise ValueError("Training diverged: the loss is not a number. Adapt again with a lower --learning_rate.")

    if overwrite:  # Only now, so that a run that fails costs nothing.
        output_folder.remove_results(folder)
    _save(folder, language_model, weights, pooler)
    load_tokenizer(source).save_pretrained(folder)  # Afresh, or it would keep this run's truncation.
    run = {
        "format_version": FORMAT_VERSION,
        "encoder": name_model(source),
        "new_head": has_new_head,
        "before": before,
        "after": after,
        "data": sizes,
        "recipe": settings,
        "history": trainer.state.log_history,
        "seconds": round(time.monotonic() - started, 1),
        "resumed": checkpoint is not None,
        "versions": describe_versions(),
        "hardware": describe_hardware(args.device, args.world_size),
    }
    write_json(folder / output_folder.ADAPTATION_FILE, run)
    if not keep:
        output_folder.remove_checkpoints(folder)
    print(*_describe_result(before, after, folder), sep="\n")
    return run


def _check_options(options: dict[str, Any], validation_fraction: float | None, max_seq_length: int) -> None:
    recipes.check_names("adapt", options, recipes.ARGUMENT_NAMES)
    check_window(max_seq_length)
    if validation_fraction is not None:
        check_fraction(validation_fraction)
    if options.get("push_to_hub"):
        raise ValueError("`adapt` does not upload. Its output is a plain encoder: use `hf upload` on the folder.")
    if options.get("label_smoothing_factor"):
        raise ValueError("--label_smoothing_factor is for `train`. Leave it out.")
    if (options.get("metric_for_best_model") or "loss").removeprefix("eval_") != "loss":
        raise ValueError("Adapting has no labels, so --metric_for_best_model can only be loss.")


def _load(source: str) -> tuple[Any, bool, nn.Linear | None, Any]:
    config = load_config(source)
    if isinstance(config, TargetDependentConfig):
        raise ValueError(
            f"{source} is a trained tdbert model, and adapting would undo its training. Adapt the encoder that it "
            f"started from ({config.encoder_name or 'a local folder'}), then train on the result."
        )
    pooler = load_encoder(source)[1]  # Which also refuses an encoder that is not whole.
    language_model, has_new_head = load_language_model(source, config)
    tokenizer = load_tokenizer(source)
    if tokenizer.mask_token_id is None or not tokenizer.is_fast:
        raise ValueError(f"{source} needs a fast tokenizer with a mask token. Choose another encoder.")
    return language_model, has_new_head, pooler, tokenizer


def _save(folder: Path, language_model: Any, weights: dict[str, Any], pooler: nn.Linear | None) -> None:
    prefix = f"{Objective.base_model_prefix}."
    own = {name.removeprefix(prefix): weight for name, weight in weights.items() if name.startswith(prefix)}
    if pooler is not None:  # A masked language model drops it, but the QA variants start from it.
        name = "pooler" if language_model.config.model_type == "albert" else "pooler.dense"
        own |= pooler.state_dict(prefix=f"{language_model.base_model_prefix}.{name}.")
    language_model.config.architectures = None
    language_model.save_pretrained(folder, state_dict=own)


def _rating_scale(rows: Sequence[Row], column: str) -> tuple[float, float]:
    ratings = _ratings(rows)
    if len(set(ratings)) < 2:
        raise ValueError(f"The column {column!r} needs two different ratings or more. Check it, or leave it out.")
    return float(np.mean(ratings)), float(np.std(ratings))


def _ratings(rows: Sequence[Row]) -> list[float]:
    return [row.rating for row in rows if not np.isnan(row.rating)]


def _count(rows: Sequence[Row]) -> dict[str, int]:
    return {"texts": len({row.text_hash for row in rows}), "tokens": sum(len(row.window) for row in rows)}


def _digest(rows: Sequence[Row]) -> str:
    digest = hashlib.sha256()
    for row in rows:
        digest.update(row.window.tobytes() + str(row.rating).encode())
    return digest.hexdigest()[:12]


def _measure(trainer: RowTrainer) -> dict[str, float]:
    metrics = trainer.predict(trainer.eval_dataset, metric_key_prefix="held_out").metrics or {}  # type: ignore[arg-type]
    names = {"loss": "held_out_masked_loss", "rating_error": "held_out_rating_error"}
    return {name: metrics[key] for name, key in names.items() if key in metrics}


def _describe_data(sizes: dict[str, dict[str, int]], rows: Sequence[Row]) -> list[str]:
    train, held = sizes["train"], sizes["held_out"]
    lines = [f"Adapting on {train['texts']:,} texts ({train['tokens']:,} tokens); {held['texts']:,} held out."]
    lines += [f"Left out, {name.replace('_', ' ')}: {count:,}." for name, count in sizes["left_out"].items() if count]
    if ratings := _ratings(rows):
        unrated = len({row.text_hash for row in rows if np.isnan(row.rating)})
        lines.append(f"Ratings run from {min(ratings):g} to {max(ratings):g}. Texts without one: {unrated:,}.")
    return lines


def _describe_result(before: dict[str, float], after: dict[str, float], folder: Path) -> list[str]:
    lines = [f"\nHeld-out loss: {before['loss']:.3f} before, {after['loss']:.3f} after."]
    if after["loss"] > before["loss"]:
        lines.append("The loss has risen, so this encoder is probably worse. Try a lower --learning_rate.")
    if "rating_error" in after:
        lines.append(
            f"Held-out ratings are missed by {after['rating_error']:.2f} on average, "
            f"and by {before['rating_error']:.2f} when always guessing the mean."
        )
    return [*lines, f"Saved the encoder in {folder}. Next: tdbert train --model_name_or_path {folder} ..."]
