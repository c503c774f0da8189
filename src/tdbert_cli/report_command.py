"""The flags of `tdbert report`."""

from collections.abc import Sequence

import tdbert
from tdbert.reporting.dates import ORDERS, PERIODS

from .parser import CommandParser


def report_command(parser: CommandParser, argv: Sequence[str]) -> None:
    """Parse the flags and write the report."""
    parser.usage = "%(prog)s PREDICTIONS --output report.html [options]"
    add = parser.add_argument
    add("predictions", metavar="PREDICTIONS", help="The output of `tdbert predict`.")
    add("--output", required=True, help="The HTML file. The summary goes beside it, as CSV.")
    add("--overwrite", action="store_true", help="Replace the page and its CSV files if they exist.")
    add("--text_column", help="The column with the text. By default the one that `predict` read.")
    add("--id_column", help="A column that is the same in the rows of one review. By default each row is a review.")
    add("--group_by", metavar="COLUMN", help="A column to compare by, such as the product.")
    add("--skip_doubtful", action="store_true", help="Leave out the predictions that `predict --min_score` marked.")

    add = parser.add_argument_group("trends").add_argument
    add("--date_column", help="A column of dates.")
    add("--date_order", choices=ORDERS, help="The order of day, month and year in dates such as 01/02/2024.")
    add("--period", choices=PERIODS, help="The step of the charts. By default it suits the dates.")

    add = parser.add_argument_group("merging targets").add_argument
    add("--groups_file", help="Targets to count as one, in lines such as 'waiter, staff -> service', or as a table.")
    add("--encoding", help="The encoding of --groups_file, if it is not UTF-8.")
    add("--sheet", help="The sheet of --groups_file, if it is a workbook with several.")
    add("--language", help="Whose plurals to merge: en by default, another code such as de, or none.")

    add = parser.add_argument_group("your own labels").add_argument
    add("--praise", metavar="LABELS", help="Those that are praise, as in 'good,great'.")
    add("--criticism", metavar="LABELS", help="Those that are criticism. Any in neither list are neutral.")
    tdbert.report(**parser.parse_given(argv))
