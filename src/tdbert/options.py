"""How messages name an option. Each interface spells it its own way: a keyword, a flag, or a control on a page."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

OptionValue = str | int | float | bool | None
Spelling = Callable[[str, OptionValue], str]


class OptionError(ValueError):
    """An error that one option caused, or can fix.

    Attributes:
        option: That option's name as a Python keyword, such as "text_column".
        cure: The suggested fix that ends the message, if given separately. An interface without the option omits it.
    """

    def __init__(self, option: str, message: str, cure: str = "") -> None:
        super().__init__(f"{message} {cure}" if cure else message)
        self.option, self.cure = option, cure

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.option, str(self)), vars(self)  # So that it can pass between processes.


def as_keyword(name: str, value: OptionValue) -> str:
    """Spell an option for a Python caller, as in `overwrite=True`."""
    return f"`{name}`" if value is None else f"`{name}={value!r}`"


def as_flag(name: str, value: OptionValue) -> str:
    """Spell an option for the command line, as in --overwrite or --date_order dmy."""
    if value is None or value is True:
        return f"--{name}"
    typed = "false" if value is False else shlex.quote(str(value))
    return f"--{name}={typed}" if typed.startswith("-") else f"--{name} {typed}"


_spelling: ContextVar[Spelling] = ContextVar("spelling", default=as_keyword)


def option(name: str, value: OptionValue = None) -> str:
    """Name an option in a message, with a value to give it if there is one. Call it when the message is made."""
    return _spelling.get()(name, value)


@contextmanager
def spelling_options(spelling: Spelling) -> Iterator[None]:
    """Spell options this way in the messages of whatever runs inside."""
    token = _spelling.set(spelling)
    try:
        yield
    finally:
        _spelling.reset(token)
