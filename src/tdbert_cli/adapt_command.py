"""The flags of `tdbert adapt`."""

from collections.abc import Sequence

from transformers import TrainingArguments

import tdbert
from tdbert.runtime.hardware import keep_freed_memory

from .parser import CommandParser, add_run_flags, add_text_file_flags


def adapt_command(parser: CommandParser, argv: Sequence[str]) -> None:
    """Parse the flags and adapt the encoder."""
    parser.usage = "%(prog)s FILE --output_dir D [--model_name_or_path M] [options]"
    add = parser.add_argument
    add_text_file_flags(parser)
    add("--output_dir", required=True, help="The folder for the encoder, which `train` and `analyze` then take.")
    add("--model_name_or_path", help="An encoder, BERT-base by default.")
    add("--rating_column", help="A column of star ratings, which the encoder also learns to predict.")
    add("--validation_fraction", type=float, help="The share of texts to measure on. By default 5%%, up to 2,000.")
    add_run_flags(parser)
    parser.add_fields("TrainingArguments", TrainingArguments)
    given = parser.parse_given(argv)
    keep_freed_memory()
    tdbert.adapt(**given)
