"""A text as its writer meant it: without HTML entities and tags, and with garbled characters repaired."""

import html.entities
import re
from collections.abc import Iterator
from itertools import accumulate, pairwise

from .rewriting import Replacement, RewrittenText

try:
    import ftfy
except ImportError:  # It comes with tdbert, but a checkpoint must also run with transformers alone.
    ftfy = None  # type: ignore[assignment]

_BREAKING = "br|p|div|li|ul|ol|h[1-6]|hr|tr|td|th|table|thead|tbody|blockquote|pre|html|body|section|center"
_INLINE = "a|b|i|u|s|em|strong|span|font|img|sub|sup|small|big|code|mark|strike|del|ins|o:p"
# Only tags that HTML has, written as HTML writes them: "x <b and y> 3", "<3" and "<name>" are text. Nothing reads past
# the next "<", so the time is linear.
_ATTRIBUTES = r"""(?:\s++(?:[\w:-]++\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+'|[^\s"'<>]++)|download|nowrap))*+\s*+/?>"""
_MARKUP = re.compile(
    rf"(?P<breaking></?(?:{_BREAKING}){_ATTRIBUTES})|</?(?:{_INLINE}){_ATTRIBUTES}"
    r"|<!--[^<>]*+(?<=--)>|<!-*+\[(?:if |endif)[^<>]*+>"
    r"|(?P<surrogates>&#(5[56]\d{3}|xd[89ab][\da-f]{2});&#(5[67]\d{3}|xd[c-f][\da-f]{2});)"
    r"|<(?P<hidden>script|style)\b[^<>]*+>[^<]*+</(?P=hidden)>"
    r"|&(?:amp;)*(?P<entity>#\d{1,7}|#x[\da-f]{1,6}|[a-z][a-z\d]{1,31});",
    re.IGNORECASE | re.ASCII,
)
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")


class SeenText(RewrittenText):
    """`text` is what a browser shows of `stored`, with a line break for each tag that makes one, and no mojibake."""

    def __init__(self, stored: str) -> None:
        super().__init__(stored, find_markup, find_mojibake)


def find_markup(text: str) -> Iterator[Replacement]:
    """Find the HTML tags and entities, each with what a browser shows for it."""
    for match in _MARKUP.finditer(text) if "&" in text or "<" in text else ():
        shown = _character(match) if match["entity"] or match["surrogates"] else "\n" if match["breaking"] else ""
        if shown != match[0]:
            yield Replacement(*match.span(), shown)


def find_mojibake(text: str, offset: int = 0) -> Iterator[Replacement]:
    """Find the characters that were saved in one encoding and opened in another, as in "donâ€™t"."""
    if ftfy is None or text.isascii():
        return
    # ftfy gives no offsets. Where it leaves the ASCII alone, the other characters can be paired run by run.
    fixed = ftfy.fix_encoding(text, restore_byte_a0=False, replace_lossy_sequences=False)
    if fixed == text:
        return
    if _NOT_ASCII.split(fixed) != _NOT_ASCII.split(text):  # ftfy read a space as a lost byte: go word by word.
        for word in re.finditer("[^ ]+", text) if " " in text else ():
            yield from find_mojibake(word[0], word.start())
        return
    for run, repaired in zip(_NOT_ASCII.finditer(text), _NOT_ASCII.findall(fixed), strict=True):
        start, end = offset + run.start(), offset + run.end()
        # A character that was garbled only once became one character for each of its UTF-8 bytes.
        edges = list(accumulate((len(letter.encode(errors="replace")) for letter in repaired), initial=start))
        if edges[-1] == end:
            yield from (Replacement(*span, letter) for span, letter in zip(pairwise(edges), repaired, strict=True))
        elif repaired != run[0]:
            yield Replacement(start, end, repaired)


def _character(match: re.Match[str]) -> str:
    """Read an entity, also one that was escaped again. `unescape` alone would take "&copyright;" for "©right;"."""
    if match["surrogates"]:  # An emoji as a UTF-16 pair, as JavaScript stores it.
        units = (int(code[1:], 16) if code[0] in "xX" else int(code) for code in re.findall(r"#(\w+)", match[0]))
        return "".join(map(chr, units)).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    name = match["entity"]
    if name[0] == "#" or f"{name};" in html.entities.html5:
        return html.unescape(f"&{name};")
    return f"&{name};"
