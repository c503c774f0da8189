"""From the rows of a file to the tables `reviews` and `opinions`, whose columns `reporting.result` describes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from tdbert.files.quoting import quote_all
from tdbert.files.tables import Table
from tdbert.options import option
from tdbert.reporting.counting import net_sentiment
from tdbert.reporting.request import Request
from tdbert.reporting.result import SENTIMENTS, Timeline, group_column
from tdbert.reporting.spellings import merge_spellings

from .dates import check_since, place_in_periods, read_dates
from .group_names import merge_groups, order_versions
from .labels import decide_sentiments
from .languages import choose_dictionaries, identify_languages, readable_languages, refuse_language
from .ratings import describe_codes, find_codes_at_ends, read_ratings
from .repeats import join_rows
from .row_notes import describe_faults, describe_predictions, describe_rows
from .rows import read_rows
from .scanning import OFFSETS, scan_rows

KINDS = ("specific", "verdict", "request")


@dataclass
class Tables:
    """The two tables, and what was learnt in making them.

    Attributes:
        spellings: Each target's spellings, commonest first.
        language: The language in which words are lemmatised, or "none".
        is_yes_or_no: Whether the ratings are binary.
        versions: The versions in order, for each `group_by` column that holds versions.
        unreadable: How many rows are left out for their language.
    """

    reviews: pd.DataFrame
    opinions: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    spellings: dict[str, list[str]] = field(default_factory=dict)
    language: str = "en"
    timeline: Timeline | None = None
    is_yes_or_no: bool = False
    versions: dict[str, list[str]] = field(default_factory=dict)
    unreadable: int = 0


def read_tables(
    predictions: Table,
    text_columns: Sequence[str],
    request: Request,
    facts: Mapping[str, Any],
    renamed: Mapping[str, str],
) -> Tables:
    """Read a file of predictions. `renamed` maps input columns to their names in that file, where they differ."""
    columns = [(flag, renamed.get(name, name)) for flag, name in request.columns]
    scan = scan_rows(read_rows(predictions, text_columns, columns, request.keep_contacts), request.skip_doubtful)
    rows = scan.rows

    def cells(name: str | None) -> pd.Series:
        return rows[f"cell {renamed.get(name, name)}"] if name else pd.Series("", rows.index)

    rows["id"] = cells(request.id_column) if request.id_column else rows.likely_id
    rows["date"], rows["rating"] = cells(request.date_column), cells(request.rating_column)
    group_notes = []
    for name in request.group_by:
        groups, notes = merge_groups(_count(cells(name)), name, request.keep_contacts)
        rows[group_column(name)] = cells(name).map(groups)
        group_notes += notes
    groups_columns = list(map(group_column, request.group_by))

    _mark_left_out(rows, facts, request.language)
    id_column = request.id_column or scan.likely_id_column
    rows["review"], has_joined = join_rows(rows, groups_columns, id_column, bool(request.id_column))
    rows.loc[rows.duplicated(["review", "text", "answers"]) & rows.left_out.isna(), "left_out"] = "repeat"

    tables = _join_texts(rows, scan.opinions, groups_columns)
    tables.unreadable = int((rows.left_out == "language").sum())
    tables.warnings = describe_faults(rows, facts)
    tables.notes = [
        *facts.get("remarks", ()),
        *describe_rows(rows, tables.reviews, tables.opinions, id_column if has_joined else None),
        *describe_predictions(scan, facts.get("min_score"), request.skip_doubtful),
        *group_notes,
    ]
    if tables.opinions.empty:
        cure = f"Check {option('text_column')}."
        raise ValueError(f"{predictions.short_name} has no predictions to count. {' '.join(tables.notes)} {cure}")
    _add_sentiments(tables, facts.get("labels") or (), request)
    _add_targets(tables, request)
    _add_dates(tables, rows[rows.left_out != "total"], request)
    _add_ratings(tables, rows[rows.left_out != "total"], request)
    _order_groups(tables, request.group_by)
    tables.reviews = tables.reviews.drop(columns="first_row")
    return tables


def _count(cells: pd.Series) -> dict[str, int]:
    return dict(cells.value_counts(sort=False).to_dict())


def _mark_left_out(rows: pd.DataFrame, facts: Mapping[str, Any], language: str | None) -> None:
    """Give each row its `language`, and the cause for which it is `left_out`, if it is."""
    readable = readable_languages(facts, language)
    rows["language"] = identify_languages(rows.text, include_rare=bool(readable or not facts.get("model")))
    rows["left_out"] = pd.Categorical([None] * len(rows), ["total", "no text", "language", "repeat"])
    if readable:
        rows.loc[rows.language.notna() & ~rows.language.isin(readable), "left_out"] = "language"
    rows.loc[rows.text == "", "left_out"] = "no text"
    rows.loc[rows.is_total, "left_out"] = "total"
    if rows.left_out.notna().all() and (rows.left_out == "language").any():
        raise refuse_language()


def _join_texts(rows: pd.DataFrame, opinions: pd.DataFrame, groups: Sequence[str]) -> Tables:
    """Make one text of each review's rows, and move the opinions' offsets there."""
    counted = rows[rows.left_out.isna()]
    review = pd.Series(counted.review.factorize()[0], counted.index)
    parts = pd.DataFrame({"review": review, "text": counted.text.factorize()[0], "length": counted.text.str.len() + 1})
    is_first = ~parts.duplicated(["review", "text"])
    starts = (parts.length[is_first].groupby(review).cumsum() - parts.length).reindex(parts.index)
    starts = starts.groupby([parts.review, parts.text]).transform("first").astype("int32")

    reviews = counted.loc[~review.duplicated(), ["review", "text", "language", *groups]]
    reviews = reviews.rename(columns={"review": "first_row"}).rename_axis("row").reset_index()
    reviews["language"] = reviews.language.astype("category")
    of_several = is_first & review.isin(review[starts > 0])
    joined = counted.text[of_several].groupby(review).agg("\n".join)
    reviews.loc[joined.index, "text"] = joined

    opinions = opinions[opinions.row.isin(counted.index)].reset_index(drop=True)
    shifts = opinions.row.map(starts)
    opinions[OFFSETS] = opinions[OFFSETS].add(shifts, axis=0).astype("Int32")
    for index in opinions.index[opinions.explained.notna() & (shifts > 0)]:
        shift = int(shifts[index])
        opinions.at[index, "explained"] = [(start + shift, end + shift) for start, end in opinions.explained[index]]
    opinions = opinions.astype({"start": "int32", "end": "int32"})
    opinions.insert(0, "review", opinions.row.map(review))
    return Tables(reviews, opinions)


def _add_sentiments(tables: Tables, known_labels: Sequence[str], request: Request) -> None:
    opinions = tables.opinions
    labels = [*known_labels, *opinions.target_label.unique(), *opinions.label.unique()]
    sentiments = decide_sentiments(labels, request.praise, request.criticism)
    opinions["sentiment"] = pd.Categorical(opinions.label.map(sentiments), SENTIMENTS)
    opinions["target_sentiment"] = pd.Categorical(opinions.pop("target_label").map(sentiments), SENTIMENTS)
    opinions["label"] = opinions.label.astype("category")
    opinions["kind"] = pd.Categorical(opinions.kind.where(opinions.kind.isin(KINDS)), KINDS)
    if request.praise or request.criticism:
        tables.notes.append(f"Labels count as: {', '.join(f'{key} = {value}' for key, value in sentiments.items())}.")


def _add_targets(tables: Tables, request: Request) -> None:
    opinions = tables.opinions
    language, languages = (request.language, {}) if request.language else choose_dictionaries(tables.reviews, opinions)
    if (used := {language, *languages.values()} - {"none"}) - {"en"}:
        tables.notes.append(f"Plurals are merged in these languages: {', '.join(sorted(used))}.")
    counts = _count(opinions.drop_duplicates(["row", "target_start", "target_end"]).spelling)
    tables.spellings, unused = merge_spellings(counts, request.target_groups or {}, language, languages)
    if unused:
        tables.notes.append(f"Targets in the groups file that no review has: {quote_all(unused, limit=10)}.")
    names = {spelling: name for name, spellings in tables.spellings.items() for spelling in spellings}
    opinions["target"] = pd.Categorical(opinions.spelling.map(names), list(tables.spellings))
    tables.language = language


def _first_of_review(values: pd.Series, rows: pd.DataFrame, reviews: pd.DataFrame) -> pd.Series:
    """Return each review's first value. Left-out rows come last, but count: one without text may hold the date."""
    order = rows.left_out.notna().sort_values(kind="stable").index
    return values[order].groupby(rows.review).first().reindex(reviews.first_row).set_axis(reviews.index)


