"""Fine-tuning on labelled records, from the model that a run starts with to a checkpoint with its results."""

import hashlib
import json
from collections.abc import Iterable
from functools import partial
from typing import Any

from transformers import EvalPrediction

from tdbert.data.leaks import hashes_of, read_trained, write_trained
from tdbert.data.loading import Data
from tdbert.data.splits import hold_out_validation
from tdbert.files.outputs import write_json
from tdbert.files.terminal import summary
from tdbert.model_cards import model_card
from tdbert.modeling.cards import CARD_FILE, METRICS_FILE, RUN_FILE, Card, fingerprint, refresh_card
from tdbert.modeling.collator import DataCollatorForTargetClassification
from tdbert.modeling.schema import NO_LABEL, named
from tdbert.runtime.hub import Destination
from tdbert.runtime.loading import find_model, pipeline
from tdbert.scoring.comparison import format_comparison
from tdbert.scoring.evaluation import format_metrics, score_records
from tdbert.scoring.metrics import compute_metrics

from .arguments import EPOCH_METRICS, data_seed, describe_arguments, epochs_for
from .calibration import calibrate_checkpoint
from .correcting import compare_with_start, kept_settings, start_correcting
from .examples import make_draws, make_examples
from .initial_model import initial_model
from .lora import add_lora, save_adapter
from .recipes import Preset
from .run import TrainingRun
from .trainer import EpochTrainer
from .weight_averaging import WeightAveraging

FORMAT_VERSION = 1
_SETTINGS = (
    "validation_fraction",
    "layer_decay",
    "join_fraction",
    "neighbour_fraction",
    "negated_copies",
    "average_epochs",
)


