"""Kinds and statements in Label Studio: a choice on an opinion's region, and a region that is related to it."""

from collections.abc import Sequence
from typing import Any

from tdbert.files.columns import Cells
from tdbert.modeling.schema import span_of

Result = dict[str, Any]  # An item of an annotation's `result`, not yet checked.

# The controls' names. A user's project may have its own `kind`, for categories.
KIND, STATEMENT = "opinion_kind", "opinion_statement"
STATEMENT_LABEL = "Statement"


def take_kinds_and_statements(results: Sequence[Result]) -> tuple[list[Result], dict[str | None, Cells]]:
    """Separate kinds and statements from the other results. Give those, and {region id: its kind and statement}.

    A region gets the statement that a relation links to it, or else the shortest unlinked statement that contains it.
    """
    statements = {result.get("id"): result["value"] for result in results if result.get("from_name") == STATEMENT}
    others: list[Result] = []
    fields: dict[str | None, Cells] = {}
    unlinked = dict(statements)
    for result in results:
        if result.get("type") == "relation" and statements.keys() & {result["from_id"], result["to_id"]}:
            region, statement = sorted((result["from_id"], result["to_id"]), key=statements.__contains__)
            fields.setdefault(region, {})["statement"] = statements[statement]
            unlinked.pop(statement, None)
        elif result.get("from_name") == KIND:
            fields.setdefault(result.get("id"), {})["kind"] = ", ".join(result["value"]["choices"])
        elif result.get("from_name") != STATEMENT:
            others.append(result)
    for value in sorted(unlinked.values(), key=lambda value: value["end"] - value["start"]):
        for result in (result for result in others if "start" in result.get("value", {})):
            start, end = span_of(result["value"])
            if value["start"] <= start and end <= value["end"]:
                fields.setdefault(result.get("id"), {}).setdefault("statement", value)
    return others, fields
