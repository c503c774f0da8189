"""A text as a person sees it, without its HTML entities and tags, and the way back to the stored text's offsets."""

import html.entities
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from .schema import Span

_BREAKING = "br|p|div|li|ul|ol|h[1-6]|hr|tr|td|th|table|thead|tbody|blockquote|pre|html|body|section|center"
_INLINE = "a|b|i|u|s|em|strong|span|font|img|sub|sup|small|big|code|mark|strike|del|ins|o:p"
# Only tags that HTML has, written as HTML writes them: "x <b and y> 3", "<3" and "<name>" are text. Nothing reads past
# the next "<", so the time is linear.
_ATTRIBUTES = r"""(?:\s++(?:[\w:-]++\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+'|[^\s"'<>]++)|download|nowrap))*+\s*+/?>"""
_MARKUP = re.compile(
    rf"(?P<breaking></?(?:{_BREAKING}){_ATTRIBUTES})|</?(?:{_INLINE}){_ATTRIBUTES}"
    r"|<!--[^<>]*+(?<=--)>|<!-*+\[(?:if |endif)[^<>]*+>"
    r"|(?P<halves>&#(5[56]\d{3}|xd[89ab][\da-f]{2});&#(5[67]\d{3}|xd[c-f][\da-f]{2});)"
    r"|<(?P<hidden>script|style)\b[^<>]*+>[^<]*+</(?P=hidden)>"
    r"|&(?:amp;)*(?P<entity>#\d{1,7}|#x[\da-f]{1,6}|[a-z][a-z\d]{1,31});",
    re.IGNORECASE | re.ASCII,
)
# The fields that hold the words of their span.
_WORDS = ("target", "text", "word")


class SeenText:
    """`text` is what a browser shows of `stored`, with a line break for each tag that makes one."""

    def __init__(self, stored: str) -> None:
        self.stored = stored
        # Where each piece of markup starts and ends, in each of the two texts.
        self._stored: tuple[list[int], list[int]] = [], []
        self._seen: tuple[list[int], list[int]] = [], []
        pieces, position, length = [], 0, 0
        for match in _MARKUP.finditer(stored) if "&" in stored or "<" in stored else ():
            shown = _character(match) if match["entity"] or match["halves"] else "\n" * bool(match["breaking"])
            if shown == match[0]:
                continue
            length += match.start() - position
            for edges, span in ((self._stored, match.span()), (self._seen, (length, length + len(shown)))):
                edges[0].append(span[0])
                edges[1].append(span[1])
            pieces += [stored[position : match.start()], shown]
            position, length = match.end(), length + len(shown)
        self.has_markup = bool(pieces)
        self.text = "".join([*pieces, stored[position:]]) if pieces else stored

    def to_stored(self, start: int, end: int) -> Span:
        """Give a span's offsets in the stored text. They take in whole entities, and no tag at either edge."""
        return _moved(start, end, self._seen, self._stored)

    def to_seen(self, start: int, end: int) -> Span:
        """Give a stored span's offsets in `text`. One that lies within a tag comes out empty."""
        return _moved(start, end, self._stored, self._seen)

    def restore(self, value: Any) -> Any:
        """Copy predictions that were made on `text`, with the offsets and words of the stored text."""
        return _respan(value, self.to_stored, self.stored)

    def reveal(self, value: Any) -> Any:
        """Copy targets or predictions of the stored text, with the offsets and words of `text`."""
        return _respan(value, self.to_seen, self.text)


@lru_cache(maxsize=1)  # A text's targets are looked up one after another.
def see(stored: str) -> SeenText:
    """Give a text as it is seen."""
    return SeenText(stored)


def _character(match: re.Match[str]) -> str:
    """Read an entity, also one that was escaped again. `unescape` alone would take "&copyright;" for "©right;"."""
    if match["halves"]:  # An emoji, as JavaScript stores it.
        units = (int(f"0{own}", 16) if own[0] in "xX" else int(own) for own in re.findall(r"#(\w+)", match[0]))
        return "".join(map(chr, units)).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    name = match["entity"]
    if name[0] == "#" or f"{name};" in html.entities.html5:
        return html.unescape(f"&{name};")
    return f"&{name};"


def _moved(start: int, end: int, ours: tuple[list[int], list[int]], theirs: tuple[list[int], list[int]]) -> Span:
    def after(piece: int, offset: int) -> int:
        return offset if piece < 0 else theirs[1][piece] + offset - ours[1][piece]

    first, last = bisect_right(ours[0], start) - 1, bisect_left(ours[0], end) - 1
    return (
        theirs[0][first] if first >= 0 and start < ours[1][first] else after(first, start),
        theirs[1][last] if last >= 0 and end < ours[1][last] else after(last, end),
    )


def _respan(value: Any, move: Callable[[int, int], Span], text: str) -> Any:
    if isinstance(value, list):
        return [_respan(item, move, text) for item in value]
    if not isinstance(value, dict):
        return value
    moved = {key: _respan(item, move, text) for key, item in value.items()}
    if value.get("start") is not None and value.get("end") is not None:
        start, end = move(int(value["start"]), int(value["end"]))
        moved |= {"start": start, "end": end} | {key: text[start:end] for key in _WORDS if value.get(key) is not None}
    return moved


class SeenTexts(list[tuple[str, Any]]):
    """A block of a pipeline's inputs, as they are seen."""

    def __init__(self, block: list[tuple[str, Any]]) -> None:
        self.source, self._texts = block, [SeenText(text) for text, _ in block]
        super().__init__(
            (seen.text, given and seen.reveal(given)) if seen.has_markup else (seen.text, given)
            for seen, (_, given) in zip(self._texts, block, strict=True)
        )

    def join(self, results: list[Any]) -> Iterator[list[Any]]:
        """Give the predictions of the stored texts. A target that was given keeps the very offsets that it had."""
        for seen, (_, given), found in zip(self._texts, self.source, results, strict=True):
            if seen.has_markup:
                found = seen.restore(found)
                for item, own in zip(found, given or (), strict=False):
                    item.update({key: own[key] for key in ("target", "start", "end")})
            yield found
