"""The training labels of a record, for each head: label ids, a tag for each token, and the links."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from .clauses import clause_at, clauses_of
from .configuration_tdbert import KINDS, NO_LABEL, TargetDependentConfig
from .heads import BEGIN, INSIDE, OUTSIDE, STATEMENT_REACH
from .pairs import UNLINKED, UNNAMED, UNNAMED_IMPLIED, Candidates, PairColumns, TruthColumns
from .schema import EXACT_CLAUSES, Span, all_targets, layers_of, span_of, unknown_spans
from .spans import check_span
from .windows import Window, token_range, tokens_of


@dataclass(slots=True)
class LabelledWindow(Window):
    """A row to train on.

    Attributes:
        labels: The label id of each of `targets`.
        tags: For extraction, the true tags of the `tagged` tokens.
        opinion_tags: For a model with opinions, the same tokens' true tags for the opinion tagger.
        links: For a model with opinions, the row's candidate pairs, each with its labels.
    """

    labels: list[int] | None = None
    tags: list[int] | None = None
    opinion_tags: list[int] | None = None
    links: list[tuple[PairColumns[int], TruthColumns[int]]] | None = None


def label_id(target: Mapping[str, object], names: Sequence[str]) -> int:
    """Return the id of a target's label, which is a name or an id, or -100 if it has none."""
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


def add_true_statements(
    record: Mapping[str, Any], offsets: list[Span], windows: list[LabelledWindow], config: TargetDependentConfig
) -> None:
    """Give a record's windows their `opinion_tags` and `links`, for a model with statements, which tags events too."""
    text, layers = record["text"], layers_of(record)
    targets: dict[Span, int] = {}
    truths: dict[Span, dict[int | None, TruthColumns[int]]] = defaultdict(dict)  # By opinion, and then by target.
    unknown = unknown_spans(record, "words")
    for target in all_targets(record):
        number = targets.setdefault(span_of(target), len(targets)) if target.get("start") is not None else None
        for opinion in target.get("opinions") or ():
            span = check_span(text, opinion.get("start"), opinion.get("end"), opinion.get("text"))
            if opinion.get("implied") and not (opinion.get("statement") or EXACT_CLAUSES in layers):
                unknown.append(span)  # It is a whole clause, and the words that tell of the event are not marked.
            elif opinion.get("implied") or "words" in layers:
                truth = _truth_of(opinion, target, config)
                if "implied" in layers or not config.has_layer("implied"):  # Otherwise the flag is unreliable.
                    truth = truth._replace(is_implied=int(bool(opinion.get("implied"))))
                truths[span][number] = _with_statement(truth, opinion, text, offsets)
    tags = _opinion_tags(tags_of(text, offsets, list(truths), unknown), layers, config)
    candidates = Candidates(offsets, list(targets), list(truths), [], [UNNAMED] if config.has_layer("unnamed") else [])
    for window in windows:
        window.opinion_tags, window.links = tags[window.tagged.start : window.tagged.stop], []
        for pair in candidates.pairs_in(window):
            by_target = truths[pair.span]
            # If the tagger misses a target, its opinion is output without one. So that pair learns the label too.
            unlinked = next(iter(by_target.values()))._replace(is_linked=0) if pair.target is None else UNLINKED
            window.links.append((pair.columns, by_target.get(pair.target, unlinked)))


