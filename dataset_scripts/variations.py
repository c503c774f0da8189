"""Variations on labelled feedback that keep its labels true: other headings, and run-ons with no punctuation."""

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
_SHARE_GIVEN_A_HEADING, _SHARE_AS_RUN_ONS, _SHARE_UNDER_THE_OPPOSITE = 0.2, 0.15, 0.25
_SHORT_TEXT = 90
_PUNCTUATION = re.compile(r"[.,;!](?=[.,;!]*(?:\s|$))")


def with_variations(records: Sequence[Record], rng: random.Random) -> list[Record]:
    """Give every record, some under another heading, then run-ons made of some, and copies that defy a heading."""
    several = [record for record in records if len(_opinions(record)) > 1]
    sampled = rng.sample(several, round(_SHARE_AS_RUN_ONS * len(several)))
    run_ons = filter(None, map(as_run_on, [*sampled, *_joined_in_threes(records, rng)]))
    varied = [_with_other_heading(record, rng) for record in (*records, *run_ons)]
    return [*varied, *_under_opposite_headings(records, rng)]


def as_run_on(record: Record) -> Record | None:
    """Take out the punctuation between words, and the capitals. Give `None` if an offset could not follow."""
    run_on = detokenise(record, _PUNCTUATION)
    lowered, targets = run_on["text"].lower(), all_targets(run_on)
    spans = [span for span in (*targets, *_opinions(run_on)) if span["start"] is not None]
    is_whole = len(lowered) == len(run_on["text"]) and all(lowered[s["start"] : s["end"]].strip() for s in spans)
    return run_on | {"text": lowered} if is_whole else None


def _joined_in_threes(records: Sequence[Record], rng: random.Random) -> Iterator[Record]:
    """Join short texts of one field and heading, so that praise and complaints meet with nothing between them."""
    short = [record for record in records if len(record["text"]) < _SHORT_TEXT]
    waiting = defaultdict(list)
    for record in rng.sample(short, round(2 * _SHARE_AS_RUN_ONS * len(short))):
        key = record.get("domain"), record.get("heading")
        waiting[key].append(record)
        if len(waiting[key]) == 3:
            yield join_records(waiting.pop(key))


def _with_other_heading(record: Record, rng: random.Random) -> Record:
    """Reword "Pros" and "Cons". A text without a heading may get one that changes nothing in how it reads."""
    if heading := record.get("heading"):
        sense = _SOURCE_HEADINGS.get(heading)
        return record | {"heading": rng.choice(_HEADINGS[sense])} if sense else record
    if rng.random() >= _SHARE_GIVEN_A_HEADING:
        return record
    senses = ["open"]
    labels = _labels_under_any_heading(record)
    if "negative" in labels:
        senses += ["negative", "request"]
    elif "positive" in labels:
        senses.append("positive")
    return record | {"heading": rng.choice(_HEADINGS[rng.choice(senses)])}


def _under_opposite_headings(records: Sequence[Record], rng: random.Random) -> Iterator[Record]:
    """Copy short complaints under "Pros" and the like, and short praise under "Cons".

    If every answer agreed with its heading, a model would read the heading alone, and call "Rude staff" praise.
    """
    for record in records:
        labels = _labels_under_any_heading(record)
        is_one_sided = labels in ({"negative"}, {"positive"}) and not record.get("heading")
        if is_one_sided and len(record["text"]) < _SHORT_TEXT and rng.random() < _SHARE_UNDER_THE_OPPOSITE:
            yield record | {"heading": rng.choice(_HEADINGS["positive" if "negative" in labels else "negative"])}


def _labels_under_any_heading(record: Record) -> set[str]:
    """Give its opinions' labels, or none if it has a bare mention, which "Pros" would turn into an opinion."""
    has_mention = not all(target.get("opinions") for target in all_targets(record))
    return set() if has_mention else {opinion["label"] for opinion in _opinions(record)}


def _opinions(record: Record) -> list:
    return [opinion for target in all_targets(record) for opinion in target.get("opinions") or ()]
