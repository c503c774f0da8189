"""Each command's flags, which are the keywords of the function that it calls."""

import gc
import logging
from collections.abc import Sequence
from typing import Any

import torch
import transformers
from safetensors import SafetensorError
from transformers import TrainingArguments
from transformers.hf_argparser import string_to_bool

import tdbert
from tdbert.commands.evaluate import format_metrics
from tdbert.data.options import ReadOptions
from tdbert.dataset_scripts import CORPORA
from tdbert.modeling.configuration_tdbert import VARIANTS
from tdbert.runtime.devices import PRECISIONS
from tdbert.runtime.hardware import keep_freed_memory
from tdbert.training.recipes import PRESETS

from .adapt_command import adapt_command
from .analyze_command import analyze_command
from .parser import CommandParser, add_device_flags, add_run_flags
from .predict_command import predict_command
from .report_command import report_command
from .reproduce_command import reproduce_command

_SWITCH: dict[str, Any] = {"nargs": "?", "const": True, "type": string_to_bool, "metavar": "true|false"}


def run(command: str, summary: str, argv: Sequence[str]) -> None:
    """Parse a command's flags and call it."""
    handler = logging.StreamHandler()
    logging.getLogger("tdbert").addHandler(handler)
    logging.getLogger("tdbert").setLevel(logging.INFO)
    # Bars for loading and writing weights would bury the one for training.
    transformers.logging.set_tqdm_hook(lambda make, args, kwargs: make(*args, **{**kwargs, "disable": True}))
    commands = {
        "train": _train,
        "evaluate": _evaluate,
        "predict": predict_command,
        "report": report_command,
        "export": _export,
        "datasets": _datasets,
        "adapt": adapt_command,
        "analyze": analyze_command,
        "reproduce": reproduce_command,
    }
    try:
        commands[command](CommandParser(command, summary), argv)
    except SafetensorError as error:
        raise OSError(
            f"The model's weights cannot be read or written ({error}). Check the file and the disk."
        ) from error
    finally:
        logging.getLogger("tdbert").removeHandler(handler)
    _leave_process_group()


def _leave_process_group() -> None:
    """Stop its threads. One that outlives Python can abort this process, and the launcher then kills the others."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        gc.collect()  # A finished trainer still holds the group.
        torch.distributed.destroy_process_group()


def _train(parser: CommandParser, argv: Sequence[str]) -> None:
    parser.usage = "%(prog)s --output_dir D (--dataset_name N | --train_file F | --preset general) [options]"
    add = parser.add_argument
    add("--output_dir", required=True, help="The folder for the checkpoint and its results.")
    add("--model_name_or_path", help="An encoder (BERT-base by default), or a tdbert checkpoint to train further.")
    _add_dataset_flags(parser)
    add("--train_file", help="A labelled file to train on.")
    add("--validation_file", help="A labelled file to score after each epoch.")
    add("--test_file", help="A labelled file to score once, at the end.")
    add(
        "--validation_fraction",
        type=float,
        help="The share of the training texts to hold out, to validate and calibrate on.",
    )
    add("--preset", choices=PRESETS, help="The recipe. Other flags override it.")
    add("--variant", choices=VARIANTS, help="The model, td by default.")
    add("--conflict", action="store_true", help="Make conflict a fourth class, instead of leaving such targets out.")
    add("--extract", **_SWITCH, help="Also learn to find the targets, in the same encoder pass.")
    add("--leave_out_domain", help="With --preset general: a domain of `products` to score on and not to train on.")
    add("--question", help="What the QA variants ask, with {target} in the target's place.")
    add("--layer_decay", type=float, help="Each encoder layer's learning rate, as a share of that of the one above.")
    add("--join_fraction", type=float, help="The share of the training texts to join in pairs with different labels.")
    add("--average_epochs", type=int, help="End with the mean of the weights after this many last epochs.")
    add_run_flags(parser)
    _add_hub_flags(parser, "model")
    parser.add_fields("reading files", ReadOptions)
    parser.add_fields("TrainingArguments (the preset sets some of these)", TrainingArguments)
    given = parser.parse_given(argv)
    keep_freed_memory()  # Here and not in `train`, because it changes the whole process.
    tdbert.train(**given)


def _evaluate(parser: CommandParser, argv: Sequence[str]) -> None:
    parser.usage = "%(prog)s MODEL (--dataset_name N | --test_file F) [options]"
    add = parser.add_argument
    add("model", metavar="MODEL", help="The folder or Hub id of a checkpoint or an ONNX export.")
    _add_dataset_flags(parser)
    add("--split", help="Which split of the dataset, test by default.")
    add("--test_file", help="A labelled file to score.")
    add("--output", help="A JSON file for the metrics.")
    add("--overwrite", action="store_true", help="Replace --output if it exists.")
    add("--precision", choices=PRECISIONS, help="fp32 by default. Try another to see what it costs in accuracy.")
    add_device_flags(parser)
    parser.add_fields("reading files", ReadOptions)
    print(f"\n{format_metrics(tdbert.evaluate(**parser.parse_given(argv)))}")


def _export(parser: CommandParser, argv: Sequence[str]) -> None:
    parser.usage = "%(prog)s MODEL --output_dir D [--overwrite]"
    add = parser.add_argument
    add("model", metavar="MODEL", help="A checkpoint's folder or Hub id.")
    add("--output_dir", required=True, help="The folder for the ONNX files, the tokenizer and the config.")
    add("--overwrite", action="store_true", help="Replace the files in --output_dir that have the export's names.")
    tdbert.export(**parser.parse_given(argv))


def _datasets(parser: CommandParser, argv: Sequence[str]) -> None:
    parser.usage = "%(prog)s NAME... --output_dir D [options]"
    add = parser.add_argument
    add("names", metavar="NAME", nargs="+", help=f"A corpus: {', '.join(CORPORA)}.")
    add("--output_dir", required=True, help="The folder for the Parquet files and their card.")
    add("--conflict", action="store_true", help="Make conflict a fourth class, instead of listing it under `ignored`.")
    add("--overwrite", action="store_true", help="Replace an earlier export, in --output_dir and on the Hub.")
    _add_hub_flags(parser, "dataset")
    tdbert.datasets(**parser.parse_given(argv))


def _add_hub_flags(parser: CommandParser, kind: str) -> None:
    group = parser.add_argument_group("uploading to the Hub")

    def add(name: str, **options: Any) -> None:
        group.add_argument(f"--{name}", f"--{name.replace('_', '-')}", **options)  # Both, as `TrainingArguments` has.

    add("push_to_hub", **_SWITCH, help=f"Upload the finished {kind}. The login is checked first.")
    add(f"hub_{kind}_id", metavar="ID", help="The repository, by default the name of --output_dir in your account.")
    add("hub_private_repo", **_SWITCH, help="Whether the repository must be private. True by default.")
    add("hub_token", metavar="TOKEN", help="A write token, in place of `hf auth login` or HF_TOKEN.")
    add("hub_revision", metavar="BRANCH", help="A branch to upload to.")


def _add_dataset_flags(parser: CommandParser) -> None:
    corpora = ", ".join(CORPORA)
    parser.add_argument("--dataset_name", help=f"A corpus ({corpora}), a Hub dataset id or an exported folder.")
    parser.add_argument("--dataset_config_name", help="Which config of a Hub dataset or an exported folder.")
