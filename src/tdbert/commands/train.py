"""`tdbert train`."""

from dataclasses import replace
from typing import Annotated, Any

from transformers import TrainingArguments

from tdbert.data.extra_data import add_extra_data
from tdbert.data.leaks import read_trained, separate_splits
from tdbert.data.read_options import ReadOptions
from tdbert.data.splits import load_mixed_splits, load_splits
from tdbert.files.tables import Files, PathLike
from tdbert.files.terminal import logger
from tdbert.options import OptionError, option
from tdbert.runtime.hub import Destination, upload_checkpoint
from tdbert.runtime.loading import find_model
from tdbert.runtime.models import VARIANTS
from tdbert.training.correcting import drop_unlearnt_fields, kept_labels
from tdbert.training.fine_tuning import fine_tune
from tdbert.training.neighbours import needs_neighbours
from tdbert.training.recipes import PRESETS, get_preset
from tdbert.training.run import start_run

from .dataset_flag import DATASET
from .flags import COUNT, REPEATED, RESUME, SHARE, SWITCH, WINDOW, Flag, public, take_group

_HELD_OUT = Flag(valid=lambda share: 0 <= share < 1, wanted="more than 0 and less than 1, such as 0.1")
_KEPT_BACK = 0.2
_DECAY = Flag(valid=lambda decay: 0 < decay <= 1, wanted="more than 0 and at most 1, such as 0.9")


