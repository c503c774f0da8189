"""An argument parser that reports only the flags that were given."""

import argparse
import difflib
import re
from collections.abc import Sequence
from typing import Any, NoReturn

import torch
from transformers import HfArgumentParser


class CommandParser(HfArgumentParser):
    """Defaults belong to the function that a command calls: a preset must tell a given value from a default one."""

    def __init__(self, command: str, summary: str) -> None:
        super().__init__(
            prog=f"tdbert {command}",
            description=summary,
            allow_abbrev=False,
            conflict_handler="resolve",
            formatter_class=argparse.HelpFormatter,
        )
        # Otherwise the value in `--labels -1=bad,1=good` is taken for a flag.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def add_fields(self, title: str, dataclass: Any) -> None:
        """Add a flag for each field of a dataclass that has no flag yet, under a heading."""
        group = self.add_argument_group(title)
        taken = {action.dest for action in self._actions}
        for action in HfArgumentParser(dataclass, add_help=False)._actions:
            if action.dest not in taken:
                group._add_action(action)

    def parse_given(self, argv: Sequence[str]) -> dict[str, Any]:
        """Give the flags on this command line, as keywords."""
        for action in self._actions:
            action.default = argparse.SUPPRESS
        given, unknown = self.parse_known_args(argv)
        if unknown:
            flag = unknown[0].partition("=")[0]
            near = difflib.get_close_matches(flag, self._option_string_actions, n=1)
            self.error(f"unknown argument {flag}.{''.join(f' Did you mean {name}?' for name in near)}")
        return vars(given)

    def error(self, message: str) -> NoReturn:
        # Without the usage, which runs to a hundred lines for `train`.
        self.exit(2, f"{self.prog}: {message}\nSee `{self.prog} --help`.\n")


def device(name: str) -> str:
    """The type of a --device flag."""
    try:
        torch.empty(0, device=name)
    except (RuntimeError, AssertionError):  # A build without CUDA raises the second.
        raise argparse.ArgumentTypeError(f"there is no device {name!r} here. Try cpu.") from None
    return name


def add_device_flags(parser: CommandParser) -> None:
    """Add the flags for where a model predicts, and on how many rows at once."""
    add = parser.add_argument
    add(
        "--batch_size",
        type=int,
        help="The most rows that go through the encoder at once. By default it suits the device.",
    )
    add("--device", type=device, help="Where to run, such as cpu or cuda:1. By default, the first GPU if there is one.")


def add_text_file_flags(parser: CommandParser) -> None:
    """Add a file of unlabelled texts, and the flags for reading it."""
    add = parser.add_argument
    add("file", metavar="FILE", help="A CSV, TSV, Excel, JSON or Parquet table, or a .txt with a text on each line.")
    add("--text_column", help="The column that holds the text, `text` by default.")
    add("--encoding", help="The encoding of a text file that is not UTF-8, such as cp1252 or utf-16.")
    add("--sheet", help="The sheet to read, in an Excel workbook that has several with the text column.")
    add("--skip_bad_rows", action="store_true", help="Leave out and list the rows that cannot be read.")


def add_run_flags(parser: CommandParser) -> None:
    """Add the flags that every command that trains has."""
    add = parser.add_argument
    add("--max_seq_length", type=int, help="Tokens in one window. A longer text gets several.")
    add("--overwrite", "--overwrite_output_dir", action="store_true", help="Replace an earlier run in --output_dir.")
    add(
        "--resume_from_checkpoint",
        nargs="?",
        const=True,
        type=_flag_or_path,
        metavar="FOLDER",
        help="Go on from this mid-training checkpoint or, with no value, from the last one in --output_dir.",
    )


def _flag_or_path(value: str) -> Any:
    return {"true": True, "false": False}.get(value.lower(), value)
