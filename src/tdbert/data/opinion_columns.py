"""Where a file states opinions: in a table's columns, or in a list inside each target."""

from collections.abc import Sequence

from tdbert.dataset_scripts.records import Annotation, StatedOpinion
from tdbert.files.columns import Cells, find_column
from tdbert.files.quoting import quote
from tdbert.files.reading_log import ReadingLog
from tdbert.modeling.schema import OPINION_LAYERS

from .cells import as_list, as_name, as_text, find_cell
from .kinds_and_statements import with_kind_and_statement
from .label_set import label_key
from .read_options import ReadOptions

# What SemEval and the corpora after it write for no target, or no opinion words.
_NULL = "NULL"
_WORD_KEYS = ("text", "opinion", "term")


def read_opinions(target: Cells, options: ReadOptions) -> list[StatedOpinion]:
    """Read the opinions of one item of a list of targets. Its own category goes to those that have none."""
    listed = find_cell(target, "opinions", options.opinion_column)
    category = _category(target, options)
    if isinstance(listed, str):
        return [with_kind_and_statement(_read_opinion({"text": listed}, category, options), target, options)]
    if (items := [] if listed is None else as_list(listed)) is None:
        raise ValueError(f"the opinions are {quote(listed)}. Write them as a list.")
    return [_read_opinion(item if isinstance(item, dict) else {"text": item}, category, options) for item in items]


def _read_opinion(item: Cells, category: str | None, options: ReadOptions) -> StatedOpinion:
    words, label = find_cell(item, *_WORD_KEYS), find_cell(item, "label", "labels", "polarity", "sentiment")
    start, end, implied = (find_cell(item, name) for name in ("start", "end", "implied"))
    if not find_column(item, *_WORD_KEYS, "start", "implied"):
        raise ValueError(f"the opinion {quote(item)} has no `text`, or `start` and `end`. If it is implied, say so.")
    is_implied = str(implied).lower() in ("true", "1", "1.0")
    category = _category(item, options) or category
    opinion = StatedOpinion(as_text(words, "opinion"), label, start, end, category, is_implied)
    return with_kind_and_statement(opinion, item, options)


def _category(cells: Cells, options: ReadOptions) -> str | None:
    name = as_name(find_cell(cells, options.category_column))
    return name and " ".join(name.split())


def read_row_opinion(row: Cells, options: ReadOptions) -> StatedOpinion | None:
    """Read the opinion of a table's row, or give `None` if the table has no column for one."""
    names = options.opinion_column, f"{options.opinion_column}_start", f"{options.opinion_column}_end"
    if not find_column(row, *names, options.category_column):
        return None
    words, start, end = (find_cell(row, name) for name in names)
    words = None if words == _NULL else as_text(words, "opinion")
    return with_kind_and_statement(StatedOpinion(words, None, start, end, _category(row, options)), row, options)


def with_opinion(annotation: Annotation, opinion: StatedOpinion | None, log: ReadingLog) -> Annotation:
    """Attach a row's opinion to its target.

    An opinion without words is implied, except that a neutral target with no words and no category has no opinion.
    """
    if opinion is None:
        return annotation
    if annotation.target == _NULL:
        annotation = annotation._replace(target=None, start=None, end=None)
    if opinion.words is None and opinion.start is None and opinion.end is None:
        if opinion.category is None and annotation.target and label_key(str(annotation.label)) in ("neutral", "neu"):
            return annotation
        log.note(annotation.line, "rows without opinion words, whose clause is taken as the opinion: {count}.")
    return annotation._replace(opinions=[opinion])


def read_layers(row: Cells, targets: Sequence[object], options: ReadOptions) -> list[str] | None:
    """Read a record's `annotated`, which lists the `OPINION_LAYERS` that were annotated, as in an exported corpus.

    Without that field, give [] if it has targets and none has an `opinions` key, or else `None` for unknown.
    """
    if isinstance(find_cell(row, "opinions"), list):
        raise ValueError("`opinions` is beside `targets`. Put each opinion in the `opinions` of its target.")
    layers = as_list(find_cell(row, "annotated"))
    if layers is not None and not all(layer in OPINION_LAYERS for layer in layers):
        raise ValueError(f"`annotated` is {quote(layers)}. List some of: {', '.join(OPINION_LAYERS)}.")
    has_key = any(isinstance(item, dict) and find_column(item, "opinions", options.opinion_column) for item in targets)
    return [] if layers is None and targets and not has_key else layers
