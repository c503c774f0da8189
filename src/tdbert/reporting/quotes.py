"""Choosing quotes by lot, and marking what they are quoted for."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from tdbert.html.page import to_json
from tdbert.modeling.schema import Prediction, span_of

from .counting import NEUTRAL
from .findings import Findings
from .mentions import NONE
from .reviews import Review
from .summary import ALL
from .tables import typical_items

MAX_PER_VERDICT, MAX_PER_GROUP, MAX_PER_REASON = 20, 3, 5
_MAX_QUOTES, _MAX_MARKS, _MAX_EXPLAINED = 15_000, 8, 3
# Of a longer review, this much is kept around each mark.
MAX_LENGTH, _CONTEXT = 2000, 300
_LEAST_SHARE_OF_TOP_EFFECT = 1 / 3
# What a mark is of. It is `[start, end, verdict, kind, reason]`.
_TARGET, _EXPLANATION, _OPINION = range(3)
_KEY = ["review", "target"]


def choose_quotes(
    findings: Findings, targets: list[int], reasons: pd.DataFrame, reviews: Iterable[Review], budget: int
) -> tuple[list[dict[str, Any]], list[str]]:
    """Draw reviews of each target and verdict, whatever their score or place in the file, up to `budget` bytes.

    Every target and verdict gets its first quote before any gets a second, and common ones then get more. A few more
    are drawn for each of `reasons` and within each group. Those are `extra`: among the rest they would favour the rare.

    Returns:
        The quotes, and their texts, each of which is there once.
    """
    summary = findings.summary
    items = pd.concat([summary.items[summary.items.target != NONE], summary.topic_items])
    drawn = _draw(findings, targets, items[[*_KEY, "reason"]].merge(reasons[["target", "reason"]].drop_duplicates()))
    marks = _marks(summary.mentions, items, drawn)
    pieces: defaultdict[tuple[int, int], list[tuple[str, list[list[int]]]]] = defaultdict(list)
    for row, (text, predictions, *_) in enumerate(reviews):
        for key, own in marks.get(row, {}).items():
            pieces[key] += _pieces(text, sorted([*own, *_explained(text, own, predictions)]))

    days = summary.reviews.date[drawn.review].dt.strftime("%Y-%m-%d").fillna("")
    quotes, texts, reached = [], dict[str, int](), 0.0
    for each, day in zip(drawn.itertuples(), days, strict=True):
        text, moved = _joined(pieces[each.review, each.target])
        quote = {"target": each.target, "verdict": each.verdict, "row": each.review + 1, "group": each.group}
        flags = ("date", day), ("doubtful", each.doubtful), ("typical", each.typical)
        quote |= {name: value for name, value in flags if value} | {"marks": moved, "text": texts.get(text, len(texts))}
        budget -= len(to_json([quote, "" if text in texts else text]).encode(errors="replace")) + len('"extra":true')
        if budget < 0:
            break
        texts.setdefault(text, len(texts))
        quotes.append(quote)
        reached = each.urgency
    everything_fits = budget >= 0 and len(quotes) < _MAX_QUOTES
    for quote, own in zip(quotes, drawn.overall, strict=False):
        if np.isinf(own) or (own > reached and not everything_fits):
            quote["extra"] = True
    return quotes, list(texts)


def _draw(findings: Findings, targets: list[int], reasons: pd.DataFrame) -> pd.DataFrame:
    """Give the reviews and targets to quote, the most needed first. A repeated text is drawn once."""
    summary = findings.summary
    drawn = summary.opinions[summary.opinions.target.isin(targets)].sample(frac=1, random_state=0)
    drawn = drawn.join(summary.reviews.text, on="review").drop_duplicates(["text", "target", "group"])
    once = drawn.drop_duplicates(["text", "target"])
    overall = _urgency(once, ["target", "verdict"], MAX_PER_VERDICT, 0).reindex(drawn.index, fill_value=np.inf)
    within = _urgency(drawn, ["group", "target", "verdict"], MAX_PER_GROUP, 1)
    given = once.reset_index().merge(reasons.drop_duplicates())
    for_reasons = (
        _urgency(given, ["target", "reason"], MAX_PER_REASON, given.target > ALL).groupby(given["index"]).min()
    )
    typical = typical_items(findings).merge(reasons[["target", "reason"]].drop_duplicates())
    is_typical = pd.MultiIndex.from_frame(drawn[_KEY]).isin(pd.MultiIndex.from_frame(typical[_KEY]))
    urgencies = [overall, within.where(drawn.group.isin(findings.largest_groups)), for_reasons]
    urgency = pd.concat(urgencies, axis=1).min(axis=1)[drawn.index].mask(is_typical, 0)
    drawn = drawn.assign(urgency=urgency, overall=overall, typical=is_typical)
    return drawn[np.isfinite(drawn.urgency)].sort_values("urgency", kind="stable").head(_MAX_QUOTES)


def _urgency(drawn: pd.DataFrame, keys: list[str], limit: int, delay: Any) -> pd.Series:
    cells = drawn.groupby(keys)
    turn = cells.cumcount()
    return ((turn + delay) / np.sqrt(cells.review.transform("size"))).where(turn < limit, np.inf)


def _marks(mentions: pd.DataFrame, items: pd.DataFrame, drawn: pd.DataFrame) -> Mapping[int, Mapping[Any, Any]]:
    """Give the marks of each row, by review and target. A mixed review shows a praise and a criticism."""
    wanted = drawn[[*_KEY, "verdict"]].rename(columns={"verdict": "whole"})
    named = pd.concat([mentions, items[(items.target < ALL) & (items.start != NONE)]]).merge(wanted)
    named = named[(named.verdict != NEUTRAL) | (named.whole == NEUTRAL)].sort_values(["row", "start"])
    named = named.drop_duplicates([*_KEY, "verdict"]).assign(kind=_TARGET, reason=NONE)
    words = items[items.wording != NONE].merge(wanted).drop_duplicates([*_KEY, "reason"]).groupby(_KEY).head(_MAX_MARKS)
    words = words.assign(start=words.words_start, end=words.words_end, kind=_OPINION)
    marks: defaultdict[int, defaultdict[tuple[int, int], list[list[int]]]] = defaultdict(lambda: defaultdict(list))
    columns = ["row", *_KEY, "start", "end", "verdict", "kind", "reason"]
    for row, review, target, *mark in pd.concat([named[columns], words[columns]]).to_numpy(int).tolist():
        marks[row][review, target].append(mark)
    return marks


def _explained(text: str, marks: list[list[int]], predictions: list[Prediction]) -> list[list[int]]:
    """Mark the strongest words of each target's explanation."""
    explained = {span_of(each): each.get("explanation") for each in predictions}
    found = []
    for start, end, verdict, *_ in marks:
        words = explained.get((start, end)) or []
        for word in words[:_MAX_EXPLAINED]:
            is_apart = all(word["end"] <= first or last <= word["start"] for first, last, *_ in marks)
            is_strong = word["effect"] >= _LEAST_SHARE_OF_TOP_EFFECT * words[0]["effect"]
            if is_apart and is_strong and text[word["start"] : word["end"]] == word["word"]:
                found.append([word["start"], word["end"], verdict, _EXPLANATION, NONE])
    return found


def _pieces(text: str, marks: list[list[int]]) -> list[tuple[str, list[list[int]]]]:
    """Give a text whole or, if it is long, the stretches around its marks, each with those that it holds."""
    if len(text) <= MAX_LENGTH:
        return [(text, marks)]
    stretches: list[tuple[int, int, list[list[int]]]] = []
    for start, end, *rest in marks:
        end = min(end, start + _CONTEXT)
        joins = stretches and start - _CONTEXT <= stretches[-1][1]
        first, stop, own = stretches.pop() if joins else (max(0, start - _CONTEXT), 0, [])
        stretches.append((first, max(stop, end + _CONTEXT), [*own, [start - first + 1, end - first + 1, *rest]]))
    return [(f"{'…' if a else ' '}{text[a:b]}{'…' * (b < len(text))}", own) for a, b, own in stretches]


def _joined(pieces: list[tuple[str, list[list[int]]]]) -> tuple[str, list[list[int]]]:
    text, marks = "", []
    for piece, own in pieces:
        text += "\n" * bool(text)
        marks += [[start + len(text), end + len(text), *rest] for start, end, *rest in own]
        text += piece
    return text, marks
