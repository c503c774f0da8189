"""From texts and character spans to the encoder's rows: windows of tokens, and each target's place in them."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

import torch

from .configuration_tdbert import TargetDependentConfig
from .schema import NO_LABEL, Span
from .symbols import SymbolNames

_LINK_COLUMNS = 9


@dataclass(slots=True)
class Window:
    """One row of the encoder's input.

    Attributes:
        inputs: `input_ids`, and `token_type_ids` if the tokenizer gives them.
        targets: For each target scored in this row, by its number in the text, its tokens' positions in the row.
        extent: The characters that the row covers, or `None` if it holds the whole text.
        shift: What to add to a token's number in the text, to get its position in the row.
        tagged: In extraction, the numbers of the tokens whose tags come from this row.
        labels: In training, the label id of each of `targets`.
        tags: In training for extraction, the true tags of those tokens.
        opinion_tags: In training for opinions, those tokens' true tags as opinion words.
        links: With those, the row's pairs and what is true of them, as the model's `links` without the row.
    """

    inputs: dict[str, list[int]]
    targets: dict[int, list[int]] = field(default_factory=dict)
    extent: Span | None = None
    shift: int = 0
    tagged: range = range(0)
    labels: list[int] | None = None
    tags: list[int] | None = None
    opinion_tags: list[int] | None = None
    links: list[tuple[int, ...]] | None = None

    def __len__(self) -> int:
        return len(self.inputs["input_ids"])


@dataclass(slots=True)
class EncodedText:
    """A text's rows. Each target is in exactly one of them, or in `refused` with the reason."""

    offsets: list[Span] = field(default_factory=list)
    windows: list[Window] = field(default_factory=list)
    refused: dict[int, str] = field(default_factory=dict)


