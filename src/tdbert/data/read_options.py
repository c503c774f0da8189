"""The options for reading labelled files, which are also flags of each command that reads them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from tdbert.files.columns import fold_name
from tdbert.files.tables import as_names
from tdbert.options import OptionError, option


def _option(default: str | bool | None, help: str) -> Any:
    return field(default=default, metadata={"help": help})


@dataclass(frozen=True)
class ReadOptions:
    """How to read labelled files. Column names match in any letter case, and with spaces around them."""

    text_column: str = field(
        default="text",
        metadata={"help": "The column that holds the text. Repeat it for a title and a body.", "action": "append"},
    )
    target_column: str | None = _option(
        None,
        "The column that holds a row's target, or a list of labelled targets. By default `targets`, `target`, "
        "`aspect` or `span`.",
    )
    label_column: str = _option("label", "The column that holds the label.")
    start_column: str = _option("start", "The column, if any, with the target's first character, counting from 0.")
    end_column: str = _option("end", "The column, if any, with the position just past the target's last character.")
    id_column: str | None = _option(
        None, "A column that keeps equal texts apart. Without it, all rows with the same text make one record."
    )
    labels: str | None = _option(
        None,
        "Your labels in order, as in 'bad,fine,good', or names for those in the file, as in "
        "'0=negative,1=neutral,2=positive'. Not needed for negative/neutral/positive or -1/0/1.",
    )
    encoding: str | None = _option(None, "The encoding of text files that are not UTF-8, such as cp1252 or utf-16.")
    sheet: str | None = _option(None, "The sheet to read, in an Excel workbook that has several with these columns.")
    skip_bad_rows: bool = _option(False, "Leave out the rows that cannot be read, and list them, instead of stopping.")
    opinion_column: str = _option("opinion", "The column with the words that carry a label, if opinions are read.")
    category_column: str = _option("category", "The column, if any, with each opinion's category.")
    heading_column: str | None = _option(
        None,
        "The column with the question that each text answers, or '' for none. By default `heading`, unless that holds "
        "titles.",
    )

    @property
    def text_columns(self) -> list[str]:
        """`text_column` as a list, whether one name or several were given."""
        return as_names(self.text_column)

    def is_free(self, column: str) -> bool:
        """Whether none of the `*_column` options names this column."""
        named = [getattr(self, item.name) for item in fields(self) if item.name.endswith("_column")]
        return fold_name(column) not in {fold_name(name) for names in named for name in as_names(names)}

    def __post_init__(self) -> None:
        names = self.text_columns or ["text"]
        object.__setattr__(self, "text_column", tuple(names) if len(names) > 1 else names[0])
        # `labels` is declared as a string for the command line, but Python callers may pass a list or a dict.
        labels: Any = self.labels
        if isinstance(labels, Mapping):
            labels = [f"{label}={name}" for label, name in labels.items()]
        if labels is not None and not isinstance(labels, str):
            if any("," in str(label) for label in labels):
                raise OptionError("labels", f"A label in {option('labels')} cannot hold a comma. Rename it.")
            object.__setattr__(self, "labels", ",".join(map(str, labels)))
