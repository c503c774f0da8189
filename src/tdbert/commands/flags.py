"""A command's flags are its function's parameters: the signature has their types, and the docstring their help."""

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, fields
from functools import wraps
from typing import Annotated, Any, ParamSpec, TypeVar, get_args, get_origin

from tdbert.files.quoting import did_you_mean, printable
from tdbert.files.terminal import console
from tdbert.options import OptionError, option
from tdbert.runtime.devices import PRECISIONS

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Flag:
    """A parameter's checks and command-line settings, given in `Annotated`. `nargs` and `metavar` go to `argparse`.

    Attributes:
        valid: Returns whether a value is allowed. `wanted` describes such values for the error, as in "1 or more".
        more_help: Appended to the help from the docstring, for text that is computed, such as the list of corpora.
        repeats: Whether the flag can be given several times.
        convert: Reads a value from the command line, in place of the parameter's type.
    """

    choices: Collection[str] = ()
    valid: Callable[[float], bool] | None = None
    wanted: str = ""
    more_help: str = ""
    repeats: bool = False
    nargs: str | None = None
    metavar: str | None = None
    convert: Callable[[str], object] | None = None


def _true_or_false(value: str) -> bool | str:
    return {"true": True, "false": False}.get(value.lower(), value)


COUNT = Flag(valid=lambda value: value >= 1, wanted="1 or more")
SHARE = Flag(valid=lambda value: 0 <= value <= 1, wanted="from 0 to 1, such as 0.5")
SEED = Flag(valid=lambda value: 0 <= value < 2**32, wanted="0 or more, and less than 2**32")
WINDOW = Flag(valid=lambda value: value >= 8, wanted="8 or more")
PRECISION = Flag(choices=PRECISIONS)
FILES = Flag(nargs="+")
REPEATED = Flag(repeats=True)
RESUME = Flag(nargs="?", metavar="FOLDER", convert=_true_or_false)
SWITCH = Flag(nargs="?", metavar="true|false")  # As in `TrainingArguments`. A plain `bool` takes no value.


def flag_of(parameter: inspect.Parameter) -> Flag:
    """Return a parameter's `Flag`, or an empty one."""
    return next((extra for extra in get_args(parameter.annotation) if isinstance(extra, Flag)), Flag())


def type_of(parameter: inspect.Parameter) -> type:
    """Return the type of a parameter's value on the command line."""
    hint = parameter.annotation
    if get_origin(hint) is Annotated:
        hint = get_args(hint)[0]
    return next((kind for kind in (hint, *get_args(hint)) if kind in (bool, int, float)), str)


def groups_of(function: Callable[..., object]) -> list[type]:
    """Return the dataclasses whose fields are further flags, as in `**options: Annotated[object, ReadOptions]`."""
    *_, last = inspect.signature(function).parameters.values()
    return list(get_args(last.annotation)[1:]) if last.kind == last.VAR_KEYWORD else []


def take_group(group: Callable[..., T], options: dict[str, object]) -> T:
    """Move a dataclass's fields out of `**options`."""
    return group(**{name: options.pop(name) for name in inspect.signature(group).parameters if name in options})


def check_flags(function: Callable[..., object], keywords: Mapping[str, Any]) -> None:
    """Refuse a misspelt keyword, and a value that its `Flag` rules out."""
    parameters, groups = inspect.signature(function).parameters, groups_of(function)
    known = {name for name, parameter in parameters.items() if parameter.kind != parameter.VAR_KEYWORD}
    known |= {field.name for group in groups for field in fields(group) if field.init}
    for name, value in keywords.items():
        if groups and name not in known:
            raise TypeError(f"{function.__name__}() has no option {name}.{did_you_mean(name, known)}")
        flag = flag_of(parameters[name]) if name in parameters and value is not None else Flag()
        if flag.choices and value not in flag.choices:
            raise OptionError(name, f"{option(name)} cannot be {value!r}. Choose from: {', '.join(flag.choices)}.")
        if flag.valid and not flag.valid(value):
            raise OptionError(name, f"{option(name)} is {value}. Make it {flag.wanted}.")


def public(function: Callable[P, T]) -> Callable[P, T]:
    """Decorate a public function, so that its options are checked and its log messages reach the terminal."""

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            check_flags(function, kwargs)
            with console():
                return function(*args, **kwargs)
        except (ValueError, OSError) as error:
            # It may quote a file's control characters, which a traceback would send to the terminal.
            if len(error.args) == 1 and isinstance(error.args[0], str):
                error.args = (printable(error.args[0]),)
            raise

    return call
