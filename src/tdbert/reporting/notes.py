"""The report in words: its leading targets, its trend, and where its counts come from."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from tdbert.files.quoting import quote_all
from tdbert.files.terminal import advise, format_table
from tdbert.options import option
from tdbert.runtime.languages import MULTILINGUAL_MODEL

from .comparisons import NO_CHANGE, NO_VERDICT
from .counting import CRITICISM, MIN_REVIEWS_TO_COMPARE, PRAISE, TOO_FEW, VERDICTS
from .effects import COLUMNS
from .findings import RATING, Findings
from .mentions import LeftOut, Mentions
from .summary import ALL, Summary, Timeline

_LEADERS = 5
_NAME_WIDTH = 28


def describe_faults(found: Mentions, facts: Mapping[str, Any]) -> list[str]:
    """Say if the file is not the whole of its run, or its model could not read it."""
    faults = []
    if facts.get("complete") is False:
        faults.append(f"The prediction run did not finish: this covers only its first {len(found.rows):,} rows.")
    elif facts.get("rows") not in (None, len(found.rows)):
        faults.append(f"The prediction run wrote {facts['rows']:,} rows, but the file now has {len(found.rows):,}.")
    if not (foreign := found.rows[found.rows.left_out == LeftOut.LANGUAGE]).empty:
        languages = [list(found.languages)[number] for number in foreign.language.value_counts().index[:3]]
        faults.append(
            f"Reviews that are left out, because the model reads only English: {len(foreign):,} "
            f"(language codes: {', '.join(languages)})."
        )
    readable = [number for language, number in found.languages.items() if language in ("", "en")]
    if not facts.get("model") and (others := int((~found.rows.language.isin(readable)).sum())):
        faults.append(f"Reviews that are not in English, and that the unknown model may have misread: {others:,}.")
    if facts.get("skipped_rows"):
        faults.append(f"Rows that could not be read, and are left out: {facts['skipped_rows']:,}.")
    return faults


def describe_rating(findings: Findings) -> list[str]:
    """Say if the rating is not to be trusted, or runs from good to bad."""
    if not findings.effects:
        return []
    warnings = [findings.effects.warning] if findings.effects.warning else []
    if findings.effects.direction < 0:
        why = (
            "as was stated"
            if findings.rating and findings.rating.scale
            else "since it is higher where reviews complain"
        )
        warnings.append(f"In the column {findings.rating_column!r}, lower is read as better, {why}.")
    return warnings


def describe_cures(findings: Findings, found: Mentions) -> list[str]:
    """Name the options that would give a fuller report. They are for whoever ran the command, and not for the page."""
    cures = {}
    if findings.effects and findings.summary.timeline and not findings.effects.direction:
        example = option("rating_scale", "1-5")
        cures["rating_scale"] = f"For a verdict on the rating, give its worst and best value, as in {example} or 5-1."
    if findings.rating and not findings.summary.topics:
        cures["topics"] = f"For what complaints cost, use {option('topics', 'auto')}."
    if (found.rows.left_out == LeftOut.LANGUAGE).any():
        cures["model"] = f"To count the reviews in other languages, predict with {option('model', MULTILINGUAL_MODEL)}."
    return [advise(name, cure) for name, cure in cures.items()]


def describe_rows(found: Mentions) -> list[str]:
    """Say which rows are not reviews of their own, and what was changed in the texts."""
    rows = found.rows
    counted = rows[rows.left_out == LeftOut.NO]
    reviews = counted.drop_duplicates("review")
    same = f"the same {found.id_column!r}" if found.id_column else "the same long text"
    left_out = Counter(rows.left_out)
    counts = {
        "Rows that hold a spreadsheet's totals, and are left out": left_out[LeftOut.TOTAL],
        "Rows with no text, or only a placeholder such as N/A, which no count or share includes": left_out[
            LeftOut.NO_TEXT
        ],
        f"Rows that count as part of an earlier review, having {same}": left_out[LeftOut.REPEAT]
        + len(counted)
        - len(reviews),
        "Reviews with the same text as another, each of which is counted": reviews.text.duplicated().sum(),
        "Rows with garbled characters, which were repaired": found.repaired,
        "Rows in which e-mail addresses, or phone, card or other long numbers, are masked": found.masked,
    }
    without_target = (~counted.has_target.astype(bool).groupby(counted.review).any()).sum()
    whole = f"Rows: {len(rows):,}. Reviews: {len(reviews):,}, of which {without_target:,} had no target."
    return [whole, *(f"{what}: {count:,}." for what, count in counts.items() if count)]


def describe_run(found: Mentions, facts: Mapping[str, Any], skip_doubtful: bool) -> list[str]:
    """Say what became of each row and prediction."""
    notes = [*facts.get("remarks", ()), *describe_rows(found)]
    unnamed = found.items[found.items.mention < 0]
    doubtful, min_score = int(found.table.doubtful.sum() + unnamed.doubtful.sum()), facts.get("min_score")
    scored = f"Scored predictions: {len(found.table) + len(unnamed):,}"
    if doubtful or min_score:
        below = f" (score below {min_score})" if min_score else ""
        scored += (
            f", of which {doubtful:,} doubtful{below} and {'left out' if skip_doubtful else 'counted all the same'}"
        )
    elif skip_doubtful and not found.items.doubtful.any():
        scored += ", of which none is left out, since only `predict --min_score` marks any as doubtful"
    notes.append(f"{scored}.")
    if skip_doubtful and (
        words := int(found.items.doubtful[(found.items.mention >= 0) & (found.items.wording >= 0)].sum())
    ):
        notes.append(f"Doubtful opinions of named targets, which are left out too: {words:,}.")
    if found.unscored:
        notes.append(f"Targets with no label: {found.unscored.total():,} ({quote_all(found.unscored, limit=3)}).")
    if found.unnamed_rows:
        notes.append(
            f"Opinions that name no target, which count for topics and whole reviews: {len(found.unnamed_rows):,}."
        )
    if found.absent:
        notes.append(f"Targets that were asked for but are not in their text: {found.absent:,}.")
    return notes


def describe_source(facts: Mapping[str, Any], read: Sequence[str], unread: Sequence[str], is_chosen: bool) -> list[str]:
    """Say which model read which columns. `is_chosen` tells that the texts' languages chose the model."""
    model = facts.get("model")
    why = ", since a tenth of the texts or more are not in English" if is_chosen else ""
    others = f" Other columns with text, which were not read: {quote_all(unread, limit=5)}." if unread else ""
    return [
        f"Model: {model}{why}."
        if model
        else "The model is unknown: the predictions have no file of facts beside them.",
        f"The reviews are read from {quote_all(read)}.{others}",
    ]