@dataclass(slots=True)
class _Frame:
    """What goes around a text's tokens: the special tokens and, for the QA variants, the question."""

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

    def __init__(self, tokenizer: Any, config: TargetDependentConfig) -> None:
        if not getattr(tokenizer, "is_fast", False):
            raise ValueError("Targets are placed by character offsets, which only a fast tokenizer gives. Load one.")
        self.tokenizer = tokenizer
        self.question = config.question if config.asks_question else None
        self.limit = int(min(config.max_seq_length or tokenizer.model_max_length, tokenizer.model_max_length))
        self.step: float = getattr(config, "window_step", 0.5)
        self._plain_frame = self._frames(None)[0]
        names_symbols = getattr(config, "names_symbols", False)
        self._name_symbols = SymbolNames(self._tokenize, tokenizer.unk_token_id if names_symbols else None)
        self._spellings = {
            tokenizer.convert_tokens_to_ids(token): tokenizer.convert_tokens_to_ids(list(token))
            for token in tokenizer.all_special_tokens
            if token != tokenizer.unk_token
        }

    def encode(self, texts: Sequence[str], spans: Sequence[Sequence[Span]], cover: bool = False) -> list[EncodedText]:
        """Give each text's windows: those that its targets need and, with `cover`, one that tags each token."""
        encoded = [EncodedText() for _ in texts]
        wanted = [number for number, own in enumerate(spans) if own or cover]
        if not wanted:
            return encoded
        tokens = self._tokenize([texts[n] for n in wanted], add_special_tokens=False, return_offsets_mapping=True)
        for number, ids, offsets in zip(wanted, tokens["input_ids"], tokens["offset_mapping"], strict=True):
            own = self._name_symbols(texts[number], *self._spell_out(ids, offsets))
            encoded[number] = self._cut(texts[number], spans[number], *own, cover)
        return encoded

    def pad(self, windows: Sequence[Window]) -> dict[str, torch.Tensor]:
        """Stack windows into the model's inputs, `[rows, tokens]`, with `target_mask`, `[rows, targets, tokens]`.

        With no windows there is one row without targets, so that the loss still has a gradient.
        """
        windows = windows or [Window(self._plain_frame.around([]))]
        lengths = [len(window) for window in windows]
        width = max(lengths)
        padding = {"input_ids": self.tokenizer.pad_token_id or 0, "token_type_ids": 0}
        batch = {
            name: torch.tensor([window.inputs[name] + [padding[name]] * (width - len(window)) for window in windows])
            for name in windows[0].inputs
        }
        batch["attention_mask"] = (torch.arange(width) < torch.tensor(lengths)[:, None]).long()
        batch["target_mask"] = target_mask(windows)
        if windows[0].labels is not None:
            batch["labels"] = pad_rows([window.labels or [] for window in windows], NO_LABEL)
        for name in ("tags", "opinion_tags"):
            if getattr(windows[0], name) is not None:
                batch[name] = torch.full((len(windows), width), NO_LABEL)
                for row, window in zip(batch[name], windows, strict=True):
                    first = window.tagged.start + window.shift if window.tagged else 0
                    row[first : first + len(window.tagged)] = torch.tensor(getattr(window, name))
        if windows[0].links is not None:
            links = [(row, *link) for row, window in enumerate(windows) for link in window.links or ()]
            batch["links"] = torch.tensor(links, dtype=torch.long).view(-1, _LINK_COLUMNS)
        return batch

    def is_text(self, window: Window) -> torch.Tensor:
        """Mark the text's own tokens among the special ones, in a row that has no question."""
        frame, positions = self._plain_frame, torch.arange(len(window))
        return (positions >= len(frame.before["input_ids"])) & (positions < len(window) - len(frame.after["input_ids"]))

    def _tokenize(self, *segments: list[str], **options: Any) -> Any:
        # A "[SEP]" that somebody typed is text, not the separator.
        return self.tokenizer(
            *segments, split_special_tokens=True, truncation=False, padding=False, verbose=False, **options
        )

    def _spell_out(self, ids: list[int], beside: list[Any]) -> tuple[list[int], list[Any]]:
        """Replace control tokens in a text by their letters, repeating the value that stands `beside` each.

        XLM-R's vocabulary matches a typed "</s>" even when the tokenizer is told to treat it as text.
        """
        if self._spellings.keys().isdisjoint(ids):
            return ids, beside
        spelt = [self._spellings.get(token, [token]) for token in ids]
        return list(chain(*spelt)), [value for value, letters in zip(beside, spelt, strict=True) for _ in letters]

    def _frames(self, questions: list[str] | None) -> list[_Frame]:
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
            frames.append(_Frame(before, after, types[first]))
        return frames

    def _cut(self, text: str, spans: Sequence[Span], ids: list[int], offsets: list[Span], cover: bool) -> EncodedText:
        tokens = [tokens_of(span, text, offsets) for span in spans]
        if self.question:
            # A target's copy in the question is cut to a quarter of the window, to leave room for the target itself.
            most = self.limit // 4
            copies = [
                text[start : offsets[own[most - 1]][1] if len(own) > most else end]
                for (start, end), own in zip(spans, tokens, strict=True)
            ]
            frames = self._frames([self.question.replace("{target}", copy) for copy in copies])
        else:
            frames = [self._plain_frame] * len(spans)
        windows: dict[int, Window] = {}

        def window(key: int, first: int, frame: _Frame) -> Window:
            if key not in windows:
                room = self.limit - len(frame)
                extent = (offsets[first][0], offsets[first + room - 1][1]) if len(ids) > room else None
                shift = len(frame.before["input_ids"]) - first
                windows[key] = Window(frame.around(ids[first : first + room]), extent=extent, shift=shift)
            return windows[key]

        if cover:
            for first, tagged in _cover(len(ids), self.limit - len(self._plain_frame), self.step):
                window(first, first, self._plain_frame).tagged = tagged
        refused = {}
        for target, (own, frame) in enumerate(zip(tokens, frames, strict=True)):
            room = self.limit - len(frame)
            if not own:
                refused[target] = "the tokenizer gives the target no tokens: it is blank or invisible"
            elif own[-1] - own[0] >= room:
                refused[target] = f"the target does not fit in one window of {self.limit} tokens"
            else:
                first = _window_start(own[0], own[-1] + 1, len(ids), room, self.step)
                row = window(target if self.question else first, first, frame)
                row.targets[target] = [token + row.shift for token in own]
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
    """Share a text's tokens out among windows, each to the one in which it is most central."""
    if length <= room:
        return [(0, range(length))] if length else []
    groups = groupby(range(length), key=lambda token: _window_start(token, token + 1, length, room, share))
    return [(first, range(own[0], own[-1] + 1)) for first, tokens in groups if (own := list(tokens))]


def _window_start(first: int, stop: int, length: int, room: int, share: float) -> int:
    """Where the window of `room` tokens starts for the target at tokens `first:stop`, in a text of `length` tokens.

    Windows lie on a grid, this `share` of one apart, so that neighbouring targets share a pass while no target's window
    depends on which others were asked for. A target too long for the grid gets a window centred on itself.
    """
    if length <= room:
        return 0
    centred = (first + stop - room) // 2
    step = max(1, int(room * share))
    start = max(0, min(round(centred / step) * step, length - room))
    if start <= first and stop <= start + room:
        return start
    return max(0, min(centred, length - room))
