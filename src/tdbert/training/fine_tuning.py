"""Fine-tuning on labelled records, from the model that a run starts with to a checkpoint with its results."""

import gc
import json
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from transformers import EvalPrediction, PreTrainedTokenizerBase, TrainerCallback, TrainingArguments

from tdbert.data.leaks import read_trained, write_trained
from tdbert.data.loading import Data
from tdbert.data.same_text import hashes_of
from tdbert.data.splits import hold_out_validation
from tdbert.files.outputs import write_json
from tdbert.files.terminal import summary
from tdbert.model_cards.card_files import CARD_FILE, METRICS_FILE, RUN_FILE, Card, fingerprint
from tdbert.model_cards.model_card import model_card
from tdbert.model_cards.plain_card import refresh_card
from tdbert.modeling.collator import DataCollatorForTargetClassification
from tdbert.modeling.configuration_tdbert import TargetDependentConfig
from tdbert.modeling.schema import NO_LABEL, Record, named
from tdbert.runtime.hub import Destination
from tdbert.runtime.loading import find_model, pipeline
from tdbert.runtime.models import TargetDependentModel
from tdbert.scoring.comparison import compare_predictions, format_comparison
from tdbert.scoring.evaluation import format_metrics, predict_records, score_records
from tdbert.scoring.metrics import compute_metrics

from .arguments import EPOCH_METRICS, data_seed, describe_arguments, epochs_for, for_first_stage, shorten_epochs
from .calibration import calibrate_checkpoint
from .correcting import Distillation, kept_settings
from .examples import make_draws, make_examples
from .initial_model import initial_model
from .learning_rates import RateScaler
from .lora import add_lora, save_adapter
from .recipes import Preset
from .resuming import short_hash
from .run import TrainingRun
from .trainer import EpochTrainer
from .weight_averaging import WeightAveraging

FORMAT_VERSION = 1
_AUGMENTATION = ("join_fraction", "neighbour_fraction", "negated_copies")
_SETTINGS = ("validation_fraction", "layer_decay", *_AUGMENTATION, "average_epochs")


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
    config, tokenizer = model.config, source.tokenizer()
    collator = DataCollatorForTargetClassification(tokenizer, config)
    draws = make_draws(data.splits["train"], collator, recipe, data_seed(args))
    # The test split too, so that a target that cannot be scored stops the run now rather than at its end.
    held_out = {name: make_examples(split, collator, recipe) for name, split in data.splits.items() if name != "train"}
    if not run.chosen.keys() & {"num_train_epochs", "max_steps"}:
        if not (config.extract or recipe.lora_rank):  # Extraction heads and LoRA need all their epochs.
            texts = sum(bool(record["targets"]) for record in data.splits["train"])
            args.num_train_epochs = shorten_epochs(recipe, args.num_train_epochs, texts)
        args.num_train_epochs = epochs_for(recipe, args, len(draws[0]))

    settings = _describe_recipe(recipe, config, args)
    identity = settings | _identify(data, model, tokenizer)
    teacher = extra_loss = None
    if recipe.corrects:
        teacher = pipeline(source.location, device=args.device)
        extra_loss = Distillation(teacher.model, model, collator).loss
        identity["the model to correct"] = _hash_json(model.classifier.weight.tolist())  # For a resumed run's teacher.
        # A few texts have few of the words, and updating all the embeddings would take much of each step.
        model.encoder.get_input_embeddings().requires_grad_(False)
    callbacks: list[TrainerCallback] = [run.identify(identity)]
    if recipe.average_epochs > 1:
        callbacks.insert(0, WeightAveraging(model, recipe.average_epochs, run.checkpoint))
    validation, measure = held_out.get("validation"), partial(_epoch_metrics, data.labels)
    scale_rates = RateScaler(model, recipe.layer_decay, recipe.head_rate)
    trainer = EpochTrainer(model, args, draws, collator, validation, measure, callbacks, scale_rates, extra_loss)
    if destination:
        destination.open()
    if data.extra and not run.checkpoint:  # A checkpoint's weights have had this stage.
        # Not mixed into the run's own data: corpora differ in what they call neutral, and the last one seen prevails.
        summary.info("First stage: one epoch on the extra data")
        examples = make_examples(data.extra, collator, recipe)
        EpochTrainer(model, for_first_stage(args), [examples], collator, scale_rates=scale_rates).fit()
        gc.collect()  # Frees that trainer's optimizer and, with several processes, its hooks on the weights.
        summary.info("Second stage: the run's own data")
    weights = run.train(trainer)
    if not (output := run.output):
        return None

    if teacher:
        config.update(kept_settings(source.config, data.splits["train"]))
    if recipe.lora_rank:
        weights = save_adapter(weights, source, output.draft)
    model.save_pretrained(output.draft, state_dict=weights)  # Not `trainer.save_model`, which adds a pickle.
    tokenizer.save_pretrained(output.draft)
    write_trained(output.draft, trained | hashes_of([*data.splits["train"], *data.extra]))
    with run.keeping_model(output):
        # In float32, as `evaluate` will load it.
        classify = pipeline(output.draft, device=args.device, batch_size=args.per_device_eval_batch_size)
        comparison = None
        if teacher is None:
            calibrate_checkpoint(classify, output.draft, data.splits.get("validation", []))
        elif "validation" in data.splits:  # Those texts judge the run, so nothing is fitted on them.
            records, find = data.splits["validation"], teacher.extracts and classify.extracts
            before, after = predict_records(teacher, records, find), predict_records(classify, records, find)
            comparison = compare_predictions(records, before, after, teacher.labels)
        metrics = {}
        for name in held_out:
            if name == "validation" or args.do_predict:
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
        **({"extra_data": {"corpora": data.extra_corpora, **_count(data.extra)}} if data.extra else {}),
        "labels": data.labels,
        "temperature": classify.model.config.temperature,
        "seed": args.seed,
        "recipe": settings,
        "data": {name: _count(records) for name, records in data.splits.items()},
        "metrics": metrics,
        **({"comparison": comparison} if comparison else {}),
        **run.describe(trainer),
    }
    if "test" in metrics:
        write_json(output.draft / METRICS_FILE, metrics["test"])
    card = model_card(record, classify.model.config, classify.model.title, own_splits=data.own_splits)
    card.write(output.draft)
    run.finish(output, RUN_FILE, record)
    if Card.read(run.folder / CARD_FILE) != card:
        # The user's card is moved aside if it shows the earlier model's results.
        refresh_card(run.folder, config, classify.model.title)
        if (kept := Card.read(run.folder / CARD_FILE)) and kept.is_users:
            summary.info(f"Keeping your own {CARD_FILE}, in place of a model card")
        else:
            card.write(run.folder)
    if comparison:
        summary.info(f"On the texts that were kept back:\n{format_comparison(comparison, 'before', 'after')}\n")
    summary.info(f"Saved the model and its results in {run.folder}")
    return record


