"""One training run, from its flags to a checkpoint with its results."""

import hashlib
import json
import os
import time
from collections.abc import Iterable
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

from transformers import TrainingArguments, set_seed
from transformers.utils import CONFIG_NAME

from tdbert.commands.evaluate import format_metrics, score_records, write_json
from tdbert.data.loading import Data
from tdbert.data.options import ReadOptions
from tdbert.data.splits import hold_out_validation, load_mixed_splits, load_splits
from tdbert.dataset_scripts.mixture import MIXED_CORPORA
from tdbert.model_cards import model_card
from tdbert.modeling.cards import CARD_FILE, METRICS_FILE, RUN_FILE, Card, fingerprint
from tdbert.modeling.collator import DataCollatorForTargetClassification
from tdbert.modeling.configuration_tdbert import TargetDependentConfig
from tdbert.modeling.pipeline_tdbert import TargetSentimentPipeline
from tdbert.runtime.hardware import describe_hardware, describe_versions
from tdbert.runtime.loading import load_config, load_tokenizer, pipeline
from tdbert.training import output_folder, recipes, upload
from tdbert.training.averaging import AverageEpochs
from tdbert.training.calibration import MIN_TARGETS, calibrate
from tdbert.training.joining import DRAWS, joined_draws
from tdbert.training.rows import RowCollator, make_rows
from tdbert.training.starting import start_model
from tdbert.training.trainer import RowTrainer, epoch_metrics

RUN_FORMAT_VERSION = 1

PathLike = str | os.PathLike[str]


