"""Choosing quotes by lot, and cutting them out of their reviews."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from tdbert.html.page import to_json
from tdbert.modeling.schema import Prediction, span_of

from .counting import NEUTRAL
from .summary import Summary

MAX_PER_VERDICT = 20
MAX_PER_GROUP = 3
_MAX_QUOTES = 15_000
_CONTEXT = 120
_MAX_REASONS = 3
_LEAST_SHARE_OF_TOP_EFFECT = 1 / 3


def choose_quotes(
    summary: Summary, targets: list[int], groups: list[int], texts: Iterable[tuple[Any, list[Prediction]]], budget: int
) -> list[dict[str, Any]]:
    """Draw reviews of each target and verdict, whatever their score or place in the file, up to `budget` bytes.

    Every target and verdict gets its first quote before any gets a second, and common ones then get more. A few more
    are drawn within each of `groups`. Those are marked `extra`, because among the rest they would favour small groups.
    """
    drawn = summary.opinions[summary.opinions.target.isin(targets)].sample(frac=1, random_state=0)
    overall = _urgency(drawn, ["target", "verdict"], MAX_PER_VERDICT, 0)
    within = _urgency(drawn, ["group", "target", "verdict"], MAX_PER_GROUP, 1).where(drawn.group.isin(groups), np.inf)
    drawn = drawn.assign(urgency=np.minimum(overall, within), overall=overall)
    drawn = drawn[np.isfinite(drawn.urgency)].sort_values("urgency", kind="stable").head(_MAX_QUOTES)

    # A mixed review shows its first praise and its first criticism.
    mentions = summary.mentions.merge(
        drawn[["review", "target", "verdict"]], on=["review", "target"], suffixes=("", "s")
    )
    mentions = mentions[(mentions.verdict != NEUTRAL) | (mentions.verdicts == NEUTRAL)]
    mentions = mentions.sort_values(["row", "start"]).drop_duplicates(["review", "target", "verdict"])
    spans: defaultdict[int, defaultdict[tuple[int, int], list[list[int]]]] = defaultdict(lambda: defaultdict(list))
    for row, review, target, *span in mentions[["row", "review", "target", "start", "end", "verdict"]].values.tolist():
        spans[row][review, target].append(span)
    parts: defaultdict[tuple[int, int], list[Any]] = defaultdict(list)
    for row, (text, predictions) in enumerate(texts):
        for key, own in spans.get(row, {}).items():
            marked = sorted([*own, *_reasons(str(text), own, predictions)])
            parts[key] += [" "] * bool(parts[key]) + excerpt(str(text), marked)

    days = summary.reviews.date[drawn.review].dt.strftime("%Y-%m-%d").fillna("")
    quotes, reached = [], 0.0
    for each, day in zip(drawn.itertuples(), days, strict=True):
        quote = {"target": each.target, "verdict": each.verdict, "row": each.review + 1, "group": each.group}
        quote |= {name: value for name, value in (("date", day), ("doubtful", each.doubtful)) if value}
        quote["parts"] = parts[each.review, each.target]
        budget -= len(to_json(quote).encode(errors="replace")) + len(',"extra":true,')
        if budget < 0:
            break
        quotes.append(quote)
        reached = each.urgency
    everything_fits = budget >= 0 and len(quotes) < _MAX_QUOTES
    for quote, own in zip(quotes, drawn.overall, strict=False):
        if np.isinf(own) or (own > reached and not everything_fits):
            quote["extra"] = True
    return quotes


def _reasons(text: str, spans: list[list[int]], predictions: list[Prediction]) -> list[list[int]]:
    """Give the strongest words of each span's explanation, as `[start, end, verdict, 1]`."""
    explained = {span_of(each): each.get("explanation") for each in predictions}
    reasons = []
    for start, end, verdict in spans:
        words = explained[start, end] or []
        for word in words[:_MAX_REASONS]:
            is_apart = all(word["end"] <= first or last <= word["start"] for first, last, _ in spans)
            is_strong = word["effect"] >= _LEAST_SHARE_OF_TOP_EFFECT * words[0]["effect"]
            if is_apart and is_strong and text[word["start"] : word["end"]] == word["word"]:
                reasons.append([word["start"], word["end"], verdict, 1])
    return reasons


def excerpt(text: str, spans: list[list[int]]) -> list[Any]:
    """Cut out some spans, each `[start, end, *kind]`, with their context: as strings, and `[words, *kind]` lists.

    The page gets pieces, not offsets, because JavaScript counts an emoji as two characters.
    """
    parts: list[Any] = []
    position = 0
    for start, end, *kind in spans:
        if start < position:
            continue
        gap = text[position:start]
        if len(gap) > _CONTEXT * (2 if parts else 1):
            gap = f"{_head(gap) if parts else ''} … {_head(gap[::-1])[::-1]}"
        words = text[start:end]
        parts += [gap, [words if len(words) <= _CONTEXT else f"{_head(words)} …", *kind]]
        position = end
    rest = text[position:]
    return [*parts, rest if len(rest) <= _CONTEXT else f"{_head(rest)} …"]


def _head(text: str) -> str:
    """Give the first words. In a script without spaces, cut anywhere."""
    space = text.rfind(" ", _CONTEXT // 2, _CONTEXT + 1)
    return text[: space if space > 0 else _CONTEXT]


def _urgency(drawn: pd.DataFrame, keys: list[str], limit: int, delay: int) -> pd.Series:
    cells = drawn.groupby(keys)
    turn = cells.cumcount()
    return ((turn + delay) / np.sqrt(cells.review.transform("size"))).where(turn < limit, np.inf)
