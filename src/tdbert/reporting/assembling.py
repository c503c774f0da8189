"""From what the predictions hold to the findings: targets, groups, reasons and topics each get their numbers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from tdbert.files.findings import quote_all
from tdbert.files.tables import PathLike

from .auto_topics import find_topics
from .counting import decide_verdicts
from .dates import read_dates
from .effects import read_ratings
from .embedding import Embedder, encoder_for
from .findings import Findings, Said
from .mentions import NONE, Mentions, group_key
from .notes import describe_labels
from .reasons import find_reasons, gather_events
from .spellings import fold, merge_spellings
from .summary import Summary, place_items, place_reviews, topic_id
from .topics import Opinions, assign_topics
from .topics_file import OTHER, Topic

# Topics that name nothing to act on.
_VAGUE = (fold(OTHER), "overall", "general")


@dataclass(frozen=True, kw_only=True)
class Request:
    """The flags of `report` that bear on its figures. `topics` is `None` for none, and empty for the file's own."""

    group_by: str | None
    date_column: str | None
    rating_column: str | None
    groups: Mapping[str, str]
    date_order: str | None
    period: str | None
    since: date | None
    language: str
    praise: str | Sequence[str] | None
    criticism: str | Sequence[str] | None
    skip_doubtful: bool
    topics: list[Topic] | None
    topic_model: PathLike | None


def assemble(
    found: Mentions, request: Request, name: str, labels: Iterable[str], notes: list[str]
) -> tuple[Findings, list[Topic], str]:
    """Give the findings, the topics, and a note on what the labels count as. Further notes join `notes`."""
    if request.skip_doubtful:
        _leave_out_doubtful(found)
    if found.table.empty and found.items.empty:
        raise ValueError(f"{name} has no predictions to count. {' '.join(notes[1:])} Check `predict`'s flags.")
    verdicts = decide_verdicts([*labels, *found.labels], request.praise, request.criticism)
    spellings = _name_counts(found.table.spelling, found.spellings)
    targets, unused = merge_spellings(spellings, request.groups, request.language)
    if unused:
        notes.append(f"Targets in the groups file that no review has: {quote_all(unused, limit=10)}.")
    _merge_groups(found)
    dates, ratings, date_notes, rating_notes = dict[str, date](), dict[str, float](), list[str](), list[str]()
    if request.date_column:
        counts = _name_counts(found.rows.date, found.dates)
        dates, date_notes = read_dates(counts, request.date_column, request.date_order)
    if request.rating_column:
        ratings, rating_notes = read_ratings(_name_counts(found.rows.rating, found.ratings), request.rating_column)
        rating_notes += ["What complaints cost is worked out by topic. Add --topics=auto."] * (request.topics is None)
    reviews, timeline = place_reviews(found, dates, ratings, request.period)
    if timeline and timeline.undated:
        notes.append(f"Reviews with no date, left out of trends only: {timeline.undated:,}.")
    notes += [*date_notes, *rating_notes]
    if request.since and not reviews.date.min() < pd.Timestamp(request.since) <= reviews.date.max():
        days = f"{reviews.date.min():%Y-%m-%d} to {reviews.date.max():%Y-%m-%d}"
        raise ValueError(f"--since is {request.since}, and the reviews run from {days}. Choose a day between.")

    mentions, items = place_items(found, targets, verdicts)
    wordings, clauses = list(found.wordings), list(found.clauses)
    reasons, names, general = find_reasons(items, wordings, request.language)
    items = items.assign(reason=reasons, topic=NONE)
    topics, topic_names = request.topics or [], list[str]()
    if request.topics is not None:
        parts = {"target": list(targets), "wording": wordings, "clause": clauses}
        texts = pd.DataFrame({part: np.array([*own, ""], object)[items[part]] for part, own in parts.items()})
        # As it was written too, where a groups file has given it another name.
        written = pd.Series(np.array([*found.spellings, ""], object)[items.spelling])
        texts["written"] = written.where(texts.target.isin(request.groups.values()), "")
        opinions = Opinions(texts, Embedder(request.topic_model or encoder_for(clauses)), request.language)
        topics = topics or find_topics(opinions)
        items["topic"], topic_names = assign_topics(opinions, topics)
        items["reason"], names = gather_events(items, texts, names, request.language)
        notes.append(f"Topics are {'your own' if request.topics else 'automatic'}, placed with {opinions.embed.name}.")

    groups = [name or "(blank)" for name in found.groups] if request.group_by else []
    summary = Summary(targets, topic_names, groups, timeline, reviews, mentions, items)
    said = Said(list(found.spellings), list(found.labels), wordings, clauses, names, general)
    vague = {topic_id(at) for at, own in enumerate(topic_names) if fold(own) in _VAGUE}
    return Findings(summary, said, vague, request.rating_column, request.since), topics, describe_labels(verdicts)


def _merge_groups(found: Mentions) -> None:
    """Make one group of names that differ only in case or in how an accent is stored, under the commonest."""
    sizes, leaders = np.bincount(found.rows.group), dict[str, str]()
    for name in sorted(found.groups, key=lambda name: -sizes[found.groups[name]]):
        leaders.setdefault(group_key(name), name)
    names = [leaders[group_key(name)] for name in found.groups]
    found.groups = {name: number for number, name in enumerate(dict.fromkeys(names))}
    found.rows["group"] = np.array([found.groups[name] for name in names])[found.rows.group]


def _leave_out_doubtful(found: Mentions) -> None:
    """Drop the doubtful predictions, with their opinions, and the doubtful opinions."""
    is_sure = np.append(found.table.doubtful.to_numpy() == 0, True)
    items = found.items[is_sure[found.items.mention]]
    sure = items[items.doubtful == 0]
    # A sure target keeps one row, with its own label, if all its opinions go.
    bare = items[(items.mention != NONE) & ~items.mention.isin(sure.mention)].drop_duplicates("mention")
    bare = bare.assign(label=found.table.label.to_numpy()[bare.mention], doubtful=0, wording=NONE, score=np.nan)
    found.items = pd.concat([sure, bare]).sort_index()
    found.table = found.table[is_sure[:NONE]]


def _name_counts(column: pd.Series, numbers: Mapping[str, int]) -> dict[str, int]:
    """Count the rows that have each value."""
    counts = column.value_counts().to_dict()
    return {value: counts[number] for value, number in numbers.items() if number in counts}
