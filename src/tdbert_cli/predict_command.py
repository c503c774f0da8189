"""The flags of `tdbert predict`."""

from collections.abc import Sequence

import tdbert
from tdbert.runtime.devices import PRECISIONS

from .parser import CommandParser, add_device_flags, add_text_file_flags


def predict_command(parser: CommandParser, argv: Sequence[str]) -> None:
    """Parse the flags and run. `predict` logs what it does, from one process however many there are."""
    parser.usage = "%(prog)s MODEL FILE --output OUT [--targets A,B | --target_column C | --extract] [options]"
    parser.epilog = "If a run is killed, the same command resumes it."
    add = parser.add_argument
    add("model", metavar="MODEL", help="The folder or Hub id of a checkpoint or an ONNX export.")
    add_text_file_flags(parser)
    add("--output", required=True, help="A .jsonl or .parquet file with a row per text, or a .csv with one per target.")
    add("--targets", help="What to look for in every text, as in 'food,wait staff'.")
    add("--target_column", help="The column with each row's targets. By default `targets` or `target`, if present.")
    add("--extract", action="store_true", help="Have the model find the targets, as it does if none are given.")
    add("--min_score", type=float, help="Mark predictions that score less as `doubtful`. None is dropped.")
    add("--explain", action="store_true", help="Add the words that drove each label. It takes a pass for each word.")
    add("--precision", choices=PRECISIONS, help="By default auto: bf16 where the device has it natively, else fp32.")
    add_device_flags(parser)
    add("--overwrite", action="store_true", help="Replace --output, or an unfinished run that had other settings.")
    tdbert.predict(**parser.parse_given(argv))