def _count(records: list[Record]) -> dict[str, int]:
    return {"texts": len(records), "targets": sum(len(named(record["targets"])) for record in records)}


def _describe_recipe(recipe: Preset, config: TargetDependentConfig, args: TrainingArguments) -> dict[str, object]:
    basics = {"preset": recipe.name, "max_seq_length": config.max_seq_length, "extract": config.extract}
    settings = basics | {name: getattr(recipe, name) for name in _SETTINGS} | describe_arguments(args)
    if config.opinions:
        settings |= {"opinions": config.opinion_layers, "categories": config.categories, "head_rate": recipe.head_rate}
    if recipe.lora_rank:
        settings |= {"lora_rank": recipe.lora_rank, "lora_int8": recipe.lora_int8}
    return settings


def _epoch_metrics(labels: list[str], prediction: EvalPrediction) -> dict[str, float]:
    logits, references = np.asarray(prediction.predictions), np.asarray(prediction.label_ids)
    is_real = references != NO_LABEL
    metrics = compute_metrics(references[is_real].tolist(), logits[is_real].argmax(-1).tolist(), labels)
    return {name: metrics[name] for name in (*EPOCH_METRICS, "num_targets")}


def _identify(data: Data, model: TargetDependentModel, tokenizer: PreTrainedTokenizerBase) -> dict[str, object]:
    """What a resumed run must share with the interrupted one, besides the recipe."""
    headings = [record.get("heading") for record in data.splits["train"]]
    return {
        **({"the headings' hash": _hash_json(headings)} if model.config.headings else {}),
        "the training data's hash": _hash_json([record["text"], record["targets"]] for record in data.splits["train"]),
        "extra_data": data.extra_corpora,
        # A local encoder has no name to go by.
        "the vocabulary's hash": _hash_json(sorted(tokenizer.get_vocab().items())),
        "the architecture's hash": _hash_json([name, weight.shape] for name, weight in model.named_parameters()),
        "labels": data.labels,
        "encoder": model.config.encoder_name,
        "variant": model.config.variant,
        "question": model.config.question,
    }


def _hash_json(items: Iterable[object]) -> str:
    return short_hash(json.dumps(item).encode() for item in items)