def describe_labels(verdicts: Mapping[str, int]) -> str:
    """Say what each label counts as."""
    pairs = (f"{label} as {VERDICTS[verdict]}" for label, verdict in verdicts.items())
    return f"Labels count as follows: {', '.join(pairs)}."


def describe_method(findings: Findings) -> list[str]:
    """Say how to read the workbook."""
    notes = [
        "A review counts once for a topic or a reason, however often it speaks of it. A mixed one both praises and "
        "criticises. Complaints are criticism and mixed together, and their share is of all reviews.",
        "A model found the opinions and their topics, and it makes mistakes. Read some quotes before you act.",
    ]
    if findings.effects and findings.summary.topics:
        notes.append(
            f"An effect is the difference in {findings.rating_column} that goes with a complaint, the other topics "
            "held equal, with a 95% interval. It is an association, not proof of a cause. Cost is the share of reviews "
            "that complain, times how much worse the rating is."
        )
    if findings.recent or findings.by_group is not None:
        notes.append("Recent reviews are compared with up to twice as many just before them.")
        notes.append("A change or a difference is called clear at 1%, corrected for the number of comparisons.")
    return notes


def describe_effect(findings: Findings, topic: int) -> str:
    """Say how the rating differs where a topic is complained of, as in "-1.20 in stars (-1.41 to -0.99)"."""
    if not findings.effects or findings.effects.table.effect.isna()[topic]:
        return ""
    is_share = findings.effects.is_share
    effect, low, high = (
        f"{100 * x:+z.0f}" if is_share else f"{x:+z.2f}" for x in findings.effects.table.loc[topic, COLUMNS]
    )
    return f"{effect} {'points ' * is_share}in {findings.rating_column} ({low} to {high})"


