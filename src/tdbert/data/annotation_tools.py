"""The span exports of Label Studio and doccano."""

from collections.abc import Mapping
from typing import Any

from tdbert.dataset_scripts.records import Annotation
from tdbert.files.findings import Findings

from .locating import is_whole_words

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


def label_studio_spans(task: Mapping[str, Any]) -> list[dict[str, Any]] | None:
    """Give the spans of a task as the JSON-MIN export has them, or `None` if nobody has annotated it."""
    try:
        done = [each for each in task["annotations"] if not each.get("was_cancelled")]
        versions = [_regions(each["result"]) for each in [each for each in done if each.get("ground_truth")] or done]
    except (AttributeError, KeyError, TypeError):
        raise ValueError("its `annotations` are not as Label Studio writes them. Export again as JSON.") from None
    labelled = [{span: region["labels"] for span, region in version.items()} for version in versions]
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


def mend_browser_offsets(text: str, annotations: list[Annotation], findings: Findings) -> list[Annotation]:
    """Convert offsets that count UTF-16 units, as JavaScript does, where the text shows that they do."""
    if text.isascii() or max(text) <= "\uffff":
        return annotations
    positions, units = {0: 0}, 0
    for position, character in enumerate(text, 1):
        units += 1 if character <= "\uffff" else 2
        positions[units] = position
    mended = []
    for annotation in annotations:
        if isinstance(annotation.start, int) and isinstance(annotation.end, int):
            other = annotation._replace(start=positions.get(annotation.start), end=positions.get(annotation.end))
            if other != annotation and other.start is not None and other.end is not None:
                as_given, as_units = _fits(text, annotation), _fits(text, other)
                if as_units and not as_given:
                    findings.note(annotation.line, _COUNTED_EMOJI_TWICE)
                    annotation = other
                elif as_units == as_given and annotation.target is None:
                    findings.note(annotation.line, _UNCERTAIN_OFFSETS)
        mended.append(annotation)
    return mended


def _fits(text: str, annotation: Annotation) -> bool:
    """Whether the offsets give the target or, where the export does not hold it (doccano), whole words."""
    start, end = annotation.start, annotation.end
    if not 0 <= start < end <= len(text):
        return False
    if annotation.target is not None:
        return bool(text[start:end] == annotation.target)
    return is_whole_words(text, start, end)
