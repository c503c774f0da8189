"""The top-level category of an opinion that a model has found in `hotels` or `dining`."""

from tdbert.modeling.schema import FoundOpinion, Opinion, Prediction, Record, Target, all_targets


def plain_name(category: str) -> str:
    return category.partition("#")[0].lower().replace("_", " ").replace("food drinks", "food and drinks")


def overlaps(one: Target | Opinion, other: Prediction | FoundOpinion) -> bool:
    return None not in (one["start"], other["start"]) and one["start"] < other["end"] and other["start"] < one["end"]


def true_category(record: Record, found: Prediction, opinion: FoundOpinion | None) -> str | None:
    """Return the category of the labelled opinions that match best, or `None` if there are none or they disagree."""
    matches: dict[tuple[bool, bool], set[str]] = {}
    for target in all_targets(record):
        same_target = overlaps(target, found) or (target["start"] is None and found["start"] is None)
        for labelled in target["opinions"]:
            same_words = overlaps(labelled, opinion or found)
            if same_words or overlaps(target, found):
                closeness = (same_target, same_words)  # A matching target counts for more than matching words.
                matches.setdefault(closeness, set()).add(plain_name(labelled["category"]))
    best = matches[max(matches)] if matches else set()
    return best.pop() if len(best) == 1 else None
