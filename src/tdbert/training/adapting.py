"""Domain-adaptive pre-training: more masked-language-model training of an encoder, on unlabelled texts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from transformers import AutoModelForMaskedLM
from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

from tdbert.data.rated_texts import Reviews
from tdbert.data.texts import profile_texts
from tdbert.files.terminal import logger, summary
from tdbert.options import OptionError, option
from tdbert.runtime.encoders import load_encoder, load_quietly, position_limit
from tdbert.runtime.loading import find_model

from .arguments import data_seed, describe_arguments
from .language_model import AdaptationModel, held_out_metrics, save_language_model
from .masking import MaskingCollator, TokenRow, hold_out, tokenize_reviews
from .recipes import Preset
from .resuming import short_hash
from .run import ADAPTATION_FILE, TrainingRun
from .trainer import EpochTrainer

FORMAT_VERSION = 1


def adapt_encoder(run: TrainingRun, recipe: Preset, reviews: Reviews, skip_bad_rows: bool) -> dict[str, Any] | None:
    """Train and save an encoder, and give what `adaptation.json` holds, or `None` in all but the main process."""
    profile = profile_texts(reviews, skip_bad_rows)
    source = find_model(recipe.model_name_or_path, "encoder")
    pooler = load_encoder(source.location)[1]  # Which also refuses an encoder that is not whole.
    if (kind := source.config.model_type) not in MODEL_FOR_MASKED_LM_MAPPING_NAMES:
        raise ValueError(f"{source.location} is a {kind} model, which predicts no masked words. Choose an encoder.")
    language_model, new_weights = load_quietly(AutoModelForMaskedLM, source.location)
    tokenizer = source.tokenizer()
    if tokenizer.mask_token_id is None or not tokenizer.is_fast:
        raise ValueError(f"{source.location} needs a fast tokenizer with a mask token. Choose another encoder.")
    limits = (recipe.max_seq_length, tokenizer.model_max_length, position_limit(language_model.base_model))
    limit = int(min(filter(None, limits)))
    rows, unknown = tokenize_reviews(reviews, tokenizer, limit)
    rows, held_out = hold_out(rows, recipe.validation_fraction, data_seed(run.args))
    ratings = [row.rating for row in rows if not np.isnan(row.rating)]
    if reviews.rating_column and len(set(ratings)) < 2:
        cause = f"The column {reviews.rating_column!r} needs two different ratings or more."
        raise OptionError("rating_column", f"{cause} Check it, or leave it out.")
    scale = (float(np.mean(ratings)), float(np.std(ratings))) if ratings else None
    left_out = {
        "bad_rows": profile.skipped_rows,
        "empty_rows": profile.empty_rows,
        "windows_with_no_known_word": unknown,
    }
    sizes = {"train": _count(rows), "held_out": _count(held_out), "left_out": left_out}
    if run.output:
        summary.info("\n".join([*profile.remarks, *_describe_data(sizes, rows, ratings)]))
        if new_weights:
            logger.warning(
                f"{source.location} comes without the head that predicts masked words, so a new one is trained. Much "
                "of the fall in loss will be that head's, and a small corpus may leave the encoder worse than it was."
            )

    settings = {"max_seq_length": limit, "ratings": bool(scale), **describe_arguments(run.args)}
    tokens_hash = short_hash(row.tokens.tobytes() + str(row.rating).encode() for row in rows)
    mark_resumable = run.identify({**settings, "encoder": source.name, "the training tokens' hash": tokens_hash})
    collator = MaskingCollator(tokenizer, data_seed(run.args))

    def make_trainer() -> EpochTrainer:
        model, callbacks = AdaptationModel(language_model, scale), [collator, mark_resumable]
        return EpochTrainer(model, run.args, [rows], collator, held_out, held_out_metrics, callbacks)

    # With a trainer and a wrapper of its own: accelerate does not distribute a model that has been evaluated, and each
    # process would then train a copy alone.
    before = _measure(make_trainer())
    trainer = make_trainer()
    weights = run.train(trainer)
    after = _measure(trainer)
    if not (output := run.output):
        return None
    if not np.isfinite(after["loss"]):
        raise ValueError(f"Training diverged: the loss is not a number. Try a lower {option('learning_rate')}.")

    save_language_model(output.draft, language_model, weights, pooler)
    source.tokenizer().save_pretrained(output.draft)  # Afresh, or it would keep this run's truncation.
    record = {"format_version": FORMAT_VERSION, "encoder": source.name, "new_head": bool(new_weights)}
    record |= {"before": before, "after": after, "data": sizes, "recipe": settings, **run.describe(trainer)}
    run.finish(output, ADAPTATION_FILE, record)
    summary.info("\n".join(_describe_result(before, after)))
    summary.info(f"Saved the encoder in {run.folder}. Next: `tdbert train --model_name_or_path {run.folder} ...`")
    return record


def _count(rows: Sequence[TokenRow]) -> dict[str, int]:
    return {"texts": len({row.text_hash for row in rows}), "tokens": sum(map(len, rows))}


def _measure(trainer: EpochTrainer) -> dict[str, float]:
    metrics = trainer.predict(trainer.eval_dataset, metric_key_prefix="held_out").metrics or {}  # type: ignore[arg-type]
    names = {"loss": "held_out_masked_loss", "rating_error": "held_out_rating_error"}
    return {name: metrics[key] for name, key in names.items() if key in metrics}


def _describe_data(sizes: dict[str, dict[str, int]], rows: Sequence[TokenRow], ratings: list[float]) -> list[str]:
    train, held = sizes["train"], sizes["held_out"]
    lines = [f"Adapting on {train['texts']:,} texts ({train['tokens']:,} tokens); {held['texts']:,} held out."]
    lines += [f"Left out, {name.replace('_', ' ')}: {count:,}." for name, count in sizes["left_out"].items() if count]
    if ratings:
        unrated = len({row.text_hash for row in rows if np.isnan(row.rating)})
        lines.append(f"Ratings run from {min(ratings):g} to {max(ratings):g}. Texts without one: {unrated:,}.")
    return lines


def _describe_result(before: dict[str, float], after: dict[str, float]) -> list[str]:
    lines = [f"\nHeld-out loss: {before['loss']:.3f} before, {after['loss']:.3f} after."]
    if after["loss"] > before["loss"]:
        lines.append(f"The loss has risen, so this encoder is probably worse. Try a lower {option('learning_rate')}.")
    if "rating_error" in after:
        lines.append(
            f"Held-out ratings are missed by {after['rating_error']:.2f} on average, "
            f"and by {before['rating_error']:.2f} when always guessing the mean."
        )
    return lines