def fine_tune(
    run: TrainingRun, recipe: Preset, data: Data, destination: Destination | None = None
) -> dict[str, Any] | None:
    """Train, save and score a model, and give what `run.json` holds, or `None` in all but the main process.

    Nothing is trained unless `destination`, if there is one, can take the model.
    """
    args = run.args
    trained = read_trained(recipe.model_name_or_path)
    if recipe.validation_fraction:
        hold_out_validation(data, recipe.validation_fraction, data_seed(args), trained)
    if run.output:
        data.log_summary()
    source = find_model(recipe.model_name_or_path, "encoder", "checkpoint")
    model = initial_model(source, recipe, data)
    if recipe.lora_rank:
        add_lora(model, recipe.lora_rank, args, recipe.lora_int8)
    # These have passes without dropout, for which torch takes a fused kernel whose backward pass is slow on a CPU.
    if args.device.type == "cpu" and (recipe.lora_rank or recipe.corrects):
        model.encoder.set_attn_implementation("eager")
    config: Any = model.config
    collator = DataCollatorForTargetClassification(source.tokenizer(), config)
    draws = make_draws(data.splits["train"], collator, recipe, data_seed(args))
    start: Any = pipeline(source.location, device=args.device) if recipe.corrects else None
    distillation = start_correcting(model, start, collator) if start else None
    # The test split too, so that a target that cannot be scored stops the run now rather than at its end.
    others = {name: make_examples(own, collator, recipe) for name, own in data.splits.items() if name != "train"}
    if not run.given.keys() & {"num_train_epochs", "max_steps"}:
        args.num_train_epochs = epochs_for(recipe, args, len(draws[0]))

    settings = {"preset": recipe.name, "max_seq_length": config.max_seq_length, "extract": config.extract}
    settings |= {name: getattr(recipe, name) for name in _SETTINGS} | describe_arguments(args)
    if config.opinions:
        settings |= {"opinions": config.opinion_layers, "categories": config.categories, "head_rate": recipe.head_rate}
    if recipe.lora_rank:
        settings |= {"lora_rank": recipe.lora_rank, "lora_int8": recipe.lora_int8}
    identity = settings | _identify(data, model, collator.tokenizer)
    if start:  # A resumed run is still held to it, and compared with it.
        identity["the model to correct"] = _digest(model.classifier.weight.tolist())
    marks = run.identify(identity)
    averaging = [WeightAveraging(recipe.average_epochs, run.checkpoint)] if recipe.average_epochs > 1 else []
    parts: dict[str, Any] = {"data_collator": collator, "compute_metrics": partial(_epoch_metrics, data.labels)}
    parts["extra_loss"] = distillation and distillation.loss
    trainer = EpochTrainer(
        model, args, draws, others.get("validation"), recipe.layer_decay, [*averaging, marks], recipe.head_rate, **parts
    )
    if destination:
        destination.open()
    weights = run.train(trainer)
    if not (output := run.output):
        return None

    if start:
        config.update(kept_settings(source.config, data.splits["train"]))
    if recipe.lora_rank:
        weights = save_adapter(weights, source, output.draft)
    model.save_pretrained(output.draft, state_dict=weights)  # Not `trainer.save_model`, which adds a pickle.
    collator.tokenizer.save_pretrained(output.draft)
    write_trained(output.draft, trained | hashes_of(data.splits["train"]))
    with run.keeping_model(output):
        # In float32, as `evaluate` will load it.
        classify = pipeline(output.draft, device=args.device, batch_size=args.per_device_eval_batch_size)
        comparison = None
        if start and "validation" in data.splits:  # Those texts judge the run, so nothing is fitted on them.
            comparison = compare_with_start(start, classify, data.splits["validation"])
        elif not start:
            calibrate_checkpoint(classify, output.draft, data.splits.get("validation", []))
        metrics = {}
        for name in (name for name in others if name == "validation" or args.do_predict):
            metrics[name] = score_records(classify, data.splits[name])
            summary.info(f"\nOn the {name} split:\n{format_metrics(metrics[name])}\n")
    record = {
        "format_version": FORMAT_VERSION,
        "variant": config.variant,
        "encoder": config.encoder_name,
        "continued": source.kind == "checkpoint",
        "fingerprint": fingerprint(output.draft),
        "dataset": data.name or None,
        **({"mixture": data.mixture} if data.mixture else {}),
        "labels": data.labels,
        "temperature": classify.model.config.temperature,
        "seed": args.seed,
        "recipe": settings,
        "data": {
            name: {"texts": len(records), "targets": sum(len(named(record["targets"])) for record in records)}
            for name, records in data.splits.items()
        },
        "metrics": metrics,
        **({"comparison": comparison} if comparison else {}),
        **run.describe(trainer),
    }
    if "test" in metrics:
        write_json(output.draft / METRICS_FILE, metrics["test"])
    card = model_card(record, classify.model.config, own_splits=data.own_splits)
    card.write(output.draft)
    run.finish(output, RUN_FILE, record)
    if Card.read(run.folder / CARD_FILE) != card:
        refresh_card(run.folder, config)  # The user's card is moved aside if it shows the earlier model's results.
        if (kept := Card.read(run.folder / CARD_FILE)) and kept.is_users:
            summary.info(f"Keeping your own {CARD_FILE}, in place of a model card")
        else:
            card.write(run.folder)
    if comparison:
        summary.info(f"On the texts that were kept back:\n{format_comparison(comparison, 'before', 'after')}\n")
    summary.info(f"Saved the model and its results in {run.folder}")
    return record


def _epoch_metrics(labels: list[str], prediction: EvalPrediction) -> dict[str, Any]:
    logits: Any = prediction.predictions
    references: Any = prediction.label_ids
    real = references != NO_LABEL
    metrics = compute_metrics(references[real].tolist(), logits[real].argmax(-1).tolist(), labels)
    return {name: metrics[name] for name in (*EPOCH_METRICS, "num_targets")}


def _identify(data: Data, model: Any, tokenizer: Any) -> dict[str, Any]:
    """What a resumed run must share with the one that it goes on with, besides the recipe."""
    config = model.config
    return {
        "the training data's hash": _digest([record["text"], record["targets"]] for record in data.splits["train"]),
        # A local encoder has no name to go by.
        "the vocabulary's hash": _digest(sorted(tokenizer.get_vocab().items())),
        "the architecture's hash": _digest([name, weight.shape] for name, weight in model.named_parameters()),
        "labels": data.labels,
        "encoder": config.encoder_name,
        "variant": config.variant,
        "question": config.question,
    }


def _digest(items: Iterable[Any]) -> str:
    hashed = hashlib.sha256()
    for item in items:
        hashed.update(json.dumps(item).encode())
    return hashed.hexdigest()[:12]
