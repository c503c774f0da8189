"""The page's controls for `tdbert report`, and its messages reworded to name them in place of flags."""

import re
from collections.abc import Collection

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

# A value from the visitor's file. It is shown as it is, even if it looks like a flag or a path.
_QUOTED = r"""(?<!\w)'(?:[^'\\\n]|\\.)*'|(?<!\w)"(?:[^"\\\n]|\\.)*\""""
_SENTENCE = re.compile(rf"(?:{_QUOTED}|.)+?(?:[.?]\)?(?= [^a-z])|$) *")
_FLAG = re.compile(
    rf"{_QUOTED}|(?:\b(?P<verb>[Pp]ass|[Aa]dd|[Uu]se|[Gg]ive) )?(?<![\w-])--(?P<name>[a-z_]+)"
    r"(?:(?:=| (?=-?\d|tdbert:|[dmy]{3}\b))(?P<value>[-\w:]+(?:\.\d+)?))?"
)
# A command, an error of the operating system, or an absolute path.
_OF_THE_SERVER = re.compile(r"`(?:tdbert|hf|pip|predict)\b|\[(?:Errno|WinError)|(?<![^\s(])(?:~?/[\w.]|[A-Z]:\\)")
_PHRASES = {
    "give --text_column for each": "choose each under --text_column",
    ", which can be repeated for several": ", which takes several",
    ", or save a table with the columns `topic` and `words`": "",
}


def reword(message: str, flags: Collection[str]) -> str:
    """Give a refusal of `tdbert report` as it applies to a visitor who has controls for these flags.

    A sentence that needs any other flag, a terminal or the server's files is left out.
    """
    for phrase, replacement in _PHRASES.items():
        message = message.replace(phrase, replacement)
    lines, is_whole = [], True
    for line in message.splitlines():
        sentences = _SENTENCE.findall(line)
        kept = [sentence for sentence in sentences if _is_for_visitors(sentence, flags)]
        is_whole = is_whole and kept == sentences
        lines.append(_FLAG.sub(_name_control, "".join(kept)).strip())
    reworded = "\n".join(filter(None, lines))
    return reworded if is_whole else f"{reworded or 'The server has a problem.'} {ASK_THE_OWNER}"


def find_advice(log: str, flags: Collection[str]) -> list[str]:
    """Give, reworded, the lines of a finished report's output that suggest one of these flags."""
    lines = (line for line in log.splitlines() if _flags_in(line) and _is_for_visitors(line, flags))
    return list(dict.fromkeys(reword(line, flags) for line in lines))


def _flags_in(message: str) -> set[str]:
    return {match["name"] for match in _FLAG.finditer(message) if match["name"]}


def _is_for_visitors(sentence: str, flags: Collection[str]) -> bool:
    return _flags_in(sentence).issubset(flags) and not _OF_THE_SERVER.search(re.sub(_QUOTED, "", sentence))


def _name_control(match: re.Match[str]) -> str:
    verb, name, value = match.group("verb", "name", "value")
    if name is None:
        return match[0]
    control = f"“{LABELS[name]}” to {value}" if value else f"“{LABELS[name]}”"
    if value:
        action = "set"
    elif verb is None:
        return control
    elif name == "skip_bad_rows":
        action = "tick"
    else:
        action = "give" if verb.lower() == "give" else "use"
    if verb is None and match.string[: match.start()].endswith(("with ", "as in ")):
        return f"“{LABELS[name]}” set to {value}"
    return f"{action.title() if verb and verb.istitle() else action} {control}"
