"""What a reader must know about where the counts come from."""

from collections.abc import Mapping
from typing import Any

from tdbert.files.findings import quote_all
from tdbert.reporting.mentions import Mentions
from tdbert.reporting.verdicts import VERDICTS


def describe_faults(found: Mentions, facts: Mapping[str, Any]) -> list[str]:
    """Say if the file is not the whole of its run."""
    if facts.get("complete") is False:
        return [f"The prediction run did not finish: this covers only its first {len(found.rows):,} rows."]
    if facts.get("rows") not in (None, len(found.rows)):
        return [f"The prediction run wrote {facts['rows']:,} rows, but the file now has {len(found.rows):,}."]
    return []


def describe_run(found: Mentions, facts: Mapping[str, Any], skip_doubtful: bool) -> list[str]:
    """Say which model made the predictions, and what became of each row and prediction."""
    model = facts.get("model")
    notes = [
        f"Model: {model}." if model else "The model is unknown: the predictions have no file of facts beside them.",
        f"Rows: {len(found.rows):,}, of which {found.without_target:,} had no target.",
    ]
    if facts.get("skipped_rows"):
        notes.append(f"Further rows that `predict` could not read, and skipped: {facts['skipped_rows']:,}.")
    doubtful, min_score = int(found.table.doubtful.sum()), facts.get("min_score")
    scored = f"Scored predictions: {len(found.table):,}"
    if doubtful or min_score:
        below = f" (score below {min_score})" if min_score else ""
        scored += (
            f", of which {doubtful:,} doubtful{below} and {'left out' if skip_doubtful else 'counted all the same'}"
        )
    elif skip_doubtful:
        scored += ", of which none is left out, since only `predict --min_score` marks any as doubtful"
    notes.append(f"{scored}.")
    if found.unscored:
        notes.append(f"Targets with no label: {found.unscored.total():,} ({quote_all(found.unscored, limit=3)}).")
    if found.absent:
        notes.append(f"Targets that were asked for but are not in their text: {found.absent:,}.")
    if found.repeated:
        notes.append(
            f"Rows that repeat an earlier text: {found.repeated:,}. Each counts as a review, unless --id_column says "
            "that they are one."
        )
    return notes


def describe_labels(verdicts: Mapping[str, int]) -> str:
    """Say what each label counts as."""
    pairs = (f"{label} as {VERDICTS[verdict]}" for label, verdict in verdicts.items())
    return f"Labels count as follows: {', '.join(pairs)}."
