"""A command's flags are its function's parameters: the signature has their types, and the docstring their help."""

import inspect
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, fields, is_dataclass
from functools import wraps
from typing import Any, ParamSpec, TypeVar, get_args

from tdbert.dataset_scripts import CORPORA
from tdbert.files.quoting import did_you_mean
from tdbert.files.terminal import console, spelling
from tdbert.modeling.cards import printable
from tdbert.runtime.devices import PRECISIONS

P = ParamSpec("P")
T = TypeVar("T")

# Quoted values and whole commands, which stay as they are, or a flag with the value that follows it.
_FLAG = re.compile(
    r"""`[^`\n]*`|(?<!\w)'[^'\n]*'|(?<!\w)"[^"\n]*"|(?<![^\s(])--(\w+)(?:([= ])('[^'\n]*'|[-\w=,.]*\w(?![\w/\\])))?"""
)


@dataclass(frozen=True)
class Flag:
    """What a parameter's type cannot say. It goes in `Annotated`.

    Attributes:
        valid: Tells a good value. `wanted` then describes one, as in "1 or more".
        more_help: Follows the docstring's words, for lists that the code holds.
        parsing: Options for `argparse`, and `aliases` for other names.
    """

    choices: Collection[str] = ()
    valid: Callable[[Any], bool] | None = None
    wanted: str = ""
    more_help: str = ""
    parsing: dict[str, Any] = field(default_factory=dict)


def _true_or_false(value: str) -> bool | str:
    return {"true": True, "false": False}.get(value.lower(), value)


COUNT = Flag(valid=lambda value: value >= 1, wanted="1 or more")
SHARE = Flag(valid=lambda value: 0 <= value <= 1, wanted="from 0 to 1, such as 0.5")
WINDOW = Flag(valid=lambda value: value >= 8, wanted="8 or more")
DATASET = Flag(more_help=f"The corpora are {', '.join(CORPORA)}.")
PRECISION = Flag(choices=PRECISIONS)
FILES = Flag(parsing={"nargs": "+"})
REPEATED = Flag(parsing={"action": "append"})
OVERWRITE_RUN = Flag(parsing={"aliases": ["--overwrite_output_dir"]})
RESUME = Flag(parsing={"nargs": "?", "const": True, "type": _true_or_false, "metavar": "FOLDER"})
# As in `TrainingArguments`, it takes true or false. Other flags without a value can stand just before a file's name.
SWITCH = Flag(parsing={"nargs": "?", "const": True, "metavar": "true|false"})


def flag_of(parameter: inspect.Parameter) -> Flag:
    """Give a parameter's `Flag`, or an empty one."""
    return next((each for each in get_args(parameter.annotation) if isinstance(each, Flag)), Flag())


def type_of(parameter: inspect.Parameter) -> type:
    """Give the type of a parameter's value on the command line."""
    hint = parameter.annotation
    hint = get_args(hint)[0] if getattr(hint, "__metadata__", None) else hint
    return next((each for each in (hint, *get_args(hint)) if each in (bool, int, float)), str)


def groups_of(function: Callable[..., Any]) -> list[Any]:
    """Give the dataclasses whose fields are further flags, as in `**options: Annotated[Any, ReadOptions]`."""
    last = list(inspect.signature(function).parameters.values())[-1]
    return list(filter(is_dataclass, get_args(last.annotation))) if last.kind == last.VAR_KEYWORD else []


def take_group(group: type[T], options: dict[str, Any]) -> T:
    """Move a dataclass's fields out of `**options`."""
    kind: Any = group
    return group(**{own.name: options.pop(own.name) for own in fields(kind) if own.name in options})


def check_flags(function: Callable[..., Any], given: dict[str, Any]) -> None:
    """Refuse a misspelt keyword, and a value that its `Flag` rules out."""
    parameters, groups = inspect.signature(function).parameters, groups_of(function)
    known = {*parameters, *(own.name for group in groups for own in fields(group) if own.init)}
    for name, value in given.items():
        if groups and name not in known:
            raise TypeError(f"{function.__name__}() has no option {name}.{did_you_mean(name, known)}")
        flag = flag_of(parameters[name]) if name in parameters and value is not None else Flag()
        if flag.choices and value not in flag.choices:
            raise ValueError(f"--{name} cannot be {value!r}. Choose from: {', '.join(flag.choices)}.")
        if flag.valid and not flag.valid(value):
            raise ValueError(f"--{name} is {value}. Make it {flag.wanted}.")


def public(function: Callable[P, T]) -> Callable[P, T]:
    """Give a function to Python callers. The library's messages name `--flags`, and theirs get keywords."""
    parameters = inspect.signature(function).parameters
    switches = {name for name, own in parameters.items() if type_of(own) is bool} | {"skip_bad_rows"}
    switches |= {own.name for group in groups_of(function) for own in fields(group) if own.default is False}

    def keyword(match: re.Match[str]) -> str:
        name, sign, value = match.groups()
        if name is None:
            return match[0]
        is_number = bool(value and re.fullmatch(r"-?[\d.]+", value))
        if name in switches and value in ("true", "false"):
            return f"`{name}={value.title()}`"
        choices = flag_of(parameters[name]).choices if name in parameters else ()
        if value and (sign == "=" or is_number or value in choices or set(value) & set("',=")):
            return f"`{name}={value if is_number or value[0] == chr(39) else repr(value)}`"
        return f"`{name}{'=True' * (name in switches)}`{sign or ''}{value or ''}"

    def respell(message: str) -> str:
        return _FLAG.sub(keyword, message)

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        token = spelling.set(respell)
        try:
            check_flags(function, kwargs)
            with console():
                return function(*args, **kwargs)
        except (ValueError, OSError) as error:
            if len(error.args) == 1 and isinstance(error.args[0], str):
                error.args = (respell(printable(error.args[0])),)
            raise
        finally:
            spelling.reset(token)

    return call