def _add_dates(tables: Tables, rows: pd.DataFrame, request: Request) -> None:
    reviews = tables.reviews
    dates, notes = (
        read_dates(_count(rows.date), request.date_column, request.date_order) if request.date_column else ({}, [])
    )
    days = pd.Series([dates.get(cell) for cell in rows.date], rows.index, "datetime64[s]")
    reviews["date"] = _first_of_review(days, rows, reviews)
    reviews["period"] = pd.Categorical([None] * len(reviews), [], ordered=True)
    if request.date_column:
        check_since(request.since, dates.values())
        if undated := reviews.date.isna().sum():
            tables.notes.append(f"Reviews with no date, left out of trends only: {undated:,}.")
        tables.notes += notes
    if reviews.date.notna().any():
        reviews["period"], tables.timeline = place_in_periods(reviews.date, request.period)


def _add_ratings(tables: Tables, rows: pd.DataFrame, request: Request) -> None:
    reviews = tables.reviews
    if not request.rating_column:
        reviews["rating"] = float("nan")
        return
    column = read_ratings(_count(rows.rating), request.rating_column, request.rating_scale)
    ratings = _first_of_review(rows.rating.map(column.ratings).astype(float), rows, reviews)
    tables.notes += column.notes
    if not request.rating_scale:
        is_code = ratings.isin(
            find_codes_at_ends(ratings, net_sentiment(tables.opinions, reviews), column.likely_codes)
        )
        if is_code.any():
            tables.notes.append(describe_codes(ratings[is_code].value_counts().to_dict(), request.rating_column))
        ratings = ratings.mask(is_code)
    reviews["rating"] = ratings
    tables.is_yes_or_no = column.is_yes_or_no or set(ratings.dropna()) == {0, 1}


def _order_groups(tables: Tables, names: Sequence[str]) -> None:
    """Put versions in their order, and other groups by size."""
    for name in names:
        groups = tables.reviews[group_column(name)]
        by_size = list(groups.value_counts(sort=False).sort_values(ascending=False, kind="stable").index)
        if versions := order_versions(by_size, name):
            tables.versions[name] = versions
        tables.reviews[group_column(name)] = pd.Categorical(groups, list(dict.fromkeys([*versions, *by_size])))
