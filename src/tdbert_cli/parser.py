"""A command's parser, made from its function's signature and docstring."""

import argparse
import copy
import inspect
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import fields, make_dataclass
from itertools import takewhile
from typing import Any, NoReturn, get_type_hints

from transformers import HfArgumentParser, TrainingArguments
from transformers.hf_argparser import string_to_bool

from tdbert.commands.flags import FILES, flag_of, groups_of, type_of
from tdbert.files.quoting import did_you_mean


class _Parser(HfArgumentParser):
    def error(self, message: str) -> NoReturn:
        # Without the usage, which runs to a hundred lines for `train`.
        self.exit(2, f"{self.prog}: {message}\nSee `{self.prog} --help`.\n")


def parse(function: Callable[..., Any], argv: Sequence[str]) -> dict[str, Any]:
    """Give the flags on a command line as keywords, and no others: a preset must tell a given value from a default."""
    description, _, rest = (inspect.getdoc(function) or "").partition("\n\nArgs:")
    helps = dict(re.findall(r"^    (\w+): (.+(?:\n        .+)*)", rest, re.MULTILINE))
    parameters = {
        name: own for name, own in inspect.signature(function).parameters.items() if own.kind != own.VAR_KEYWORD
    }
    own_flags = argparse.ArgumentParser(add_help=False)
    own_flags.add_argument("-h", "--help", action="help", help="Show this help.")
    usage = [_add_flag(own_flags, parameter, helps.get(name, "")) for name, parameter in parameters.items()]
    groups = [_without(group, parameters) for group in groups_of(function)]
    parser = _Parser(
        groups,
        prog=f"tdbert {function.__name__}",
        usage=" ".join(["%(prog)s", *filter(None, usage), "[options]"]),
        description=description,
        parents=[own_flags],
        add_help=False,
        allow_abbrev=False,
        formatter_class=argparse.HelpFormatter,
    )
    names = [*parameters, *(field.name for group in groups for field in fields(group))]
    bare = [f"--{name}" for name, own in parameters.items() if type_of(own) is bool and not flag_of(own).parsing]
    words = _normalise(argv, bare)
    given, unknown = parser.parse_known_args(words, argparse.Namespace(**dict.fromkeys(names)))
    repeatable = {own.dest for own in parser._actions if isinstance(own, argparse._AppendAction)}
    repeatable |= {name for name, own in parameters.items() if flag_of(own) is FILES}
    if unknown:
        flag = unknown[0].partition("=")[0]
        parser.error(f"unknown argument {flag}.{did_you_mean(flag, (f'--{name}' for name in names))}")
    # `argparse` would keep only the last. For `TrainingArguments`, scripts count on that.
    single = {*names} - repeatable - {field.name for field in fields(TrainingArguments) if field.name not in parameters}
    for flag, count in Counter(word.partition("=")[0] for word in takewhile("--".__ne__, words)).items():
        if count > 1 and flag.startswith("--") and flag[2:] in single and flag not in bare:
            parser.error(f"{flag} is given {count} times, and takes one value. Keep one.")
    # A flag that can be repeated, and was not, gives its one value.
    listed = {name: own[0] for name, own in vars(given).items() if name in repeatable and own and len(own) == 1}
    return {name: value for name, value in vars(given).items() if value is not None} | listed


def _add_flag(parser: argparse.ArgumentParser, parameter: inspect.Parameter, help: str) -> str:
    """Add a parameter's flag, and give its part of the usage if it is required."""
    name, flag, kind = parameter.name, flag_of(parameter), type_of(parameter)
    shows_default = isinstance(parameter.default, str | int) and parameter.default is not False
    help = f"{help} {flag.more_help} {f'(default: {parameter.default})' * shows_default}"
    options: dict[str, Any] = {"help": help.replace("%", "%%"), **flag.parsing}
    if kind is bool and not options.get("nargs"):
        options["action"] = "store_true"
    else:
        options = {"type": string_to_bool if kind is bool else kind, "choices": list(flag.choices) or None} | options
    is_required = parameter.default is parameter.empty
    if is_required and not name.startswith("output"):
        parser.add_argument(name, metavar=name.upper(), **options)
        return name.upper()
    if not is_required and parameter.kind != parameter.KEYWORD_ONLY:
        parser.add_argument(name, metavar=name.upper(), nargs="?", **options)
        return f"[{name.upper()}]"
    parser.add_argument(f"--{name}", *options.pop("aliases", ()), required=is_required, **options)
    return f"--{name} {name.upper()}" * is_required


def _without(group: Any, taken: Any) -> Any:
    """Copy a dataclass, less the fields that are flags already."""
    hints = get_type_hints(group)
    kept = [(own.name, hints[own.name], copy.copy(own)) for own in fields(group) if own.init and own.name not in taken]
    return make_dataclass(group.__name__, kept, namespace={"_argument_group_name": group.__name__})


def _normalise(argv: Sequence[str], bare: Sequence[str]) -> list[str]:
    """Take hyphens in a flag's name for underscores, and the value in `--labels -1=bad,1=good` for no flag."""
    words: list[str] = []
    for word in argv:
        if "--" in words:
            words.append(word)
        elif re.match(r"-\.?\d", word) and words and re.fullmatch(r"--\w+", words[-1]) and words[-1] not in bare:
            words[-1] += f"={word}"
        else:
            words.append(re.sub(r"(?<=^--)[\w-]+(?==|$)", lambda name: name[0].replace("-", "_"), word))
    return words
