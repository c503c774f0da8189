"""Data augmentation that keeps the labels valid: other headings, and run-on texts with no punctuation."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from tdbert.modeling.schema import Record, all_targets

from .mixture import detokenise
from .records import join_records

_HEADINGS = {
    "positive": (
        *("Pros", "Likes", "Positives", "Strengths", "Advantages", "The good", "Liked", "Best thing", "Highlights"),
        *("What did you like?", "What do you like most about it?", "What works well?", "What was good?"),
        *("What did you enjoy?", "positive review", "Things we do well", "What should we keep?", "Plus points"),
    ),
    "negative": (
        *("Cons", "Dislikes", "Negatives", "Weaknesses", "Disadvantages", "The bad", "Disliked", "Worst thing"),
        *("What did you dislike?", "What do you like least about it?", "What does not work well?", "What was bad?"),
        *("What problems did you have?", "negative review", "Drawbacks", "What frustrates you?", "Minus points"),
    ),
    "request": (
        *("What could be better?", "How can we improve?", "Suggestions", "What one thing would you change?"),
        *("Improvements", "What should we do differently?", "Areas for improvement", "Your ideas for us"),
    ),
    "open": (
        *("Anything else?", "Additional comments", "Why did you give this rating?", "Tell us about your experience"),
        *("Your opinion", "Notes", "Remarks", "Details", "Customer review", "Please explain", "Reason for score"),
        *("How was it?", "Narrative", "Post", "Overall impression", "Is there more that you want to tell us?"),
    ),
}
_SOURCE_HEADINGS = {"Pros": "positive", "Cons": "negative"}
_SHARE_GIVEN_A_HEADING = 0.2
_SHARE_AS_RUN_ONS = 0.15
_SHARE_UNDER_OPPOSITE_HEADING = 0.25
_SHORT_TEXT = 90  # Characters.
_PUNCTUATION = re.compile(r"[.,;!](?=[.,;!]*(?:\s|$))")


def with_variations(records: Sequence[Record], rng: random.Random) -> list[Record]:
    """Return the records, followed by run-on copies of some, and by copies whose heading contradicts their labels.

    Some of the records and run-ons get a new or reworded heading.
    """
    with_several_opinions = [record for record in records if len(_opinions(record)) > 1]
    sampled = rng.sample(with_several_opinions, round(_SHARE_AS_RUN_ONS * len(with_several_opinions)))
    run_ons = filter(None, map(as_run_on, [*sampled, *_joined_in_threes(records, rng)]))
    varied = [_with_other_heading(record, rng) for record in (*records, *run_ons)]
    return [*varied, *_under_opposite_headings(records, rng)]


def as_run_on(record: Record) -> Record | None:
    """Lowercase a text, and remove the punctuation between its words.

    Give `None` if that would break a span: lowercasing changes the length, or a span was only punctuation.
    """
    run_on = detokenise(record, _PUNCTUATION)
    lowered, targets = run_on["text"].lower(), all_targets(run_on)
    spans = [span for span in (*targets, *_opinions(run_on)) if span["start"] is not None]
    spans_survive = len(lowered) == len(run_on["text"]) and all(lowered[s["start"] : s["end"]].strip() for s in spans)
    return run_on | {"text": lowered} if spans_survive else None


def _joined_in_threes(records: Sequence[Record], rng: random.Random) -> Iterator[Record]:
    """Join short texts with the same domain and heading, so that a run-on can go from praise to a complaint."""
    short = [record for record in records if len(record["text"]) < _SHORT_TEXT]
    waiting = defaultdict(list)
    for record in rng.sample(short, round(2 * _SHARE_AS_RUN_ONS * len(short))):
        key = record.get("domain"), record.get("heading")
        waiting[key].append(record)
        if len(waiting[key]) == 3:
            yield join_records(waiting.pop(key))


def _with_other_heading(record: Record, rng: random.Random) -> Record:
    """Reword "Pros" and "Cons". A text without a heading may get one that is neutral or agrees with its labels."""
    if heading := record.get("heading"):
        tone = _SOURCE_HEADINGS.get(heading)
        return record | {"heading": rng.choice(_HEADINGS[tone])} if tone else record
    if rng.random() >= _SHARE_GIVEN_A_HEADING:
        return record
    tones = ["open"]
    labels = _heading_independent_labels(record)
    if "negative" in labels:
        tones += ["negative", "request"]
    elif "positive" in labels:
        tones.append("positive")
    return record | {"heading": rng.choice(_HEADINGS[rng.choice(tones)])}


def _under_opposite_headings(records: Sequence[Record], rng: random.Random) -> Iterator[Record]:
    """Copy short complaints under "Pros" and the like, and short praise under "Cons".

    If every answer agreed with its heading, a model would read the heading alone, and call "Rude staff" praise.
    """
    for record in records:
        labels = _heading_independent_labels(record)
        is_one_sided = labels in ({"negative"}, {"positive"}) and not record.get("heading")
        if is_one_sided and len(record["text"]) < _SHORT_TEXT and rng.random() < _SHARE_UNDER_OPPOSITE_HEADING:
            yield record | {"heading": rng.choice(_HEADINGS["positive" if "negative" in labels else "negative"])}


def _heading_independent_labels(record: Record) -> set[str]:
    """Return its opinions' labels, or none if a target has no opinion, since "Pros" would make it positive."""
    has_mention = not all(target.get("opinions") for target in all_targets(record))
    return set() if has_mention else {opinion["label"] for opinion in _opinions(record)}


def _opinions(record: Record) -> list:
    return [opinion for target in all_targets(record) for opinion in target.get("opinions") or ()]
