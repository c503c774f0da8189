"""How far two independent sets of answers to one batch agree."""

from math import nan

from .answers import Answer, Opinion, overlap
from .batches import Span


def measure_agreement(pairs: list[tuple[Answer, Answer]]) -> dict[str, float]:
    """Compare the two answers to each text. A figure with nothing to count is NaN."""
    matched = [match for first, second in pairs for match in match_opinions(first, second)]
    opinion_count = sum(len(distinct_opinions(answer)) for pair in pairs for answer in pair)
    statement_overlaps = [_intersection_over_union(first.statement, second.statement) for first, second in matched]
    judged = [(_judged_targets(first), _judged_targets(second)) for first, second in pairs]
    mentioned = [(first.mentions, second.mentions) for first, second in pairs]
    return {
        "Opinions: F1 by overlap and label": _share(2 * len(matched), opinion_count),
        "Targets with an opinion: F1 by overlap": _span_f1(judged),
        "Neutral mentions: F1 by overlap": _span_f1(mentioned),
        "Matched opinions: same kind": _mean([first.kind == second.kind for first, second in matched]),
        "Matched opinions: same `implied`": _mean([first.implied == second.implied for first, second in matched]),
        "Matched opinions: statements' intersection over union": _share(sum(statement_overlaps), len(matched)),
        "Matched opinions: same statement": _mean([share == 1 for share in statement_overlaps]),
        "Has a complaint: Cohen's kappa": _kappa([(_complains(first), _complains(second)) for first, second in pairs]),
    }


def distinct_opinions(answer: Answer) -> list[Opinion]:
    """Drop duplicates: the same words with the same label are one opinion, however many targets they have."""
    return list({(opinion.words, opinion.label): opinion for opinion in answer.opinions}.values())


def match_opinions(first: Answer, second: Answer) -> list[tuple[Opinion, Opinion]]:
    """Pair opinions that have the same label and overlapping words, each at most once."""
    matched = []
    for label in "-0+":
        left, right = (
            {opinion.words: opinion for opinion in distinct_opinions(answer) if opinion.label == label}
            for answer in (first, second)
        )
        matched += [(left[one], right[other]) for one, other in _match_spans(list(left), list(right))]
    return matched


def _match_spans(first: list[Span], second: list[Span]) -> list[tuple[Span, Span]]:
    # The spans of one answer never overlap, so pairing from left to right finds the most pairs.
    unmatched, matched = sorted(second), []
    for span in sorted(first):
        if partner := next((other for other in unmatched if overlap(span, other)), None):
            unmatched.remove(partner)
            matched.append((span, partner))
    return matched


def _span_f1(pairs: list[tuple[list[Span], list[Span]]]) -> float:
    matched = sum(len(_match_spans(first, second)) for first, second in pairs)
    return _share(2 * matched, sum(len(first) + len(second) for first, second in pairs))


def _judged_targets(answer: Answer) -> list[Span]:
    return list({opinion.target for opinion in answer.opinions if opinion.target})


def _complains(answer: Answer) -> bool:
    return any(opinion.label == "-" for opinion in answer.opinions)


def _intersection_over_union(first: Span, second: Span) -> float:
    return overlap(first, second) / (max(first[1], second[1]) - min(first[0], second[0]))


def _kappa(votes: list[tuple[bool, bool]]) -> float:
    first_rate, second_rate = _mean([first for first, _ in votes]), _mean([second for _, second in votes])
    by_chance = first_rate * second_rate + (1 - first_rate) * (1 - second_rate)
    return _share(_mean([first == second for first, second in votes]) - by_chance, 1 - by_chance)


def _mean(outcomes: list[bool]) -> float:
    return _share(sum(outcomes), len(outcomes))


def _share(part: float, whole: float) -> float:
    return part / whole if whole else nan
