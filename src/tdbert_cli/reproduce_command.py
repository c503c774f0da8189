"""The flags of `tdbert reproduce`."""

import sys
from collections.abc import Sequence

from tdbert.commands.reproduce import FailedRunsError, reproduce
from tdbert.research.baselines.catalogue import METHODS
from tdbert.research.baselines.task import PAPER_TASKS
from tdbert.research.reproduction.choices import PRESETS
from tdbert.runtime.hardware import keep_freed_memory

from .parser import CommandParser


def reproduce_command(parser: CommandParser, argv: Sequence[str]) -> None:
    """Parse the flags, do the runs and write the tables."""
    parser.usage = "%(prog)s --output_dir D [options]"
    add = parser.add_argument
    add("--output_dir", required=True, help="The folder for the runs and the tables. Its finished runs are skipped.")
    add("--dry_run", action="store_true", help="Only estimate the time, and write the tables of the finished runs.")

    add = parser.add_argument_group("which runs").add_argument
    add("--methods", nargs="+", metavar="NAME", help=f"By default all: {', '.join(METHODS)}.")
    add("--corpora", nargs="+", metavar="NAME", help=f"Built-in corpora. By default {', '.join(PAPER_TASKS)}.")
    add("--seeds", type=int, metavar="N", help="How many seeds, counted from 1. By default 10.")

    add = parser.add_argument_group("settings (runs that differ in these get rows of their own)").add_argument
    add("--preset", choices=PRESETS, help="The recipe of the methods that fine-tune the encoder, paper by default.")
    add("--model_name_or_path", help="The encoder, BERT-base by default.")
    add("--word_vectors", metavar="FILE", help="Vectors in GloVe's text format. By default, the encoder's embeddings.")
    add("--num_train_epochs", type=float, metavar="N", help="Epochs, in place of each recipe's own.")
    given = parser.parse_given(argv)
    keep_freed_memory()
    try:
        reproduce(**given)
    except FailedRunsError as error:
        sys.exit(f"{parser.prog}: {error}")
