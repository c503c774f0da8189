"""`tdbert report`."""

from collections.abc import Sequence
from contextlib import nullcontext
from datetime import date
from pathlib import Path
from typing import Annotated

import pandas as pd

from tdbert.data.rating_scale import read_scale
from tdbert.data.reading_predictions import check_finished
from tdbert.files.columns import fold_name
from tdbert.files.tables import PathLike, Source, Table, as_names
from tdbert.options import OptionError, option
from tdbert.reporting.contacts import masking_messages
from tdbert.reporting.grouping.topics_file import read_topics, topics_path
from tdbert.reporting.job import write_report
from tdbert.reporting.reading.dates import ORDERS, PERIODS, read_since
from tdbert.reporting.reading.groups_file import read_groups
from tdbert.reporting.request import Predicting, Request
from tdbert.reporting.source import has_opinions, holds_predictions
from tdbert.reporting.spellings import check_language
from tdbert.runtime.loading import find_model

from .flags import FILES, PRECISION, REPEATED, Flag, public


@public
def report(
    predictions: Annotated[Source, FILES],
    *,
    output: PathLike,
    model: PathLike | None = None,
    text_column: Annotated[str | Sequence[str] | None, REPEATED] = None,
    heading: str | None = None,
    topics: PathLike | Sequence[str] | None = None,
    rating_column: str | None = None,
    rating_scale: str | None = None,
    id_column: str | None = None,
    group_by: Annotated[str | Sequence[str] | None, REPEATED] = None,
    date_column: str | None = None,
    date_order: Annotated[str | None, Flag(choices=ORDERS)] = None,
    period: Annotated[str | None, Flag(choices=PERIODS)] = None,
    since: str | date | None = None,
    groups_file: PathLike | None = None,
    topic_model: PathLike | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    language: str | None = None,
    praise: str | Sequence[str] | None = None,
    criticism: str | Sequence[str] | None = None,
    skip_doubtful: bool = False,
    keep_contacts: bool = False,
    precision: Annotated[str, PRECISION] = "auto",
    device: str | None = None,
    skip_bad_rows: bool = False,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Write a page and a workbook on what people complain of, ask for and like, with CSV files beside them.

    Args:
        predictions: A table of reviews, several, or a folder of them; or the output of `predict`. From Python, also a
            DataFrame or Dataset.
        output: The HTML file.
        model: What to predict with, if the table has no predictions. By default it is tdbert:fast, or
            tdbert:multilingual if a tenth of the texts are not in English.
        text_column: The column with the text. By default it is detected. Repeat the flag for a title and a body.
        heading: The question that the texts of a single column answer. By default it is the column's heading.
        topics: auto, none, names as in 'seats,food,delays', or a file of them. It is auto for a model with opinions.
        rating_column: A column of stars, scores or yes and no, to estimate how much each problem lowers the rating.
        rating_scale: The worst and the best rating, as in 1-5, or 5-1 if 1 is best. By default it is inferred.
        id_column: A column whose value is the same in the rows of one review. By default it is detected.
        group_by: A column to compare by, such as the product or the version. Repeat the flag for several.
        date_column: A column of dates, for trends.
        date_order: The order of day, month and year in dates such as 01/02/2024.
        period: The step of trends. By default it suits the dates.
        since: The day on which to look for a change, as in 2024-03-31. By default the report finds it.
        groups_file: Targets to count as one, in lines such as `waiter, staff -> service`.
        topic_model: A sentence encoder's folder or Hub id. By default it suits the language.
        encoding: The encoding of the files that are not UTF-8.
        sheet: The sheet to read in a workbook that has several: that of the reviews, or else of the groups file.
        language: The language whose plurals are merged, as a code such as de, or none. By default, the texts' own.
        praise: Which of your own labels are praise, as in 'good,great'.
        criticism: Which of your own labels are criticism. The rest are neutral.
        skip_doubtful: Leave out the predictions that `predict --min_score` marked.
        keep_contacts: Do not mask e-mail addresses, phone numbers and card numbers.
        precision: As in `predict`. With auto or int8, the default `topic_model` runs in int8 too.
        device: As in `predict`.
        skip_bad_rows: Leave out the reviews that cannot be read, and list them, instead of stopping.
        overwrite: Replace the page and the files beside it if they exist.

    Returns:
        A row for each target.
    """
    page = Path(output).expanduser()
    if page.suffix.lower() not in (".html", ".htm"):
        raise OptionError("output", f"{option('output')} must end in .html, as in report.html, and is {page}.")
    for name, value in (("period", period), ("date_order", date_order), ("since", since)):
        if value and not date_column:
            raise OptionError(name, f"{option(name)} is about dates. Name their column with {option('date_column')}.")
    if rating_scale and not rating_column:
        cure = f"Name their column with {option('rating_column')}."
        raise OptionError("rating_scale", f"{option('rating_scale')} is about ratings.", cure)
    check_language(language)
    check_finished(predictions)
    table = Table(predictions, encoding, sheet)
    is_raw = not holds_predictions(table)
    if not is_raw:
        table.sheet = None  # `sheet` then applies to the groups file.
        for name, given in (("model", model), ("heading", heading)):
            if given is not None:
                cure = f"Leave out {option(name)}, or give the reviews alone."
                raise OptionError(name, f"{table.name} holds predictions already.", cure)
    mode = str(topics).strip().lower() if topics else None
    named_topics = read_topics(topics, encoding) if topics and mode not in ("auto", "none") else []
    target_groups = {} if groups_file is None else read_groups(Table(groups_file, encoding, None if is_raw else sheet))
    request = Request(
        group_by=list({fold_name(name): name for name in as_names(group_by) if name}.values()),
        date_column=date_column,
        rating_column=rating_column,
        rating_scale=read_scale(rating_scale),
        id_column=id_column,
        text_columns=as_names(text_column),
        keep_contacts=keep_contacts,
        target_groups=target_groups,
        date_order=date_order,
        period=period,
        since=read_since(since, date_order),
        language=language,
        praise=praise,
        criticism=criticism,
        skip_doubtful=skip_doubtful,
        topics=named_topics if mode != "none" and (mode or is_raw or has_opinions(table)) else None,
        topic_model=topic_model,
        precision=precision,
        wants_topics=bool(mode and mode != "none"),
    )
    if topic_model and request.topics is not None:
        find_model(topic_model, "encoder")  # Fail now, and not after predicting.
    predicting = Predicting(model, heading, precision, device, skip_bad_rows) if is_raw else None
    inputs = [*table.paths, *filter(None, [groups_file, topics_path(topics) if topics and named_topics else None])]
    with nullcontext() if keep_contacts else masking_messages():
        return write_report(table, page, request, predicting, inputs, overwrite)
