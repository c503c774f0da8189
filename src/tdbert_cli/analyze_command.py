"""The flags of `tdbert analyze`."""

from collections.abc import Sequence

import tdbert
from tdbert.data.options import ReadOptions

from .parser import CommandParser, add_device_flags


def analyze_command(parser: CommandParser, argv: Sequence[str]) -> None:
    """Parse the flags and write the analysis."""
    parser.usage = "%(prog)s MODEL --output_dir D [--compare OTHER] [--dataset_name A,B | --train_file F] [options]"
    add = parser.add_argument
    add("model", metavar="MODEL", help="The folder or Hub id of an encoder or a checkpoint.")
    add("--output_dir", required=True, help="The folder for index.html, analysis.json and the figures.")
    add("--compare", metavar="OTHER", help="Another model, to set beside the first.")
    add("--dataset_name", action="append", help="Corpora, Hub dataset ids or folders. By default laptop,restaurant.")
    add("--dataset_config_name", help="Which config of a Hub dataset or an exported folder.")
    add("--train_file", action="append", help="A labelled file. Repeat the flag for each further domain.")
    add("--test_file", action="append", help="One for each --train_file. Without, a share of each is held out.")
    add("--max_characters", type=int, help="How much text to draw from each split, 200000 by default.")
    add("--seed", type=int, help="For that draw, the probes and t-SNE. 42 by default.")
    add_device_flags(parser)
    add("--overwrite", action="store_true", help="Replace an earlier analysis in --output_dir.")
    parser.add_fields("reading files", ReadOptions)
    tdbert.analyze(**parser.parse_given(argv))
