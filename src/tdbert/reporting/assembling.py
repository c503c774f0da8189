"""From what the predictions hold to the findings: targets, groups, reasons and topics each get their numbers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from tdbert.data.rating_scale import Scale
from tdbert.files.quoting import quote_all
from tdbert.files.tables import PathLike
from tdbert.options import option

from .auto_topics import find_topics
from .counting import decide_verdicts, signs_of
from .dates import check_since, read_dates
from .effects import Rating
from .embedding import Embedder, encoder_for
from .findings import Findings, Said
from .mentions import NONE, LeftOut, Mentions, name_counts
from .notes import describe_labels
from .ratings import describe_codes, find_codes_at_ends, read_ratings
from .reasons import find_reasons, gather_events
from .spellings import fold, merge_spellings
from .summary import Summary, place_items, place_reviews, topic_id
from .text_languages import choose_languages
from .topics import Opinions, assign_topics
from .topics_file import OTHER, Topic

# Topics that name nothing to act on.
_VAGUE = (fold(OTHER), "overall", "general")


@dataclass(frozen=True, kw_only=True)
class Request:
    """The flags of `report` that bear on its figures. `topics` is `None` for none, and empty for the file's own."""

    text_columns: Sequence[str]
    id_column: str | None
    group_by: str | None
    date_column: str | None
    rating_column: str | None
    rating_scale: Scale | None
    groups: Mapping[str, str]
    date_order: str | None
    period: str | None
    since: date | None
    language: str | None
    praise: str | Sequence[str] | None
    criticism: str | Sequence[str] | None
    skip_doubtful: bool
    topics: list[Topic] | None
    topic_model: PathLike | None
    # Whether topics were asked for, so that a model without opinions gets them too.
    wants_topics: bool
    keep_contacts: bool

    @property
    def columns(self) -> dict[str, str | None]:
        """The columns besides the texts, by their flags."""
        return {flag: getattr(self, flag) for flag in ("id_column", "group_by", "date_column", "rating_column")}


def assemble(
    found: Mentions, request: Request, name: str, labels: Iterable[str], notes: list[str]
) -> tuple[Findings, list[Topic], str]:
    """Give the findings, the topics, and a note on what the labels count as. Further notes join `notes`."""
    if request.skip_doubtful:
        _leave_out_doubtful(found)
    if found.table.empty and found.items.empty:
        raise ValueError(f"{name} has no predictions to count. {' '.join(notes)} Check {option('text_column')}.")
    verdicts = decide_verdicts([*labels, *found.labels], request.praise, request.criticism)
    language, languages = (request.language, {}) if request.language else choose_languages(found)
    if (used := {language, *languages.values()} - {"none"}) - {"en"}:
        notes.append(f"Plurals are merged in these languages: {', '.join(sorted(used))}.")
    spellings = name_counts(found.table.spelling, found.spellings)
    targets, unused = merge_spellings(spellings, request.groups, language, languages)
    if unused:
        notes.append(f"Targets in the groups file that no review has: {quote_all(unused, limit=10)}.")
    mentions, items = place_items(found, targets, verdicts)

    rows = found.rows[found.rows.left_out != LeftOut.TOTAL]
    dates, date_notes = dict[str, date](), list[str]()
    if request.date_column:
        dates, date_notes = read_dates(name_counts(rows.date, found.dates), request.date_column, request.date_order)
        check_since(request.since, dates.values())
    column = None
    if request.rating_column:
        column = read_ratings(name_counts(rows.rating, found.ratings), request.rating_column, request.rating_scale)
    reviews, timeline = place_reviews(found, dates, column.ratings if column else {}, request.period)
    if timeline and timeline.undated:
        notes.append(f"Reviews with no date, left out of trends only: {timeline.undated:,}.")
    notes += date_notes
    rating = None
    if request.rating_column and column:
        notes += column.notes
        if not request.rating_scale:
            notes += _leave_out_codes_at_ends(
                reviews, pd.concat([mentions, items]), request.rating_column, column.likely_codes
            )
        is_share = column.is_yes_or_no or set(reviews.rating.dropna()) == {0, 1}
        rating = Rating(request.rating_column, is_share, request.rating_scale)

    wordings, clauses = list(found.wordings), list(found.clauses)
    reasons, names, general = find_reasons(items, wordings, language)
    items = items.assign(reason=reasons, topic=NONE)
    topics, topic_names = request.topics or [], list[str]()
    if request.topics is not None:
        parts = {"target": list(targets), "wording": wordings, "clause": clauses}
        texts = pd.DataFrame({part: np.array([*own, ""], object)[items[part]] for part, own in parts.items()})
        # As it was written too, where a groups file has given it another name.
        written = pd.Series(np.array([*found.spellings, ""], object)[items.spelling])
        texts["written"] = written.where(texts.target.isin(request.groups.values()), "")
        opinions = Opinions(texts, Embedder(request.topic_model or encoder_for(clauses)), language)
        topics = topics or find_topics(opinions)
        items["topic"], topic_names = assign_topics(opinions, topics)
        items["reason"], names = gather_events(items, texts, names, language)
        notes.append(f"Topics are {'your own' if request.topics else 'automatic'}, placed with {opinions.embed.name}.")

    groups = list(found.groups) if request.group_by else []
    summary = Summary(targets, topic_names, groups, timeline, reviews, mentions, items)
    said = Said(list(found.spellings), list(found.labels), wordings, clauses, names, general)
    vague = {topic_id(at) for at, own in enumerate(topic_names) if fold(own) in _VAGUE}
    return Findings(summary, said, vague, rating, request.since), topics, describe_labels(verdicts)


def _leave_out_codes_at_ends(reviews: pd.DataFrame, marks: pd.DataFrame, column: str, likely: set[float]) -> list[str]:
    mood = signs_of(marks.verdict).groupby(marks.review.to_numpy()).sum().reindex(reviews.index, fill_value=0)
    is_code = reviews.rating.isin(find_codes_at_ends(reviews.rating, mood, likely))
    counts = reviews.rating[is_code].value_counts().to_dict()
    reviews.loc[is_code, "rating"] = np.nan
    return [describe_codes(counts, column)] if counts else []


def _leave_out_doubtful(found: Mentions) -> None:
    """Drop the doubtful predictions, with their opinions, and the doubtful opinions."""
    found.table = found.table[found.table.doubtful == 0]
    items = found.items[(found.items.mention == NONE) | found.items.mention.isin(found.table.index)]
    sure = items[items.doubtful == 0]
    # A sure target keeps one row, with its own label, if all its opinions go.
    bare = items[(items.mention != NONE) & ~items.mention.isin(sure.mention)].drop_duplicates("mention")
    bare = bare.assign(label=found.table.label[bare.mention].to_numpy(), doubtful=0, wording=NONE, score=np.nan)
    found.items = pd.concat([sure, bare]).sort_index()
