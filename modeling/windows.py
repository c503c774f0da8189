"""From texts and character spans to the encoder's rows: windows of tokens, and each target's place in them."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from typing import TypeVar

import torch
from transformers import BatchEncoding, PreTrainedTokenizerBase

from .configuration_tdbert import TargetDependentConfig
from .predictions import Span
from .spans import is_symbol

Value = TypeVar("Value")


@dataclass(slots=True)
class Window:
    """One row of the encoder's input.

    Attributes:
        inputs: `input_ids`, and `token_type_ids` if the tokenizer gives them.
        targets: For each target scored in this row, by its number in the text, its tokens' positions in the row.
        extent: The characters that the row covers, or `None` if it holds the whole text.
        shift: What to add to a token's number in the text, to get its position in the row.
        tagged: In extraction, the numbers of the tokens whose tags come from this row.
        heading_length: How many of the row's last tokens are there for a heading.
    """

    inputs: dict[str, list[int]]
    targets: dict[int, list[int]] = field(default_factory=dict)
    extent: Span | None = None
    shift: int = 0
    tagged: range = range(0)
    heading_length: int = field(default=0, kw_only=True)

    def __len__(self) -> int:
        return len(self.inputs["input_ids"])


@dataclass(slots=True)
class EncodedText:
    """A text's rows. Each target is in exactly one of them, or in `refused` with the reason."""

    offsets: list[Span] = field(default_factory=list)
    windows: list[Window] = field(default_factory=list)
    refused: dict[int, str] = field(default_factory=dict)


@dataclass(slots=True)
class Frame:
    """What goes around a text's tokens: the special tokens and, after it, a QA variant's question or a heading."""

    before: dict[str, list[int]]
    after: dict[str, list[int]]
    type_id: int

    def __len__(self) -> int:
        return len(self.before["input_ids"]) + len(self.after["input_ids"])

    def around(self, ids: list[int]) -> dict[str, list[int]]:
        middle = {"input_ids": ids, "token_type_ids": [self.type_id] * len(ids)}
        return {name: before + middle[name] + self.after[name] for name, before in self.before.items()}