@public
def train(
    output_dir: PathLike,
    *,
    model_name_or_path: PathLike | None = None,
    dataset_name: Annotated[str | None, DATASET] = None,
    dataset_config_name: str | None = None,
    train_file: Annotated[Files | None, REPEATED] = None,
    validation_file: Annotated[Files | None, REPEATED] = None,
    test_file: Annotated[Files | None, REPEATED] = None,
    extra_data: str | None = None,
    validation_fraction: Annotated[float | None, _HELD_OUT] = None,
    preset: Annotated[str, Flag(choices=PRESETS)] = "default",
    variant: Annotated[str | None, Flag(choices=VARIANTS)] = None,
    conflict: bool = False,
    extract: Annotated[bool | None, SWITCH] = None,
    opinions: Annotated[bool | None, SWITCH] = None,
    categories: Annotated[bool | None, SWITCH] = None,
    lora: Annotated[bool | None, SWITCH] = None,
    lora_rank: Annotated[int | None, COUNT] = None,
    lora_int8: Annotated[bool, SWITCH] = False,
    leave_out_domain: str | None = None,
    question: str | None = None,
    max_seq_length: Annotated[int | None, WINDOW] = None,
    layer_decay: Annotated[float | None, _DECAY] = None,
    join_fraction: Annotated[float | None, SHARE] = None,
    neighbour_fraction: Annotated[float | None, SHARE] = None,
    negated_copies: Annotated[bool | None, SWITCH] = None,
    average_epochs: Annotated[int | None, COUNT] = None,
    overwrite: bool = False,
    resume_from_checkpoint: Annotated[bool | PathLike | None, RESUME] = None,
    push_to_hub: Annotated[bool, SWITCH] = False,
    hub_model_id: str | None = None,
    hub_private_repo: Annotated[bool, SWITCH] = True,
    hub_token: str | None = None,
    hub_revision: str | None = None,
    **options: Annotated[object, ReadOptions, TrainingArguments],
) -> dict[str, Any] | None:
    """Fine-tune an encoder, save the checkpoint, and score it once on the validation and test splits.

    Args:
        output_dir: The folder for the checkpoint and its results.
        model_name_or_path: An encoder, BERT-base by default, or a tdbert checkpoint to train further.
        dataset_name: A built-in corpus or several, as in books+hotels; a Hub dataset id; or an exported folder.
        dataset_config_name: Which config of a Hub dataset or an exported folder.
        train_file: A labelled file to train on, or a folder of them. This and the next two can be repeated.
        validation_file: A labelled file to score after each epoch.
        test_file: A labelled file to score once, at the end.
        extra_data: Built-in corpora to train on for one epoch first, as in mams+dining, less the run's test texts.
        validation_fraction: The share of the training texts to hold out, to validate and calibrate on.
        preset: The recipe. Other flags override it.
        variant: The model, TD-BERT by default.
        conflict: Make conflict a fourth class, instead of leaving such targets out.
        extract: Also learn to find the targets, in the same encoder pass.
        opinions: Also learn to find what is said of each target, and opinions that name none. It implies `extract`.
        categories: Also learn the category of each opinion. It implies `opinions`.
        lora: Train small updates to the encoder with PEFT, which takes less memory. The checkpoint is an ordinary one.
        lora_rank: The rank of those updates, 16 by default. It implies `lora`.
        lora_int8: Multiply by the frozen weights in int8, which is faster on a CPU without bf16. It implies `lora`.
        leave_out_domain: What a mixture is scored on and not trained on: a domain of `products` for the general
            preset, or a corpus for the ready ones.
        question: What the QA variants ask, with {target} in the target's place.
        max_seq_length: Tokens in one window. A longer text gets several.
        layer_decay: Each encoder layer's learning rate, as a share of that of the layer above it.
        join_fraction: The share of the training texts to join in pairs with different labels, anew in each epoch.
        neighbour_fraction: The share of the training texts to put among a few short ones, anew in each epoch.
        negated_copies: Also train on copies of English texts in which one opinion is negated, and its label reversed.
        average_epochs: End with the mean of the weights after this many last epochs.
        overwrite: Replace an earlier run in the folder.
        resume_from_checkpoint: Go on from this mid-training checkpoint or, with no folder named, from the last one.
        push_to_hub: Upload the finished checkpoint. The login is checked first.
        hub_model_id: The repository, by default the folder's name in your account.
        hub_private_repo: Whether the repository must be private.
        hub_token: A write token, in place of `hf auth login` or HF_TOKEN.
        hub_revision: A branch to upload to.
        **options: Fields of `TrainingArguments`, and how to read files, such as `text_column`.

    Returns:
        What `run.json` holds: recipe, metrics, versions and hardware. `None` in all but the main process.
    """
    if (lora_rank or lora_int8) and lora is False:
        raise OptionError("lora", f"{option('lora_rank')} or {option('lora_int8')} needs {option('lora', True)}.")
    if PRESETS[preset].corrects:
        model_name_or_path = model_name_or_path or PRESETS[preset].model_name_or_path
    opinions = PRESETS[preset].opinions if opinions is None and extract is not False else opinions
    opinions = _has_opinions(opinions, categories, extract, variant, model_name_or_path)
    recipe = get_preset(
        preset,
        lora=bool(lora_rank) or lora_int8 or lora,
        lora_rank=lora_rank,
        lora_int8=lora_int8,
        model_name_or_path=model_name_or_path or None,
        validation_fraction=validation_fraction,
        variant=variant,
        extract=extract,
        opinions=opinions,
        categories=categories,
        question=question,
        max_seq_length=max_seq_length,
        layer_decay=layer_decay,
        join_fraction=join_fraction,
        neighbour_fraction=neighbour_fraction,
        negated_copies=negated_copies,
        average_epochs=average_epochs,
    )
    if extra_data and (recipe.mixture or recipe.corrects):
        cause = f"{option('preset', preset)} {'has its own mixture' if recipe.mixture else 'keeps what a model knows'}"
        raise OptionError("extra_data", f"{cause}, so it takes no {option('extra_data')}. Choose another preset.")
    if options.get("hub_always_push") or options.get("hub_strategy", "end") != "end":
        cure = f"Leave out {option('hub_strategy')} and {option('hub_always_push')}."
        raise ValueError(f"tdbert uploads once, when training ends. {cure}")
    if hub_model_id and not push_to_hub:
        logger.warning(f"Without {option('push_to_hub', True)}, nothing is uploaded to {hub_model_id}.")
    reading = take_group(ReadOptions, options)
    files = {"train": train_file, "validation": validation_file, "test": test_file}
    if recipe.mixture and not (dataset_name or dataset_config_name or train_file):
        data = load_mixed_splits(recipe.mixture, files, conflict, reading, leave_out_domain, opinions)
    elif leave_out_domain:
        raise OptionError(
            "leave_out_domain",
            f"{option('leave_out_domain')} is for {option('preset', 'general')} and the ready ones, without "
            f"{option('dataset_name')} or {option('train_file')}.",
        )
    else:
        labels = kept_labels(recipe, conflict) if recipe.corrects else None
        data = load_splits(dataset_name, dataset_config_name, files, conflict, reading, opinions, labels)
    if recipe.corrects:
        drop_unlearnt_fields(recipe, data)
    if extra_data:
        add_extra_data(data, extra_data)
    separate_splits(data, read_trained(recipe.model_name_or_path))
    if recipe.corrects and "validation" not in data.splits and validation_fraction is None:
        recipe = replace(recipe, validation_fraction=_KEPT_BACK)
    if recipe.neighbour_fraction and neighbour_fraction is None and not needs_neighbours(data.splits["train"]):
        logger.info(
            "Hardly any training text has two targets, so none gets neighbours. If the texts that you will predict "
            f"on have several, add {option('neighbour_fraction', recipe.neighbour_fraction)}."
        )
        recipe = replace(recipe, neighbour_fraction=0.0)

    can_validate = "validation" in data.splits or bool(recipe.validation_fraction)
    with start_run(output_dir, recipe, options, can_validate, overwrite, resume_from_checkpoint) as run:
        destination = None
        if push_to_hub and run.args.process_index == 0:
            name = hub_model_id or run.folder.resolve().name
            destination = Destination.log_in(name, "model", hub_private_repo, hub_revision, hub_token)
        record = fine_tune(run, recipe, data, destination)
        if destination:
            upload_checkpoint(run.folder, destination)
    return record


def _has_opinions(
    opinions: bool | None, categories: bool | None, extract: bool | None, variant: str | None, start: PathLike | None
) -> bool:
    """A checkpoint with opinions keeps them, unless the run turns off either opinions or extraction."""
    is_impossible = extract is False or bool(variant and VARIANTS[variant].asks_question)
    if categories and opinions is False:
        raise OptionError("opinions", f"Categories are those of opinions, so they need {option('opinions', True)}.")
    if (opinions or categories) and is_impossible:
        raise OptionError("opinions", f"{option('opinions')} needs the variant td, with {option('extract', True)}.")
    if opinions is None and start and not (categories or is_impossible):
        return bool(getattr(find_model(start, "encoder", "checkpoint").config, "opinions", False))
    return bool(opinions or categories)
