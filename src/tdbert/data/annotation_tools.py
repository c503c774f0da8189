"""The span exports of Label Studio and doccano."""

import re
from collections.abc import Mapping
from typing import Any

from tdbert.dataset_scripts.records import Annotation, StatedOpinion
from tdbert.files.findings import Findings
from tdbert.modeling.schema import LABELS, span_of

from .locating import is_whole_words

_ROLE = re.compile(r"[\W_]*(?:opinion|aspect|target)s?(?:[ _-]?(?:term|word)s?)?(?:[\s:_/]|-(?!\d))*", re.IGNORECASE)
_COUNTED_EMOJI_TWICE = (
    "spans whose offsets count an emoji as two characters, as browsers do, and were converted: {count}."
)
_UNCERTAIN_OFFSETS = (
    "spans after an emoji, which some annotation tools count as two characters and which was taken as one: {count}. "
    "Check that these mark the right words."
)


def is_label_studio_task(row: Mapping[str, Any]) -> bool:
    """Whether this is an item of Label Studio's full JSON export."""
    return isinstance(row.get("data"), dict) and isinstance(row.get("annotations"), list)


def label_studio_spans(task: Mapping[str, Any], opinions: bool = False) -> list[dict[str, Any]] | None:
    """Give the spans of a task as the JSON-MIN export has them, or `None` if nobody has annotated it."""
    try:
        done = [each for each in task["annotations"] if not each.get("was_cancelled")]
        read = _linked_regions if opinions else _regions
        versions = [read(each["result"]) for each in [each for each in done if each.get("ground_truth")] or done]
    except (AttributeError, KeyError, TypeError):
        raise ValueError("its `annotations` are not as Label Studio writes them. Export again as JSON.") from None
    labelled = [{span: (own["labels"], own.get("opinions")) for span, own in version.items()} for version in versions]
    if any(each != labelled[0] for each in labelled):
        raise ValueError(f"its {len(versions)} annotations disagree. Delete all but one, or mark one as ground truth.")
    return list(versions[0].values()) if versions else None


def _regions(results: list[dict[str, Any]]) -> dict[tuple[int, int], dict[str, Any]]:
    regions: dict[tuple[int, int], dict[str, Any]] = {}
    values = [result["value"] for result in results if "start" in result.get("value", {})]
    # A project may mark every span "Aspect", and ask for its sentiment as a choice. Then the choice is the label.
    key = "choices" if any("choices" in value for value in values) else "labels"
    for value in values:
        region = regions.setdefault((value["start"], value["end"]), {**value, "labels": []})
        region["labels"] = sorted({*region["labels"], *value.get(key, [])})
    return regions


def _linked_regions(results: list[dict[str, Any]]) -> dict[Any, dict[str, Any]]:
    """Give targets with the opinions that relations join to them, either way round. One with no relation is unnamed."""
    marked = [result for result in results if "start" in result.get("value", {})]
    values = [result["value"] for result in marked]
    categories: dict[Any, Any] = {}
    if any(_ROLE.sub("", name).lower() in LABELS for value in values for name in value.get("labels", ())):
        # The labels have the sentiment, so a choice that is none is a category.
        categories = {
            span_of(own): name for own in values for name in own.get("choices", ()) if name.lower() not in LABELS
        }
    regions = _regions([own for own in marked if not (categories and "choices" in own["value"])])
    for span, name in categories.items():
        regions[span]["category"] = name
    spans = {result.get("id"): span_of(result["value"]) for result in marked}
    words = {span_of(own["value"]) for own in marked if "opinion" in str(own["value"].get("labels")).lower()}
    for region in regions.values():  # What is left of "Aspect" or "Opinion: positive" is the sentiment.
        region["labels"] = [rest for name in region["labels"] if (rest := _ROLE.sub("", name))]

    def opinion(span: tuple[int, int], labels: list[str]) -> dict[str, Any]:
        labels = regions[span]["labels"] or labels
        return {**regions[span], "labels": labels[0] if len(labels) == 1 else labels or None}

    targets: dict[Any, Any] = {span: {**own, "opinions": []} for span, own in regions.items() if span not in words}
    linked = set()
    for relation in (result for result in results if result.get("type") == "relation"):
        target, other = sorted((spans[relation["from_id"]], spans[relation["to_id"]]), key=words.__contains__)
        if target in words or other not in words:
            raise ValueError('a relation must join a target to an opinion. Label the opinion\'s region "Opinion".')
        # Beside a target's own sentiment, a relation's label may only say what kind of relation it is.
        has_own = bool(targets[target]["labels"])
        labels = [name for name in relation.get("labels") or () if not has_own or name.lower() in LABELS]
        targets[target]["opinions"].append(opinion(other, labels))
        linked.add(other)
    for own in targets.values():
        own["opinions"].sort(key=span_of)
    return targets | {span: {"labels": [], "opinions": [opinion(span, [])]} for span in sorted(words - linked)}


def mend_browser_offsets(text: str, annotations: list[Annotation], findings: Findings) -> list[Annotation]:
    """Convert offsets that count UTF-16 units, as JavaScript does, where the text shows that they do."""
    if text.isascii() or max(text) <= "\uffff":
        return annotations
    positions, units = {0: 0}, 0
    for position, character in enumerate(text, 1):
        units += 1 if character <= "\uffff" else 2
        positions[units] = position

    def mend(annotation: Annotation) -> Annotation:
        if isinstance(annotation.start, int) and isinstance(annotation.end, int):
            other = annotation._replace(start=positions.get(annotation.start), end=positions.get(annotation.end))
            if other != annotation and other.start is not None and other.end is not None:
                as_given, as_units = _fits(text, annotation), _fits(text, other)
                if as_units and not as_given:
                    findings.note(annotation.line, _COUNTED_EMOJI_TWICE)
                    annotation = other
                elif as_units == as_given and annotation.target is None:
                    findings.note(annotation.line, _UNCERTAIN_OFFSETS)
        return annotation

    def mend_opinion(line: int, opinion: StatedOpinion) -> StatedOpinion:
        mended = mend(Annotation(line, opinion.words, None, opinion.start, opinion.end))
        return opinion._replace(start=mended.start, end=mended.end)

    return [mend(own)._replace(opinions=[mend_opinion(own.line, each) for each in own.opinions]) for own in annotations]


def _fits(text: str, annotation: Annotation) -> bool:
    """Whether the offsets give the target or, where the export does not hold it (doccano), whole words."""
    start, end = annotation.start, annotation.end
    if not 0 <= start < end <= len(text):
        return False
    if annotation.target is not None:
        return bool(text[start:end] == annotation.target)
    return is_whole_words(text, start, end)
