"""The page's controls for the options of a report, and what a visitor is told when one is refused."""

import re
from collections.abc import Collection
from typing import NamedTuple

from tdbert.files.quoting import printable
from tdbert.files.terminal import logger
from tdbert.options import OptionError, OptionValue, as_flag

LABELS = {
    "text_column": "Text",
    "rating_column": "Rating",
    "date_column": "Date",
    "group_by": "Compare by",
    "topics": "Topics",
    "id_column": "Review ID",
    "rating_scale": "Rating scale",
    "date_order": "Date order",
    "sheet": "Sheet",
    "encoding": "Encoding",
    "skip_bad_rows": "Skip bad rows",
    "model": "Model",
}
ASK_THE_OWNER = "Whoever runs the demo can find more in its log."

# A value from the visitor's file. It may be shown even if it looks like a flag or a path.
_QUOTED = re.compile(r"""(?<!\w)'(?:[^'\\\n]|\\.)*'|(?<!\w)"(?:[^"\\\n]|\\.)*\"""")
# A command, a flag, or an absolute path.
_SERVER_DETAIL = re.compile(r"`(?:tdbert|hf|pip|predict)\b|(?<![^\s(])(?:--[a-z]|~?/[\w.]|[A-Z]:\\)")


def as_control(controls: Collection[str], name: str, value: OptionValue) -> str:
    """Name an option by its control's label. One without a control is named as a flag, which only the log shows."""
    if name not in controls:
        return as_flag(name, value)
    return f"“{LABELS[name]}”" if value is None or value is True else f"{value} under “{LABELS[name]}”"


class Refusal(NamedTuple):
    """An error as plain data. `option` and `cure` are those of an `OptionError`."""

    message: str
    option: str = ""
    cure: str = ""
    is_about_input: bool = True

    @classmethod
    def of(cls, error: Exception) -> "Refusal":
        """Errors other than `ValueError` are about the server: its disk, its downloads or its installation."""
        if isinstance(error, OptionError):
            return cls(printable(str(error)), error.option, error.cure)
        return cls(printable(str(error)), is_about_input=isinstance(error, ValueError))

    def for_visitor(self) -> str:
        """Return as much of the message as has no commands, flags or server paths. If any is cut, log all of it."""
        if self.is_about_input and _may_be_shown(self.message):
            return self.message
        logger.error(f"A visitor's file was refused: {self.message}")
        if not self.is_about_input:
            return f"The server has a problem. {ASK_THE_OWNER}"
        cause = self.message.removesuffix(self.cure).strip()
        return f"{cause if _may_be_shown(cause) else 'The report cannot be made.'} {ASK_THE_OWNER}"


def _may_be_shown(message: str) -> bool:
    """Check the text itself, since errors from other libraries may also hold paths or flags."""
    return not _SERVER_DETAIL.search(_QUOTED.sub("", message))
