"""What each head should give for a training record: the ids of labels, each token's tag, and the links."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from .clauses import clause_at, clauses_of
from .configuration_tdbert import NO_LABEL, TargetDependentConfig
from .heads import BEGIN, INSIDE, OUTSIDE
from .pairs import PAIR_WIDTH, UNNAMED, UNNAMED_IMPLIED, Candidates, PairColumns, TruthColumns
from .schema import EXACT_CLAUSES, Span, all_targets, layers_of, span_of, unknown_spans
from .spans import check_span
from .windows import Window, tokens_of

LINK_WIDTH = PAIR_WIDTH + len(TruthColumns._fields)
UNLINKED = TruthColumns(0, NO_LABEL, NO_LABEL)


@dataclass(slots=True)
class LabelledWindow(Window):
    """A row to train on.

    Attributes:
        labels: The label id of each of `targets`.
        tags: For extraction, the true tags of the `tagged` tokens.
        opinion_tags: For opinions, those tokens' true tags as opinion words.
        links: With those, the row's pairs and what is true of each.
    """

    labels: list[int] | None = None
    tags: list[int] | None = None
    opinion_tags: list[int] | None = None
    links: list[tuple[PairColumns[int], TruthColumns[int]]] | None = None


def label_id(target: Mapping[str, object], names: Sequence[str]) -> int:
    """Give the id of a target's label, which is a name or an id, or -100 if it has none."""
    label = target.get("label")
    if "label" not in target and (others := target.keys() - {"start", "end", "target"}):
        raise ValueError(
            f"a target has {', '.join(sorted(others))} but no `label`. "
            "Put its label under that key, or None if it has none."
        )
    if label is None:
        return NO_LABEL
    if isinstance(label, str) and label in names:
        return names.index(label)
    if isinstance(label, Integral) and int(label) in (NO_LABEL, *range(len(names))):
        return int(label)
    raise ValueError(
        f"unknown label {label!r}. Use one of {', '.join(names)} (ids 0 to {len(names) - 1}), or give the model your "
        "own with `id2label` and the collator its `config`."
    )


def tags_of(text: str, offsets: list[Span], targets: Sequence[Span], ignored: Sequence[Span]) -> list[int]:
    """Tag every token. Tags cannot nest, so of targets that overlap only the longest is tagged."""
    tags = [OUTSIDE] * len(offsets)
    for span in ignored:
        for token in tokens_of(span, text, offsets):
            tags[token] = NO_LABEL
    for span in sorted(targets, key=lambda span: span[0] - span[1]):
        tokens = tokens_of(span, text, offsets)
        if not any(tags[token] in (BEGIN, INSIDE) for token in tokens):
            for token in tokens:
                tags[token] = BEGIN if token == tokens[0] else INSIDE
    return tags


def add_true_links(
    record: Mapping[str, Any], offsets: list[Span], windows: list[LabelledWindow], config: TargetDependentConfig
) -> None:
    """Give a record's windows their `opinion_tags` and `links`. A layer that the record lacks gets no loss."""
    text, layers = record["text"], set(filter(config.has_layer, layers_of(record)))
    clauses = clauses_of(text) if "implied" in layers else []
    targets: dict[Span, int] = {}
    # What is true, by target, span and whether that is a clause. A clause is linked if it holds
    # any opinion of the target, so that it can stand in where the words are not found.
    stated: dict[tuple[int | None, Span, bool], list[TruthColumns[int]]] = defaultdict(list)
    standing_in: dict[tuple[int | None, Span, bool], list[TruthColumns[int]]] = defaultdict(list)
    for target in all_targets(record):
        is_named = target.get("start") is not None
        number = targets.setdefault(span_of(target), len(targets)) if is_named else None
        for opinion in target.get("opinions") or ():
            span = check_span(text, opinion.get("start"), opinion.get("end"), opinion.get("text"))
            label = label_id(target if opinion.get("label") is None else opinion, config.label_names)
            truth = TruthColumns(1, label, _category_id(opinion.get("category"), config.categories))
            if not opinion.get("implied"):
                stated[number, span, False].append(truth)
            if clauses:
                clause = clauses[clause_at(clauses, target["start"] if is_named else sum(span) // 2)]
                (stated if opinion.get("implied") else standing_in)[number, clause, True].append(truth)
    words = list(dict.fromkeys(span for _, span, is_clause in stated if not is_clause)) if "words" in layers else []

    tags = tags_of(text, offsets, words, unknown_spans(record, "words"))
    # Where only the opinions of named targets are marked, any other word may be one that names none.
    if "words" not in layers or (config.has_layer("unnamed") and "unnamed" not in layers):
        tags = [NO_LABEL if tag == OUTSIDE else tag for tag in tags]
    unnamed = [UNNAMED] if config.has_layer("unnamed") else []
    if "unnamed" in layers:
        unnamed.append(UNNAMED_IMPLIED)
    candidates = Candidates(offsets, list(targets), words, clauses, unnamed)
    # A corpus does not say which clause such an opinion is in, so the others may not be free of it.
    is_vague = any(target is None and is_clause for target, _, is_clause in stated)
    is_vague &= EXACT_CLAUSES not in layers_of(record)
    for window in windows:
        window.opinion_tags, window.links = tags[window.tagged.start : window.tagged.stop], []
        for pair in candidates.pairs_in(window):
            key = pair.target, pair.span, pair.is_implied
            if true := stated.get(key) or standing_in.get(key):
                window.links += [(pair.columns, truth) for truth in dict.fromkeys(true)]
            elif not (is_vague and pair.columns.kind == UNNAMED_IMPLIED):
                window.links.append((pair.columns, UNLINKED))


def _category_id(category: str | None, names: list[str] | None) -> int:
    # A category that training never saw can be in the validation split.
    return names.index(category) if names and category in names else NO_LABEL
