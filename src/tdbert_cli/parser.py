"""A command's parser, made from its function's signature and docstring."""

import argparse
import copy
import inspect
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import fields, make_dataclass
from itertools import takewhile
from typing import NoReturn, get_type_hints

from docstring_parser import google
from transformers import HfArgumentParser
from transformers.hf_argparser import DataClassType, string_to_bool

from tdbert.commands.flags import FILES, REPEATED, flag_of, groups_of, type_of
from tdbert.files.quoting import did_you_mean


class _Parser(HfArgumentParser):
    def error(self, message: str) -> NoReturn:
        # Without the usage, which runs to a hundred lines for `train`.
        self.exit(2, f"{self.prog}: {message}\nSee `{self.prog} --help`.\n")


def parse(function: Callable[..., object], argv: Sequence[str]) -> dict[str, object]:
    """Return only the flags that were given, as keywords. A preset must be able to tell a value from a default."""
    docstring = google.parse(function.__doc__)
    helps = {entry.arg_name: entry.description or "" for entry in docstring.params}
    parameters = dict(inspect.signature(function).parameters)
    if groups_of(function):
        parameters.popitem()  # The groups' fields take the place of `**options`.
    groups = [_without(group, parameters) for group in groups_of(function)]
    parser = _Parser(
        groups,
        prog=f"tdbert {function.__name__}",
        description=docstring.description,
        allow_abbrev=False,
        formatter_class=argparse.HelpFormatter,
    )
    usage = [_add_flag(parser, parameter, helps.get(name, "")) for name, parameter in parameters.items()]
    parser.usage = " ".join(["%(prog)s", *filter(None, usage), "[options]"])

    group_fields = [field for group in groups for field in fields(group)]
    names = [*parameters, *(field.name for field in group_fields)]
    bare = {name for name, parameter in parameters.items() if _is_bare(parameter)}
    lists = {name for name, parameter in parameters.items() if flag_of(parameter) in (FILES, REPEATED)}
    lists |= {field.name for field in group_fields if field.metadata.get("action") == "append"}

    words = _normalise(argv, bare)
    values, unknown = parser.parse_known_args(words, argparse.Namespace(**dict.fromkeys(names)))
    if unknown:
        flag = unknown[0].partition("=")[0]
        parser.error(f"unknown argument {flag}.{did_you_mean(flag, (f'--{name}' for name in names))}")
    # Refuse a repeated flag, of which `argparse` keeps the last value. Scripts rely on that for `TrainingArguments`.
    last_wins = {field.name for group in groups if group.__name__ == "TrainingArguments" for field in fields(group)}
    single = {f"--{name}" for name in set(names) - lists - bare - last_wins}
    for flag, count in Counter(word.partition("=")[0] for word in takewhile(lambda word: word != "--", words)).items():
        if count > 1 and flag in single:
            parser.error(f"{flag} is given {count} times, and takes one value. Keep one.")
    keywords = {name: value for name, value in vars(values).items() if value is not None}
    return {name: value[0] if name in lists and len(value) == 1 else value for name, value in keywords.items()}


def _is_bare(parameter: inspect.Parameter) -> bool:
    """Whether the flag never takes a value, so that it can stand just before a file's name."""
    return type_of(parameter) is bool and flag_of(parameter).nargs is None


def _add_flag(parser: argparse.ArgumentParser, parameter: inspect.Parameter, description: str) -> str:
    """Add a parameter's flag, and give its part of the usage line, or "" if it has none."""
    name, flag, kind = parameter.name, flag_of(parameter), type_of(parameter)
    description = f"{description} {flag.more_help}".replace("%", "%%")
    if isinstance(parameter.default, str | int) and parameter.default is not False:
        description += f" (default: {parameter.default})"
    is_required = parameter.default is parameter.empty
    if _is_bare(parameter):
        parser.add_argument(f"--{name}", action="store_true", help=description)
        return ""
    if parameter.kind != parameter.KEYWORD_ONLY and name != "output_dir":
        parser.add_argument(name, metavar=name.upper(), nargs=flag.nargs if is_required else "?", help=description)
        return name.upper() if is_required else f"[{name.upper()}]"
    parser.add_argument(
        f"--{name}",
        action="append" if flag.repeats else "store",
        nargs=flag.nargs,
        const=True if flag.nargs == "?" else None,
        type=flag.convert or (string_to_bool if kind is bool else kind),
        choices=list(flag.choices) or None,
        required=is_required,
        metavar=flag.metavar,
        help=description,
    )
    return f"--{name} {name.upper()}" if is_required else ""


def _without(group: type, taken: Collection[str]) -> DataClassType:
    """Copy a dataclass without the fields that are flags already. Its name becomes a section title in `--help`."""
    hints = get_type_hints(group)
    kept = [field for field in fields(group) if field.init and field.name not in taken]
    copies = [(field.name, hints[field.name], copy.copy(field)) for field in kept]
    return DataClassType(make_dataclass(group.__name__, copies, namespace={"_argument_group_name": group.__name__}))


def _normalise(argv: Sequence[str], bare: Collection[str]) -> list[str]:
    """Read hyphens in a flag's name as underscores, and the second word of `--labels -1=bad,1=good` as a value."""
    words: list[str] = []
    for word in argv:
        awaits_value = bool(words) and re.fullmatch(r"--\w+", words[-1]) and words[-1][2:] not in bare
        if "--" in words:
            words.append(word)
        elif awaits_value and re.match(r"-\.?\d", word):
            words[-1] += f"={word}"
        else:
            words.append(re.sub(r"(?<=^--)[\w-]+(?==|$)", lambda name: name[0].replace("-", "_"), word))
    return words