class WindowEncoder:
    """Tokenises each text once, and cuts out the windows that its targets need."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase, config: TargetDependentConfig) -> None:
        if not getattr(tokenizer, "is_fast", False):
            raise ValueError("Targets are placed by character offsets, which only a fast tokenizer gives. Load one.")
        self.tokenizer, self.step = tokenizer, config.window_step
        self.question = config.question if config.asks_question else None
        self.limit = int(min(config.max_seq_length or tokenizer.model_max_length, tokenizer.model_max_length))
        self.plain_frame, self.reads_headings = self._frames(None)[0], config.headings
        self._unknown = tokenizer.unk_token_id if config.names_symbols else None
        self._symbol_ids: dict[str, list[int]] = {}
        special = set(tokenizer.all_special_tokens) - {tokenizer.unk_token}
        id_of: Callable = tokenizer.convert_tokens_to_ids
        self._spellings = {id_of(token): id_of(list(token)) for token in special}

    def encode(
        self,
        texts: Sequence[str],
        spans: Sequence[Sequence[Span]],
        cover: bool = False,
        headings: Sequence[str | None] = (),
    ) -> list[EncodedText]:
        """Return each text's windows: those that its targets need and, with `cover`, one that tags each token."""
        encoded = [EncodedText() for _ in texts]
        wanted = [number for number, targets in enumerate(spans) if targets or cover]
        frames = {heading: self._heading_frame(heading) for heading in set(headings) if heading and self.reads_headings}
        for number, (ids, offsets) in zip(wanted, self._tokens([texts[number] for number in wanted]), strict=True):
            ids, offsets = self._name_symbols(texts[number], *self._spell_out(ids, offsets))
            frame = frames.get(headings[number] or "", self.plain_frame) if frames else self.plain_frame
            encoded[number] = self._cut(texts[number], spans[number], ids, offsets, cover, frame)
        return encoded

    def pad(self, windows: Sequence[Window]) -> dict[str, torch.Tensor]:
        """Stack windows into the model's inputs, `[rows, tokens]`, with `target_mask`, `[rows, targets, tokens]`."""
        padding = {"input_ids": self.tokenizer.pad_token_id or 0, "token_type_ids": 0}
        batch = {name: pad_rows([row.inputs[name] for row in windows], padding[name]) for name in windows[0].inputs}
        lengths = torch.tensor([len(window) for window in windows])
        batch["attention_mask"] = (torch.arange(batch["input_ids"].shape[1]) < lengths[:, None]).long()
        return batch | {"target_mask": target_mask(windows)}

    def _tokenize(self, texts: list[str], questions: list[str] | None = None, **options: bool) -> BatchEncoding:
        # A "[SEP]" that somebody typed is text, not the separator.
        return self.tokenizer(texts, questions, split_special_tokens=True, verbose=False, **options)

    def _tokens(self, texts: list[str]) -> Iterator[tuple[list[int], list[Span]]]:
        if texts:
            tokens = self._tokenize(texts, add_special_tokens=False, return_offsets_mapping=True)
            yield from zip(tokens["input_ids"], tokens["offset_mapping"], strict=True)

    def _spell_out(self, ids: list[int], aligned: list[Value]) -> tuple[list[int], list[Value]]:
        """Replace control tokens in a text by their letters, repeating each token's value in `aligned`.

        XLM-R's vocabulary matches a typed "</s>" even when the tokenizer is told to treat it as text.
        """
        if self._spellings.keys().isdisjoint(ids):
            return ids, aligned
        spelt = [self._spellings.get(token, [token]) for token in ids]
        repeated = [value for value, letters in zip(aligned, spelt, strict=True) for _ in letters]
        return [letter for letters in spelt for letter in letters], repeated

    def _name_symbols(self, text: str, ids: list[int], offsets: list[Span]) -> tuple[list[int], list[Span]]:
        """Read emoji that the vocabulary lacks by their Unicode names. As `[UNK]`, happy and angry are the same."""
        if self._unknown is None or self._unknown not in ids:
            return ids, offsets
        tokens: list[tuple[int, Span]] = []
        for token, (start, end) in zip(ids, offsets, strict=True):
            has_symbol = token == self._unknown and any(map(is_symbol, text[start:end]))
            tokens += self._read_symbols(text, start, end) if has_symbol else [(token, (start, end))]
        return [token for token, _ in tokens], [span for _, span in tokens]

    def _read_symbols(self, text: str, start: int, end: int) -> Iterator[tuple[int, Span]]:
        """Tokenise an `[UNK]` again: each symbol as its name, and any word that was joined to a symbol as itself."""
        for are_symbols, characters in groupby(text[start:end], key=is_symbol):
            # A skin tone is not a symbol, and says nothing.
            run = "".join(" " if unicodedata.category(character) == "Sk" else character for character in characters)
            if are_symbols:
                for offset, symbol in enumerate(run, start):
                    if symbol not in self._symbol_ids:
                        self._symbol_ids[symbol], _ = next(self._tokens([unicodedata.name(symbol, "").lower()]))
                    yield from ((token, (offset, offset + 1)) for token in self._symbol_ids[symbol])
            else:
                ids, offsets = next(self._tokens([run]))
                yield from zip(ids, [(start + first, start + last) for first, last in offsets], strict=True)
            start += len(run)

    def _heading_frame(self, heading: str) -> Frame:
        """A heading is cut to a quarter of the window, to leave room for the text."""
        _, offsets = self._spell_out(*next(self._tokens([heading])))
        kept = offsets[: self.limit // 4]
        return self._frames([heading[: kept[-1][1]]])[0] if kept else self.plain_frame

    def _frames(self, questions: list[str] | None) -> list[Frame]:
        """Let the tokenizer lay out a one-letter text, alone or with each question, and keep what surrounds it."""
        tokens = self._tokenize(["a"] * len(questions), questions) if questions else self._tokenize(["a"])
        names = [name for name in ("input_ids", "token_type_ids") if name in tokens]
        frames = []
        for row, ids in enumerate(tokens["input_ids"]):
            segments = tokens.sequence_ids(row)
            types = tokens["token_type_ids"][row] if "token_type_ids" in names else [0] * len(ids)
            if questions:
                question = slice(segments.index(1), segments.index(1) + segments.count(1))
                ids[question], types[question] = self._spell_out(ids[question], types[question])
            first, stop = segments.index(0), segments.index(0) + segments.count(0)
            values = {"input_ids": ids, "token_type_ids": types}
            before, after = ({name: values[name][part] for name in names} for part in (slice(first), slice(stop, None)))
            frames.append(Frame(before, after, types[first]))
        return frames

    def _cut(
        self, text: str, spans: Sequence[Span], ids: list[int], offsets: list[Span], cover: bool, text_frame: Frame
    ) -> EncodedText:
        target_tokens = [tokens_of(span, text, offsets) for span in spans]
        frames = [text_frame] * len(spans)
        if self.question:
            # A target's copy in the question is cut to a quarter of the window, to leave room for the target itself.
            max_tokens = self.limit // 4
            copies = [
                text[start : offsets[tokens[max_tokens - 1]][1] if len(tokens) > max_tokens else end]
                for (start, end), tokens in zip(spans, target_tokens, strict=True)
            ]
            frames = self._frames([self.question.replace("{target}", copy) for copy in copies])
        windows: dict[int, Window] = {}

        def window(key: int, first: int, frame: Frame) -> Window:
            if key not in windows:
                room = self.limit - len(frame)
                extent = (offsets[first][0], offsets[first + room - 1][1]) if len(ids) > room else None
                shift = len(frame.before["input_ids"]) - first
                windows[key] = Window(frame.around(ids[first : first + room]), extent=extent, shift=shift)
                windows[key].heading_length = len(text_frame) - len(self.plain_frame)
            return windows[key]

        if cover:
            for first, tagged in _cover(len(ids), self.limit - len(text_frame), self.step):
                window(first, first, text_frame).tagged = tagged
        refused = {}
        for target, (tokens, frame) in enumerate(zip(target_tokens, frames, strict=True)):
            room = self.limit - len(frame)
            if not tokens:
                refused[target] = "the tokenizer gives the target no tokens: it is blank or invisible"
            elif tokens[-1] - tokens[0] >= room:
                refused[target] = f"the target does not fit in one window of {self.limit} tokens"
            else:
                first = _window_start(tokens[0], tokens[-1] + 1, len(ids), room, self.step)
                row = window(target if self.question else first, first, frame)
                row.targets[target] = [token + row.shift for token in tokens]
        return EncodedText(offsets, list(windows.values()), refused)


def token_range(span: Span, offsets: list[Span]) -> tuple[int, int]:
    """The first token that overlaps the span, and one past the last."""
    return bisect_right(offsets, span[0], key=itemgetter(1)), bisect_left(offsets, span[1], key=itemgetter(0))


def tokens_of(span: Span, text: str, offsets: list[Span]) -> list[int]:
    """The tokens that share a visible character with the span.

    Equal starts would not do: ModernBERT's tokens include the space before them, and an emoji is several tokens
    over one character.
    """
    start, end = span
    overlapping = range(*token_range(span, offsets))
    return [token for token in overlapping if text[max(start, offsets[token][0]) : min(end, offsets[token][1])].strip()]


def pad_rows(rows: Sequence[list[int]], value: int) -> torch.Tensor:
    """Stack lists of different lengths into a tensor at least one column wide."""
    width = max(1, *map(len, rows))
    return torch.tensor([row + [value] * (width - len(row)) for row in rows])


def target_mask(windows: Sequence[Window]) -> torch.Tensor:
    """Mark each target's tokens, shape `[rows, targets, tokens]`, with room for one target at least."""
    width = max(map(len, windows))
    slots = max(1, *(len(window.targets) for window in windows))
    marked = [
        (row * slots + slot) * width + position
        for row, window in enumerate(windows)
        for slot, positions in enumerate(window.targets.values())
        for position in positions
    ]
    mask = torch.zeros(len(windows), slots, width, dtype=torch.bool)
    mask.view(-1)[marked] = True
    return mask


def _cover(length: int, room: int, share: float) -> list[tuple[int, range]]:
    """Assign each token to the window in which it is most central. Give each window's start and its tokens."""
    if length <= room:
        return [(0, range(length))] if length else []
    groups = groupby(range(length), key=lambda token: _window_start(token, token + 1, length, room, share))
    assigned = [(first, list(tokens)) for first, tokens in groups]
    return [(first, range(tokens[0], tokens[-1] + 1)) for first, tokens in assigned]


def _window_start(first: int, stop: int, length: int, room: int, share: float) -> int:
    """Where the window of `room` tokens starts for the target at tokens `first:stop`, in a text of `length` tokens.

    Windows lie on a grid, `share * room` tokens apart, so that neighbouring targets need one pass while no target's
    window depends on which others were asked for. A target too long for the grid gets a window centred on itself.
    """
    centred = (first + stop - room) // 2
    step = max(1, int(room * share))
    start = max(0, min(round(centred / step) * step, length - room))
    if start <= first and stop <= start + room:
        return start
    return max(0, min(centred, length - room))