def add_true_links(
    record: Mapping[str, Any], offsets: list[Span], windows: list[LabelledWindow], config: TargetDependentConfig
) -> None:
    """Do the same for a model without statements, in which a clause stands for an implied opinion."""
    text, layers = record["text"], set(filter(config.has_layer, layers_of(record)))
    clauses = clauses_of(text) if "implied" in layers else []
    targets: dict[Span, int] = {}
    # Both are keyed by (target, span, whether the span is a clause). `annotated` has the record's own opinions.
    # `fallbacks` has the clause around each explicit one, which the model can give if its tagger misses the words.
    annotated: dict[tuple[int | None, Span, bool], list[TruthColumns[int]]] = defaultdict(list)
    fallbacks: dict[tuple[int | None, Span, bool], list[TruthColumns[int]]] = defaultdict(list)
    for target in all_targets(record):
        is_named = target.get("start") is not None
        number = targets.setdefault(span_of(target), len(targets)) if is_named else None
        for opinion in target.get("opinions") or ():
            span = check_span(text, opinion.get("start"), opinion.get("end"), opinion.get("text"))
            truth = _truth_of(opinion, target, config)
            if not opinion.get("implied"):
                annotated[number, span, False].append(truth)
            if clauses:
                clause = clauses[clause_at(clauses, target["start"] if is_named else sum(span) // 2)]
                if opinion.get("implied"):
                    annotated[number, clause, True].append(truth)
                else:
                    fallbacks[number, clause, True].append(truth)
    words = list(dict.fromkeys(span for _, span, is_clause in annotated if not is_clause)) if "words" in layers else []

    tags = _opinion_tags(tags_of(text, offsets, words, unknown_spans(record, "words")), layers, config)
    unnamed = [UNNAMED] if config.has_layer("unnamed") else []
    if "unnamed" in layers:
        unnamed.append(UNNAMED_IMPLIED)
    candidates = Candidates(offsets, list(targets), words, clauses, unnamed)
    # Most corpora do not say which clause holds an implied opinion without a target. The other clauses then cannot
    # serve as negative examples.
    has_unnamed_implied = any(target is None and is_clause for target, _, is_clause in annotated)
    clause_is_guessed = has_unnamed_implied and EXACT_CLAUSES not in layers_of(record)
    for window in windows:
        window.opinion_tags, window.links = tags[window.tagged.start : window.tagged.stop], []
        for pair in candidates.pairs_in(window):
            key = pair.target, pair.span, pair.is_implied
            if true := annotated.get(key) or fallbacks.get(key):
                window.links += [(pair.columns, truth) for truth in dict.fromkeys(true)]
            elif not (clause_is_guessed and pair.columns.relation == UNNAMED_IMPLIED):
                window.links.append((pair.columns, UNLINKED))


def _opinion_tags(tags: list[int], layers: Collection[str], config: TargetDependentConfig) -> list[int]:
    """Mask untagged tokens out of the loss if the record may hold opinion words that its corpus does not annotate."""
    if "words" not in layers or (config.has_layer("unnamed") and "unnamed" not in layers):
        return [NO_LABEL if tag == OUTSIDE else tag for tag in tags]
    return tags


def _truth_of(
    opinion: Mapping[str, Any], target: Mapping[str, Any], config: TargetDependentConfig
) -> TruthColumns[int]:
    categories, category, kind = config.categories or [], opinion.get("category"), opinion.get("kind")
    if kind and kind not in KINDS:
        raise ValueError(f"unknown kind {kind!r}. Use one of {', '.join(KINDS)}, or leave it out.")
    return UNLINKED._replace(
        is_linked=1,
        label=label_id(target if opinion.get("label") is None else opinion, config.label_names),
        # A category that training never saw can be in the validation split.
        category=categories.index(category) if category in categories else NO_LABEL,
        kind=KINDS.index(kind) if kind else NO_LABEL,
    )


def _with_statement(
    truth: TruthColumns[int], opinion: Mapping[str, Any], text: str, offsets: list[Span]
) -> TruthColumns[int]:
    if not (statement := opinion.get("statement")):
        return truth
    start, end = check_span(text, statement.get("start"), statement.get("end"))
    if start > opinion["start"] or end < opinion["end"]:
        raise ValueError(f"the statement {text[start:end][:60]!r} does not hold its opinion's words. Widen it.")
    first, stop = token_range((start, end), offsets)
    words_first, words_stop = token_range(span_of(opinion), offsets)
    before, after = words_first - first, stop - words_stop
    return truth._replace(
        tokens_before=before if before < STATEMENT_REACH else NO_LABEL,
        tokens_after=after if after < STATEMENT_REACH else NO_LABEL,
    )