def describe_recent(findings: Findings, group: int = ALL) -> tuple[str, str]:
    """Give the verdict on the recent reviews, and the sentences that say what it rests on."""
    if not (recent := findings.recent.get(group)):
        return TOO_FEW, "There are no dated reviews on both sides of a date to compare."
    table, sentences = recent.table, []
    whole = table[table.index >= ALL]
    verdict = next(change for change in ("worse", "better", NO_CHANGE, TOO_FEW) if change in set(whole.change))
    if verdict == TOO_FEW:
        return verdict, f"It takes {MIN_REVIEWS_TO_COMPARE} reviews before {recent.since:%d %b %Y}, and as many since."
    is_tested = whole[["before_reviews", "recent_reviews"]].min(axis=1) >= MIN_REVIEWS_TO_COMPARE
    for measure, row in whole[is_tested].iterrows():
        is_share = measure == ALL or bool(findings.rating and findings.rating.is_share)
        before, since = (f"{value:.0%}" if is_share else f"{value:.2f}" for value in (row.before, row.recent))
        name = (
            f"{'Share of yes in' if is_share else 'Mean'} {findings.rating_column}"
            if measure == RATING
            else "Any criticism, where there is an opinion"
        )
        sentences.append(
            f"{name}: {since} in {row.recent_reviews:,} reviews, against {before} in {row.before_reviews:,}."
        )
        if row.change == NO_VERDICT and since != before:
            sentences.append("The reviews do not show which end of that scale is best.")
    for change, title in (("worse", "More"), ("better", "Fewer")):
        own = table[(table.index < ALL) & (table.change == change)]
        own = own.loc[(own.recent - own.before).abs().sort_values(ascending=False).index[:_LEADERS]]
        listed = (
            f"{findings.summary.name(row.Index)} ({row.before:.0%} to {row.recent:.0%})" for row in own.itertuples()
        )
        sentences += [f"{title} complaints about {', '.join(listed)}."] * (not own.empty)
    dates = f"since {recent.since:%d %b %Y}, against the reviews just before, from {recent.start:%d %b %Y}."
    if verdict == NO_CHANGE and table.change.isin(["worse", "better"]).any():
        verdict += " overall"
    if NO_VERDICT in set(whole.change):
        verdict += " in the texts"
    return verdict, " ".join([dates, *sentences])


def format_summary(findings: Findings, notes: Iterable[str]) -> str:
    """Lay out what to fix and keep, or else the most praised and most criticised targets; the trend; and some notes."""
    summary = findings.summary
    lines = _format_topics(findings) if summary.topics else _format_targets(summary)
    if summary.timeline:
        verdict, details = describe_recent(findings)
        lines += [f"Recent reviews: {verdict}{'.' * (verdict == TOO_FEW)} {details}"] * (
            len(summary.timeline.starts) > 1
        )
        lines.append(_describe_trend(summary.by_target.loc[ALL], summary.timeline))
    return "\n".join([*lines, *notes])


def _format_topics(findings: Findings) -> list[str]:
    ranking, lines = findings.ranking(), []
    parts = ("Fix first", findings.to_fix(), "complaints", CRITICISM), ("Keep", findings.to_keep(), "likes", PRAISE)
    for title, topics, column, verdict in parts:
        lines += [title] * bool(topics)
        for place, topic in enumerate(topics, 1):
            reviews = int(ranking[column][topic])
            # A half rounds up, as on the page.
            count = f"{reviews:,} review{'s' * (reviews != 1)} ({reviews / len(findings.summary.reviews) + 1e-9:.0%})"
            effect = describe_effect(findings, topic) if verdict == CRITICISM else ""
            lines.append(f"  {place}. {findings.summary.name(topic)}: {count}{', ' * bool(effect)}{effect}")
            lines += [f"     {reasons}" for reasons in [findings.leading_reasons(topic, verdict, 3)] if reasons]
    return [*lines, ""]


def _format_targets(summary: Summary) -> list[str]:
    names = list(summary.targets)
    rows: list[Sequence[object]] = []
    for verdict, title in (("praise", "Most praised"), ("criticism", "Most criticised")):
        rows.append([title, "reviews", "out of", "share", "95% interval"])
        for target, row in summary.leaders(verdict, _LEADERS).iterrows():
            share, low, high = (f"{row[f'{verdict}_{part}']:.0%}" for part in ("share", "low", "high"))
            rows.append([names[target], f"{row[verdict]:,.0f}", f"{row.reviews:,.0f}", share, f"{low} to {high}"])
        rows.append([""] * 5)
    return format_table(rows, _NAME_WIDTH)


def _describe_trend(whole: pd.Series, timeline: Timeline) -> str:
    if len(timeline.starts) < 2:
        return f"Trend: all dates are in one {timeline.period}."
    if whole.trend == TOO_FEW:
        return f"Trend: {TOO_FEW} to tell."
    before, since = whole.earlier_critical / whole.earlier_reviews, whole.later_critical / whole.later_reviews
    return (
        f"Trend: {whole.trend}. Reviews with any criticism: {before:.0%} before {timeline.names[timeline.split]}, "
        f"{since:.0%} since."
    )