def train(
    output_dir: PathLike,
    *,
    model_name_or_path: PathLike | None = None,
    dataset_name: str | None = None,
    dataset_config_name: str | None = None,
    train_file: PathLike | None = None,
    validation_file: PathLike | None = None,
    test_file: PathLike | None = None,
    validation_fraction: float | None = None,
    preset: str = "default",
    variant: str | None = None,
    conflict: bool = False,
    extract: bool | None = None,
    leave_out_domain: str | None = None,
    question: str | None = None,
    max_seq_length: int | None = None,
    layer_decay: float | None = None,
    join_fraction: float | None = None,
    average_epochs: int | None = None,
    overwrite: bool = False,
    resume_from_checkpoint: bool | PathLike | None = None,
    **options: Any,
) -> dict[str, Any] | None:
    """Fine-tune an encoder, save the checkpoint, and score it once on the validation and test splits.

    Args:
        output_dir: The folder for the checkpoint and its results.
        model_name_or_path: An encoder, BERT-base by default, or a tdbert checkpoint to train further.
        dataset_name: A built-in corpus, a Hub dataset id or an exported folder.
        dataset_config_name: Which config of a Hub dataset or an exported folder.
        train_file: A labelled file to train on.
        validation_file: A labelled file to score after each epoch.
        test_file: A labelled file to score once, at the end.
        validation_fraction: The share of the training texts to hold out for validation, which calibrates the scores.
        preset: The recipe, "default", "paper", "general" or "best". Other arguments override it.
        variant: "td" (the default), "qa-mul" or "qa-con".
        conflict: Whether conflict is a fourth class. If not, such targets are left out.
        extract: Whether the model also learns to find targets.
        leave_out_domain: A domain of `products` that the general preset is not trained on, but scored on.
        question: What the QA variants ask, with `{target}` in the target's place.
        max_seq_length: Tokens in one window.
        layer_decay: Each encoder layer's learning rate, as a share of that of the layer above it.
        join_fraction: The share of the training texts to join in pairs with different labels, anew in each epoch.
        average_epochs: The model is the mean of the weights at the end of this many last epochs.
        overwrite: Whether an earlier run in `output_dir` may be replaced.
        resume_from_checkpoint: A mid-training checkpoint to go on from, or `True` for the last one.
        **options: Any field of `TrainingArguments`, and how to read files, such as `text_column`. With
            `push_to_hub`, the finished checkpoint is uploaded, privately unless `hub_private_repo` is False.

    Returns:
        What `run.json` holds: recipe, metrics, versions and hardware. `None` in all but the main process.
    """
    started = time.monotonic()
    folder = Path(output_dir).expanduser()
    recipe = recipes.get_preset(
        preset, layer_decay=layer_decay, join_fraction=join_fraction, average_epochs=average_epochs
    )
    reading, given = _sort_options(options)
    source = os.path.expanduser(model_name_or_path or recipe.model_name_or_path)
    resume = output_folder.read_resume_flag(resume_from_checkpoint)
    output_folder.check_output_folder(folder, source=source, overwrite=overwrite, resume=resume)

    files = {"train": train_file, "validation": validation_file, "test": test_file}
    if is_mixture := recipe.mixes_corpora and not (dataset_name or dataset_config_name or train_file):
        data = load_mixed_splits(files, conflict, reading, leave_out_domain)
    elif leave_out_domain:
        raise ValueError("--leave_out_domain is for --preset general, without --dataset_name or --train_file.")
    else:
        data = load_splits(dataset_name, dataset_config_name, files, conflict, reading)
    can_validate = "validation" in data.splits or bool(validation_fraction)
    flags = {**upload.withhold_flags(given), "output_dir": str(folder)}
    args = recipes.make_arguments(recipe, flags, can_validate=can_validate)
    destination = upload.log_in(given, folder) if args.process_index == 0 else None
    if validation_fraction:
        hold_out_validation(data, validation_fraction, args)
    if args.should_save:
        print(data.summary(), flush=True)

    set_seed(args.seed)
    window = recipe.max_seq_length if max_seq_length is None else max_seq_length
    earlier = load_config(source)
    extract = recipe.extract if extract is None else extract
    model = start_model(
        source, earlier, data.labels, variant=variant, extract=extract, question=question, max_seq_length=window
    )
    config: Any = model.config
    if question is not None and not config.asks_question:
        raise ValueError("TD-BERT asks no question. Add --variant qa-mul or qa-con, or leave out --question.")
    collator = DataCollatorForTargetClassification(load_tokenizer(source), config)
    # The test split too, so that a target that cannot be scored stops the run now rather than at its end.
    rows = {name: make_rows(records, collator, recipe.row_per_target) for name, records in data.splits.items()}
    draws = DRAWS if recipe.join_fraction else 1
    if recipe.join_fraction:
        seed = args.seed if args.data_seed is None else args.data_seed
        rows["train"] = joined_draws(data.splits["train"], collator, recipe, seed)
    if not given.keys() & {"num_train_epochs", "max_steps"}:
        args.num_train_epochs = recipes.epochs_for(recipe, args, len(rows["train"]) // draws)
    continued = isinstance(earlier, TargetDependentConfig)

    settings = {
        "preset": preset,
        "max_seq_length": config.max_seq_length,
        "extract": config.extract,
        "validation_fraction": validation_fraction,
        "layer_decay": recipe.layer_decay,
        "join_fraction": recipe.join_fraction,
        "average_epochs": recipe.average_epochs,
        **recipes.describe_arguments(args),
    }
    keep = recipes.keeps_checkpoints(given)
    identity = {
        **settings,
        **_identify(data, model, collator.tokenizer),
        "the number of processes": args.world_size,
        "keeping checkpoints (any --save flag)": keep,
    }
    checkpoint = output_folder.find_checkpoint(folder, resume, identity)
    averaging = [AverageEpochs(recipe.average_epochs, checkpoint)] if recipe.average_epochs > 1 else []
    trainer = RowTrainer(
        model=model,
        args=args,
        train_dataset=rows["train"],
        eval_dataset=rows.get("validation"),
        data_collator=RowCollator(collator.encoder),
        compute_metrics=partial(epoch_metrics, data.labels),
        callbacks=[*averaging, output_folder.MarkResumable(identity)],
        draws=draws,
        layer_decay=recipe.layer_decay,
    )
    if destination:
        destination.open()  # A refusal must come before the training, and before anything is overwritten.
    weights = trainer.train_from(checkpoint, folder, was_asked=bool(resume))
    if not args.should_save:
        return None
    if overwrite:  # Only now, so that a run that fails costs nothing.
        output_folder.remove_results(folder)
    # Not `trainer.save_model`, which adds a pickle.
    model.save_pretrained(folder, state_dict=weights)
    collator.tokenizer.save_pretrained(folder)
    classify = _calibrate(folder, data, args)
    run = {
        "format_version": RUN_FORMAT_VERSION,
        "variant": config.variant,
        "encoder": config.encoder_name,
        "continued": continued,
        "fingerprint": fingerprint(folder),
        "dataset": data.name or None,
        **({"mixture": {"corpora": [*MIXED_CORPORA], "left_out_domain": leave_out_domain}} if is_mixture else {}),
        "labels": data.labels,
        "temperature": classify.model.config.temperature,
        "seed": args.seed,
        "recipe": settings,
        "data": {
            name: {"texts": len(records), "targets": sum(len(record["targets"]) for record in records)}
            for name, records in data.splits.items()
        },
        "metrics": _score_splits(classify, data, args),
        "history": trainer.state.log_history,
        "seconds": round(time.monotonic() - started, 1),
        "resumed": checkpoint is not None,
        "versions": describe_versions(),
        "hardware": describe_hardware(args.device, args.world_size),
    }
    if "test" in run["metrics"]:
        write_json(folder / METRICS_FILE, run["metrics"]["test"])
    write_json(folder / RUN_FILE, run)
    _write_card(folder, model_card(run, classify.model.config, own_splits=data.own_splits, continued=continued))
    if not keep:
        output_folder.remove_checkpoints(folder)
    print(f"Saved the model and its results in {folder}")
    if destination:
        upload.upload(folder, destination)
    return run


def _sort_options(options: dict[str, Any]) -> tuple[ReadOptions, dict[str, Any]]:
    """Tell the options for reading files from those for `TrainingArguments`."""
    reading = {field.name for field in fields(ReadOptions)}
    recipes.check_names("train", options, reading | recipes.ARGUMENT_NAMES)
    return (
        ReadOptions(**{name: value for name, value in options.items() if name in reading}),
        {name: value for name, value in options.items() if name not in reading},
    )


def _identify(data: Data, model: Any, tokenizer: Any) -> dict[str, Any]:
    """What a resumed run must share with the one that it goes on with, besides the recipe."""

    def digest(items: Iterable[Any]) -> str:
        hashed = hashlib.sha256()
        for item in items:
            hashed.update(json.dumps(item).encode())
        return hashed.hexdigest()[:12]

    config = model.config
    return {
        "the training data's hash": digest([record["text"], record["targets"]] for record in data.splits["train"]),
        # A local encoder has no name to go by.
        "the vocabulary's hash": digest(sorted(tokenizer.get_vocab().items())),
        "the architecture's hash": digest([name, weight.shape] for name, weight in model.named_parameters()),
        "labels": data.labels,
        "encoder": config.encoder_name,
        "variant": config.variant,
        "question": config.question,
    }


def _write_card(folder: Path, card: Card) -> None:
    earlier = Card.read(folder / CARD_FILE)
    if earlier and earlier.is_users:
        print(f"Keeping your own {CARD_FILE}, in place of a model card")
    else:
        card.write(folder)


def _calibrate(folder: Path, data: Data, args: TrainingArguments) -> TargetSentimentPipeline:
    """Store a temperature in the saved checkpoint, and give it loaded in float32, as `evaluate` will load it."""
    classify = pipeline(folder, device=args.device, batch_size=args.per_device_eval_batch_size)
    if temperature := calibrate(classify, data.splits.get("validation", [])):
        settings = json.loads((folder / CONFIG_NAME).read_text(encoding="utf-8"))
        write_json(folder / CONFIG_NAME, settings | {"temperature": temperature})
        classify.model.config.temperature = temperature
        print(f"Calibrated the scores on the validation split, with a temperature of {temperature}")
    else:
        print(
            f"Scores are not calibrated: that takes {MIN_TARGETS} validation targets or more, from "
            "--validation_fraction or --validation_file."
        )
    return classify


def _score_splits(classify: TargetSentimentPipeline, data: Data, args: TrainingArguments) -> dict[str, Any]:
    names = [name for name in data.splits if name == "validation" or (name != "train" and args.do_predict)]
    metrics = {}
    for name in names:
        metrics[name] = score_records(classify, data.splits[name])
        print(f"\nOn the {name} split:\n{format_metrics(metrics[name])}\n")
    return metrics
